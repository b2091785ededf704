"""Asks for the inline path, which saves the trips to Temporal for steps that succeed at once.

Whatever does not succeed there goes to its own activity, so every retry and every failure takes the usual way.
"""

import contextlib
from datetime import timedelta
from typing import cast

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from surefoot.flow import limits
from surefoot.flow.plan import InlineProgress, Node, Plan, StepStatus
from surefoot.protocol import (
    HEARTBEAT_TIMEOUT_SECONDS,
    Bookkeeping,
    InlineCall,
    LoopSlice,
    RunRef,
    SliceEnd,
)
from surefoot.workflows import labels
from surefoot.workflows.calls import LocalActivities
from surefoot.workflows.endings import EndedError, StopSignal


class InlineSteps:
    def __init__(self, run: RunRef, local: LocalActivities, plan: Plan) -> None:
        self._run, self._local, self._definition = run, local, plan.definition
        self._starts = set(plan.inline_from)
        # How many steps had ended when the inline path last handed one back.
        self._stopped_after = len(plan.begun.statuses) if plan.begun else -1

    async def take(self, node: Node, statuses: dict[str, StepStatus]) -> InlineProgress:
        progress = InlineProgress()
        if node.id in self._starts and len(statuses) > self._stopped_after:
            call = InlineCall(self._run, self._definition, node.id, statuses)
            with contextlib.suppress(EndedError):  # the step's own activity finds out what has become of it
                progress = await self._local.call(Bookkeeping.INLINE_STEPS, call, InlineProgress, is_long=True)
            self._stopped_after = len(statuses | progress.statuses)
        return progress


async def take_slice(loop: LoopSlice, stop_signal: StopSignal, local: LocalActivities) -> SliceEnd:
    activity = workflow.start_activity(
        Bookkeeping.LOOP_SLICE.value,
        loop,
        result_type=SliceEnd,
        summary=labels.of_message(loop),
        retry_policy=RetryPolicy(maximum_attempts=1),
        start_to_close_timeout=timedelta(seconds=limits.DURATION_SECONDS),
        heartbeat_timeout=timedelta(seconds=HEARTBEAT_TIMEOUT_SECONDS),
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    if not await stop_signal.finishes_first(activity):
        activity.cancel()
    try:
        return cast(SliceEnd, await activity)
    except ActivityError:
        if not workflow.patched("recover-slice"):
            return SliceEnd(loop.next)
    return await local.call(Bookkeeping.RECOVER_SLICE, loop, SliceEnd)
