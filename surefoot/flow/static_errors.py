"""Finds expressions that are certain to fail when the flow runs.

A new flow is refused for these. A stored flow must still load, so for it they are only warnings.
"""

from collections.abc import Iterator

from surefoot.flow.expressions import compile_template
from surefoot.flow.fields import expressions_in
from surefoot.flow.graph import Graph, Reference
from surefoot.flow.values import Json, KeyPath
from surefoot.flow.variables import unknown_var

_RECORD_ADVICE = {
    "record": "It is the record that an export sends. In a loop, read `item`, or name it with `as: record`",
    "records": "It is the list that an export with `batch` or `upload` sends",
}


def find_static_errors(graph: Graph) -> Iterator[tuple[KeyPath, str]]:
    for reference, known in graph.unknown_names():
        if is_missing_record(reference):
            name = str(reference.read.path[0])
            other = next((f"Here, read `{one}`" for one in _RECORD_ADVICE if one in known), None)
            yield reference.path, f"`{name}` is not defined here. {other or _RECORD_ADVICE[name]}"
    for reference in graph.reads_of_vars() if graph.flow.vars else ():
        if message := unknown_var(reference.read, graph.flow.vars):
            yield reference.path, message
    for at, value in _evaluated_parts(graph):
        for path, text in expressions_in(value, at):
            yield from ((path, message) for message in compile_template(text).static_errors)


def is_missing_record(unknown: Reference) -> bool:
    """A connection may serve both an export and other steps, so it may read `record` behind a guard."""
    name = unknown.read.path[0]
    is_guarded = any(read.guarded and read.path[0] == name for read in unknown.template.reads)
    return name in _RECORD_ADVICE and not (unknown.path[0] == "connections" and is_guarded)


def _evaluated_parts(graph: Graph) -> Iterator[tuple[KeyPath, Json]]:
    flow = graph.flow
    yield ("output",), flow.output
    yield ("concurrency", "key"), flow.concurrency and flow.concurrency.key
    if flow.trigger and flow.trigger.webhook:
        yield ("trigger", "webhook", "dedupe"), flow.trigger.webhook.dedupe
        yield ("trigger", "webhook", "reply"), flow.trigger.webhook.reply and flow.trigger.webhook.reply.parts
    for vertex in graph.vertices.values():
        yield from (((*vertex.path, *part.path), part.value) for part in vertex.step.all_expressions())
        for name in filter(None, (call.connection_name() for call in vertex.step.calls().values())):
            yield ("connections", name), flow.connections[name].model_dump()
