"""Starts, watches and cancels the workflows of runs."""

import asyncio
import contextlib
import time
from datetime import UTC

from temporalio.api.enums.v1 import PendingActivityState, PendingWorkflowTaskState
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError

from surefoot.dispatch import search_attributes
from surefoot.dispatch.rpc import RPC_TIMEOUT, MissingError, plain_rpc_errors
from surefoot.flow import labels
from surefoot.flow.errors import Failure
from surefoot.flow.plan import TriggerKind
from surefoot.protocol import CALL_WORKFLOW, FIRING_WORKFLOW, KEY_MEMO, RUN_WORKFLOW, TASK_TIMEOUT, RunRef
from surefoot.store.runs import Run

UNKNOWN_TO_TEMPORAL = Failure.lost_run("Temporal does not know the run")
_ONCE = WorkflowIDReusePolicy.REJECT_DUPLICATE
_UNDECODABLE = (KeyError, RuntimeError)  # what the SDK raises for a payload that a team's own codec has written


async def start(temporal: Client, run: Run) -> bool:
    """Does nothing if the run's workflow is running. Returns False if some other workflow has its id."""
    with plain_rpc_errors():
        try:
            await temporal.start_workflow(
                RUN_WORKFLOW,
                RunRef(run.id, run.key, run.trigger, flow=run.flow),
                id=run.id,
                task_queue=run.task_queue,
                # Its process and the sweeper may both start a delivery's run, one of them after it has ended.
                id_reuse_policy=_ONCE if run.is_promised else WorkflowIDReusePolicy.ALLOW_DUPLICATE,
                # It has no execution timeout, which could not stand still during a wait. The sweeper is the fallback.
                task_timeout=TASK_TIMEOUT,
                memo={KEY_MEMO: run.key},
                static_summary=labels.summary(run.flow, run.follow_up or ""),
                static_details=labels.details(
                    flow=run.flow, run=run.id, trigger=run.trigger, resumes=run.resumed_from, part_of=run.parent
                ),
                search_attributes=await search_attributes.of_flow(temporal, run.flow),
                request_eager_start=True,
                rpc_timeout=RPC_TIMEOUT,
            )
        except WorkflowAlreadyStartedError:
            return await describe(temporal, run) is not None
    return True


async def start_if_missing(temporal: Client, run: Run) -> None:
    """Whoever recorded or released a run may have died before it told Temporal."""
    if run.is_running and not (run.has_begun or run.is_held or run.caller or await describe(temporal, run)):
        await start(temporal, run)


async def wait_for_close(temporal: Client, run: Run, seconds: float) -> Failure | None:
    """Returns None while the workflow is open, else the error to end the run with if it is still running."""
    try:
        with plain_rpc_errors():
            await asyncio.wait_for(temporal.get_workflow_handle(run.id).result(), seconds)
    except TimeoutError:
        return None
    except MissingError:
        return UNKNOWN_TO_TEMPORAL
    except WorkflowFailureError as failure:
        if isinstance(failure.cause, ApplicationError) and failure.cause.details:
            return Failure.from_json(failure.cause.details[0])
        return Failure.lost_run(f"Temporal closed the run: {failure.cause}")
    except _UNDECODABLE:
        pass
    return Failure.lost_run("The run's workflow ended without recording how")


def seconds_unattended(description: WorkflowExecutionDescription) -> float:
    """How long the workflow's oldest task has waited for a worker."""
    raw = description.raw_description
    scheduled = PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
    due = [task.scheduled_time for task in raw.pending_activities if task.state == scheduled]
    if raw.pending_workflow_task.state == PendingWorkflowTaskState.PENDING_WORKFLOW_TASK_STATE_SCHEDULED:
        due.append(raw.pending_workflow_task.original_scheduled_time)
    return max((time.time() - moment.ToDatetime(UTC).timestamp() for moment in due), default=0)


async def cancel(temporal: Client, run: Run) -> None:
    with contextlib.suppress(MissingError), plain_rpc_errors():
        if await describe(temporal, run):
            await temporal.get_workflow_handle(run.id).cancel(rpc_timeout=RPC_TIMEOUT)


async def terminate(temporal: Client, run: Run, reason: str) -> None:
    with contextlib.suppress(MissingError), plain_rpc_errors():
        if await describe(temporal, run):
            await temporal.get_workflow_handle(run.id).terminate(reason=reason, rpc_timeout=RPC_TIMEOUT)


async def describe(temporal: Client, run: Run) -> WorkflowExecutionDescription | None:
    """Returns None if there is no workflow with this id, or if it is not this run's."""
    with contextlib.suppress(MissingError), plain_rpc_errors():
        description = await temporal.get_workflow_handle(run.id).describe(rpc_timeout=RPC_TIMEOUT)
        return description if await _is_of(description, run) else None
    return None


async def _is_of(description: WorkflowExecutionDescription, run: Run) -> bool:
    # These two start before their run has a key, and give the run its id.
    if description.workflow_type == FIRING_WORKFLOW:
        return True
    if description.workflow_type == CALL_WORKFLOW:
        return run.trigger == TriggerKind.WORKFLOW
    try:
        return bool(await description.memo_value(KEY_MEMO, None) == run.key)
    except _UNDECODABLE:
        return True
