"""Finds what a template reads, and which of those reads are guarded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from jinja2 import nodes

Path: TypeAlias = tuple[str | int | None, ...]
"""A name and its keys. `None` stands for a computed key."""

DEFAULT_FILTERS = ("default", "d")
PRESENCE_TESTS = {"defined": True, "undefined": False}


@dataclass(frozen=True)
class Read:
    path: Path
    guarded: bool
    fallback_for: frozenset[str] = frozenset()  # it is read only if a value from these steps is undefined
    is_counted: bool = False  # only its length is read
    address_of: str | None = None  # it reads this step's `url`, which is known before the step runs

    @property
    def step(self) -> str | None:
        return str(self.path[1]) if self.path[0] == "steps" and not self.address_of else None

    @property
    def secret(self) -> str | None:
        return str(self.path[1]) if self.path[0] == "secrets" else None

    @property
    def needs_output(self) -> bool:
        """Whether the read fails without the step's output. If so, the reading step depends on that step."""
        return self.step is not None and not self.guarded and self.path[2:3] not in (("status",), ("error",))


def unchain(node: nodes.Node) -> tuple[nodes.Node, list[nodes.Expr]]:
    """Splits `a.b[c]` into `a` and its keys."""
    keys: list[nodes.Expr] = []
    while isinstance(node, nodes.Getattr | nodes.Getitem):
        keys.insert(0, nodes.Const(node.attr) if isinstance(node, nodes.Getattr) else node.arg)
        node = node.node
    return node, keys


class _Guards(NamedTuple):
    """The guards that the surrounding expression puts on a read."""

    direct: bool = False  # `default` or `is defined` is applied to it
    proven: frozenset[Path] = frozenset()  # the paths that an enclosing `is defined` has checked
    missing: frozenset[Path] = frozenset()  # the paths that must be undefined for it to be evaluated

    def where(self, test: nodes.Node, holds: bool) -> "_Guards":
        return _Guards(False, self.proven | _proven_by(test, holds), self.missing | _proven_by(test, not holds))


def find_reads(node: nodes.Node, guards: _Guards = _Guards(), *, is_counted: bool = False) -> Iterator[Read]:  # noqa: B008
    if path := path_of(node):
        is_proven = any(len(known) >= 3 and known[:3] == path[:3] for known in guards.proven)
        steps = frozenset(str(other[1]) for other in guards.missing if len(other) > 1 and other[0] == "steps")
        yield Read(path, guards.direct or is_proven, steps, is_counted)
        for key in unchain(node)[1]:
            yield from find_reads(key, guards._replace(direct=False))
        return
    counted = node.node if isinstance(node, nodes.Filter) and node.name in ("count", "length") else None
    for child in node.iter_child_nodes():
        yield from find_reads(child, _guards_of(child, node, guards), is_counted=child is counted)


def path_of(node: nodes.Node) -> Path:
    """Returns the path that the node reads. It is empty unless the node is a name followed by keys."""
    root, keys = unchain(node)
    if not isinstance(root, nodes.Name) or root.ctx != "load":
        return ()
    return (root.name, *(key.value if isinstance(key, nodes.Const) else None for key in keys))


def _guards_of(child: nodes.Node, node: nodes.Node, around: _Guards) -> _Guards:
    match node:
        case nodes.Filter(name=name) if name in DEFAULT_FILTERS and child is not node.node:
            return around._replace(missing=around.missing | _defaulted(node.node))
        case nodes.Filter(name=name) if name in DEFAULT_FILTERS:
            return around._replace(direct=True)
        case nodes.Test(name=name) if name in PRESENCE_TESTS:
            return around._replace(direct=True)
        case nodes.And() | nodes.Or() if child is node.right:
            return around.where(node.left, isinstance(node, nodes.And))
        case nodes.CondExpr() if child is not node.test:
            return around.where(node.test, child is node.expr1)
        case nodes.If() if child is not node.test:
            return around.where(node.test, any(child is part for part in node.body))
    return around._replace(direct=False)


def _defaulted(value: nodes.Node | None) -> frozenset[Path]:
    """Returns the paths of both `a` and `b` in `a | default(b)`, since another `default` may follow."""
    if isinstance(value, nodes.Filter) and value.name in DEFAULT_FILTERS:
        return _defaulted(value.node).union(*map(_defaulted, value.args[:1]))
    return frozenset([path_of(value)] if value else [])


def _proven_by(test: nodes.Node, holds: bool) -> frozenset[Path]:
    """The paths that must exist when `test` comes out as `holds`."""
    match test:
        case nodes.Test(name=name) if PRESENCE_TESTS.get(name) is holds:
            return frozenset([path_of(test.node)])
        case nodes.Not():
            return _proven_by(test.node, not holds)
        case nodes.And() | nodes.Or() if isinstance(test, nodes.And) is holds:
            return _proven_by(test.left, holds) | _proven_by(test.right, holds)
    return frozenset()
