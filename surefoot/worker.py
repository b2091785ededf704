"""Builds a Temporal worker with Surefoot's workflows, activities and plugins, and stops it gracefully."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from surefoot.activities import build_activities
from surefoot.activities.bookkeeping.jobs import CarryOut, job_activity
from surefoot.activities.runtime.dry_run import DryRunInterceptor
from surefoot.activities.runtime.ended_runs import EndedRuns
from surefoot.activities.runtime.failures import FailureInterceptor
from surefoot.activities.runtime.services import MakeServices, Services
from surefoot.dispatch.events import waking_listeners
from surefoot.exceptions import UnavailableError
from surefoot.flow.steps import Catalog
from surefoot.protocol import HEARTBEAT_SECONDS
from surefoot.settings import Settings
from surefoot.store.database import Database
from surefoot.workflows import WORKFLOWS
from surefoot.workflows.decoding import with_fast_decoding

WORKFLOW_RUNNER = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules("surefoot"))


class RunningWorker:
    def __init__(self, polling: "asyncio.Task[None]", grace: float, ended_runs: EndedRuns) -> None:
        self.ended_runs = ended_runs
        self.grace = grace  # how long attempts in flight get when the worker stops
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
    carry_out: CarryOut | None = None,
) -> AsyncIterator[RunningWorker]:
    services = (make_services or Services)(settings, database, catalog)
    worker = Worker(
        Client(**temporal.config() | {"data_converter": with_fast_decoding(temporal.data_converter)}),
        task_queue=task_queue,
        workflows=WORKFLOWS,
        activities=[*build_activities(services), *([job_activity(services, carry_out)] if carry_out else [])],
        interceptors=[FailureInterceptor(), DryRunInterceptor(services), *services.interceptors],
        workflow_runner=WORKFLOW_RUNNER,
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
    running = RunningWorker(polling, settings.shutdown_grace, services.ended_runs)
    waking = contextlib.AsyncExitStack()
    try:
        await waking.enter_async_context(waking_listeners(temporal, database, settings.task_queue))
        yield running
    finally:
        stopping = asyncio.create_task(worker.shutdown())
        await asyncio.wait([polling], timeout=running.grace)
        while not polling.done():
            services.abort_attempts()
            await asyncio.wait([polling], timeout=0.1)
        stopping.cancel()
        await waking.aclose()
        await services.close()
