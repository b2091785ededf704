"""Connections and transactions, the same for every engine."""

import asyncio
import functools
import importlib
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import URL, Connection, Engine, Executable, Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from surefoot.exceptions import BadInputError, UnavailableError
from surefoot.settings import Settings
from surefoot.store import migrations

P = ParamSpec("P")
T = TypeVar("T")
_READERS = 4
_PATIENCE_SECONDS = 30


class Database:
    """Runs each transaction on a thread, as one plain function of a connection."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # SQLite has one writer at a time, and a queue is fairer and faster than its busy loop.
        self._writers = ThreadPoolExecutor(1, "surefoot-write")
        self._readers = ThreadPoolExecutor(_READERS, "surefoot-read")

    @classmethod
    async def open(cls, settings: Settings) -> Self:
        database = cls(create_engine_for(settings))
        try:
            if not await database.read(migrations.is_current):
                await database.write(migrations.upgrade)
        except BaseException:
            await database.close()
            raise
        return database

    async def close(self) -> None:
        for pool in (self._writers, self._readers):
            await asyncio.to_thread(pool.shutdown)
        self._engine.dispose()

    async def read(self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._submit(self._readers, "BEGIN", lambda connection: work(connection, *args, **kwargs))

    async def write(self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Durable once it returns. `work` is run again if the database was busy."""
        return await self._submit(
            self._writers, "BEGIN IMMEDIATE", lambda connection: work(connection, *args, **kwargs)
        )

    async def _submit(self, pool: ThreadPoolExecutor, begin: str, work: Callable[[Connection], T]) -> T:
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return await asyncio.get_running_loop().run_in_executor(pool, self._transact, begin, work)
            except DBAPIError as error:
                if not _is_busy(error) or time.monotonic() > give_up:
                    raise UnavailableError(f"The database at {self._engine.url} failed: {error.orig}") from None
            await asyncio.sleep(0.05)

    def _transact(self, begin: str, work: Callable[[Connection], T]) -> T:
        with self._engine.begin() as connection:
            connection.exec_driver_sql(begin)
            return work(connection)


def _is_busy(error: DBAPIError) -> bool:
    return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def create_engine_for(settings: Settings) -> Engine:
    if settings.database_url is None:
        url = URL.create("sqlite", database=str(settings.folder() / "surefoot.db"))
    else:
        try:
            url = make_url(settings.database_url.get_secret_value())
        except (ArgumentError, ValueError):
            raise BadInputError(
                "SUREFOOT_DATABASE_URL: this is not a URL such as sqlite:////data/surefoot.db"
            ) from None
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise BadInputError("SUREFOOT_DATABASE_URL: it must name a SQLite file, as in sqlite:////data/surefoot.db")
    engine = create_engine(url, hide_parameters=True, pool_size=_READERS + 1)
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # the driver would begin late, and without the write lock
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")


def insert_new(connection: Connection, table: Table, row: dict[str, Any]) -> bool:
    """Returns False, and changes nothing, when the row would repeat a unique key."""
    return connection.execute(_insert(connection.dialect.name, table, False), row).rowcount == 1


def upsert(connection: Connection, table: Table, row: dict[str, Any]) -> None:
    connection.execute(_insert(connection.dialect.name, table, True), row)


@functools.cache
def _insert(dialect: str, table: Table, replace: bool) -> Executable:
    insert = importlib.import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    if replace:
        changes = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
        insert = insert.on_conflict_do_update(index_elements=table.primary_key.columns, set_=changes)
    else:
        insert = insert.on_conflict_do_nothing()
    return insert.execution_options(preserve_rowcount=True)  # type: ignore[no-any-return]
