"""Adds Surefoot's workflows and activities to a Temporal worker, its own or a team's, and stops them gracefully."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from importlib.metadata import version
from typing import Any, TypeAlias

from temporalio import activity
from temporalio.client import Client
from temporalio.plugin import SimplePlugin
from temporalio.worker import (
    ActivityInboundInterceptor,
    Interceptor,
    PollerBehaviorSimpleMaximum,
    Worker,
    WorkerConfig,
    WorkflowRunner,
)
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from surefoot.activities import build_activities
from surefoot.activities.once.interceptor import OnceInterceptor
from surefoot.activities.runtime import heartbeats
from surefoot.activities.runtime.dry_run import DryRunInterceptor
from surefoot.activities.runtime.failures import FailureInterceptor
from surefoot.activities.runtime.services import MakeServices, Services
from surefoot.dispatch.events import waking_listeners
from surefoot.dispatch.pollers import noting_worker
from surefoot.exceptions import BadInputError, UnavailableError
from surefoot.flow.steps import Catalog
from surefoot.protocol import HEARTBEAT_SECONDS
from surefoot.settings import Settings
from surefoot.store.database import Database
from surefoot.workflows import WORKFLOWS
from surefoot.workflows.decoding import with_fast_decoding

Activity: TypeAlias = Callable[..., Any]
MoreActivities: TypeAlias = Callable[[Services], Sequence[Activity]]  # those that need Surefoot's client


def passing_surefoot_through(runner: WorkflowRunner | None) -> WorkflowRunner:
    runner = runner or SandboxedWorkflowRunner()
    if not isinstance(runner, SandboxedWorkflowRunner):
        return runner
    return replace(runner, restrictions=runner.restrictions.with_passthrough_modules("surefoot"))


WORKFLOW_RUNNER = passing_surefoot_through(None)
# Without one, the SDK reads and hashes every imported module, which takes longer than the rest of a short run.
BUILD_ID = f"surefoot-{version('surefoot')}"


class WorkerParts(SimplePlugin):
    """All that Surefoot adds to one worker."""

    def __init__(self, temporal: Client, services: Services, more: MoreActivities | None = None) -> None:
        self.services, services.temporal = services, temporal
        self.grace = services.settings.shutdown_grace  # how long attempts in flight get when the worker stops
        activities = [*build_activities(services), *(more(services) if more else ())]
        self._names = set(map(_name_of, activities))
        self._watching: asyncio.Task[None] | None = None
        self._stopping, self._is_shared = asyncio.Event(), False
        self.interceptor = _OwnActivities(self._names, self)
        timeout = heartbeats.timeout_for(
            temporal.service_client.config.target_host, services.settings.heartbeat_timeout
        )
        super().__init__(
            "surefoot",
            workflows=WORKFLOWS,
            activities=activities,
            interceptors=[self.interceptor, heartbeats.HeartbeatTimeout(timeout), *services.interceptors],
            workflow_runner=passing_surefoot_through,
            run_context=self._running,
        )

    def configure_worker(self, config: WorkerConfig) -> WorkerConfig:
        if taken := sorted(map(str, self._names.intersection(map(_name_of, config["activities"])))):
            raise BadInputError(
                f"Surefoot has activities of its own named {', '.join(taken[:5])}, one for each step type. Give yours "
                "another with @activity.defn(name=…), or run the plugin on a worker with a task queue of its own"
            )
        self._is_shared = bool(self.workflows) and config["task_queue"] == self.services.settings.task_queue
        self._task_queue = config["task_queue"]
        return super().configure_worker(config)

    def watch_for_shutdown(self) -> None:
        """Is called in an activity, since the SDK tells nothing else that the worker has begun to stop."""
        self._watching = self._watching or asyncio.create_task(self._abort_attempts_after_grace())

    async def _abort_attempts_after_grace(self) -> None:
        await activity.wait_for_worker_shutdown()
        self._stopping.set()
        await asyncio.sleep(self.grace)
        while True:
            self.services.abort_attempts()
            await asyncio.sleep(0.1)

    @contextlib.asynccontextmanager
    async def _running(self) -> AsyncIterator[None]:
        services = self.services
        shared = services.temporal, services.real_database, services.settings.task_queue
        noting = noting_worker(*shared, self._stopping) if self._is_shared else contextlib.nullcontext()
        try:
            async with waking_listeners(*shared), noting, services.queues.running(services.temporal, self._task_queue):
                yield
        finally:
            if self._watching:
                self._watching.cancel()
            await services.close()


def _name_of(function: Activity) -> str | None:
    """The SDK has no public way to ask."""
    return activity._Definition.must_from_callable(function).name


class _OwnActivities(Interceptor):
    """Keeps Surefoot's interceptors to its own activities. Of a team's, only those with `once` are touched."""

    def __init__(self, names: set[str | None], parts: WorkerParts) -> None:
        self._names, self._parts = names, parts
        self._interceptors = [FailureInterceptor(), DryRunInterceptor(parts.services)]
        self._once = OnceInterceptor(parts.services.settings, parts.services.real_database, parts.services.temporal)

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        if activity.info().activity_type not in self._names:
            return self._once.intercept_activity(next)
        self._parts.watch_for_shutdown()
        for interceptor in reversed(self._interceptors):
            next = interceptor.intercept_activity(next)
        return next


class RunningWorker:
    def __init__(self, polling: "asyncio.Task[None]", parts: WorkerParts) -> None:
        self.parts, self.ended_runs = parts, parts.services.ended_runs
        self._polling = polling

    def require_alive(self) -> None:
        if self._polling.done() and (error := self._polling.exception()):
            raise UnavailableError(f"The worker has stopped: {error.__cause__ or error}")

    async def run_until(self, stop: Awaitable[object]) -> None:
        """Raises UnavailableError if the worker dies first."""
        stopping = asyncio.ensure_future(stop)
        await asyncio.wait([stopping, self._polling], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        self.require_alive()


@contextlib.asynccontextmanager
async def run_worker(
    temporal: Client,
    task_queue: str,
    settings: Settings,
    database: Database,
    catalog: Catalog,
    make_services: MakeServices | None = None,
    more: MoreActivities | None = None,
) -> AsyncIterator[RunningWorker]:
    parts = WorkerParts(temporal, (make_services or Services)(settings, database, catalog), more)
    worker = Worker(
        Client(**temporal.config() | {"data_converter": with_fast_decoding(temporal.data_converter)}),
        task_queue=task_queue,
        plugins=[parts],
        build_id=BUILD_ID,
        max_concurrent_activities=1_000,
        # Few pollers, since each open poll of a frozen worker takes an attempt, which then has to time out.
        activity_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
        # After the heartbeat timeout, a dead worker's runs wait this long for it. They must resume within 10 s.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        # Cancellation reaches an activity only in the answer to a heartbeat.
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        graceful_shutdown_timeout=timedelta(seconds=settings.shutdown_grace),
    )
    polling = asyncio.create_task(worker.run())
    try:
        yield RunningWorker(polling, parts)
    finally:
        stopping = asyncio.create_task(worker.shutdown())
        await asyncio.wait([polling])
        stopping.cancel()
