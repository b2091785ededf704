"""Runs, with their input, trigger data and output."""

import math
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, Text, bindparam, exists, func, null, select, tuple_, type_coerce

from surefoot.exceptions import NotFoundError
from surefoot.flow.errors import Failure
from surefoot.flow.plan import RunStatus, TriggerKind
from surefoot.flow.times import format_time
from surefoot.settings import Settings
from surefoot.store import turns
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import insert_new, upsert
from surefoot.store.prepared import execute
from surefoot.store.tables.of_runs import run_values, runs, warnings

WORKER_WAIT_SECONDS = 7 * 24 * 3600  # how long a delivery or a follow-up run waits for a worker
NO_DEADLINE = math.inf  # the deadline of a run that is held or awaits its turn, so that it is never overdue


@dataclass(frozen=True)
class Run:
    id: str
    key: str
    lineage: str
    flow: str
    definition: str
    trigger: str
    task_queue: str
    started_at: float
    deadline: float
    resumed_from: str | None = None
    file: str | None = None
    status: str = RunStatus.RUNNING
    error: Failure | None = None  # a running run has one only while it is undone, and during `on_failure`
    has_begun: bool = False
    cancel_requested: bool = False
    ended_at: float | None = None
    epoch: str = ""
    dedupe: str | None = None
    is_promised: bool = False  # a sender has been given its id, so it cannot be withdrawn
    follow_up: str | None = None  # its job for `parent`. A follow-up run is not listed, and does not count in a streak
    parent: str | None = None
    is_failing: bool = False  # a step has failed it, so work that is waiting for its turn must not start
    follow_up_step: str | None = None  # the export or loop whose records it sends again
    caller: str | None = None  # the run whose `flow` step has started this one, and alone starts its workflow
    caller_step: str | None = None  # that step's place
    family: str | None = None  # the lineage of the first run above it
    is_undoing: bool = False  # its steps have ended, and `on_failure` has not begun
    queued_seconds: float = 0  # that `deadline` has been moved by. See `queued_time`
    queued_until: float = 0
    trace_parent: str | None = None  # the context of the span that caused it
    trace: str | None = None  # the context of its first span, once it has begun with tracing on

    @property
    def seconds_left(self) -> float:
        """Of its limit, which stands still while it is queued."""
        return self.deadline - max(self.queued_until, time.time())

    @property
    def is_running(self) -> bool:
        return self.status == RunStatus.RUNNING

    @property
    def is_held(self) -> bool:
        """Whether it waits for its flow to be enabled, or for its turn after that. It must not get a workflow yet."""
        return self.is_running and self.deadline == NO_DEADLINE and not self.has_begun

    @property
    def awaits_turn(self) -> bool:
        """Whether its workflow waits for other runs with the same `concurrency.key`."""
        return self.is_running and self.deadline == NO_DEADLINE and self.has_begun

    @property
    def is_first(self) -> bool:
        """False for a run that resumes another, or that sends another's records again."""
        return self.key == self.lineage

    @property
    def undone_run(self) -> str:
        """The id of the run whose steps this one's undos undo."""
        return self.parent or self.id

    @property
    def is_dry(self) -> bool:
        return self.trigger == TriggerKind.DRY_RUN

    @property
    def is_local(self) -> bool:
        return self.task_queue.startswith(own_queue("")) if self.caller else self.task_queue == own_queue(self.id)

    @property
    def file_lineage(self) -> str:
        """A run shares its files with the runs that it starts."""
        return self.family or self.lineage

    def describe(self, settings: Settings) -> dict[str, str]:
        """What expressions read as `run`."""
        return {"id": self.id, "url": settings.run_url(self.id), "startedAt": format_time(self.started_at)}


class Filter(NamedTuple):
    flow: str | None = None
    status: str | None = None
    trigger: str | None = None
    since: float | None = None
    until: float | None = None
    error_code: str | None = None
    only_resumable: bool = False  # keeps the failed runs that a person can resume, and that nobody has


def new_id() -> str:
    """With 32 random bits, 40 runs a second would draw the same id twice every two months."""
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(6)}"


def own_queue(run_id: str) -> str:
    """A queue for one local run, so that the plugins and secrets of the command that started it apply."""
    return f"surefoot-local-{run_id}"


