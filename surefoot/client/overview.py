"""What the console shows beyond the reports: counts over time, runs that need a decision, and a run's details."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Unpack

from sqlalchemy import Connection

from surefoot.client import run_log
from surefoot.client.context import Service
from surefoot.client.error_queue.models import Filters, filter_of
from surefoot.client.reports import RunSummary, summarise_newest
from surefoot.flow import values
from surefoot.flow.plan import RunStatus
from surefoot.flow.values import Json
from surefoot.starter.admission import awaiting_decision
from surefoot.store import attempts, child_runs, deployments, errors, flows, overview, runs, steps
from surefoot.store.places import place_of

_MAX_NAMED = 20


class RunInDoubt(NamedTuple):
    run_id: str
    flow: str
    writes: int


class FlowDetails(NamedTuple):
    last_run: RunSummary | None
    inputs: dict[str, Json]  # as they are declared


@dataclass(frozen=True)
class RunDetails:
    definition: Json
    successor: str | None
    can_be_resumed: bool
    undecided: list[str]  # the writes for which a resume needs a decision
    open_errors: dict[str, int]  # by step


@dataclass(frozen=True)
class StepDetails:
    output: Json
    attempts: Sequence[Any]  # for a paginated step, those of the last page


class Overview(Service):
    async def flow_names(self) -> list[str]:
        return [state.name for state in await self._database.read(flows.list_all)]

    async def flows(self) -> dict[str, FlowDetails]:
        return await self._database.show(_flows)

    async def runs_between(self, edges: Sequence[datetime]) -> list[Counter[str]]:
        """Counts by status the runs that started in each interval between two edges."""
        return await self._database.read(overview.count_runs_between, [edge.timestamp() for edge in edges])

    async def runs_in_doubt(self, limit: int) -> list[RunInDoubt]:
        """Runs that wait for someone to say whether a write arrived, newest first."""
        return [RunInDoubt(*row) for row in await self._database.read(overview.runs_in_doubt, limit)]

    async def count_errors(self, *names: str, status: str = "open", **filters: Unpack[Filters]) -> dict[Any, int]:
        """Counts errors, grouped by the named columns. Each key is a tuple of their values."""
        rows = await self._database.show(errors.count_by, filter_of(filters, status), *names)
        return {tuple(row[:-1]): row.number for row in rows}

    async def run(self, run_id: str) -> RunDetails:
        return await self._database.read(_run, run_id)

    async def log(
        self, run_id: str, limit: int, cursor: str | None = None, *, only_failures: bool = False
    ) -> tuple[list[run_log.Entry], str | None]:
        """One page of the run's log, and the cursor of the next."""
        return await self._database.show(run_log.page, run_id, limit, cursor, only_failures)

    async def definition_of(self, run_id: str) -> Json:
        return (await self._database.read(flows.definition_of_run, run_id)).data

    async def given_to(self, run_id: str) -> dict[str, Json]:
        """A run's `input` and `trigger`."""
        show = self._database.show
        return {name: values.load(await show(runs.get_value, run_id, name)) for name in ("input", "trigger")}

    async def step(self, run_id: str, step: str) -> StepDetails | None:
        """For a step in a loop, the iteration that the report shows. None for a step that has not begun."""
        return await self._database.show(_step, run_id, step)


def _flows(connection: Connection) -> dict[str, FlowDetails]:
    deployed, found = deployments.all_current(connection), {}
    for state in flows.list_all(connection):
        last = summarise_newest(connection, runs.Filter(flow=state.name, only_real=True), 1, None)
        definition = flows.get_definition(connection, deployed.get(state.name, state).definition)
        found[state.name] = FlowDetails(last[0] if last else None, definition.section("inputs"))
    return found


def _run(connection: Connection, run_id: str) -> RunDetails:
    run, successor = runs.require(connection, run_id), runs.successor(connection, run_id)
    is_open = not (run.is_running or run.follow_up or run.caller or successor)
    undecided = [doubt for doubt in awaiting_decision(connection, run) if doubt.entry] if is_open else []
    return RunDetails(
        definition=flows.get_definition(connection, run.definition).data,
        successor=successor,
        can_be_resumed=is_open
        and not run.is_dry
        and (run.status != RunStatus.COMPLETED or child_runs.has_failed_step(connection, run_id)),
        undecided=[doubt.name for doubt in undecided[:_MAX_NAMED]],
        open_errors=overview.count_open_errors_of_run(connection, run_id),
    )


def _step(connection: Connection, run_id: str, step: str) -> StepDetails | None:
    run = runs.require(connection, run_id)
    loops = flows.get_definition(connection, run.definition).loops
    for part in (run, *runs.sections_of(connection, run_id)):
        if row := steps.shown(connection, part.id, loops).get(step):
            last = attempts.last(connection, place := place_of(row))
            made = attempts.of_page(connection, place, last.page) if last else []
            return StepDetails(values.load(steps.output_of(connection, place)), made)
    return None
