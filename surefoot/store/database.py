"""Database connections and transactions, which work alike on SQLite and PostgreSQL."""

import asyncio
import contextlib
import copy
import functools
import importlib
import math
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import Connection, Executable, Table, select, text
from sqlalchemy.exc import DataError, DBAPIError, OperationalError

from surefoot.exceptions import BadInputError, UnavailableError
from surefoot.settings import Settings
from surefoot.store import encryption_keys, home, migrations, scratch
from surefoot.store.engines import READERS, TRAITS, begin_transaction, create_engine_for, is_contention, is_lock_timeout
from surefoot.store.group_commit import GroupCommit
from surefoot.store.keyring import Keyring
from surefoot.store.prepared import execute
from surefoot.store.sealing import sealing_with
from surefoot.store.tables.of_credentials import secrets
from surefoot.store.work import Work

P = ParamSpec("P")
T = TypeVar("T")
_CONTENTION_SECONDS = 30
_OUTAGE_SECONDS = 90
_HAS_EVENT = "surefoot_has_event"
_STORED_SECRETS = select(secrets.c.ciphertext)
_LOCK_NAME = text("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))")
scratch_in_use: "ContextVar[Database | None]" = ContextVar("scratch_in_use", default=None)


class UnfinishedWorkError(Exception):
    """Rolls a transaction back. It runs again once `write_all` has done this work."""

    def __init__(self, work: Callable[[Connection], bool]) -> None:
        self.work = work


