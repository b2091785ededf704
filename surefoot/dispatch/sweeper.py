"""Finishes what a crash has left undone, and deletes what is past retention."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from temporalio.client import Client

from surefoot.dispatch import answers, executions, restores, retry_scheduler, schedules, turns
from surefoot.dispatch.jobs import start as start_job
from surefoot.exceptions import SurefootError
from surefoot.flow.errors import OVERDUE_RUN
from surefoot.logs import get_logger
from surefoot.protocol import OVERDUE_SECONDS
from surefoot.settings import Settings
from surefoot.store import (
    audit,
    dry_runs,
    endings,
    errors,
    files,
    held_deliveries,
    import_progress,
    jobs,
    once_calls,
    records,
    retention,
    runs,
    staging,
    waits,
    workers,
)
from surefoot.store.database import Database
from surefoot.store.events import alerts
from surefoot.store.exports import backlog, url_versions, watermarks
from surefoot.store.runs import Run

log = get_logger(__name__)
T = TypeVar("T")
_CONCURRENCY = 8
_SECONDS_PER_CALL = 10  # the next sweep does the rest
_SECONDS_TO_MOVE = 2
_SECONDS_TO_LAUNCH = 15  # until then, the process that recorded a run is expected to start its workflow


async def sweep(temporal: Client, database: Database, task_queue: str, settings: Settings) -> None:
    await _for_each(await _unattended(database), lambda run: check_run(temporal, database, run))
    await _for_each(await database.read(waits.unsignalled), lambda wait: answers.signal(temporal, database, wait))
    await database.write(once_calls.give_up_abandoned)
    await turns.free_abandoned(temporal, database, settings)
    await turns.call_next(temporal, database)
    await _for_each([task_queue], lambda queue: restores.terminate_leftovers(temporal, database, queue, settings))
    scheduled = await schedules.flows_to_reconcile(temporal, database, task_queue)
    await _for_each(scheduled, lambda flow: schedules.reconcile(temporal, database, task_queue, flow))
    waiting = await database.read(errors.flows_waiting) | await database.read(backlog.flows_waiting)
    waiting |= await database.read(held_deliveries.flows_draining) | await database.read(alerts.listeners_waiting)
    await _for_each(waiting, lambda flow: retry_scheduler.wake(temporal, database, flow, task_queue))
    await _for_each(await database.read(jobs.unfinished), lambda job: start_job(temporal, job))
    await database.write(jobs.delete_old, time.time() - settings.retention)
    await database.write(errors.expire_old, settings)
    for flow, step in await database.read(errors.steps_with_surplus):
        await database.write(errors.expire_surplus, settings, flow, step)
    await database.write(url_versions.delete_old)
    await database.write(workers.delete_dead)
    await database.write(alerts.delete_old, time.time() - settings.retention)
    await database.write(watermarks.void_unused, time.time() - settings.retention)
    await database.write(dry_runs.drop_unused_copies)
    stop_at, ended_before = time.monotonic() + _SECONDS_PER_CALL, time.time() - settings.retention
    while time.monotonic() < stop_at and await database.write_in_background(import_progress.clear_some_abandoned):
        pass
    while time.monotonic() < stop_at and await database.write(retention.delete_some_runs, ended_before):
        pass
    stop_at = time.monotonic() + _SECONDS_PER_CALL
    while time.monotonic() < stop_at and (unused := await database.read(files.unused)):
        while time.monotonic() < stop_at and await database.write(files.delete_some, unused):
            pass
    await sweep_imports(database, ended_before)
    stop_at, noted_before = time.monotonic() + _SECONDS_PER_CALL, time.time() - settings.audit_retention
    while time.monotonic() < stop_at and await database.write(audit.delete_some, noted_before):
        pass
    stop_at, changed_before = time.monotonic() + _SECONDS_PER_CALL, time.time() - settings.once_retention
    while time.monotonic() < stop_at and await database.write(once_calls.delete_some, changed_before):
        pass


async def sweep_imports(database: Database, ended_before: float) -> None:
    """Goes on with merges that a crash has cut short, and deletes staged rows that will never be committed."""
    stop_at = time.monotonic() + _SECONDS_PER_CALL

    async def merge(collection: str) -> None:
        while time.monotonic() < stop_at and await database.write_in_background(records.merge_staged, collection):
            pass

    await database.write(staging.discard_abandoned, ended_before)
    await _for_each(await database.read(staging.collections_merging), merge)
    while time.monotonic() < stop_at and await database.write_in_background(staging.delete_some):
        pass


async def after_run(temporal: Client, database: Database, run: Run) -> None:
    """Starts the follow-up runs that a run's end has left, and pauses its flow's Schedule if that is due."""
    for section in await database.read(runs.sections_of, run.id):
        if section.is_running and not section.has_begun:
            await executions.start(temporal, section)
    if not run.is_local:
        await schedules.reconcile(temporal, database, run.task_queue, run.flow)


async def _unattended(database: Database) -> list[Run]:
    """The running runs, without those of a burst that a server is starting at the workers' pace, oldest first."""
    running = await database.read(runs.running)
    promised = [run for run in running if run.is_promised and not run.has_begun]
    if not (oldest := {run.flow: run.id for run in sorted(promised, key=lambda run: -run.started_at)}):
        return running
    await asyncio.sleep(_SECONDS_TO_MOVE)
    running = await database.read(runs.running)
    stuck = {run.flow for run in running if run.id == oldest.get(run.flow) and not run.has_begun}
    return [run for run in running if run.has_begun or not run.is_promised or run.flow in stuck]


async def check_run(temporal: Client, database: Database, run: Run) -> None:
    description = await executions.describe(temporal, run)
    if description and description.close_time:
        error = await executions.wait_for_close(temporal, run, _SECONDS_PER_CALL)
    elif time.time() > run.deadline + OVERDUE_SECONDS:
        error = OVERDUE_RUN
    elif description is None and run.has_begun and not run.is_local:  # a local run may be on another server
        error = executions.UNKNOWN_TO_TEMPORAL
    else:
        error = None
    is_late = run.follow_up or run.is_promised or time.time() > run.started_at + _SECONDS_TO_LAUNCH
    if error:
        if await database.write(endings.end_lost, run, error):
            log.warning("run lost", run=run.id, flow=run.flow, cause=error.message)
            await executions.terminate(temporal, run, error.message)
            await after_run(temporal, database, run)
    elif description and run.cancel_requested:
        await executions.cancel(temporal, run)
    elif description is None and not (run.is_local or run.caller) and is_late:
        await executions.start(temporal, run)


async def _for_each(things: Iterable[T], action: Callable[[T], Awaitable[None]]) -> None:
    """Shuffles, so that the time limit does not always skip the same ones. One failure does not stop the others."""
    waiting, stop_at = list(things), time.monotonic() + _SECONDS_PER_CALL
    random.shuffle(waiting)

    async def work() -> None:
        while waiting and time.monotonic() < stop_at:
            try:
                await action(waiting.pop())
            except SurefootError as error:
                log.warning("the sweeper left something for next time", cause=str(error))

    await asyncio.gather(*(work() for _ in range(_CONCURRENCY)))
