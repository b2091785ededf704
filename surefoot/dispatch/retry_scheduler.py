"""Starts a flow's automatic retries, its backlog, its held deliveries and its events when they are due."""

import time

from sqlalchemy import Connection
from temporalio.client import Client

from surefoot.dispatch import executions, search_attributes
from surefoot.dispatch.rpc import RPC_TIMEOUT, plain_rpc_errors
from surefoot.flow import labels
from surefoot.protocol import RETRY_SCHEDULER_WORKFLOW, WAKE_SIGNAL
from surefoot.settings import Settings
from surefoot.store import deployments, follow_ups, held_deliveries, triggered_runs
from surefoot.store.database import Database
from surefoot.store.events import alerts

_MIN_WAIT_SECONDS = 0.1
_MAX_POLL_SECONDS = 10


def _next_due(connection: Connection, flow: str) -> float | None:
    return min(filter(None, (follow_ups.next_due(connection, flow), alerts.next_due(connection, flow))), default=None)


def _has_work(connection: Connection, flow: str) -> bool:
    return _next_due(connection, flow) is not None or held_deliveries.is_draining(connection, flow)


async def wake(temporal: Client, database: Database, flow: str, task_queue: str, also_on: str | None = None) -> None:
    """Signals the flow's scheduler if anything is due. `task_queue` is used for a flow that is not deployed."""
    if not await database.read(_has_work, flow):
        return
    deployment = await database.read(deployments.current, flow)
    task_queue = deployment.task_queue if deployment else task_queue
    for queue in {task_queue, also_on or task_queue}:
        with plain_rpc_errors():
            await temporal.start_workflow(
                RETRY_SCHEDULER_WORKFLOW,
                flow,
                id=f"surefoot/{queue}/couriers/{flow}",
                task_queue=queue,
                start_signal=WAKE_SIGNAL,
                static_summary=labels.summary(flow, "retry scheduler"),
                static_details="Starts the flow's automatic retries, backlog, held deliveries and alerts.",
                search_attributes=await search_attributes.of_flow(temporal, flow),
                rpc_timeout=RPC_TIMEOUT,
            )


async def dispatch_due(
    temporal: Client, database: Database, flow: str, task_queue: str, settings: Settings
) -> float | None:
    """Starts what is due, and returns the seconds until more is."""
    if await database.read(alerts.next_due, flow) is not None:
        for alert in await database.write(alerts.open_due, flow, settings):
            await executions.start_if_missing(temporal, alert)
    next_poll = await _start_held(temporal, database, flow)
    for follow_up in await database.write(follow_ups.open_due, flow, task_queue):
        await executions.start(temporal, follow_up)
    due = min(filter(None, (next_poll, await database.read(_next_due, flow))), default=None)
    return due and max(due - time.time(), _MIN_WAIT_SECONDS)


async def _start_held(temporal: Client, database: Database, flow: str) -> float | None:
    """Returns when to poll again, since a run can end without signalling. A longer run is polled less often."""
    if (released := await database.write(triggered_runs.release, flow)) is None:
        return None
    for run in released:
        await executions.start_if_missing(temporal, run)
    now = time.time()
    return now + min([_MAX_POLL_SECONDS, *((now - run.started_at) / 4 for run in released)])
