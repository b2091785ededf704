"""A target is one kind of call that one step makes, such as its `verify`. Fixtures and faults name targets."""

from collections.abc import Iterator
from typing import NamedTuple

from surefoot.activities.net.authenticator import fetches_token
from surefoot.drill.whole_flow import connection_of
from surefoot.flow.errors import suggest
from surefoot.flow.graph import Vertex
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.steps import EffectStep, ExportStep, ImportStep
from surefoot.flow.steps.auth import Auth
from surefoot.flow.steps.email import EmailStep
from surefoot.flow.steps.solana import TransactionStep, X402Step
from surefoot.plugins import PluginStep

REQUEST = "request"
OCCASIONAL_ROLES = ("token", "probe", "update", "delete")  # a run need not make these calls
_CHAT_TYPES = ("slack", "discord", "telegram")


class Target(NamedTuple):
    step: str
    role: str = REQUEST

    def __str__(self) -> str:
        return self.step if self.role == REQUEST else f"{self.step}/{self.role}"


def sends_message(vertex: Vertex) -> bool:
    """A plugin that is named `email` need not."""
    return vertex.step.type in _CHAT_TYPES or isinstance(vertex.step, EmailStep)


def spec_of(vertex: Vertex, role: str = REQUEST) -> EffectStep:
    """Returns the part of the step that defines the call."""
    step = vertex.step
    if isinstance(step, ExportStep):
        return {"lookup": step.lookup, "update": step.update, "delete": step.delete}.get(role) or step.sender
    assert isinstance(step, EffectStep)
    return (isinstance(step, ImportStep) and step.request) or step


def targets_of(loaded: LoadedFlow) -> dict[str, Target]:
    """Returns the flow's targets by name, in file order."""
    vertices = loaded.graph.vertices.values()
    targets = (Target(vertex.id, role) for vertex in vertices for role in _roles(loaded, vertex))
    return {str(target): target for target in targets}


def auths_of(loaded: LoadedFlow, *steps: str) -> list[Auth]:
    """Returns how the connections of these steps sign in."""
    calls = ((step, call) for step in steps for call in loaded.graph.vertices[step].step.calls().values())
    connections = (connection_of(loaded, *call) for call in calls)
    return [one.auth for one in connections if one and one.auth]


def imports_with_cursor(loaded: LoadedFlow) -> dict[str, ImportStep]:
    steps = {vertex.id: vertex.step for vertex in loaded.graph.vertices.values()}
    return {name: step for name, step in steps.items() if isinstance(step, ImportStep) and step.cursor}


def unknown_target(name: str, targets: dict[str, Target]) -> str:
    return f"no step makes a call `{name}`. {suggest(name, targets)}"


def _roles(loaded: LoadedFlow, vertex: Vertex) -> Iterator[str]:
    step = vertex.step
    if not isinstance(step, EffectStep | ExportStep) or (
        isinstance(step, ImportStep) and not (step.connection or step.request or step.reads_folder)
    ):
        return
    connections = [connection_of(loaded, vertex.id, call) for call in step.calls().values()]
    if any(map(fetches_token, auths_of(loaded, vertex.id))) and not isinstance(step, PluginStep):
        yield "token"
    if any(one and one.probe for one in connections):
        yield "probe"
    if isinstance(step, TransactionStep | X402Step) or (isinstance(step, ExportStep) and step.lookup):
        yield "lookup"
    if isinstance(step, ExportStep) and step.hook:
        yield "hook"
    yield REQUEST
    if isinstance(step, ExportStep):
        yield from (role for role, call in {"update": step.update, "delete": step.delete}.items() if call)
    if isinstance(step, X402Step):
        yield "payment"
    if any(getattr(call, "verify", None) for call in step.calls().values()):
        yield "verify"
