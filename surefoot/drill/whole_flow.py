"""A drill sees a flow and the flows that it runs as one graph, in which a child's step is named like `call/charge`."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

from msgspec import structs
from sqlalchemy import Connection

from surefoot.client import reports
from surefoot.client.reports import RunReport, StepReport
from surefoot.flow.child_flows import descendants
from surefoot.flow.graph import Vertex
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.steps import Step
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.protocol import StepCall


def as_whole(loaded: LoadedFlow) -> LoadedFlow:
    """It is for looking up steps and secrets. Its graph is not one that can be run."""
    if not loaded.children:
        return loaded
    graph = copy(loaded.graph)
    for cached in ("secret_names", "secret_derivations"):
        vars(graph).pop(cached, None)
    graph.vertices = {one.id: one for one in _vertices(loaded, None)}
    shared = {name: one for flow in descendants(loaded) for name, one in flow.shared_connections.items()}
    return replace(loaded, graph=graph, shared_connections=shared | loaded.shared_connections)


def _vertices(loaded: LoadedFlow, call: Vertex | None) -> Iterator[Vertex]:
    prefix, placed = f"{call.id}/" if call else "", dict[Vertex, Vertex]()
    for vertex in loaded.graph.vertices.values():
        placed[vertex] = replace(
            vertex,
            id=prefix + vertex.id,
            path=(*(call.path if call else ()), *vertex.path),
            containers=(*((*call.containers, call) if call else ()), *(placed[one] for one in vertex.containers)),
            waits_for={prefix + other: cause for other, cause in vertex.waits_for.items()},
        )
        yield placed[vertex]
        if child := loaded.children.get(vertex.id):
            yield from _vertices(child, placed[vertex])


def owner_of(loaded: LoadedFlow, step: str) -> tuple[LoadedFlow, str]:
    """The flow that a step is written in, and its id there."""
    call, _, inner = step.partition("/")
    return owner_of(loaded.children[call], inner) if inner else (loaded, step)


def connection_of(loaded: LoadedFlow, step: str, call: Step) -> ConnectionSettings | None:
    return owner_of(loaded, step)[0].graph.flow.connections.get(call.connection_name() or "")


def in_whole(call: StepCall) -> StepCall:
    """A child's step as a step of the first run."""
    if (outer := call.run.called_by) is None:
        return call
    scope = [replace(one, loop=f"{outer.step}/{one.loop}") for one in call.scope]
    return in_whole(replace(call, run=outer.run, step=f"{outer.step}/{call.step}", scope=[*outer.scope, *scope]))


def whole_report(connection: Connection, loaded: LoadedFlow, run_id: str) -> RunReport:
    report = reports.report(connection, run_id, with_outputs=True)
    report.steps.update(list(_steps_below(connection, loaded, report.steps)))
    return report


def _steps_below(
    connection: Connection, loaded: LoadedFlow, steps: dict[str, StepReport]
) -> Iterator[tuple[str, StepReport]]:
    for call, child in loaded.children.items():
        if child_id := steps[call].child_run_id:
            inner = reports.report(connection, child_id, with_outputs=True).steps
        else:
            inner = {
                one.id: StepReport(type=one.step.type, parent=None, group=None) for one in child.graph.inside(None)
            }
        for name, step in (*inner.items(), *_steps_below(connection, child, inner)):
            yield f"{call}/{name}", structs.replace(step, parent=f"{call}/{step.parent}" if step.parent else call)
