"""Runs, with their input, trigger data and output."""

import time
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import Connection, bindparam, select, tuple_

from surefoot.exceptions import NotFoundError
from surefoot.flow.errors import ErrorJson
from surefoot.flow.plan import RunStatus
from surefoot.store import steps
from surefoot.store.database import insert_new
from surefoot.store.tables import run_values, runs


@dataclass(frozen=True)
class Run:
    id: str
    key: str
    lineage: str
    resumed_from: str | None
    flow: str
    definition: str
    file: str | None
    trigger: str
    task_queue: str
    started_at: float
    deadline: float
    status: str = RunStatus.RUNNING
    error: ErrorJson | None = None  # set while still running only during `on_failure`
    has_begun: bool = False
    cancel_requested: bool = False
    ended_at: float | None = None

    @property
    def is_running(self) -> bool:
        return self.status == RunStatus.RUNNING


_RUNS = select(*(runs.c[field.name] for field in fields(Run)))
_ONE = _RUNS.where(runs.c.id == bindparam("run"))
_UPDATE = runs.update().where(runs.c.id == bindparam("run"), runs.c.status == RunStatus.RUNNING)
_VALUE = select(run_values.c.value).where(
    run_values.c.run_id == bindparam("run"), run_values.c.name == bindparam("name")
)


def create(connection: Connection, run: Run, named_values: dict[str, bytes]) -> bool:
    """Returns False when the id is taken, or the run that it resumes already has a successor."""
    created = insert_new(connection, runs, vars(run))
    if created:
        for name, value in named_values.items():
            save_value(connection, run.id, name, value)
    return created


def get(connection: Connection, run_id: str) -> Run | None:
    row = connection.execute(_ONE, {"run": run_id}).first()
    return Run(*row) if row else None


def require(connection: Connection, run_id: str) -> Run:
    if (run := get(connection, run_id)) is None:
        raise NotFoundError(f"There is no run {run_id}. `surefoot runs list` shows those that there are")
    return run


def successor(connection: Connection, run_id: str) -> str | None:
    found: str | None = connection.scalar(select(runs.c.id).where(runs.c.resumed_from == run_id))
    return found


def newest(connection: Connection, flow: str | None, status: str | None, limit: int, before: Run | None) -> list[Run]:
    query = _RUNS.order_by(runs.c.started_at.desc(), runs.c.id.desc()).limit(limit)
    if flow is not None:
        query = query.where(runs.c.flow == flow)
    if status is not None:
        query = query.where(runs.c.status == status)
    if before is not None:
        query = query.where(tuple_(runs.c.started_at, runs.c.id) < (before.started_at, before.id))
    return [Run(*row) for row in connection.execute(query)]


def overdue(connection: Connection, deadline_before: float) -> list[str]:
    query = select(runs.c.id).where(runs.c.status == RunStatus.RUNNING, runs.c.deadline < deadline_before)
    return list(connection.scalars(query))


def update(connection: Connection, run_id: str, **changes: Any) -> bool:
    """Returns False, and changes nothing, when the run has ended."""
    return connection.execute(_UPDATE, {"run": run_id, **changes}).rowcount == 1


def end(connection: Connection, run_id: str, status: RunStatus, error: ErrorJson | None = None) -> bool:
    """The one way in which a run ends. Whatever it still had under way ends with it."""
    ended = update(connection, run_id, status=status, error=error, ended_at=time.time())
    if ended:
        steps.interrupt_all(connection, run_id)
    return ended


def request_cancel(connection: Connection, run_id: str) -> None:
    """From here on no step starts. A run that no worker has begun has nothing to wind down, and ends at once."""
    if update(connection, run_id, cancel_requested=True) and not require(connection, run_id).has_begun:
        end(connection, run_id, RunStatus.CANCELLED)


def withdraw(connection: Connection, run_id: str) -> bool:
    """Forgets a run, unless a worker has begun it."""
    unbegun = runs.delete().where(runs.c.id == run_id, runs.c.status == RunStatus.RUNNING, ~runs.c.has_begun)
    withdrawn = connection.execute(unbegun).rowcount == 1
    if withdrawn:
        connection.execute(run_values.delete().where(run_values.c.run_id == run_id))
    return withdrawn


def get_value(connection: Connection, run_id: str, name: str) -> bytes:
    return connection.scalar(_VALUE, {"run": run_id, "name": name}) or b"null"


def save_value(connection: Connection, run_id: str, name: str, value: bytes) -> None:
    insert_new(connection, run_values, {"run_id": run_id, "name": name, "value": value})
