"""The part of the client that needs Temporal. It is imported on first use, so that reading runs stays quick."""

import asyncio
import contextlib
import time
from datetime import timedelta

from cachetools import TTLCache
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client as TemporalClient

from surefoot import tracing
from surefoot.dispatch import answers, events, executions, jobs, retry_scheduler, turns
from surefoot.dispatch.rpc import probe
from surefoot.exceptions import NoWorkerError, RefusedError, UnavailableError
from surefoot.flow.errors import OVERDUE_RUN
from surefoot.flow.loading import load_flow
from surefoot.flow.plan import TriggerKind
from surefoot.flow.steps import Catalog
from surefoot.logs import get_logger
from surefoot.protocol import BACKSTOP_SECONDS
from surefoot.settings import Settings
from surefoot.starter.launch_queue import LaunchQueue
from surefoot.starter.local_workers import LocalWorkers
from surefoot.starter.temporal_connection import TemporalConnection
from surefoot.store import audit, endings, flows, runs, waits
from surefoot.store.database import Database
from surefoot.store.exports import outcomes
from surefoot.store.jobs import JobRow
from surefoot.store.runs import Run, own_queue

log = get_logger(__name__)
_POLL_SECONDS = 2
_HEAD_START_SECONDS = 0.5
_HELD_POLL_SECONDS = 0.5
_WORKER_TIMEOUT_SECONDS = 7
_SERVER_TIMEOUT_SECONDS = 30


