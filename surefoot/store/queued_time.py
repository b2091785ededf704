"""Keeps the time that a run spends queued behind other runs out of its limit, by moving its deadline.

`queued_until` is the moment up to which that has been done, so that waits which overlap count once. For a wait of
unknown length it is far ahead, and what was not needed is taken back when the wait ends. A local run's
worker may die for good, so its clock stops only briefly, and that worker keeps it stopped.
"""

import time
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, bindparam, select

from surefoot.flow import limits
from surefoot.flow.plan import RunStatus
from surefoot.store import runs
from surefoot.store.runs import Run
from surefoot.store.tables.of_runs import runs as run_table

LOCAL_STOP_SECONDS = 60

_RUNNING = select(run_table.c.id).filter_by(status=RunStatus.RUNNING, task_queue=bindparam("task_queue"))
_OVERDUE = _RUNNING.where(run_table.c.queued_until > 0, run_table.c.deadline < bindparam("now"))
_ABOUT_TO_START = _RUNNING.where(run_table.c.queued_until.between(bindparam("now"), bindparam("soon")))


def credit_all(connection: Connection, run_ids: Iterable[str], since: float, until: float) -> None:
    for run_id in sorted(run_ids):
        if run := runs.lock(connection, run_id):
            _credit(connection, run, since, until)


def watch(connection: Connection, run: Run) -> None:
    """Has `overdue` look at the run from now on, even if its clock never stops."""
    if not run.queued_until:
        runs.update(connection, run.id, queued_until=run.started_at)


def stop_clock(connection: Connection, run: Run, since: float) -> None:
    if run.queued_until <= time.time():
        _credit(connection, run, since, since + (LOCAL_STOP_SECONDS if run.is_local else limits.DURATION_SECONDS))


def about_to_start(connection: Connection, task_queue: str) -> Sequence[str]:
    """The runs whose clocks need `keep_stopped`."""
    now = time.time()
    within = {"task_queue": task_queue, "now": now, "soon": now + LOCAL_STOP_SECONDS * 0.75}
    return connection.scalars(_ABOUT_TO_START, within).all()


def keep_stopped(connection: Connection, run_ids: Iterable[str]) -> None:
    for run_id in sorted(run_ids):
        if (run := runs.lock(connection, run_id)) and run.queued_until > (now := time.time()):
            _credit(connection, run, now, now + LOCAL_STOP_SECONDS)


def start_clock(connection: Connection, run: Run) -> None:
    if run.queued_until > (now := time.time()):
        _move(connection, run, now - run.queued_until, now)


def overdue(connection: Connection, task_queue: str) -> Sequence[str]:
    """The runs that have been queued, and have used up their limit. Their workflows' timers cannot know that."""
    return connection.scalars(_OVERDUE, {"task_queue": task_queue, "now": time.time()}).all()


def _credit(connection: Connection, run: Run, since: float, until: float) -> None:
    if (since := max(since, run.queued_until)) < min(until, run.deadline):
        _move(connection, run, until - since, until)


def _move(connection: Connection, run: Run, seconds: float, until: float) -> None:
    total = run.queued_seconds + seconds
    runs.update(connection, run.id, deadline=run.deadline + seconds, queued_seconds=total, queued_until=until)
