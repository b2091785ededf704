"""The models of a scenarios file. A scenario gives replies, and the statuses and counts that it then expects."""

from collections.abc import Iterator
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field

from surefoot.drill.fixtures import Replies, Setup
from surefoot.drill.responder import Exchange
from surefoot.drill.results import CaseResult, Repeat
from surefoot.drill.targets import Target, unknown_target
from surefoot.flow.errors import Code, ErrorJson, Failure, Outcome, suggest
from surefoot.flow.fields import Count, Model, PlainText, word
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.plan import StepStatus
from surefoot.flow.values import Json, KeyPath, dump_excerpt
from surefoot.flow.warnings import WarningCode

_Code: TypeAlias = Annotated[str, word(*Code)]


class StepExpectation(Model):
    status: Annotated[str, word(*StepStatus)] | None = None
    attempts: Count | None = None
    error: _Code | None = None
    outcome: Annotated[str, word(*Outcome)] | None = None
    output: Any = None


def _expand_status(given: Any) -> Any:
    return {"status": given} if isinstance(given, str) else given


class Expectation(Model):
    run: Annotated[str, word("completed", "failed")] | None = None
    error: _Code | None = None
    output: Any = None
    steps: dict[str, Annotated[StepExpectation, BeforeValidator(_expand_status)]] = Field(default_factory=dict)
    requests: dict[str, Count] = Field(default_factory=dict)
    told: list[PlainText] = Field(default_factory=list)
    undone: list[PlainText] = Field(default_factory=list)
    queued: Count = 0
    warnings: list[Annotated[str, word(*WarningCode)]] = Field(default_factory=list)
    repeat: Annotated[str, word(*Repeat)] | None = None

    def mismatches(self, played: CaseResult) -> Iterator[tuple[KeyPath, str]]:
        report = played.report
        steps = {
            name: {"status": step.status, "attempts": step.attempts, "output": step.output} | _error_keys(step.error)
            for name, step in report.steps.items()
        }
        found = {"run": report.status, "output": report.output} | _error_keys(report.error)
        found |= {"steps": steps, "requests": played.requests, "told": sorted(played.told), "queued": played.queued}
        wanted = self.model_dump(exclude_unset=True) | ({"told": sorted(self.told)} if self.told else {})
        found |= {"warnings": sorted({warning.code for warning in report.warnings})}
        wanted |= {"warnings": sorted(set(self.warnings))} if self.warnings else {}
        wanted |= {"undone": sorted(self.undone)} if self.undone else {}
        return _differences(wanted, found | {"repeat": played.repeat, "undone": sorted(played.undone)}, ())


def _error_keys(error: ErrorJson | None) -> dict[str, Json]:
    failure = Failure.from_json(error) if error else None
    return {"error": failure and failure.code, "outcome": failure and failure.outcome}


def _differences(wanted: Json, found: Json, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    """Yields each mismatch. A mapping may have more keys than were expected."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key, inner in wanted.items():
            if key in found:
                yield from _differences(inner, found[key], (*path, key))
            else:
                yield (*path, key), f"expected {dump_excerpt(inner, 200)}, but there is no such key"
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found) and path != ("told",):
        for index, pair in enumerate(zip(wanted, found, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif wanted != found or isinstance(wanted, bool) != isinstance(found, bool):
        yield path, f"expected {dump_excerpt(wanted, 200)}, but got {dump_excerpt(found, 200)}"


class Case(Setup):
    """One run of a drill."""

    replies: dict[str, Replies] = Field(default_factory=dict)
    pauses: bool = False
    """If the run fails, treat it as the failure that pauses the flow."""

    def problems(self, loaded: LoadedFlow, targets: dict[str, Target]) -> Iterator[tuple[KeyPath, str]]:
        yield from super().problems(loaded, targets)
        yield from ((("replies", name), unknown_target(name, targets)) for name in self.replies if name not in targets)
        if self.pauses and not can_pause(loaded):
            yield ("pauses",), "the flow never pauses, since it has no `trigger`, or `pause_after` is 0"


def can_pause(loaded: LoadedFlow) -> bool:
    return bool(loaded.flow.trigger and loaded.flow.failures_to_pause)


class Scenario(Case):
    description: PlainText | None = None
    expect: Expectation

    def problems(self, loaded: LoadedFlow, targets: dict[str, Target]) -> Iterator[tuple[KeyPath, str]]:
        yield from super().problems(loaded, targets)
        if not self.expect.model_fields_set:
            yield ("expect",), "must not be empty"
        for name in self.expect.requests.keys() - targets.keys():
            yield ("expect", "requests", name), unknown_target(name, targets)
        named = {"steps": self.expect.steps, "told": self.expect.told, "undone": self.expect.undone}
        for key, names in named.items():
            for name in set(names) - {
                one.id for one in loaded.graph.vertices.values() if key == "told" or not one.undoes
            }:
                yield ("expect", key, name), f"there is no step `{name}`. {suggest(name, loaded.graph.vertices)}"

    def unused_replies(self, log: list[Exchange]) -> Iterator[tuple[KeyPath, str]]:
        """A reply that was never used proves nothing, so it is a problem unless the scenario expects no such call."""
        made = {str(exchange.call.target) for exchange in log}
        for name in self.replies:
            if name not in made and self.expect.requests.get(name) != 0:
                message = f"the call was never made. If it should not be, expect `requests: {{{name}: 0}}`"
                yield ("replies", name), message
        for number, call in enumerate(self.calls):
            if not any(exchange.fixture is call for exchange in log) and self.expect.requests.get(call.step) != 0:
                yield ("calls", number), "this fixture answered no call"


class Scenarios(Model):
    scenarios: dict[str, Scenario] = Field(min_length=1)
