"""Wakes the schedulers of alert flows as soon as a transaction of this process has stored an event."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator

from temporalio.client import Client

from surefoot.dispatch import retry_scheduler
from surefoot.exceptions import SurefootError
from surefoot.logs import get_logger
from surefoot.store.database import Database
from surefoot.store.events import alerts

log = get_logger(__name__)
_LAST_WAKE_SECONDS = 5


async def wake_listeners(temporal: Client, database: Database, task_queue: str) -> None:
    try:
        for listener in await database.read(alerts.listeners_waiting):
            await retry_scheduler.wake(temporal, database, listener, task_queue)
    except SurefootError as error:
        log.warning("the event is stored, and the sweeper will start its alert", cause=str(error))


@contextlib.asynccontextmanager
async def waking_listeners(temporal: Client, database: Database, task_queue: str) -> AsyncIterator[None]:
    """Wakes them before it exits too, since a local run's worker stops as soon as its run has ended."""
    stored, is_closing = asyncio.Queue[bool](), False
    watcher = functools.partial(asyncio.get_running_loop().call_soon_threadsafe, stored.put_nowait, True)

    async def wake_each_time() -> None:
        while not (is_closing and stored.empty()):
            if any([await stored.get(), *(stored.get_nowait() for _ in range(stored.qsize()))]):
                await wake_listeners(temporal, database, task_queue)

    waking = asyncio.create_task(wake_each_time())
    database.event_watchers.append(watcher)
    try:
        yield
    finally:
        database.event_watchers.remove(watcher)
        is_closing = True
        stored.put_nowait(False)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(waking, _LAST_WAKE_SECONDS)
