"""What differs between SQLite and PostgreSQL."""

import contextlib
import functools
import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.pool import ConnectionPoolEntry

from surefoot.exceptions import BadInputError
from surefoot.settings import Settings
from surefoot.store import home
from surefoot.store.prepared import execute

if TYPE_CHECKING:
    import psycopg

READERS = 4
_BUSY_SECONDS = 5
_POLL_SECONDS = 0.002
_EXAMPLES = "postgresql://user:password@host/surefoot or sqlite:////data/surefoot.db"
# A frozen worker must have lost its locks by the time that Temporal gives its work to another. Without a lock timeout,
# each of its waiting transactions would get the lock in turn and hold it.
_TIMEOUTS = ("idle_in_transaction_session_timeout = '5s'", "lock_timeout = '2s'")
_LONGER_PAUSES = text("SET LOCAL idle_in_transaction_session_timeout = '30s'")
_IS_POOLED = "surefoot_is_pooled"
_as_text = functools.cache(text)
_SAVEPOINT, _ROLL_BACK, _RELEASE = (text(f"{verb} one_write") for verb in ("SAVEPOINT", "ROLLBACK TO", "RELEASE"))


@dataclass(frozen=True)
class Traits:
    writers: int
    begin_read: str
    begin_write: str | None
    background_pause: float = 0  # long enough for a writer in another process to find the lock free


TRAITS = {
    # SQLite has one writer at a time, and a queue is fairer and faster than its busy loop.
    "sqlite": Traits(1, "BEGIN", "BEGIN IMMEDIATE", 3 * _POLL_SECONDS),
    # Writers are READ COMMITTED, and take turns by locking the run or the flow that they change.
    "postgresql": Traits(6, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY", None),
}


def create_engine_for(settings: Settings) -> Engine:
    url = _url(settings)
    if url.get_backend_name() in ("postgres", "postgresql"):
        # These limit the wait for a server that does not answer.
        defaults = {"connect_timeout": "5", "tcp_user_timeout": "15000", "application_name": "surefoot"}
        url = url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
        engine = create_engine(url, hide_parameters=True, pool_size=READERS + TRAITS["postgresql"].writers)
        event.listen(engine, "connect", _prepare_postgresql)
        return engine
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise BadInputError(f"SUREFOOT_DATABASE_URL: it must name PostgreSQL or a SQLite file, as in {_EXAMPLES}")
    engine = create_engine(url, hide_parameters=True, pool_size=READERS + 1)
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.folder() / home.DATABASE))
    try:
        return make_url(settings.database_url.get_secret_value())
    except (ArgumentError, ValueError):
        raise BadInputError(f"SUREFOOT_DATABASE_URL: this is not a URL such as {_EXAMPLES}") from None


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # the driver would begin late, and without the write lock
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")


def _prepare_postgresql(connection: "psycopg.Connection[Any]", record: ConnectionPoolEntry) -> None:
    """Behind a pooler each transaction may get another session, so nothing is left in one.

    A pooler greets with a process id of its own making, since it has to route the requests to cancel.
    """
    if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
        connection.execute("; ".join(f"SET {timeout}" for timeout in _TIMEOUTS))
    else:
        connection.prepare_threshold, record.info[_IS_POOLED] = None, True
    connection.commit()


def begin_transaction(connection: Connection, statement: str | None) -> None:
    if statement and statement == TRAITS["sqlite"].begin_write:
        _take_write_lock(connection, statement)
        return
    statements = [statement] if statement else []
    if _IS_POOLED in connection.info:
        statements += [f"SET LOCAL {timeout}" for timeout in _TIMEOUTS]
    if statements:
        execute(connection, _as_text("; ".join(statements)))


def allow_longer_pauses(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        execute(connection, _LONGER_PAUSES)


def _take_write_lock(connection: Connection, statement: str) -> None:
    """SQLite's own wait for the write lock looks only every 100 ms, and would miss the gaps between transactions."""
    driver, until = connection.connection.cursor(), time.monotonic() + _BUSY_SECONDS
    driver.execute("PRAGMA busy_timeout=0")
    try:
        while True:
            try:
                driver.execute(statement)
                return
            except sqlite3.Error as error:
                if not _is_busy(error) or time.monotonic() > until:
                    raise DBAPIError.instance(statement, None, error, sqlite3.Error) from None
            time.sleep(_POLL_SECONDS)
    finally:
        driver.execute(f"PRAGMA busy_timeout={_BUSY_SECONDS * 1000}")


@contextlib.contextmanager
def savepoint(connection: Connection) -> Iterator[Callable[[], object]]:
    """Gives the function that rolls back to it. SQLAlchemy's own names each anew, so SQLite could cache none."""
    execute(connection, _SAVEPOINT)
    yield lambda: execute(connection, _ROLL_BACK)
    execute(connection, _RELEASE)


def _is_busy(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def is_lock_timeout(error: DBAPIError) -> bool:
    return getattr(error.orig, "sqlstate", None) == "55P03"


def is_contention(error: DBAPIError) -> bool:
    """Whether the transaction conflicted with another: SQLite is busy, or PostgreSQL broke a deadlock."""
    return _is_busy(error.orig) or getattr(error.orig, "sqlstate", None) in ("40001", "40P01")