_RUNS = select(*(runs.c[field.name] for field in fields(Run)))
_ONE = _RUNS.where(runs.c.id == bindparam("run"))
_LOCKED = _ONE.with_for_update()
_LINEAGES = select(runs.c.id, runs.c.lineage).where(IsAmongKeys(runs.c.id))
_SUCCESSORS = select(runs.c.resumed_from, runs.c.id).where(IsAmongKeys(runs.c.resumed_from))
_IS_RESUMED = exists().where(runs.alias("later").c.resumed_from == runs.c.id)
_OF_DELIVERY = _RUNS.where(runs.c.dedupe == bindparam("dedupe"))
_FOLLOW_UPS = _RUNS.where(runs.c.parent == bindparam("run")).order_by(runs.c.started_at)
_SECTIONS = _FOLLOW_UPS.where(runs.c.follow_up_step.is_(None))
_RUNNING = _RUNS.where(runs.c.status == RunStatus.RUNNING, runs.c.deadline < NO_DEADLINE)
_OVERDUE = _RUNNING.where(runs.c.deadline < bindparam("before"))
_UPDATE = runs.update().where(runs.c.id == bindparam("run"), runs.c.status == RunStatus.RUNNING)
_LAST_OF_FLOW = (
    _RUNS.where(runs.c.flow == bindparam("of"), runs.c.follow_up.is_(None), runs.c.trigger != TriggerKind.DRY_RUN)
    .order_by(runs.c.started_at.desc(), runs.c.id.desc())
    .limit(1)
)
_VALUES = select(run_values.c.run_id, run_values.c.value).filter_by(name=bindparam("name"))
_VALUES = _VALUES.where(IsAmongKeys(run_values.c.run_id))
_VALUE = select(run_values.c.value).filter_by(run_id=bindparam("run"), name=bindparam("name"))


def create(connection: Connection, run: Run, named_values: dict[str, bytes]) -> bool:
    """Returns False when the id or the `dedupe` value is taken, or the run that it resumes already has a successor."""
    if created := insert_new(connection, runs, vars(run)):
        for name, value in named_values.items():
            save_value(connection, run.id, name, value)
        if not run.is_held:
            queue_up(connection, run)
    return created


def queue_up(connection: Connection, run: Run) -> None:
    """A follow-up run takes the key of the run that it belongs to. Dry runs and reports of failure do not wait."""
    if not (run.is_dry or run.follow_up in ("on_failure", "on_pause")):
        turns.join(connection, run.id, run.flow, run.definition, partial(get_value, connection, run.parent or run.id))


def get(connection: Connection, run_id: str) -> Run | None:
    row = execute(connection, _ONE, {"run": run_id}).first()
    return Run(*row) if row else None


def lock(connection: Connection, run_id: str) -> Run | None:
    """Every transaction that changes a run's rows calls this first, so that they run one at a time."""
    row = execute(connection, _LOCKED, {"run": run_id}).first()
    return Run(*row) if row else None


def of_delivery(connection: Connection, dedupe: str) -> Run | None:
    row = execute(connection, _OF_DELIVERY, {"dedupe": dedupe}).first()
    return Run(*row) if row else None


def follow_ups_of(connection: Connection, run_id: str) -> list[Run]:
    return [Run(*row) for row in execute(connection, _FOLLOW_UPS, {"run": run_id})]


def sections_of(connection: Connection, run_id: str) -> list[Run]:
    """The follow-up runs that ran its `on_failure` or `on_pause`."""
    return [Run(*row) for row in execute(connection, _SECTIONS, {"run": run_id})]


def require(connection: Connection, run_id: str) -> Run:
    if (run := get(connection, run_id)) is None:
        raise NotFoundError(f"There is no run {run_id}. `surefoot runs list` shows those that there are")
    return run


def lineages_of(connection: Connection, run_ids: Iterable[str]) -> dict[str, str]:
    return dict(with_keys(connection, _LINEAGES, run_ids))


def successor(connection: Connection, run_id: str) -> str | None:
    return connection.scalars(select(runs.c.id).where(runs.c.resumed_from == run_id)).first()


def resumed_among(connection: Connection, run_ids: Iterable[str]) -> dict[str, str]:
    """Maps each of the runs that has been resumed to its successor."""
    return dict(with_keys(connection, _SUCCESSORS, run_ids))


def newest(connection: Connection, wanted: Filter, limit: int, before: Run | None) -> list[Run]:
    found: list[Run] = []
    while len(found) < limit:
        rows = [Run(*row) for row in connection.execute(_newest(_RUNS, wanted, before).limit(limit))]
        found += (run for run in rows if _has_code(run.error, wanted.error_code))
        if len(rows) < limit:
            break
        before = rows[-1]
    return found[:limit]


