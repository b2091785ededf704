"""Waits for a decision or a call, on a signal and a timer. The signal only says that the database has news."""

from temporalio import workflow

from surefoot.protocol import Bookkeeping, StepCall, WaitCheck, WaitState
from surefoot.workflows import labels
from surefoot.workflows.calls import LocalActivities
from surefoot.workflows.clock import RunClock
from surefoot.workflows.endings import Cause, EndedError, Ending, StopSignal


async def wait_for_answer(call: StepCall, local: LocalActivities, clock: RunClock, stop_signal: StopSignal) -> None:
    def has_news() -> bool:
        return call.address in clock.answered or stop_signal.ending is not None

    workflow.set_signal_handler(call.answer_signal, lambda: clock.answered.add(call.address))
    is_due = False
    while True:
        stop_signal.check()
        clock.answered.discard(call.address)
        check = WaitCheck(call, workflow.info().workflow_id, is_due)
        state = await local.call(Bookkeeping.CHECK_WAIT, check, WaitState)
        if state.error:
            raise EndedError(Ending(Cause.FAILURE, state.error))
        if not state.seconds_left:
            return
        try:
            with clock.waiting(call):
                await workflow.wait_condition(
                    has_news, timeout=state.seconds_left, timeout_summary=labels.of_message(call)
                )
        except TimeoutError:
            is_due = True