class Engine:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        catalog: Catalog,
        temporal: TemporalClient | None,
        *,
        hosts_runs: bool,
    ) -> None:
        self._settings, self._database, self._catalog = settings, database, catalog
        tracing.tracer()  # sets tracing up, or warns, before there is a run
        self._connection = TemporalConnection(settings, temporal)
        self._hosts_runs = hosts_runs and self._connection.is_local
        self.local_workers = LocalWorkers(settings, database, catalog, self._connection)
        self.launched: TTLCache[str, bool] = TTLCache(10_000, 3600)  # the ids of the runs that it has started
        self.launch_queue = LaunchQueue(database, self._start_workflow)
        self._withdrawals: set[asyncio.Task[bool]] = set()

    async def close(self) -> None:
        for withdrawal in self._withdrawals:
            withdrawal.cancel()
        try:
            await self.launch_queue.close()
            await self.local_workers.close()
        finally:
            self._connection.close()

    async def temporal(self) -> TemporalClient:
        return await self._connection.client()

    async def check_health(self) -> None:
        temporal = await self.temporal()
        request = DescribeNamespaceRequest(namespace=temporal.namespace)
        await probe(lambda: temporal.workflow_service.describe_namespace(request, timeout=timedelta(seconds=3)))

    async def workflows_page(self) -> str | None:
        if not (ui := self._settings.temporal_ui_url or self._connection.local_ui()):
            return None
        return f"{ui.rstrip('/')}/namespaces/{(await self.temporal()).namespace}/workflows"

    def queue_for(self, run_id: str) -> str:
        return own_queue(run_id) if self._hosts_runs else self._settings.task_queue

    async def prepare(self, run_id: str) -> None:
        """Starts the server and a local run's worker first, so that a run is recorded only if it can start."""
        await self.local_workers.take(run_id, self.queue_for(run_id))
        await self.temporal()

    async def launch(self, run: Run) -> None:
        """Starts the workflow of a run that has just been recorded. If that fails, the run is deleted."""
        try:
            if not await self._start_workflow(run):
                raise RefusedError(f"The id {run.id} is taken by another workflow in this Temporal namespace")
        except BaseException:
            # If the workflow has started after all, its worker finds no run and does nothing.
            if await self._withdraw(run):
                await self.local_workers.release(run.id)
                raise
        self.launched[run.id] = True

    async def _start_workflow(self, run: Run) -> bool:
        return await executions.start(await self.temporal(), run)

    async def _withdraw(self, run: Run) -> bool:
        try:
            return await self._database.write(runs.withdraw, run.id)
        except UnavailableError:  # the caller is told to try again, so the sweeper must not find this run
            later = asyncio.create_task(self._database.waiting_out_outages().write(runs.withdraw, run.id))
            self._withdrawals.add(later)
            later.add_done_callback(self._withdrawals.discard)
            raise

    async def join(self, run: Run) -> None:
        if run.is_running and not (run.has_begun or run.is_held):
            await executions.start_if_missing(await self.temporal(), run)

    async def wake_retry_scheduler(self, flow: str) -> None:
        with contextlib.suppress(UnavailableError):  # the sweeper wakes it later
            await retry_scheduler.wake(await self.temporal(), self._database, flow, self._settings.task_queue)

    async def start_job(self, job: JobRow) -> None:
        with contextlib.suppress(UnavailableError):  # the sweeper starts it later
            await jobs.start(await self.temporal(), job)

    async def signal_answer(self, wait_id: str) -> None:
        try:
            if (wait := await self._database.read(waits.get, wait_id)) and wait.needs_signal:
                await answers.signal(await self.temporal(), self._database, wait)
        except UnavailableError as error:
            log.warning("the answer is stored, and the sweeper will pass it on", cause=str(error))

    async def pass_on_turns(self) -> None:
        """Does the sweeper's work for `concurrency`, since there may be no sweeper."""
        with contextlib.suppress(UnavailableError):  # it is tried again
            temporal = await self.temporal()
            await turns.free_abandoned(temporal, self._database, self._settings)
            await turns.call_next(temporal, self._database)

    async def give_up_abandoned(self, flow: str) -> None:
        """Moves what killed local runs had in flight to the error queue. Their claims would otherwise hold it."""
        for run in await self._database.read(runs.running):
            host = run.task_queue.removeprefix(own_queue("")) if run.caller else run.id  # whose worker runs it
            if (
                (run.flow == flow or run.caller)
                and run.has_begun
                and self.local_workers.is_unattended(host, run.task_queue)
            ):
                await self._database.write(outcomes.give_up_run, run.id)

    async def cancel(self, run: Run) -> None:
        temporal = await self.temporal()
        request = audit.noting(endings.request_cancel, "run.cancel", run.parent or run.id, flow=run.flow)
        await self._database.write(request, run.id)
        await executions.cancel(temporal, run)
        await turns.call_next(temporal, self._database, run.flow)

    async def follow(self, run: Run, *, withdraw: bool) -> None:
        """Returns when the run has ended. Raises NoWorkerError if no worker begins it, or finishes cancelling it."""
        if run.is_held:
            run = await self._wait_for_release(run)
        since = last_heard = time.monotonic()
        has_warned = False
        while run.is_running:
            await self._adopt(run)
            if run.is_local:
                await self.pass_on_turns()
            try:
                if (unattended := await self._watch_in_process(run)) is None:
                    break
                last_heard = time.monotonic()
            except UnavailableError:
                if time.monotonic() - last_heard > _SERVER_TIMEOUT_SECONDS:
                    raise
                log.warning("the Temporal server does not answer", run=run.id)
                unattended = 0
            run = await self._database.waiting_out_outages().read(runs.require, run.id)
            if run.is_running and min(unattended, time.monotonic() - since) > _WORKER_TIMEOUT_SECONDS:
                if not run.has_begun or run.cancel_requested:
                    raise await self._give_up(run, withdraw=withdraw)
                if not has_warned:
                    log.warning("no worker is taking the run's tasks", run=run.id, task_queue=run.task_queue)
                has_warned = True
        await self.local_workers.release(run.id)

    async def _wait_for_release(self, run: Run) -> Run:
        log.info("the run is held until its flow is enabled and its turn comes", run=run.id, flow=run.flow)
        while run.is_held:
            await asyncio.sleep(_HELD_POLL_SECONDS)
            run = await self._database.waiting_out_outages().read(runs.require, run.id)
        await self.join(run)  # a run that is watched before it has a workflow would count as lost
        return run

    async def _give_up(self, run: Run, *, withdraw: bool) -> NoWorkerError:
        consequence = f"The run {run.id} stays queued."
        if run.cancel_requested:
            consequence = "No step of the run will start, and a worker will end it."
        if withdraw and await self._database.write(runs.withdraw, run.id):
            await executions.terminate(await self.temporal(), run, "No worker took the run")
            consequence = "Nothing was run."
        return NoWorkerError(
            f"No worker is polling the task queue `{run.task_queue}`. Start one with `surefoot worker`. {consequence}"
        )

    async def _adopt(self, run: Run) -> None:
        """Continues here a local run whose process has died, provided that this process has its plugins."""
        self.local_workers.require_alive(run.id)
        if self.local_workers.is_unattended(run.id, run.task_queue):
            if not run.cancel_requested:
                load_flow((await self._database.read(flows.get_definition, run.definition)).data, self._catalog)
            await self.local_workers.take(run.id, run.task_queue)

    async def _watch_in_process(self, run: Run) -> float | None:
        """Like `_watch`, but returns None as soon as a worker in this process ends a run whose sender waits."""
        worker = self.local_workers.by_queue.get(run.task_queue) if run.trigger == TriggerKind.WEBHOOK else None
        if worker is None:
            return await self._watch(run)
        ending = asyncio.create_task(worker.ended_runs.event_for(run.key).wait())
        watching = asyncio.create_task(self._watch(run, after=_HEAD_START_SECONDS))
        try:
            await asyncio.wait([ending, watching], return_when=asyncio.FIRST_COMPLETED)
            return watching.result() if watching.done() else None
        finally:
            ending.cancel()
            watching.cancel()

    async def _watch(self, run: Run, after: float = 0) -> float:
        """Waits a little for the workflow to close. Returns how long the run has been without a worker."""
        await asyncio.sleep(after)
        temporal = await self.temporal()
        error = await executions.wait_for_close(temporal, run, _POLL_SECONDS)
        if error is None and time.time() > run.deadline + BACKSTOP_SECONDS:  # no sweeper has come
            if await self._database.write(endings.end_lost, run, OVERDUE_RUN):
                await executions.terminate(temporal, run, OVERDUE_RUN.message)
            return 0
        if error is None:
            for wait in await self._database.read(waits.unsignalled) if run.is_local else ():  # no sweeper may run
                await answers.signal(temporal, self._database, wait)
            description = await executions.describe(temporal, run)
            return executions.seconds_unattended(description) if description else 0
        # The workflow has almost always ended the run itself.
        if (run := await self._database.read(runs.require, run.id)).is_running:
            await self._database.write(endings.end_lost, run, error)
            await events.wake_listeners(temporal, self._database, self._settings.task_queue)
        return 0
