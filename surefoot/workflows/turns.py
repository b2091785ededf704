"""Begins a run once it has its turn. Until then its workflow only waits for a signal."""

import asyncio

from temporalio import workflow

from surefoot.flow.plan import Plan
from surefoot.protocol import TURN_SIGNAL, Bookkeeping, RunEnd, RunStart, StepCall
from surefoot.workflows.calls import LocalActivities
from surefoot.workflows.clock import RunClock
from surefoot.workflows.endings import EndedError, StopSignal


async def begin_in_turn(completion: RunEnd, local: LocalActivities, stop_signal: StopSignal) -> Plan:
    """The database says whose turn it is. The signal only says when to ask again."""
    run = completion.run

    async def begin() -> Plan:
        is_stopping = stop_signal.ending or workflow.cancellation_reason() is not None
        start = RunStart(run, None if is_stopping else completion)
        return await local.call(Bookkeeping.BEGIN_RUN, start, Plan, is_long=True)

    if not (plan := await begin()).awaits_turn:
        return plan
    called, clock, whole_run = asyncio.Event(), RunClock(), StepCall(run, "")
    workflow.set_signal_handler(TURN_SIGNAL, lambda: called.set())
    with clock.working(whole_run), clock.waiting(whole_run):
        async with clock.telling_parent(run.called_by):
            while plan.awaits_turn and not stop_signal.ending:
                await workflow.wait_condition(lambda: called.is_set() or stop_signal.ending is not None)
                called.clear()
                if not stop_signal.ending or _keeps_plan_when_stopped():
                    plan = await begin()
    if stop_signal.ending and (plan.awaits_turn or not _keeps_plan_when_stopped()):
        raise EndedError(stop_signal.ending)
    return plan


def _keeps_plan_when_stopped() -> bool:
    """The run may have made writes inline, even in a workflow task that was lost, and needs its plan to undo them."""
    return workflow.patched("plan-when-stopped")
