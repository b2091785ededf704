"""Steps: one row for each step in each iteration. A step without a row has not run."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, func, select

from surefoot.flow import limits
from surefoot.flow.errors import Code, Failure
from surefoot.flow.plan import UNDER_WAY, StepStatus
from surefoot.flow.warnings import WarningCode
from surefoot.store import attempts, ledger, warnings
from surefoot.store.database import insert_new
from surefoot.store.places import Place, Scope, at, is_at, place_of
from surefoot.store.prepared import execute
from surefoot.store.tables.of_runs import runs, steps

StepRow = Row[*tuple[Any, ...]]

_CUT_SHORT = Failure(Code.CANCELLED, "The attempt was cut short", "The run was cancelled or ended before it did.")
_BRIEF = select(*(column for column in steps.c if column is not steps.c.output))
_ONE = _BRIEF.where(is_at(steps))
_IN_SCOPE = _BRIEF.where(is_at(steps, Scope))
_IS_A_RETRY = exists().where(runs.c.id == steps.c.run_id, runs.c.follow_up_step == steps.c.step)
_OF_WORK = _BRIEF.where(steps.c.work == bindparam("work"), steps.c.run_id != bindparam("run"))
_OF_WORK = _OF_WORK.where(~_IS_A_RETRY).order_by(steps.c.started_at)  # a retry covers only some of the records
_IS_OF_RUN = steps.c.run_id == bindparam("run")
_IS_UNDER_WAY = (steps.c.status == StepStatus.RUNNING) | (steps.c.status == StepStatus.WAITING)
_RUNNING = _BRIEF.where(_IS_OF_RUN, _IS_UNDER_WAY)
_WITH_OUTPUT = select(steps.c.status, steps.c.error, steps.c.output).where(is_at(steps))
_LAST_POSITION = select(func.max(steps.c.position)).where(_IS_OF_RUN, steps.c.loop == bindparam("loop"))
_UPDATE = steps.update().where(is_at(steps))
_UPDATE_RUNNING = _UPDATE.where(_IS_UNDER_WAY)
_UPDATE_IN_ATTEMPT = _UPDATE_RUNNING.where(steps.c.attempts == bindparam("attempt"))


def begin(connection: Connection, place: Place, work: str | None, started_at: float, attempt_count: int = 1) -> bool:
    """Returns False when the step has begun before."""
    row = place._asdict() | {"work": work, "started_at": started_at, "attempts": attempt_count}
    return insert_new(connection, steps, row | {"status": StepStatus.RUNNING, "reused": False})


def get(connection: Connection, place: Place) -> StepRow | None:
    """The row without its output."""
    row: StepRow | None = execute(connection, _ONE, at(place)).first()
    return row


def get_with_output(connection: Connection, place: Place) -> StepRow | None:
    row: StepRow | None = execute(connection, _WITH_OUTPUT, at(place)).first()
    return row


def output_of(connection: Connection, place: Place) -> bytes:
    row = get_with_output(connection, place)
    return (row and row.output) or b"{}"


def in_scope(connection: Connection, scope: Scope) -> dict[str, StepRow]:
    return {row.step: row for row in execute(connection, _IN_SCOPE, at(scope))}


def shown(connection: Connection, run_id: str, loops: Iterable[str]) -> dict[str, StepRow]:
    """A row for each step that has run, from `shown_iteration` if it is in a loop. `loops` has outer ones first."""
    rows = in_scope(connection, Scope(run_id))
    for loop in loops:
        if loop in rows:
            rows |= in_scope(connection, shown_iteration(connection, place_of(rows[loop])))
    return rows


def in_earlier_runs(connection: Connection, work: str, run_id: str) -> Sequence[StepRow]:
    """The same piece of work in the runs that this one resumes, oldest first."""
    return execute(connection, _OF_WORK, {"work": work, "run": run_id})


def succeeded_anew(connection: Connection, work: str, since: StepRow) -> bool:
    is_later = (steps.c.started_at > since.started_at) & (steps.c.run_id != since.run_id)
    query = _BRIEF.where(steps.c.work == work, steps.c.status == StepStatus.SUCCEEDED, ~steps.c.reused, is_later)
    return connection.execute(query).first() is not None


def shown_iteration(connection: Connection, loop: Place) -> Scope:
    """The iteration that reports show for a loop: the one that failed it, else the last."""
    row = get(connection, loop)
    if row is not None and row.shown is not None:
        return loop.iteration(row.shown)
    return loop.iteration(max(count_iterations(connection, loop) - 1, 0))


def count_iterations(connection: Connection, loop: Place) -> int:
    """Up to the last in which a step has begun."""
    last = execute(connection, _LAST_POSITION, {"run": loop.run_id, "loop": loop.name}).scalar()
    return 0 if last is None else int(last) + 1


def update(connection: Connection, place: Place, *, in_attempt: int | None = None, **changes: Any) -> bool:
    """Changes a running step. With `in_attempt`, only if no later attempt has begun, since a lost one may return."""
    if changes.get("status", StepStatus.RUNNING) not in UNDER_WAY:
        changes["ended_at"] = time.time()
    if in_attempt is None:
        return execute(connection, _UPDATE_RUNNING, at(place, **changes)).rowcount == 1
    return execute(connection, _UPDATE_IN_ATTEMPT, at(place, attempt=in_attempt, **changes)).rowcount == 1


def overrule(connection: Connection, place: Place, **changes: Any) -> None:
    """Ends a step as workflow code has decided, even if a lost attempt has just reported otherwise."""
    execute(connection, _UPDATE, at(place, ended_at=time.time(), **changes))


def interrupt(connection: Connection, row: StepRow) -> None:
    """Ends a step that was cut short. It is cancelled, or failed if its write may have been sent."""
    place = place_of(row)
    entry = ledger.give_up(connection, row.work)
    if entry is None and row.work and (below := ledger.unknown_below(connection, row.run_id, row.work)):
        error = Failure.unknown_outcome(f"The run ended before the outcome of {below[0].name} was known")
        warnings.add(connection, place, [(WarningCode.OUTCOME_UNKNOWN, error.message)])
        update(connection, place, status=StepStatus.FAILED, error=error)
    elif entry is None:
        was_refused = row.error is not None and row.error.outcome is not None  # a refused write keeps its error
        update(connection, place, status=StepStatus.CANCELLED, error=row.error if was_refused else None)
    else:
        error = entry.error or Failure.unknown_outcome("The run ended before the reply came")
        update(connection, place, status=StepStatus.FAILED, error=error)
        attempts.end_open(connection, place, error)
    attempts.end_open(connection, place, _CUT_SHORT)


def interrupt_all(connection: Connection, run_id: str) -> list[Place]:
    """Returns the steps that were under way."""
    for row in (under_way := execute(connection, _RUNNING, {"run": run_id})):
        interrupt(connection, row)
    ledger.give_up_all(connection, run_id)
    for place in ledger.unknown_in_run(connection, run_id, limits.LOOP_ITEMS):
        warnings.add(connection, place, [(WarningCode.OUTCOME_UNKNOWN, "The write may or may not have been applied")])
    return list(map(place_of, under_way))