def last_of_flow(connection: Connection, flow: str) -> Run | None:
    """Leaves out dry runs."""
    row = connection.execute(_LAST_OF_FLOW, {"of": flow}).first()
    return Run(*row) if row else None


def oldest_ids(connection: Connection, wanted: Filter, limit: int | None = None) -> list[str]:
    """With `limit`, it reads only so many of the newest."""
    error = runs.c.error if wanted.error_code else null()
    rows = connection.execute(_newest(select(runs.c.id, error), wanted, None).limit(limit))
    return [run_id for run_id, error in rows if _has_code(error, wanted.error_code)][::-1]


def _has_code(error: Failure | None, code: str | None) -> bool:
    return code is None or (error is not None and error.code == code)


def _newest(query: Select[*tuple[Any, ...]], wanted: Filter, before: Run | None) -> Select[*tuple[Any, ...]]:
    """An error that holds a secret is sealed, so its code is left for `_has_code` to check."""
    query = query.where(runs.c.follow_up.is_(None)).order_by(runs.c.started_at.desc(), runs.c.id.desc())
    if wanted.error_code is not None:
        stored = type_coerce(runs.c.error, Text)
        query = query.where(stored.contains(f'"errorCode":"{wanted.error_code}"') | ~stored.startswith("{"))
    if wanted.only_resumable:
        query = query.where(runs.c.status == RunStatus.FAILED, runs.c.caller.is_(None), ~_IS_RESUMED)
    for name in ("flow", "status", "trigger"):
        if (value := getattr(wanted, name)) is not None:
            query = query.where(runs.c[name] == value)
    if wanted.only_resumable:
        query = query.where(runs.c.trigger != TriggerKind.DRY_RUN)
    if wanted.since is not None:
        query = query.where(runs.c.started_at >= wanted.since)
    if wanted.until is not None:
        query = query.where(runs.c.started_at < wanted.until)
    if before is not None:
        query = query.where(tuple_(runs.c.started_at, runs.c.id) < (before.started_at, before.id))
    return query


def running(connection: Connection) -> list[Run]:
    """The runs that are running, except those that are held or await their turn."""
    return [Run(*row) for row in execute(connection, _RUNNING)]


def count_by_status(connection: Connection) -> list[tuple[str, str, int]]:
    query = select(runs.c.flow, runs.c.status, func.count()).where(runs.c.follow_up.is_(None))
    query = query.where(runs.c.trigger != TriggerKind.DRY_RUN)
    rows = connection.execute(query.group_by(runs.c.flow, runs.c.status))
    return [(flow, status, count) for flow, status, count in rows]


def overdue(connection: Connection, deadline_before: float) -> list[Run]:
    return [Run(*row) for row in execute(connection, _OVERDUE, {"before": deadline_before})]


def update(connection: Connection, run_id: str, **changes: Any) -> bool:
    """Returns False, and changes nothing, when the run has ended."""
    return execute(connection, _UPDATE, {"run": run_id, **changes}).rowcount == 1


def begin_limit(connection: Connection, run_id: str, seconds: float, **changes: Any) -> bool:
    """Gives the run a new limit from now, to which the time that it has been queued so far adds nothing."""
    return update(connection, run_id, deadline=time.time() + seconds, queued_seconds=0, queued_until=0, **changes)


def withdraw(connection: Connection, run_id: str) -> bool:
    """Deletes a run, unless a worker has begun it or a sender has been given its id."""
    unbegun = runs.delete().where(runs.c.id == run_id, runs.c.status == RunStatus.RUNNING, ~runs.c.has_begun)
    withdrawn = connection.execute(unbegun.where(~runs.c.is_promised)).rowcount == 1
    if withdrawn:
        turns.leave(connection, run_id)
        connection.execute(warnings.delete().where(warnings.c.run_id == run_id))
        connection.execute(run_values.delete().where(run_values.c.run_id == run_id))
    return withdrawn


def get_value(connection: Connection, run_id: str, name: str) -> bytes:
    return execute(connection, _VALUE, {"run": run_id, "name": name}).scalar() or b"null"


def get_values(connection: Connection, run_ids: Iterable[str], name: str) -> dict[str, bytes]:
    return dict(with_keys(connection, _VALUES, run_ids, name=name))


def save_value(connection: Connection, run_id: str, name: str, value: bytes) -> None:
    insert_new(connection, run_values, {"run_id": run_id, "name": name, "value": value})


def replace_value(connection: Connection, run_id: str, name: str, value: bytes) -> None:
    upsert(connection, run_values, {"run_id": run_id, "name": name, "value": value})
