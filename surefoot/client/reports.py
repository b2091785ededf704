"""The public reports of runs. As JSON, the names are in camelCase."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TypeAlias, overload

from msgspec import Struct, structs
from sqlalchemy import Connection

from surefoot.flow import values
from surefoot.flow.errors import ErrorJson
from surefoot.flow.outline import Entry
from surefoot.flow.plan import RunStatus, StepStatus
from surefoot.flow.undoing import UndoStatus
from surefoot.flow.values import Json
from surefoot.flow.warnings import WarningCode
from surefoot.store import child_runs, dry_runs, flows, ledger, runs, steps, undos, waits, warnings
from surefoot.store.places import place_of
from surefoot.store.runs import Run
from surefoot.store.steps import StepRow
from surefoot.store.waits import WaitRow

_MAX_UNKNOWN_WRITES = _MAX_WAITS = 100
Decode: TypeAlias = Callable[[bytes], Json]


class UndoReport(Struct, frozen=True):
    status: UndoStatus
    error: ErrorJson | None


class StepReport(Struct, frozen=True, kw_only=True, rename="camel"):
    status: StepStatus = StepStatus.NOT_RUN
    attempts: int = 0
    error: ErrorJson | None = None
    output: Json = {}
    type: str
    parent: str | None
    """The path or loop that the step is in."""
    group: str | None
    """Its branch, or "on_failure" or "on_pause"."""
    iteration: int | None = None
    """For a step in a loop, which iteration this is."""
    failed_iterations: int = 0
    """For a step in a loop, in how many iterations it failed and the loop went on, as under `on_error: skip`."""
    skipped_for: str | None = None
    """The step whose missing output caused this one to be skipped."""
    reused: bool = False
    """Whether it was taken from the run that this one resumes."""
    child_run_id: str | None = None
    """For a `flow` step, the run that it has started or reused."""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    undo: UndoReport | None = None
    """Null unless the step was to be undone. In a loop, it stands for all the iterations."""


class RunWarning(Struct, frozen=True):
    step: str | None
    """Null for the run's `output`."""
    code: str
    message: str


class PlannedRequest(Struct, frozen=True):
    step: str
    method: str
    url: str | None
    body: Json


class NotTried(Struct, frozen=True):
    step: str
    reason: str


class FailedRecord(Struct, frozen=True, rename="camel"):
    step: str
    trace_key: str | None
    error: ErrorJson | None


class Wait(Struct, frozen=True, kw_only=True, rename="camel"):
    """An approval or a callback that has begun."""

    id: str
    run_id: str
    flow: str
    step: str
    """Its place, such as `each[3]/ask`."""
    type: str
    message: str | None
    since: datetime
    expires_at: datetime
    is_local: bool
    """Whether the run goes on only in a `surefoot run` of its own."""
    url: str | None = None
    closed: str | None = None
    """Why it no longer takes an answer."""
    verdict: str | None = None
    """approved, rejected or called."""
    answered_at: datetime | None = None
    decision: Json = None
    """An approval's `{by, comment, at}`."""


class RunSummary(Struct, frozen=True, kw_only=True, rename="camel"):
    run_id: str
    flow: str
    trigger: str
    status: RunStatus
    error: ErrorJson | None
    output: Json
    started_at: datetime
    ended_at: datetime | None
    resumed_from: str | None
    parent_run_id: str | None = None
    """The run whose `flow` step has started this one."""
    parent_step: str | None = None
    """That step's place, such as `each[3]/pay`."""
    warnings: list[RunWarning] = []
    """One warning for each step and code."""
    warning_count: int = 0
    held: bool = False
    """Whether it waits for its turn, or is a delivery that waits for its flow to be enabled."""
    dry_run: bool = False


class RunReport(RunSummary, frozen=True, kw_only=True, rename="camel"):
    steps: dict[str, StepReport]
    undoing: bool = False
    """Whether its steps are being undone, by the run itself or by `runs undo`."""
    unknown_writes: list[str] = []
    """The places of the first hundred writes of unknown outcome, such as `each[3]/pay`."""
    waiting: list[Wait] = []
    """The first hundred approvals and callbacks that wait, without their `url`."""
    would_send: list[PlannedRequest] = []
    """The first 20 writes of each step of a dry run."""
    would_send_counts: dict[str, int] = {}
    """How many requests each step of a dry run would send in all."""
    would_fail: list[FailedRecord] = []
    """The first 20 records of each step that a dry run could not get ready to send."""
    not_tried: list[NotTried] = []
    """What a dry run has left out, because it needs a write's reply."""


def summarise_all(connection: Connection, some: Sequence[Run]) -> list[RunSummary]:
    outputs = runs.get_values(connection, (run.id for run in some if run.status == RunStatus.COMPLETED), "output")
    warned = warnings.of_runs(connection, (run.id for run in some))
    return [_summary(run, outputs.get(run.id), list(map(_warning, warned.get(run.id, ())))) for run in some]


