"""The error queue's rows."""

import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, TextClause, bindparam, false, func, select

from surefoot.flow import limits
from surefoot.flow.errors import Outcome
from surefoot.flow.values import Json
from surefoot.settings import Settings
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.prepared import execute
from surefoot.store.tables.of_records import IS_HELD, IS_RETRIED, errors

ErrorRow = Row[*tuple[Any, ...]]
_MAX_HISTORY = 50


class State(StrEnum):
    OPEN = "open"
    USER = "user"
    AUTO = "auto"


@dataclass(frozen=True, kw_only=True)
class Filter:
    is_open: bool | None = True
    is_retried: bool = False
    is_held: bool = False
    flow: str | None = None
    step: str | None = None
    classification: str | None = None
    source: str | None = None
    outcome: str | None = None
    message: str | None = None
    reason: str | None = None
    since: float | None = None
    until: float | None = None

    def conditions(self) -> Iterable[ColumnElement[bool] | TextClause]:
        if self.is_open is not None:
            yield errors.c.state == State.OPEN if self.is_open else errors.c.state != State.OPEN
        if self.is_retried:
            yield IS_RETRIED
        if self.is_held:  # as a list of ids, or the database would go through all errors in their order
            yield errors.c.id.in_(select(errors.c.id).where(IS_HELD).correlate(None))
        for name in ("flow", "step", "classification", "source", "outcome", "message", "reason"):
            if (wanted := getattr(self, name)) is not None:
                yield errors.c[name] == wanted
        if self.since is not None:
            yield errors.c.id >= _id_prefix(self.since)
        if self.until is not None:
            yield errors.c.id < _id_prefix(self.until + 0.001)


_IS_AMONG = IsAmongKeys(errors.c.id)
_BRIEF = select(*(column for column in errors.c if column.name not in ("request", "response", "data")))
_OF_RECORDS = _BRIEF.where(
    IsAmongKeys(errors.c.identity, errors.c.flow == bindparam("flow"), errors.c.step == bindparam("step")),
    # Different items of one run may share a trace key, so there the subject or the work must match too.
    (errors.c.origin != bindparam("origin"))
    | IsAmongKeys(errors.c.subject)
    | IsAmongKeys(errors.c.work)
    | (errors.c.follow_up != bindparam("run")),
    errors.c.resolved_at.is_(None),  # with `state`, SQLite would pick an index that scans every open error
).order_by(errors.c.id)
_ALL = select(errors)
_ONE = _ALL.where(errors.c.id == bindparam("error"))
_MESSAGES = select(errors.c.id, errors.c.message).where(_IS_AMONG)
_UPDATE = errors.update().where(_IS_AMONG)
_IS_SCHEDULED = errors.c.next_retry_at.is_not(None) & errors.c.follow_up.is_(None)
_NEXT_DUE = select(errors.c.next_retry_at).where(_IS_SCHEDULED, errors.c.flow.concat("") == bindparam("flow"))
_NEXT_DUE = _NEXT_DUE.order_by(errors.c.next_retry_at).limit(1)


def _id_prefix(moment: float) -> str:
    return f"{max(int(moment * 1000), 0):012x}"


def new_id(moment: float) -> str:
    return f"{_id_prefix(moment)}{int(moment * 1e6) % 1000 // 4:02x}{secrets.token_hex(4)}"


