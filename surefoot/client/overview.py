"""What the console shows beyond the reports: counts over time, and a run's details."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Unpack

from sqlalchemy import Connection

from surefoot.client import run_log
from surefoot.client.arguments import read_run_filter
from surefoot.client.context import Service
from surefoot.client.error_queue.models import Filters, filter_of
from surefoot.client.error_queue.remote_ids import Delivery, delivery_of
from surefoot.client.reports import RunSummary, StepReport, report_step, summarise_all
from surefoot.client.sync import remembering_steps
from surefoot.exceptions import RefusedError
from surefoot.flow import values
from surefoot.flow.plan import RunStatus
from surefoot.flow.values import Json
from surefoot.flow.warnings import WarningCode
from surefoot.starter.undoing import require_undoable
from surefoot.store import (
    attempts,
    child_runs,
    deployments,
    errors,
    flows,
    overview,
    runs,
    steps,
    turns,
    undos,
    warnings,
)
from surefoot.store.places import place_of

_MAX_NAMED = 20


class FlowDetails(NamedTuple):
    last_run: RunSummary | None
    inputs: dict[str, Json]  # as they are declared
    remembers: bool  # whether a step keeps a cursor, or what it has sent


@dataclass(frozen=True)
class RunDetails:
    definition: Json
    successor: str | None
    can_be_resumed: bool
    can_be_undone: bool  # whether or not anything is left to undo
    runs_ahead: list[str] | None  # if it awaits its turn, some of the runs that have one
    open_errors: dict[str, int]  # by step


@dataclass(frozen=True)
class StepDetails:
    output: Json
    attempts: Sequence[Any]  # for a paginated step, those of the last page
    report: StepReport
    failures: list[tuple[str, str]]  # the first iterations in which it failed and the loop went on, with the messages


class Overview(Service):
    async def flow_names(self) -> list[str]:
        return await self._database.read(flows.names)

    async def flows(self) -> dict[str, FlowDetails]:
        return await self._database.show(_flows)

    async def runs_between(self, edges: Sequence[datetime]) -> list[Counter[str]]:
        """Counts by status the runs that started in each interval between two edges."""
        return await self._database.read(overview.count_runs_between, [edge.timestamp() for edge in edges])

    async def count_errors(self, *names: str, status: str = "open", **filters: Unpack[Filters]) -> dict[Any, int]:
        """Counts errors, grouped by the named columns. Each key is a tuple of their values."""
        rows = await self._database.show(errors.count_by, filter_of(filters, status), *names)
        return {tuple(row[:-1]): row.number for row in rows}

    async def error_tabs(self, **filters: Unpack[Filters]) -> tuple[dict[str, int], list[str]]:
        """How many errors are `retried` and `held`, and the names of the flows."""
        wanted = {status: filter_of(filters, status) for status in ("retried", "held")}

        def read(connection: Connection) -> tuple[dict[str, int], list[str]]:
            counts = {status: errors.count_by(connection, one)[0].number for status, one in wanted.items()}
            return counts, flows.names(connection)

        return await self._database.show(read)

    async def delivery_of(self, error_id: str) -> Delivery | None:
        def read(connection: Connection) -> Delivery | None:
            return delivery_of(connection, error) if (error := errors.get(connection, error_id)) else None

        return await self._database.read(read)

    async def run(self, run_id: str) -> RunDetails:
        return await self._database.read(_run, run_id)

    async def log(
        self, run_id: str, limit: int, cursor: str | None = None, *, only_failures: bool = False
    ) -> tuple[list[run_log.Entry], str | None]:
        """One page of the run's log, and the cursor of the next."""
        return await self._database.show(run_log.page, run_id, limit, cursor, only_failures)

    async def given_to(self, run_id: str) -> dict[str, Json]:
        """A run's `input` and `trigger`."""
        show = self._database.show
        return {name: values.load(await show(runs.get_value, run_id, name)) for name in ("input", "trigger")}

    async def step(self, run_id: str, step: str, at: str | None = None) -> StepDetails | None:
        """In a loop, it is the failure `at`, or else the iteration that the report shows. None if it has not begun."""
        return await self._database.show(_step, run_id, step, at)

    async def count_resumable(self, limit: int, **filters: str | None) -> int:
        """How many runs `resume_all` would take, up to `limit`."""
        return len(await self._database.read(runs.oldest_ids, read_run_filter(**filters, resumable=True), limit))

    async def resumed_among(self, run_ids: Sequence[str]) -> dict[str, str]:
        return await self._database.read(runs.resumed_among, run_ids)


def _flows(connection: Connection) -> dict[str, FlowDetails]:
    deployed, states, found = deployments.all_current(connection), flows.list_all(connection), {}
    last_runs = filter(None, (runs.last_of_flow(connection, state.name) for state in states))
    last = {one.flow: one for one in summarise_all(connection, list(last_runs))}
    for state in states:
        definition = flows.get_definition(connection, deployed.get(state.name, state).definition)
        remembers = bool(remembering_steps(definition))
        found[state.name] = FlowDetails(last.get(state.name), definition.section("inputs"), remembers)
    return found


def _run(connection: Connection, run_id: str) -> RunDetails:
    run, successor = runs.require(connection, run_id), runs.successor(connection, run_id)
    is_open = not (run.is_running or run.follow_up or run.caller or successor or undos.under_way(connection, run))
    definition = flows.get_definition(connection, run.definition)
    has_undo = any("undo" in one.written or one.type == "flow" for one in definition.steps.values())
    return RunDetails(
        definition=definition.data,
        successor=successor,
        can_be_resumed=is_open
        and not run.is_dry
        and (run.status != RunStatus.COMPLETED or child_runs.has_failed_step(connection, run_id)),
        can_be_undone=has_undo and _is_undoable(connection, run_id),
        runs_ahead=turns.ahead_of(connection, run_id, _MAX_NAMED) if run.awaits_turn else None,
        open_errors=overview.count_open_errors_of_run(connection, run_id),
    )


def _is_undoable(connection: Connection, run_id: str) -> bool:
    try:
        return undos.under_way(connection, require_undoable(connection, run_id)) is None
    except RefusedError:
        return False


def _step(connection: Connection, run_id: str, step: str, at: str | None) -> StepDetails | None:
    run = runs.require(connection, run_id)
    definition = flows.get_definition(connection, run.definition)
    failures = warnings.places_of(connection, run_id, step, WarningCode.STEP_FAILED, _MAX_NAMED)
    chosen = next((steps.get(connection, place) for place, _ in failures if place.name == at), None)
    for part in (run, *runs.sections_of(connection, run_id)):
        if row := chosen or steps.shown(connection, part.id, definition.loops).get(step):
            last = attempts.last(connection, place := place_of(row))
            made = attempts.of_page(connection, place, last.page) if last else []
            report = report_step(connection, definition.steps[step], row, False, values.load)
            listed = [(place.name, message) for place, message in failures if place.loop]
            return StepDetails(values.load(steps.output_of(connection, place)), made, report, listed)
    return None