class Database:
    """Runs each transaction on a thread. A transaction is a plain function that takes a connection."""

    def __init__(self, settings: Settings) -> None:
        """Connects to nothing yet. It can be used once `migrate` has returned."""
        engine, self._home = create_engine_for(settings), contextlib.ExitStack()
        if not settings.database_url:
            self._home.enter_context(home.using(settings))
        self.keyring, self._migrated = Keyring(settings), threading.Event()  # shared with its copies
        self._engine, self._traits = engine, TRAITS[engine.dialect.name]
        self._writers = ThreadPoolExecutor(self._traits.writers, "surefoot-write")
        begin_write = functools.partial(self._transaction, self._traits.begin_write)
        self._group_commit = GroupCommit(self._writers, begin_write) if self._traits.writers == 1 else None
        self._readers = ThreadPoolExecutor(READERS, "surefoot-read")
        self._background = ThreadPoolExecutor(math.ceil(self._traits.writers / 2), "surefoot-background")
        self._outage_seconds, self._is_scratch = 0, False
        self.event_watchers: list[Callable[[], object]] = []  # called on a transaction's thread. See `announce_event`

    @classmethod
    async def open(cls, settings: Settings) -> Self:
        database = cls(settings)
        try:
            await database.migrate()
        except BaseException:
            await database.close()
            raise
        return database

    async def migrate(self) -> None:
        if not await self.read(migrations.is_current):
            await self.write(migrations.upgrade)
        self._migrated.set()

    def waiting_out_outages(self) -> Self:
        """A copy that retries during an outage. Workers need it, as they may hold the only copy of an outcome."""
        database = copy.copy(self)
        database._outage_seconds = _OUTAGE_SECONDS
        return database

    def with_scratch(self, key: str) -> Self:
        """A copy whose transactions use a dry run's scratch copy."""
        database = copy.copy(self)
        database._engine, database._is_scratch = scratch.engine_for(self._engine, key), True
        database._group_commit = None  # it has connections of its own
        return database

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Makes a scratch copy known to the code that runs meanwhile, in a task or on a transaction's thread."""
        token = scratch_in_use.set(self if self._is_scratch else scratch_in_use.get())
        try:
            yield
        finally:
            scratch_in_use.reset(token)

    async def create_scratch(self, key: str, flows: Collection[str], collections: Collection[str]) -> None:
        try:  # on a thread of its own, since it takes a while
            await asyncio.to_thread(scratch.create, self._engine, key, flows, collections)
        except DBAPIError as error:
            raise self._unavailable(error) from None

    async def close(self) -> None:
        for pool in (self._background, self._writers, self._readers):
            await asyncio.to_thread(pool.shutdown)
        self._engine.dispose()
        self._home.close()

    async def read(self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._submit(self._readers, self._traits.begin_read, Work(work, *args, **kwargs))

    async def show(self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `read`, but masks every secret in the result, which is to be shown to people."""
        return await self._submit(self._readers, self._traits.begin_read, Work(work, *args, **kwargs), is_showing=True)

    async def write(self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Commits before it returns. `work` runs again after a conflict or a lost connection."""
        return await self._submit(self._writers, self._traits.begin_write, Work(work, *args, **kwargs))

    async def write_in_background(
        self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `write`, for one of many short transactions. Other writers, in any process, get a turn between two."""
        return await self._submit(self._background, self._traits.begin_write, Work(work, *args, **kwargs))

    async def write_all(
        self, work: Callable[Concatenate[Connection, P], bool], /, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Writes in the background until `work` returns False."""
        while await self.write_in_background(work, *args, **kwargs):
            pass

    def read_blocking(self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Reads on the calling thread, for an expression, which cannot wait. It does not wait out an outage."""
        bound = Work(work, *args, **kwargs)

        def attempt() -> T:
            return bound.committed(self._transact(self._traits.begin_read, bound, False))

        with contextlib.suppress(DBAPIError):  # the connection may only have been stale
            return attempt()
        bound.may_pause_longer = True
        try:
            return attempt()
        except DBAPIError as error:
            raise self._unavailable(error) from None

    def _unavailable(self, error: DBAPIError) -> UnavailableError:
        url, cause = self._engine.url.set(query={}), str(error.orig).partition("\n")[0]
        return UnavailableError(f"The database at {url} failed: {cause}")

    async def _submit(
        self, pool: ThreadPoolExecutor, begin: str | None, work: Work[T], *, is_showing: bool = False
    ) -> T:
        began, failures = time.monotonic(), 0
        while True:
            try:
                return work.committed(await self._start(pool, begin, work, is_showing))
            except UnfinishedWorkError as unfinished:
                await self.write_all(unfinished.work)
                began = time.monotonic()
            except encryption_keys.KeyReplacedError as replaced:
                self.keyring.switch_to(replaced.replaced_by)
            except DataError as error:  # such as a NUL in a name
                raise BadInputError(f"The database cannot hold this: {error.orig}") from None
            except DBAPIError as error:
                work.may_pause_longer |= error.connection_invalidated
                was_only_stale = error.connection_invalidated and not failures
                if time.monotonic() - began > self._seconds_to_retry(error) and not was_only_stale:
                    raise self._unavailable(error) from None
            failures += 1
            await asyncio.sleep(min(0.02 * failures, 0.5))

    def _start(
        self, pool: ThreadPoolExecutor, begin: str | None, work: Callable[[Connection], T], is_showing: bool
    ) -> "asyncio.Future[T]":
        if pool is self._writers and self._group_commit:
            return self._group_commit.submit(functools.partial(self._do, work, is_write=True, is_showing=False))
        transact = self._transact_in_turn if pool is self._background else self._transact
        return asyncio.wrap_future(pool.submit(transact, begin, work, is_showing))

    def _seconds_to_retry(self, error: DBAPIError) -> float:
        if is_lock_timeout(error):  # the holder is busy, as with a migration, or PostgreSQL will end its session
            return math.inf
        if is_contention(error):
            return max(_CONTENTION_SECONDS, self._outage_seconds)
        return self._outage_seconds if isinstance(error, OperationalError) or error.connection_invalidated else 0

    def _transact_in_turn(self, begin: str | None, work: Callable[[Connection], T], is_showing: bool) -> T:
        """However many wait in the background, they take one place in the queue of SQLite's one writer."""
        result = self._writers.submit(self._transact, begin, work, is_showing).result()
        time.sleep(self._traits.background_pause)
        return result

    def _transact(self, begin: str | None, work: Callable[[Connection], T], is_showing: bool) -> T:
        with self._transaction(begin) as connection:
            return self._do(work, connection, is_write=begin == self._traits.begin_write, is_showing=is_showing)

    @contextlib.contextmanager
    def _transaction(self, begin: str | None) -> Iterator[Connection]:
        with self.in_use(), self._engine.begin() as connection:
            begin_transaction(connection, begin)
            scratch.enter(connection)
            yield connection
            has_event = connection.info.pop(_HAS_EVENT, False)
        for watcher in list(self.event_watchers) if has_event else ():
            watcher()

    def _do(self, work: Callable[[Connection], T], connection: Connection, *, is_write: bool, is_showing: bool) -> T:
        keyring = self.keyring
        with sealing_with(keyring, is_showing=is_showing) as sealer:
            if self._migrated.is_set() and (is_showing or keyring.is_stale):
                keyring.refresh(execute(connection, _STORED_SECRETS).scalars())
            result = work(connection)
            if sealer.cipher and is_write:
                encryption_keys.note_use(connection, sealer.cipher.fingerprint)
            return result


def announce_event(connection: Connection) -> None:
    """Has the database's `event_watchers` called once this transaction is committed."""
    connection.info[_HAS_EVENT] = True


def lock_name(connection: Connection, name: str) -> None:
    """Takes a named lock until the transaction ends. SQLite needs none, as it has one writer at a time."""
    if connection.dialect.name == "postgresql":
        execute(connection, _LOCK_NAME, {"name": name})


def insert_new(connection: Connection, table: Table, row: dict[str, Any]) -> bool:
    """Returns False, and changes nothing, when the row would repeat a unique key."""
    return execute(connection, _insert(connection.dialect.name, table, ()), row).rowcount == 1


def upsert(connection: Connection, table: Table, *rows: dict[str, Any]) -> None:
    """Inserts the rows. Where one exists already, updates the columns that are given."""
    if rows:
        execute(connection, _insert(connection.dialect.name, table, tuple(rows[0])), *rows)


@functools.cache
def _insert(dialect: str, table: Table, replacing: tuple[str, ...]) -> Executable:
    insert = importlib.import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    if replacing:
        changes = {name: insert.excluded[name] for name in replacing if not table.c[name].primary_key}
        insert = insert.on_conflict_do_update(index_elements=table.primary_key.columns, set_=changes)
    else:
        insert = insert.on_conflict_do_nothing()
    return insert  # type: ignore[no-any-return]
