"""A **notice** keeps a run that failed or warned in the inbox, until it is resumed or someone dismisses it."""

import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from surefoot.flow.errors import Code, Failure
from surefoot.flow.plan import RunStatus
from surefoot.flow.undoing import UNDO
from surefoot.flow.warnings import WarningCode
from surefoot.store import ledger, runs, warnings
from surefoot.store.database import insert_new
from surefoot.store.places import Scope
from surefoot.store.prepared import execute
from surefoot.store.runs import Run
from surefoot.store.tables import of_runs
from surefoot.store.tables.of_runs import notices

FAILED = "FAILED"  # the code of a failed run's notice. The others have those of warnings
DISMISSED = "DISMISSED"  # keeps a run out of the inbox, though it has left writes or undos unsettled
# The inbox lists what these are about for as long as it is not settled, so nobody has to dismiss them as well.
_LISTED_ANYWAY = {
    WarningCode.RECORDS_FAILED,
    WarningCode.RECORDS_STILL_QUEUED,
    WarningCode.OUTCOME_UNKNOWN,
    WarningCode.UNDO_FAILED,
    WarningCode.UNDO_PENDING,
}
_CODES = select(of_runs.warnings.c.code).where(of_runs.warnings.c.run_id == bindparam("run")).distinct()
_RESUMING = select(of_runs.runs.c.resumed_from).filter_by(status=RunStatus.RUNNING)
_RESUMING = _RESUMING.where(of_runs.runs.c.resumed_from.is_not(None))


class Group(NamedTuple):
    flow: str
    code: str
    runs: int
    last_run: str
    last_at: float


def note_end(connection: Connection, run: Run, status: RunStatus, error: Failure | None) -> None:
    """A child's failure and warnings are its caller's, and a rejection is a person's own decision."""
    if run.follow_up == UNDO:  # what it has left is news
        connection.execute(notices.delete().filter_by(run_id=run.undone_run, code=DISMISSED))
    if run.follow_up in ("on_failure", "on_pause") and not run.is_dry:
        _warn_of_handler(connection, run, error)
    if run.is_dry or run.follow_up or run.caller:
        return
    if run.resumed_from:
        connection.execute(notices.delete().where(notices.c.run_id == run.resumed_from))
    is_fault = status is RunStatus.FAILED and not (error and error.code is Code.REJECTED)
    _add(connection, run, [FAILED] if is_fault else execute(connection, _CODES, {"run": run.id}).scalars())


def _warn_of_handler(connection: Connection, run: Run, error: Failure | None) -> None:
    """A follow-up run is hidden, so the run that it belongs to tells of it."""
    causes = [(one.first.step, one.message) for one in warnings.of_run(connection, run.id)]
    for step, message in [(error.step, error.message)] if error else causes[:1]:
        doubt = ". It may or may not have arrived" if ledger.unknown_in_run(connection, run.id, 1) else ""
        text = f"In `{run.follow_up}`{f', at {step}' if step else ''}: {message}{doubt}"
        warn(connection, run.parent or "", [(WarningCode.HANDLER_FAILED, text)])


def warn(connection: Connection, run_id: str, found: Collection[tuple[WarningCode, str]]) -> None:
    """Adds warnings to a run that may have ended already."""
    run = runs.lock(connection, run_id)
    warnings.add(connection, Scope(run_id).step(""), found)
    if run and not run.is_running:
        _add(connection, run, (code for code, _ in found))


def _add(connection: Connection, run: Run, codes: Iterable[str]) -> None:
    for code in set(codes) - _LISTED_ANYWAY:
        insert_new(connection, notices, {"run_id": run.id, "code": code, "flow": run.flow, "at": time.time()})


def groups(connection: Connection, left_out: Collection[str] = ()) -> list[Group]:
    """By flow and code, newest first. Leaves out the runs that are being resumed, and those in `left_out`."""
    is_shown = notices.c.run_id.not_in(left_out) & notices.c.run_id.not_in(_RESUMING) & (notices.c.code != DISMISSED)
    counts = select(notices.c.flow, notices.c.code, func.count()).where(is_shown)
    last = select(notices.c.run_id, notices.c.at).where(is_shown).order_by(notices.c.at.desc()).limit(1)
    found = [
        Group(flow, code, count, *row)
        for flow, code, count in connection.execute(counts.group_by(notices.c.flow, notices.c.code)).all()
        if (row := connection.execute(last.filter_by(flow=flow, code=code)).first())
    ]
    return sorted(found, key=lambda group: -group.last_at)


def dismiss(connection: Connection, flow: str, through: str | None, *, failures: bool) -> int:
    """Dismisses a flow's failures or its warnings, up to those of the run `through`. Returns the number of runs."""
    which = [
        notices.c.flow == flow,
        notices.c.code == FAILED if failures else notices.c.code.not_in([FAILED, DISMISSED]),
    ]
    if through is not None:
        last = connection.scalar(select(func.max(notices.c.at)).where(notices.c.run_id == through))
        which.append(notices.c.at <= (last or 0))
    return len(set(connection.scalars(notices.delete().where(*which).returning(notices.c.run_id))))


def dismiss_run(connection: Connection, run: Run) -> bool:
    """Returns False if it has been dismissed already."""
    connection.execute(notices.delete().where(notices.c.run_id == run.id, notices.c.code != DISMISSED))
    return insert_new(connection, notices, {"run_id": run.id, "code": DISMISSED, "flow": run.flow, "at": time.time()})
