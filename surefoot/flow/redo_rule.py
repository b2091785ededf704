"""Decides what a resume does again after an undo: each undone step, and all that read it, however indirectly."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from surefoot.flow.graph import Graph, Vertex
from surefoot.flow.steps import LoopStep


class Work(NamedTuple):
    """A step, in one iteration of each loop around it."""

    key: str
    step: str
    items: tuple[str, ...] = ()  # the identities of the iterations, outermost first


def outdated(graph: Graph, done: Iterable[Work], undone: Collection[str], changed: Collection[str] = ()) -> set[Work]:
    """A step in a loop is outdated only by its own iteration, and by steps outside the loop.

    `undone` has keys. So has `changed`, of work that is not done afresh, but whose output will differ.
    """
    within: dict[tuple[str, tuple[str, ...]], list[Work]] = defaultdict(list)
    readers, found = _Readers(graph), set()
    reached: list[tuple[_Reader, Work]] = []
    for work in done:
        for depth in range(len(work.items) + 1):
            within[work.step, work.items[:depth]].append(work)
        if work.key in undone:
            found.add(work)
            reached += ((one, work) for one in readers.of_undone(work.step))
        elif work.key in changed:
            reached += ((one, work) for one in readers.of(work.step))
    followed = set()
    while reached:
        reader, work = reached.pop()
        if (reader, around := work.items[: reader.shared_loops]) in followed:
            continue
        followed.add((reader, around))
        further = [*readers.of(reader.step), *(readers.of_items(reader.step) if reader.with_items else ())]
        found.update(more := within[reader.step, around])
        reached += ((one, other) for other in more for one in further)
    return found


class _Reader(NamedTuple):
    step: str
    shared_loops: int
    with_items: bool  # it is a loop whose items come from what it reads


class _Readers:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._by_step: dict[str, set[_Reader]] = defaultdict(set)
        for vertex in graph.inside(None):
            is_loop = isinstance(vertex.step, LoopStep)
            for reference in vertex.references:
                if step := reference.read.step:
                    with_items = is_loop and reference.part.path[0] in ("items", "range")
                    self._by_step[step].add(_reader(vertex, graph.vertices[step], with_items=with_items))
            if isinstance(vertex.step, LoopStep) and not vertex.step.has_result:
                last = graph.vertices[list(vertex.step.steps)[-1]]
                self._by_step[last.id].add(_reader(vertex, last))

    def of(self, step: str) -> Iterable[_Reader]:
        return self._by_step[step]

    def of_undone(self, step: str) -> Iterator[_Reader]:
        """To undo a loop or a path is to undo all that is in it."""
        if vertex := self._graph.vertices.get(step):
            yield from (_reader(inner, vertex) for inner in self._graph.inside(vertex))
            yield from self.of(step)

    def of_items(self, loop_id: str) -> Iterator[_Reader]:
        loop = self._graph.vertices[loop_id]
        assert isinstance(loop.step, LoopStep)
        for inner in self._graph.inside(loop):
            if any(reference.read.path[0] == loop.step.item_name for reference in inner.references):
                yield _reader(inner, loop, with_items=isinstance(inner.step, LoopStep))


def _reader(reader: Vertex, read: Vertex, *, with_items: bool = False) -> _Reader:
    return _Reader(reader.id, len(set(reader.loops) & set(read.loops)), with_items)
