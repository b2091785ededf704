"""Finds what a template reads, and which of those reads are guarded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from jinja2 import nodes

Path: TypeAlias = tuple[str | int | None, ...]
"""A name and its keys. `None` stands for a computed key."""

DEFAULT_FILTERS = ("default", "d")
PRESENCE_TESTS = {"defined": True, "undefined": False}


@dataclass(frozen=True)
class Read:
    path: Path
    guarded: bool

    @property
    def step(self) -> str | None:
        return str(self.path[1]) if self.path[0] == "steps" else None

    @property
    def secret(self) -> str | None:
        return str(self.path[1]) if self.path[0] == "secrets" else None

    @property
    def needs_output(self) -> bool:
        """Whether the reader is of no use without the step's output, which makes it a dependant."""
        return self.step is not None and not self.guarded and self.path[2:3] not in (("status",), ("error",))


def unchain(node: nodes.Node) -> tuple[nodes.Node, list[nodes.Expr]]:
    """Splits `a.b[c]` into `a` and its keys."""
    keys: list[nodes.Expr] = []
    while isinstance(node, nodes.Getattr | nodes.Getitem):
        keys.insert(0, nodes.Const(node.attr) if isinstance(node, nodes.Getattr) else node.arg)
        node = node.node
    return node, keys


def find_reads(node: nodes.Node, guarded: bool = False, proven: frozenset[Path] = frozenset()) -> Iterator[Read]:
    """`proven` holds the paths that an enclosing `is defined` vouches for."""
    if path := _path_of(node):
        yield Read(path, guarded or any(len(known) > 3 and known[:3] == path[:3] for known in proven))
        for key in unchain(node)[1]:
            yield from find_reads(key, False, proven)
        return
    for child, child_guarded, also_proven in _parts(node, guarded):
        yield from find_reads(child, child_guarded, proven | also_proven)


def _path_of(node: nodes.Node) -> Path:
    root, keys = unchain(node)
    if not isinstance(root, nodes.Name) or root.ctx != "load":
        return ()
    return (root.name, *(key.value if isinstance(key, nodes.Const) else None for key in keys))


def _parts(node: nodes.Node, guarded: bool) -> Iterator[tuple[nodes.Node, bool, frozenset[Path]]]:
    for child in node.iter_child_nodes():
        match node:
            case nodes.Filter(name=name) if name in DEFAULT_FILTERS:
                yield child, guarded or child is node.node, frozenset()
            case nodes.Test(name=name) if name in PRESENCE_TESTS:
                yield child, True, frozenset()
            case nodes.And() | nodes.Or() if child is node.right:
                yield child, False, _proven_by(node.left, isinstance(node, nodes.And))
            case nodes.CondExpr() if child is not node.test:
                yield child, False, _proven_by(node.test, child is node.expr1)
            case nodes.If() if child is not node.test:
                yield child, False, _proven_by(node.test, any(child is part for part in node.body))
            case _:
                yield child, False, frozenset()


def _proven_by(test: nodes.Node, holds: bool) -> frozenset[Path]:
    """The paths that must exist when `test` comes out as `holds`."""
    match test:
        case nodes.Test(name=name) if PRESENCE_TESTS.get(name) is holds:
            return frozenset([_path_of(test.node)])
        case nodes.Not():
            return _proven_by(test.node, not holds)
        case nodes.And() | nodes.Or() if isinstance(test, nodes.And) is holds:
            return _proven_by(test.left, holds) | _proven_by(test.right, holds)
    return frozenset()
