"""Every attempt of every step that calls out. Temporal's history keeps only the last."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from surefoot.flow.errors import Failure
from surefoot.store.database import insert_new
from surefoot.store.places import Place, at, is_at
from surefoot.store.prepared import execute
from surefoot.store.tables.of_runs import attempts

AttemptRow = Row[*tuple[Any, ...]]

_IS_OF_PAGE = is_at(attempts) & (attempts.c.page == bindparam("at_page"))
_OF_PAGE = select(attempts).where(_IS_OF_PAGE).order_by(attempts.c.attempt)
_LAST = select(attempts).where(is_at(attempts)).order_by(attempts.c.started_at.desc()).limit(1)
_END = attempts.update().where(_IS_OF_PAGE, attempts.c.attempt == bindparam("at_attempt"))
_END_IF_OPEN = _END.where(attempts.c.ended_at.is_(None))
_END_OPEN = attempts.update().where(is_at(attempts), attempts.c.ended_at.is_(None))


def begin(connection: Connection, place: Place, page: int, attempt: int, waited_ms: int) -> None:
    row = {"page": page, "attempt": attempt, "started_at": time.time(), "waited_ms": waited_ms}
    insert_new(connection, attempts, place._asdict() | row)


def end(connection: Connection, place: Place, page: int, attempt: int, **outcome: Any) -> bool:
    """Returns False if the attempt had been given up as lost. Its outcome is stored even so."""
    parameters = at(place, at_page=page, at_attempt=attempt, ended_at=time.time(), **outcome)
    if not (was_open := execute(connection, _END_IF_OPEN, parameters).rowcount == 1):
        execute(connection, _END, parameters)
    return was_open


def end_open(connection: Connection, place: Place, error: Failure, next_wait_ms: int | None = None) -> None:
    """Ends an attempt whose worker never reported its outcome."""
    execute(connection, _END_OPEN, at(place, ended_at=time.time(), error=error, next_wait_ms=next_wait_ms))


def forget(connection: Connection, place: Place, page: int, attempt: int) -> None:
    connection.execute(attempts.delete().where(_IS_OF_PAGE, attempts.c.attempt == attempt), at(place, at_page=page))


def of_page(connection: Connection, place: Place, page: int) -> Sequence[AttemptRow]:
    return execute(connection, _OF_PAGE, at(place, at_page=page))


def last(connection: Connection, place: Place) -> AttemptRow | None:
    row: AttemptRow | None = execute(connection, _LAST, at(place)).first()
    return row
