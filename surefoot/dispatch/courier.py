"""Starts a flow's automatic retries and its backlog when they are due."""

import time

from temporalio.client import Client

from surefoot.dispatch import executions
from surefoot.dispatch.rpc import RPC_TIMEOUT, plain_rpc_errors
from surefoot.protocol import COURIER_WORKFLOW, NEWS_SIGNAL
from surefoot.store import deployments, errands
from surefoot.store.database import Database

_LEAST_WAIT_SECONDS = 0.1


async def alert(temporal: Client, database: Database, flow: str, task_queue: str) -> None:
    """Has the flow's courier look again, if anything is owed. `task_queue` serves a flow that is not deployed."""
    if await database.read(errands.next_due, flow) is None:
        return
    deployment = await database.read(deployments.current, flow)
    task_queue = deployment.task_queue if deployment else task_queue
    with plain_rpc_errors():
        await temporal.start_workflow(
            COURIER_WORKFLOW,
            flow,
            id=f"surefoot/{task_queue}/couriers/{flow}",
            task_queue=task_queue,
            start_signal=NEWS_SIGNAL,
            rpc_timeout=RPC_TIMEOUT,
        )


async def dispatch_due(temporal: Client, database: Database, flow: str, task_queue: str) -> float | None:
    """Returns the seconds until more is due."""
    for errand in await database.write(errands.open_due, flow, task_queue):
        await executions.start(temporal, errand)
    due = await database.read(errands.next_due, flow)
    return due and max(due - time.time(), _LEAST_WAIT_SECONDS)
