"""Runs a `flow` step's child as a workflow of its own, and stops it with its parent."""

import contextlib
from typing import Any

from temporalio import workflow
from temporalio.exceptions import FailureError

from surefoot.flow.plan import Node, flatten
from surefoot.protocol import (
    KEY_MEMO,
    RUN_WORKFLOW,
    TASK_TIMEOUT,
    Bookkeeping,
    ChildEnd,
    ChildStart,
    RunRef,
    StepCall,
)
from surefoot.workflows import labels
from surefoot.workflows.calls import LocalActivities
from surefoot.workflows.endings import HALT_SIGNAL, INTERRUPTION, Cause, EndedError, Ending, StopSignal

_LONGEST_POLL_SECONDS = 5


async def call_flow(call: StepCall, local: LocalActivities, stop_signal: StopSignal) -> bool:
    """Returns whether a resume would have nothing to redo in the child."""
    start = await local.call(Bookkeeping.BEGIN_CHILD, call, ChildStart)
    if start.run is None:
        return True
    was_halted = await run_child(start.run, stop_signal)
    end = await local.call(Bookkeeping.END_CHILD, call, ChildEnd)
    if end.was_cancelled and (was_halted or end.error is None):
        raise EndedError(INTERRUPTION if was_halted else Ending(Cause.CANCELLATION))
    if end.error:
        raise EndedError(Ending(Cause.FAILURE, end.error))
    return end.is_flawless


async def run_child(run: RunRef, stop_signal: StopSignal) -> bool:
    """Returns whether it had to be stopped."""
    was_halted = False
    with contextlib.suppress(FailureError):  # the database has how the child ended
        child: workflow.ChildWorkflowHandle[Any, None] = await workflow.start_child_workflow(
            RUN_WORKFLOW,
            run,
            id=run.id,
            task_timeout=TASK_TIMEOUT,
            memo={KEY_MEMO: run.key},
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
            **labels.of_run(run),
        )
        if was_halted := not await stop_signal.finishes_first(child, is_write=True):
            await _halt(run.id, is_patient=not stop_signal.is_urgent)
        await child
    return was_halted


async def wait_for_children(run: RunRef, block: list[Node], local: LocalActivities) -> None:
    """A run that is cut short still outlasts its children, which have writes to finish and steps to undo."""
    if not any(node.calls_flow for node in flatten(block)):
        return
    halted, wait = set[str](), 0.1
    while children := await local.call(Bookkeeping.RUNNING_CHILDREN, run, list[str]):
        for child in children:
            if child not in halted:
                await _halt(child, is_patient=False)
        halted.update(children)
        await workflow.sleep(wait := min(2 * wait, _LONGEST_POLL_SECONDS), summary="children")


async def _halt(run_id: str, *, is_patient: bool) -> None:
    with contextlib.suppress(FailureError):  # it has just ended
        ending = Ending(Cause.CANCELLATION, is_patient=is_patient)
        await workflow.get_external_workflow_handle(run_id).signal(HALT_SIGNAL, ending)
