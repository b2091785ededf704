"""Turns a file, a dict, a model or an automation into a checked flow, or says where it is wrong and why."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from surefoot.exceptions import BadInputError, FlowError, Problem
from surefoot.flow import limits, values
from surefoot.flow.accounts import as_shared, with_own_accounts
from surefoot.flow.automation import convert_automation, is_automation
from surefoot.flow.document import Document, read_document
from surefoot.flow.errors import StepError
from surefoot.flow.graph import Graph
from surefoot.flow.inline_rule import InlineRule
from surefoot.flow.model import Flow
from surefoot.flow.plan import Backoff, Effect, Node, Plan
from surefoot.flow.static_errors import find_static_errors
from surefoot.flow.steps import BUILT_IN, Catalog, EffectStep, ExportStep, FlowStep, LoopStep, Step
from surefoot.flow.steps.connection import Connection
from surefoot.flow.steps.waiting import WaitingStep
from surefoot.flow.values import Json, KeyPath
from surefoot.flow.variables import in_environment

M = TypeVar("M", bound=BaseModel)
FlowSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Flow | Document
_MAX_PROBLEMS = 20
# An export's activity can always be run again, since each record has a claim and retries of its own.
_TAKEOVERS = Backoff(limits.ATTEMPTS, 0.05, 1, 1, limits.DURATION_SECONDS, "fixed")


@dataclass(frozen=True)
class LoadedFlow:
    document: Document
    flow: Flow
    graph: Graph
    shared_connections: dict[str, Json]  # only those that its steps use
    children: "dict[str, LoadedFlow]" = field(default_factory=dict)  # by step, as far as `with_children` has looked

    @cached_property
    def flow_steps(self) -> dict[str, FlowStep]:
        return {one.id: one.step for one in self.graph.vertices.values() if isinstance(one.step, FlowStep)}

    @property
    def defaults(self) -> dict[str, Json]:
        return {name: spec.read(spec.default) for name, spec in self.flow.inputs.items() if spec.has_default}

    def read_vars(self, environment: Mapping[str, str]) -> dict[str, Json]:
        """Raises BadInputError for an override of the wrong type."""
        try:
            return in_environment(self.flow.vars, environment)
        except StepError as error:
            raise BadInputError(error.message) from None

    def complete_input(self, given: Mapping[str, Json]) -> dict[str, Json]:
        """Returns the input with defaults filled in and values converted to their types. Raises BadInputError."""
        complete, problems = self.defaults | dict(given), []
        for name, spec in self.flow.inputs.items():
            try:
                if complete.get(name) is not None:
                    complete[name] = spec.read(complete[name])
                elif spec.required:
                    raise ValueError("this input is required, and was not given")
            except ValueError as error:
                problems.append(self.document.problem(("inputs", name), str(error)))
        if problems:
            raise BadInputError("\n".join(map(str, problems)))
        return complete

    @cached_property
    def addresses(self) -> list[str]:
        return addresses_in(self.document.data)

    @cached_property
    def plan(self) -> Plan:
        blocks = self.block(self.flow.steps), self.block(self.flow.on_failure)
        may_undo = self.graph.undoable or self.flow_steps
        return Plan(self.flow.timeout, *blocks, undo_timeout=self.flow.undo_timeout if may_undo else 0)

    @cached_property
    def inline_rule(self) -> InlineRule:
        return InlineRule(self.plan.steps, {step: vertex.step for step, vertex in self.graph.vertices.items()})

    def block(self, steps: Mapping[str, Step]) -> list[Node]:
        return [self._node(step_id, step) for step_id, step in steps.items()]

    def _node(self, step_id: str, step: Step) -> Node:
        vertex = self.graph.vertices[step_id]
        own: dict[str, Any] = {}
        if isinstance(step, EffectStep):
            own = {"effect": step.actual_effect, "backoff": step.retry.timing, "has_pages": step.has_pages}
        elif isinstance(step, ExportStep):
            own = {"effect": Effect.IDEMPOTENT, "backoff": _TAKEOVERS}
        elif isinstance(step, FlowStep):
            own = {"calls_flow": True}
        elif isinstance(step, LoopStep):
            own = {"concurrency": step.concurrency, "has_result": step.has_result, "queues": step.queues}
        elif isinstance(step, WaitingStep):
            own = {"waits": True}
        own["has_condition"] = step.when is not None
        blocks = {inner.name: self.block(inner.steps) for inner in step.inner_steps()}
        links = list(vertex.waits_for), list(vertex.depends_on)
        return Node(
            step_id, step.type, step.on_error, step.disabled, *links, blocks=blocks, one_of=vertex.one_of, **own
        )


def addresses_in(definition: Json) -> list[str]:
    """The texts in a flow, or in some of its keys, that can name a host, each as a URL."""
    leaves = values.leaves(definition)
    texts = [(path, text) for path, text in leaves if isinstance(text, str) and path[-1] != "description"]
    constants = (text for path, text in texts if path[0] in ("inputs", "vars") and "://" not in text)
    hosts = (text for text in constants if re.fullmatch(r"(localhost|\S+\.\S+)(:\d+)?", text))
    return [text for _, text in texts if "://" in text] + [f"http://{host}" for host in hosts]


def load_flow(source: FlowSource, catalog: Catalog = BUILT_IN, shared: Mapping[str, Json] | None = None) -> LoadedFlow:
    """`shared` holds the connections that a flow may use besides its own. Raises FlowError."""
    document = document_of(source)
    if is_automation(document.data):
        document = convert_automation(document)
    if not isinstance(document.data, dict):
        found = "it is empty" if document.data is None else f"this is {values.kind_of(document.data)}"
        raise FlowError([document.problem((), f"a flow is a mapping with `name` and `steps`, but {found}")])
    flow = with_own_accounts(validate_document(Flow, document, catalog))
    available = {name: written for name, written in (shared or {}).items() if name not in flow.connections}
    connections = {name: Connection.model_validate(written) for name, written in available.items()}
    graph = Graph(flow.model_copy(update={"connections": flow.connections | connections}))
    if graph.problems:
        raise refusal_of(document, graph.problems)
    used = {call.connection_name() for vertex in graph.vertices.values() for call in vertex.step.calls().values()}
    return LoadedFlow(document, flow, graph, {name: written for name, written in available.items() if name in used})


def check_flow(source: FlowSource, catalog: Catalog = BUILT_IN, shared: Mapping[str, Json] | None = None) -> LoadedFlow:
    """Loads a new flow, and also refuses static errors. Stored flows and resumed runs skip that check."""
    loaded = load_flow(source, catalog, shared)
    if static_errors := list(find_static_errors(loaded.graph)):
        raise refusal_of(loaded.document, static_errors)
    return loaded


def with_connections(definition: Json, shared_connections: Mapping[str, Json]) -> Json:
    """Adds the shared connections that a flow uses, so that the definition stored with a run is self-contained."""
    if not shared_connections:
        return definition
    shared = {name: as_shared(name, written) for name, written in shared_connections.items()}
    return definition | {"connections": {**shared, **(definition.get("connections") or {})}}


def document_of(source: FlowSource) -> Document:
    if isinstance(source, Document):
        return source
    if not isinstance(source, Flow | Mapping):
        return read_document(Path(source))
    data = source.model_dump(by_alias=True, exclude_unset=True) if isinstance(source, Flow) else dict(source)
    try:
        return Document(values.from_python(data), folder=Path())
    except ValueError as error:
        raise FlowError([Problem("flow", str(error))]) from None


def validate_document(model: type[M], document: Document, context: object) -> M:
    """Raises FlowError, with the line of each problem."""
    try:
        return model.model_validate({} if document.data is None else document.data, context=context)
    except ValidationError as error:
        raise refusal_of(document, [explain(details) for details in error.errors(include_url=False)]) from None


def refusal_of(document: Document, problems: list[tuple[KeyPath, str]]) -> FlowError:
    by_line = sorted(dict.fromkeys(problems), key=lambda problem: document.line_of(problem[0]))
    return FlowError(document.problem(*problem) for problem in by_line[:_MAX_PROBLEMS])


def explain(details: ErrorDetails) -> tuple[KeyPath, str]:
    """Returns the path of a Pydantic error, and its cause in words that a flow's author knows."""
    path, context = tuple(key for key in details["loc"] if key != "[key]"), details.get("ctx", {})
    match details["type"]:
        case "flow":
            return (*path, *context["at"]), context["message"]
        case "value_error":
            return path, str(context["error"])
        case "missing":
            return path[:-1], f"the key `{path[-1]}` is required"
        case "model_type" | "dict_type":
            return path, f"must be a mapping, not {values.kind_of(details['input'])}"
        case "too_short" if context["actual_length"] == 0:
            return path, "must not be empty"
    return path, details["msg"].replace("Input should", "must", 1)
