"""Runs each transaction on a thread, within its time limit, and closes the pools that are no longer used."""

import asyncio
import contextlib
import pkgutil
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from surefoot.activities.net.databases.driver import Driver
from surefoot.activities.net.databases.query import Query, SqlDatabase
from surefoot.activities.net.databases.transaction import Transaction
from surefoot.activities.net.dry_guard import require_real_run
from surefoot.flow.values import Json
from surefoot.settings import Settings

T = TypeVar("T")
IDLE_SECONDS = 5
_STOP_SECONDS = 5  # for a transaction that was interrupted to say how it ended
_THREADS = 2_000  # they start on demand, and an interruption must never wait for one


@dataclass
class _Pool:
    driver: Driver
    writer: asyncio.Lock = field(default_factory=asyncio.Lock)
    users: int = 0
    closing: asyncio.TimerHandle | None = None


class Databases:
    """All traffic with the databases of flows. Each call is one try, and raises StepError."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._pools = settings, dict[SqlDatabase, _Pool]()
        self._threads = ThreadPoolExecutor(_THREADS, "surefoot-sql")

    async def run(self, query: Query, deadline: float) -> Json:
        """Returns `rows` and `rowCount`."""
        if not query.is_read:
            require_real_run()
        async with self._pool(query.database) as pool:
            transaction = Transaction(pool.driver, query, deadline)
            # A queue is fairer and faster than SQLite's busy loop.
            async with pool.writer if pool.driver.has_one_writer and not query.is_read else contextlib.nullcontext():
                return await self._finish(self._start(transaction.run), transaction, deadline)

    async def stream(self, query: Query, deadline: float) -> AsyncGenerator[list[Json], None]:
        """Yields the rows of a read in slices. Close it to end the transaction."""
        async with self._pool(query.database) as pool:
            transaction = Transaction(pool.driver, query, deadline)
            slices = transaction.stream()
            try:
                while rows := await self._finish(work := self._start(lambda: next(slices, [])), transaction, deadline):
                    yield rows
            finally:
                if work.done():
                    await self._start(slices.close)

    async def close(self) -> None:
        await asyncio.gather(*map(self._close, list(self._pools)))
        self._threads.shutdown(wait=False)

    def _start(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        future = asyncio.get_running_loop().run_in_executor(self._threads, work)
        future.add_done_callback(lambda done: done.cancelled() or done.exception())  # nobody may be left to ask
        return future

    async def _finish(self, work: "asyncio.Future[T]", transaction: Transaction, deadline: float) -> T:
        try:
            await asyncio.wait([work], timeout=max(deadline - time.time(), 0))
        finally:
            if not work.done():
                transaction.stop()
                self._start(transaction.interrupt)
        if not work.done() and transaction.has_connected:
            await asyncio.wait([work], timeout=_STOP_SECONDS)
        if not work.done():
            raise transaction.timed_out()
        return work.result()

    @contextlib.asynccontextmanager
    async def _pool(self, database: SqlDatabase) -> AsyncIterator[_Pool]:
        if database not in self._pools:
            made = await self._start(lambda: self._driver(database))
            self._pools.setdefault(database, _Pool(made))
        pool = self._pools[database]
        pool.users += 1
        if pool.closing:
            pool.closing.cancel()
        try:
            yield pool
        finally:
            pool.users -= 1
            if not pool.users and database in self._pools:
                pool.closing = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._close, database)

    def _driver(self, database: SqlDatabase) -> Driver:
        """A driver's library is slow to import, and may be an extra."""
        dialect = database.url.dialect
        kind: type[Driver] = pkgutil.resolve_name(f"{__package__}.{dialect}:{dialect.title()}")
        return kind(database, self._settings)

    def _close(self, database: SqlDatabase) -> "asyncio.Future[None]":
        pool = self._pools.pop(database)
        if pool.closing:
            pool.closing.cancel()
        return self._start(pool.driver.engine.dispose)