def _summary(run: Run, output: bytes | None, found: list[RunWarning]) -> RunSummary:
    return RunSummary(
        run_id=run.id,
        flow=run.flow,
        trigger=run.trigger,
        status=RunStatus(run.status),
        error=run.error.to_json() if run.error else None,
        output=values.load(output) if output else None,
        started_at=to_datetime(run.started_at),
        ended_at=to_datetime(run.ended_at),
        resumed_from=run.resumed_from,
        parent_run_id=run.caller,
        parent_step=run.caller_step,
        warnings=found,
        warning_count=len(found),
        held=run.is_held or run.awaits_turn,
        dry_run=run.is_dry,
    )


def summarise_newest(connection: Connection, wanted: runs.Filter, limit: int, before: Run | None) -> list[RunSummary]:
    return summarise_all(connection, runs.newest(connection, wanted, limit, before))


def _warning(summary: warnings.Summary) -> RunWarning:
    more = f" and {summary.places - 1:,} more" * (summary.places > 1)
    where = f" (in {summary.first.name}{more})" if summary.first.loop else ""
    return RunWarning(summary.first.step or None, summary.code, summary.message + where)


def report(connection: Connection, run_id: str, *, with_outputs: bool, decode: Decode = values.load) -> RunReport:
    run = runs.require(connection, run_id)
    definition = flows.get_definition(connection, run.definition)
    rows: dict[str, StepRow] = {}
    for part in (run, *runs.sections_of(connection, run.id)):
        rows |= steps.shown(connection, part.id, definition.loops)
    entries = definition.steps.values()
    reports = {entry.id: report_step(connection, entry, rows.get(entry.id), with_outputs, decode) for entry in entries}
    for step, undo in undos.by_step(connection, run).items():
        if step in reports:
            reports[step] = structs.replace(reports[step], undo=UndoReport(UndoStatus(undo["status"]), undo["error"]))
    (summary,) = summarise_all(connection, [run])
    for one in warnings.of_run(connection, run.id) if summary.warnings else ():
        if one.code == WarningCode.STEP_FAILED and one.first.loop and one.first.step in reports:
            reports[one.first.step] = structs.replace(reports[one.first.step], failed_iterations=one.places)
    places = ledger.unknown_in_run(connection, run.id, _MAX_UNKNOWN_WRITES) + ledger.unknown_below(connection, run.id)
    unknown = [place.name for place in places[:_MAX_UNKNOWN_WRITES]]
    whole = RunReport(**structs.asdict(summary), steps=reports, unknown_writes=unknown)
    whole = structs.replace(whole, undoing=run.is_undoing or undos.under_way(connection, run) is not None)
    if run.is_running or any(row.status == StepStatus.WAITING for row in rows.values()):
        found = waits.still_open(connection, _MAX_WAITS, run_ids=waits.runs_within(connection, run.id))
        whole = structs.replace(whole, waiting=[describe_wait(connection, wait) for wait in found])
    return _with_findings(whole, dry_runs.of_run(connection, run.id)) if run.is_dry else whole


def describe_wait(connection: Connection, wait: WaitRow) -> Wait:
    run, is_decided = runs.require(connection, wait.run_id), wait.verdict and wait.type == "approval"
    return Wait(
        id=wait.id,
        run_id=run.id,
        flow=run.flow,
        step=place_of(wait).name,
        type=wait.type,
        message=values.as_text(values.load(wait.message)) if wait.message else None,
        since=to_datetime(wait.began_at),
        expires_at=to_datetime(wait.expires_at),
        is_local=run.is_local,
        verdict=wait.verdict,
        answered_at=to_datetime(wait.answered_at),
        decision=values.load(waits.answer_of(connection, wait.id)) if is_decided else None,
    )


def _with_findings(report: RunReport, by_step: dict[str, dry_runs.Findings]) -> RunReport:
    found = [(step, by_step[step]) for step in report.steps if step in by_step]
    return structs.replace(
        report,
        would_send=[PlannedRequest(step, **request) for step, own in found for request in own.requests],
        would_send_counts={step: own.count for step, own in found if own.count},
        would_fail=[FailedRecord(step, one["traceKey"], one["error"]) for step, own in found for one in own.failures],
        not_tried=[NotTried(step, reason) for step, own in found for reason in own.not_tried],
    )


def report_step(
    connection: Connection, entry: Entry, row: StepRow | None, with_output: bool, decode: Decode
) -> StepReport:
    if row is None:
        return StepReport(type=entry.type, parent=entry.parent, group=entry.group)
    return StepReport(
        status=StepStatus(row.status),
        attempts=row.attempts,
        error=row.error and row.error.to_json(),
        output=decode(steps.output_of(connection, place_of(row))) if with_output or entry.type == "export" else {},
        type=entry.type,
        parent=entry.parent,
        group=entry.group,
        iteration=row.position if row.loop else None,
        skipped_for=row.skipped_for,
        reused=row.reused,
        child_run_id=child_runs.id_for(connection, row) if entry.type == "flow" else None,
        started_at=to_datetime(row.started_at),
        ended_at=to_datetime(row.ended_at),
    )


@overload
def to_datetime(seconds: float) -> datetime: ...
@overload
def to_datetime(seconds: None) -> None: ...
def to_datetime(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
