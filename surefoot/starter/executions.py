"""Runs as Temporal sees them: starting, watching and cancelling their workflows."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from datetime import UTC, timedelta

from temporalio.api.enums.v1 import PendingActivityState, PendingWorkflowTaskState
from temporalio.client import WorkflowExecutionDescription, WorkflowFailureError
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from surefoot.flow.errors import ErrorJson, lost_run
from surefoot.protocol import BACKSTOP_SECONDS, RUN_WORKFLOW, RunRef
from surefoot.starter.connection import RPC_TIMEOUT, Connection, plain_rpc_errors
from surefoot.store.runs import Run

_KEY_MEMO = "surefootKey"


class NoExecutionError(Exception):
    """Temporal has no workflow for the run."""


class Executions:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def start(self, run: Run) -> bool:
        """Does nothing if the run's workflow is going. Returns False if some other workflow has its id."""
        client = await self._connection.client()
        with plain_rpc_errors():
            try:
                await client.start_workflow(
                    RUN_WORKFLOW,
                    RunRef(run.id, run.key),
                    id=run.id,
                    task_queue=run.task_queue,
                    # Only a backstop: the server's own timeout runs no workflow code.
                    execution_timeout=timedelta(seconds=run.deadline - run.started_at + BACKSTOP_SECONDS),
                    memo={_KEY_MEMO: run.key},
                    static_summary=run.flow,
                    request_eager_start=True,
                    rpc_timeout=RPC_TIMEOUT,
                )
            except WorkflowAlreadyStartedError:
                return await self._describe(run) is not None
        return True

    async def wait_for_close(self, run: Run, seconds: float) -> ErrorJson | None:
        """None while the workflow is open. Else the error to end the run with, should the workflow have failed to."""
        handle = (await self._connection.client()).get_workflow_handle(run.id)
        try:
            with plain_rpc_errors(), _missing_as_no_execution():
                await asyncio.wait_for(handle.result(), seconds)
        except TimeoutError:
            return None
        except WorkflowFailureError as failure:
            if isinstance(failure.cause, ApplicationError) and failure.cause.details:
                return dict(failure.cause.details[0])
            return lost_run(f"Temporal closed the run: {failure.cause}")
        return lost_run("The run's workflow ended without recording how")

    async def seconds_unattended(self, run: Run) -> float:
        """How long the run's oldest task has waited for a worker."""
        with plain_rpc_errors():
            description = await self._describe(run)
        if description is None:
            raise NoExecutionError
        raw = description.raw_description
        scheduled = PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
        due = [task.scheduled_time for task in raw.pending_activities if task.state == scheduled]
        if raw.pending_workflow_task.state == PendingWorkflowTaskState.PENDING_WORKFLOW_TASK_STATE_SCHEDULED:
            due.append(raw.pending_workflow_task.original_scheduled_time)
        return max((time.time() - moment.ToDatetime(UTC).timestamp() for moment in due), default=0)

    async def cancel(self, run: Run) -> None:
        handle = (await self._connection.client()).get_workflow_handle(run.id)
        with plain_rpc_errors(), contextlib.suppress(NoExecutionError), _missing_as_no_execution():
            if await self._describe(run):
                await handle.cancel(rpc_timeout=RPC_TIMEOUT)

    async def terminate(self, run: Run, reason: str) -> None:
        handle = (await self._connection.client()).get_workflow_handle(run.id)
        with plain_rpc_errors(), contextlib.suppress(NoExecutionError), _missing_as_no_execution():
            if await self._describe(run):
                await handle.terminate(reason=reason, rpc_timeout=RPC_TIMEOUT)

    async def _describe(self, run: Run) -> WorkflowExecutionDescription | None:
        """None if there is no workflow of this id, or it belongs to something else."""
        handle = (await self._connection.client()).get_workflow_handle(run.id)
        with contextlib.suppress(NoExecutionError), _missing_as_no_execution():
            description = await handle.describe(rpc_timeout=RPC_TIMEOUT)
            return description if await description.memo_value(_KEY_MEMO, None) == run.key else None
        return None


@contextlib.contextmanager
def _missing_as_no_execution() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND and "namespace" not in error.message.lower():
            raise NoExecutionError from None
        raise
