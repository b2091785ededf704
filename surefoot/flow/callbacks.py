"""Follows a callback's address through a flow: the `set` steps that keep it, and the steps that send it."""

from typing import NamedTuple

from surefoot.flow.graph import Graph, Reference, Vertex
from surefoot.flow.steps import SetStep
from surefoot.flow.steps.waiting import CallbackStep
from surefoot.flow.values import KeyPath

_Kept = set[tuple[str, KeyPath]]  # a `set` step, and where in its value the address is


class Callback(NamedTuple):
    vertex: Vertex
    keepers: set[str]
    senders: set[str]  # not those that come after the wait, which cannot have caused its call


def find_callbacks(graph: Graph) -> list[Callback]:
    vertices = [one for one in graph.inside(None) if one.section == "steps"]
    return [_follow(graph, vertices, one) for one in vertices if isinstance(one.step, CallbackStep)]


def _follow(graph: Graph, vertices: list[Vertex], callback: Vertex) -> Callback:
    kept: _Kept = set()
    while True:
        found = [(one, ref) for one in vertices for ref in one.references if _carries(ref, callback.id, kept)]
        in_sets = {(one.id, ref.path[len(one.path) + 1 :]) for one, ref in found if isinstance(one.step, SetStep)}
        if in_sets == kept:
            break
        kept = in_sets
    keepers = {step for step, _ in kept}
    senders = {one.id for one, _ in found if callback.id not in graph.before(one)}
    return Callback(callback, keepers, senders - keepers)


def _carries(reference: Reference, callback: str, kept: _Kept) -> bool:
    read = reference.read
    if reference.part.path == ("when",) or reference.part.after_inner_steps:
        return False
    paths = (("output", *path) for step, path in kept if step == read.step)
    return read.address_of == callback or any(
        all(key == own or not isinstance(key, str) for key, own in zip(read.path[2:], path, strict=False))
        for path in paths
    )
