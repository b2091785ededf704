"""Runs Surefoot on a team's own Temporal worker."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager
from typing import TypeAlias

from temporalio.client import WorkflowHistory
from temporalio.plugin import SimplePlugin
from temporalio.worker import Interceptor, Plugin, Replayer, ReplayerConfig, Worker, WorkerConfig, WorkflowReplayResult

from surefoot.activities.runtime.services import Services
from surefoot.client.client import Client
from surefoot.dispatch.schedules import sweeper_scheduled
from surefoot.plugins import PluginSource
from surefoot.settings import Settings
from surefoot.starter.data_converters import converter_for_calls, with_converter
from surefoot.store.database import Database
from surefoot.worker import WorkerParts, passing_surefoot_through
from surefoot.workflows import WORKFLOWS

_Replay: TypeAlias = AbstractAsyncContextManager[AsyncIterator[WorkflowReplayResult]]


class WorkerPlugin(Plugin):
    """Adds Surefoot to a `Worker` or a `Replayer`, so that its workflows can call `run_flow`.

    `settings` and `plugins` are those of `Client`, but the task queue is the worker's. Without `sweep`, it makes no
    Schedule for the sweeper.
    """

    def __init__(
        self, *, settings: Settings | None = None, plugins: Iterable[PluginSource] = (), sweep: bool = True
    ) -> None:
        self._settings, self._plugins, self._sweep = settings, list(plugins), sweep
        self._clients: dict[Interceptor, tuple[Client, WorkerParts]] = {}  # a worker is known by its interceptor

    def name(self) -> str:
        return "surefoot"

    def configure_worker(self, config: WorkerConfig) -> WorkerConfig:
        settings = self._settings or Settings.from_environment()
        settings = settings.model_copy(update={"task_queue": config["task_queue"]})
        temporal = config["client"]
        client = Client(temporal, settings=settings, plugins=self._plugins)
        context = client._context
        context.use_database(Database(settings))
        parts = WorkerParts(temporal, Services(settings, context.database, context.catalog), client._activities)
        if config["activities"] and not config["workflows"]:
            parts.workflows = None  # or it would take the tasks of workflows that only other workers have
        config = parts.configure_worker(config)
        self._clients[parts.interceptor] = client, parts
        return config

    async def run_worker(self, worker: Worker, next: Callable[[Worker], Awaitable[None]]) -> None:
        interceptors = worker.config(active_config=True)["interceptors"]
        ((client, parts),) = [self._clients.pop(one) for one in list(self._clients) if one in interceptors]
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_exit(client)
            try:
                await _open(client, parts.services)
                if self._sweep and parts.workflows:
                    temporal, every = parts.services.temporal, client.settings.sweep_every
                    await stack.enter_async_context(sweeper_scheduled(temporal, worker.task_queue, every))
            except BaseException:
                # The SDK waits for ever for a worker to stop that it has never run.
                await asyncio.gather(worker.shutdown(), next(worker), return_exceptions=True)
                raise
            await parts.run_worker(worker, next)

    def configure_replayer(self, config: ReplayerConfig) -> ReplayerConfig:
        """A replay needs no settings and no database."""
        replaying = SimplePlugin(self.name(), workflows=WORKFLOWS, workflow_runner=passing_surefoot_through)
        return replaying.configure_replayer(config)

    def run_replayer(
        self,
        replayer: Replayer,
        histories: AsyncIterator[WorkflowHistory],
        next: Callable[[Replayer, AsyncIterator[WorkflowHistory]], _Replay],
    ) -> _Replay:
        return next(replayer, histories)


async def _open(client: Client, services: Services) -> None:
    """Does what cannot be done while the worker is configured, which is not async."""
    await client._context.database.migrate()
    await client.secrets.check_key()
    services.temporal = with_converter(services.temporal, await converter_for_calls(client.settings, services.temporal))
    client._context.use_temporal(services.temporal)