def add(connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        connection.execute(errors.insert(), rows)


def update(connection: Connection, ids: Iterable[str], **changes: Any) -> None:
    with_keys(connection, _UPDATE, ids, **changes)


def resolve(connection: Connection, ids: Iterable[str], by: State) -> None:
    update(connection, ids, state=by, resolved_at=time.time(), next_retry_at=None, follow_up=None)


def supersede(connection: Connection, ids: Iterable[str]) -> None:
    update(connection, ids, superseded=True, next_retry_at=None)


def history_with(error: ErrorRow, action: str, by: str | None, **more: Json) -> list[Json]:
    """The error's history with one more entry."""
    return [*(error.history or ()), {"action": action, "by": by, "at": time.time(), **more}][-_MAX_HISTORY:]


def get(connection: Connection, error_id: str) -> ErrorRow | None:
    return connection.execute(_ONE, {"error": error_id}).first()


def get_data(connection: Connection, error_id: str) -> bytes | None:
    return connection.scalars(select(errors.c.data).where(errors.c.id == error_id)).first()


def get_many(connection: Connection, ids: Iterable[str]) -> list[ErrorRow]:
    """Leaves out the data and the reply, which can be large."""
    return with_keys(connection, _BRIEF.where(_IS_AMONG), ids)


def messages_of(connection: Connection, ids: Iterable[str]) -> dict[str, str]:
    return dict(with_keys(connection, _MESSAGES, ids))


def open_for(
    connection: Connection, flow: str, step: str, keys: Iterable[str], origin: str = "", run_id: str = ""
) -> dict[str, list[ErrorRow]]:
    """The open errors by identity. Those of the run `origin` count only if their subject or work is a key too."""
    found: dict[str, list[ErrorRow]] = {}
    for row in with_keys(connection, _OF_RECORDS, keys, flow=flow, step=step, origin=origin, run=run_id):
        found.setdefault(row.identity, []).append(row)
    return found


def of_follow_up(connection: Connection, run_id: str) -> Sequence[ErrorRow]:
    return connection.execute(_BRIEF.where(errors.c.follow_up == run_id)).all()


def newest(connection: Connection, wanted: Filter, limit: int | None, before: str | None) -> Sequence[ErrorRow]:
    query = _ALL.where(*wanted.conditions(), *([errors.c.id < before] if before else []))
    return connection.execute(query.order_by(errors.c.id.desc()).limit(limit)).all()


def ids_of(connection: Connection, wanted: Filter) -> list[str]:
    return list(connection.scalars(select(errors.c.id).where(*wanted.conditions()).order_by(errors.c.id)))


def count_by(connection: Connection, wanted: Filter, *names: str) -> Sequence[ErrorRow]:
    """Groups by the named columns. Each row has those, and the count as `number`."""
    columns = [errors.c[name] for name in names]
    query = select(*columns, func.count().label("number")).select_from(errors).where(*wanted.conditions())
    return connection.execute(query.group_by(*columns)).all()


def count_from_other_runs(connection: Connection, flow: str, step: str, origin: str) -> int:
    query = select(func.count()).where(*Filter(flow=flow, step=step).conditions(), errors.c.origin != origin)
    return connection.execute(query).scalar_one()


def next_due(connection: Connection, flow: str) -> float | None:
    due: float | None = execute(connection, _NEXT_DUE, {"flow": flow}).scalar()
    return due


def flows_waiting(connection: Connection) -> set[str]:
    return set(connection.scalars(select(errors.c.flow).where(_IS_SCHEDULED).distinct()))


def due(connection: Connection, flow: str, limit: int) -> Sequence[ErrorRow]:
    query = _BRIEF.where(_IS_SCHEDULED, errors.c.next_retry_at <= time.time(), errors.c.flow == flow)
    return connection.execute(query.order_by(errors.c.next_retry_at).limit(limit)).all()


def is_expired(error: ErrorRow, settings: Settings) -> bool:
    """True as soon as the error is past retention, even if the sweeper has not cleared its data yet."""
    is_kept = error.state == State.OPEN and (error.outcome == Outcome.UNKNOWN or not settings.expire_open_errors)
    return bool(error.expired or (error.created_at < time.time() - settings.retention and not is_kept))


def expire_old(connection: Connection, settings: Settings) -> None:
    _expire(connection, _may_expire(settings) & (errors.c.id < _id_prefix(time.time() - settings.retention)))


def steps_with_surplus(connection: Connection) -> Sequence[Row[str, str]]:
    query = select(errors.c.flow, errors.c.step).where(errors.c.expired == false())
    query = query.group_by(errors.c.flow, errors.c.step).having(func.count() > limits.ERRORS_WITH_DATA)
    return connection.execute(query).all()


def expire_surplus(connection: Connection, settings: Settings, flow: str, step: str) -> None:
    of_step = _may_expire(settings) & (errors.c.flow == flow) & (errors.c.step == step)
    kept = select(errors.c.id).where(of_step).order_by(errors.c.id.desc())
    if first_too_many := connection.scalar(kept.offset(limits.ERRORS_WITH_DATA).limit(1)):
        _expire(connection, of_step & (errors.c.id <= first_too_many))


def _may_expire(settings: Settings) -> ColumnElement[bool]:
    is_resolved = errors.c.resolved_at.is_not(None)
    is_settled = (errors.c.outcome != Outcome.UNKNOWN) & errors.c.follow_up.is_(None)
    return (errors.c.expired == false()) & (is_resolved | is_settled if settings.expire_open_errors else is_resolved)


def _expire(connection: Connection, which: ColumnElement[bool]) -> None:
    emptied = dict.fromkeys(("data", "edits", "request", "response", "next_retry_at"))
    connection.execute(errors.update().where(which).values(expired=True, edited=False, **emptied))
