"""Tells whether a worker polls a task queue.

Temporal lists a poller for five minutes after its last poll, and one poll may last a minute. So each worker also notes
in the database that it is alive, and can reach Temporal.
"""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client

from surefoot.dispatch.rpc import RPC_TIMEOUT, probe
from surefoot.exceptions import SurefootError
from surefoot.logs import get_logger
from surefoot.store import workers
from surefoot.store.database import Database

log = get_logger(__name__)
_FIRST_NOTE_SECONDS = 1  # by then it has begun to poll
_NOTE_SECONDS = workers.SILENT_SECONDS / 4
_LEAVE_SECONDS = 2


async def has_pollers(temporal: Client, task_queue: str) -> bool:
    request = DescribeTaskQueueRequest(
        namespace=temporal.namespace,
        task_queue=TaskQueue(name=task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    queue = await probe(lambda: temporal.workflow_service.describe_task_queue(request, timeout=RPC_TIMEOUT))
    return bool(queue.pollers)


@contextlib.asynccontextmanager
async def noting_worker(
    temporal: Client, database: Database, task_queue: str, stopping: asyncio.Event
) -> AsyncIterator[None]:
    """The worker counts until the block ends or `stopping` is set. From then on it only finishes what it has."""
    worker = uuid.uuid4().hex

    async def stops_within(seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), seconds)
        return stopping.is_set()

    async def keep_noting() -> None:
        is_noted = False
        while not await stops_within(_NOTE_SECONDS if is_noted else _FIRST_NOTE_SECONDS):
            try:
                if await has_pollers(temporal, task_queue):
                    await database.write(workers.note, worker, task_queue)
                    is_noted = True
            except SurefootError as error:
                log.debug("the worker could not note that it polls", cause=str(error))
        if is_noted:
            await database.write(workers.delete, worker)

    noting = asyncio.create_task(keep_noting())
    try:
        yield
    finally:
        stopping.set()
        with contextlib.suppress(TimeoutError, SurefootError):  # its note runs out anyway
            await asyncio.wait_for(noting, _LEAVE_SECONDS)
