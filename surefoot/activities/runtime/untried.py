"""Finds the steps that a dry run cannot try, because they read what only a write would have given."""

from collections.abc import Sequence

from sqlalchemy import Connection

from surefoot.activities.runtime.names import NameLoader
from surefoot.flow.errors import LEFT_UNDONE, Code, StepError
from surefoot.flow.graph import Graph, Vertex
from surefoot.flow.plan import Iteration, StepStatus
from surefoot.flow.steps import FlowStep, LoopStep
from surefoot.store import dry_runs, steps


class UnknownResults:
    def __init__(self, connection: Connection, loader: NameLoader, graph: Graph) -> None:
        self._connection, self._loader, self._vertices = connection, loader, graph.vertices

    def refuse_reader(self, reader: Vertex, scope: Sequence[Iteration]) -> None:
        """A guarded read is refused too, since its default would make a request that a real run does not."""
        for reference in reader.references:
            step = None if reference.part.after_inner_steps else reference.read.step
            if step and self._is_unknown(self._vertices[step], scope):
                raise StepError(Code.NOT_TRIED, f"It reads the step {step}, whose result depends on a write")

    def _is_unknown(self, vertex: Vertex, scope: Sequence[Iteration]) -> bool:
        for one in (*vertex.containers, vertex):
            row = steps.get(self._connection, self._loader.place_of_step(one.id, scope))
            if row and row.error and row.error.code in LEFT_UNDONE:
                return True
        if row is None or row.status == StepStatus.SKIPPED:
            return False
        if isinstance(vertex.step, FlowStep):
            found = dry_runs.get(self._connection, self._loader.subject.id, vertex.id)
            return bool(found.count or found.not_tried)
        return vertex.step.is_write or self._has_unknown_results(vertex)

    def _has_unknown_results(self, vertex: Vertex) -> bool:
        """Whether it is a loop, and the result of any iteration is unknown."""
        if not isinstance(vertex.step, LoopStep):
            return False
        read = [one.read.step for one in vertex.references if one.part.after_inner_steps and one.read.step]
        for source in (
            self._vertices[step] for step in (read if vertex.step.has_result else [*vertex.step.steps][-1:])
        ):
            found = (
                dry_runs.get(self._connection, self._loader.subject.id, one.id) for one in (*source.containers, source)
            )
            if any(one.count or one.not_tried for one in found) or self._has_unknown_results(source):
                return True
        return False
