"""The workers of local runs. Each lives in the process that started or joined its run."""

import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, NamedTuple

from surefoot.flow.steps import Catalog
from surefoot.settings import Settings
from surefoot.starter.devserver.supervisor import try_lock
from surefoot.starter.temporal_connection import TemporalConnection
from surefoot.store.database import Database
from surefoot.store.runs import own_queue

if TYPE_CHECKING:
    from surefoot.activities.runtime.services import MakeServices
    from surefoot.worker import MoreActivities, RunningWorker


class _Hosted(NamedTuple):
    worker: "RunningWorker"
    closing: contextlib.AsyncExitStack


class LocalWorkers:
    def __init__(
        self, settings: Settings, database: Database, catalog: Catalog, connection: TemporalConnection
    ) -> None:
        self._settings, self._database, self._catalog, self._connection = settings, database, catalog, connection
        self.make_services: MakeServices | None = None
        self.by_queue: dict[str, RunningWorker] = {}
        self._hosted: dict[str, _Hosted] = {}  # by run id

    @contextlib.asynccontextmanager
    async def worker(self, task_queue: str, more: "MoreActivities | None" = None) -> "AsyncIterator[RunningWorker]":
        await self._connection.warm_up()
        from surefoot.worker import run_worker  # slow to import, so a local server starts meanwhile

        temporal = await self._connection.client()
        running = run_worker(
            temporal, task_queue, self._settings, self._database, self._catalog, self.make_services, more
        )
        async with running as worker:
            self.by_queue[task_queue] = worker
            try:
                yield worker
            finally:
                self.by_queue.pop(task_queue, None)

    def is_unattended(self, run_id: str, task_queue: str) -> bool:
        """Whether this is a local run whose worker has died."""
        if task_queue != own_queue(run_id):
            return False
        with self._settings.run_lock_file(run_id).open("a") as lock:
            return try_lock(lock)

    async def take(self, run_id: str, task_queue: str) -> None:
        """Starts a local run's worker, unless another process is running it."""
        if task_queue != own_queue(run_id):
            return
        async with contextlib.AsyncExitStack() as stack:
            if try_lock(stack.enter_context(self._settings.run_lock_file(run_id).open("a"))):
                worker = await stack.enter_async_context(self.worker(task_queue))
                self._hosted[run_id] = _Hosted(worker, stack.pop_all())

    def require_alive(self, run_id: str) -> None:
        if hosted := self._hosted.get(run_id):
            hosted.worker.require_alive()

    async def release(self, run_id: str) -> None:
        """Stops the worker of a run that has ended, without waiting for a write that the run gave up."""
        if hosted := self._hosted.pop(run_id, None):
            hosted.worker.parts.grace = 0
            self._settings.run_lock_file(run_id).unlink(missing_ok=True)
            await hosted.closing.aclose()

    async def close(self) -> None:
        """Lets the sends of unfinished runs finish. The next process to join such a run continues it."""
        while self._hosted:
            _, hosted = self._hosted.popitem()
            await hosted.closing.aclose()
