"""The workflow of one run: its steps, its limit, cancellation, undo, `on_failure`, and what it means for the streak."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import cast

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from surefoot.flow import limits
from surefoot.flow.errors import WHOLE_RUN, Code, ErrorJson, Failure
from surefoot.flow.plan import InlineProgress, Node, Plan, RunStatus, StepStatus, flatten
from surefoot.flow.streak import streak_change
from surefoot.flow.times import format_duration, format_time
from surefoot.flow.undoing import is_undo_id
from surefoot.protocol import (
    FIRING_WORKFLOW,
    ON_FAILURE_SECONDS,
    RUN_WORKFLOW,
    WRITE_GRACE_SECONDS,
    Bookkeeping,
    Firing,
    RunEnd,
    RunRef,
    StepCall,
)
from surefoot.workflows.block_runner import BlockRunner
from surefoot.workflows.calls import LocalActivities
from surefoot.workflows.child_flows import wait_for_children
from surefoot.workflows.clock import RunClock
from surefoot.workflows.endings import HALT_SIGNAL, Cause, EndedError, Ending, StopSignal, ending_for, failed
from surefoot.workflows.inline import InlineSteps
from surefoot.workflows.inline_reads import InlineReads
from surefoot.workflows.turns import begin_in_turn
from surefoot.workflows.undo import undo_all


@workflow.defn(name=RUN_WORKFLOW)
class RunWorkflow:
    @workflow.init
    def __init__(self, run: RunRef) -> None:
        self._run = run
        self._local = LocalActivities()
        self._plan = Plan(0, [], [])
        self._steps = BlockRunner(run, [], {}, StopSignal(), self._local)
        self._on_failure_stop_signal = StopSignal()
        self._undo_stop_signal = StopSignal()  # its own, so that a cancellation does not stop the undos
        self._on_failure_clock = RunClock()

    @workflow.run
    async def run(self, run: RunRef) -> None:
        # Temporal cancels this task, so the work is in another, which winds down in good order.
        running = asyncio.create_task(self._run_to_end())
        was_cancelled = False
        while not running.done():
            try:
                await workflow.wait([running])
            except asyncio.CancelledError:
                was_cancelled = self._on_failure_clock.is_cancelled = True
                self._steps.stop_signal.set(Ending(Cause.CANCELLATION))
        end = running.result()
        if failure := end.failure:
            raise ApplicationError(failure.message, failure.to_json(), type=failure.code.value, non_retryable=True)
        if end.status is RunStatus.CANCELLED and was_cancelled:
            raise asyncio.CancelledError

    @workflow.signal(name=HALT_SIGNAL)
    def halt(self, ending: Ending) -> None:
        """A loop says at once that it has failed, while it still waits for its writes."""
        self._on_failure_clock.is_cancelled |= ending.cause is Cause.CANCELLATION
        step = ending.failure and ending.failure.step
        if step and is_undo_id(step):
            return self._undo_stop_signal.set(ending)
        in_on_failure = any(node.id == step for node in flatten(self._plan.on_failure))
        return (self._on_failure_stop_signal if in_on_failure else self._steps.stop_signal).set(ending)

    async def _run_to_end(self) -> RunEnd:
        try:
            completion = self._end_as(RunStatus.COMPLETED)
            plan = self._plan = await begin_in_turn(completion, self._local, self._steps.stop_signal)
            if plan.has_completed:
                await self._follow_up_if(plan.has_follow_up)
                return completion
            self._steps.take_over(plan.begun or InlineProgress())
            self._steps.statuses |= plan.statuses
            self._steps.scope = plan.scope
            self._steps.inline = InlineSteps(self._run, self._local, plan) if plan.inline_from else None
            self._steps.inline_reads = InlineReads(self._run, self._local, plan) if plan.stretches else None
            since_start = (workflow.now() - workflow.info().workflow_start_time).total_seconds()
            elapsed = plan.seconds_used if plan.starts_late else since_start
            await _supervise(self._steps, plan.steps, plan.timeout - elapsed, self._run.called_by)
            await wait_for_children(self._run, plan.steps, self._local)
            if plan.only_undoes:
                await undo_all(self._run, self._local, plan.timeout, self._steps.stop_signal)
            ending = self._steps.stop_signal.ending
            if ending is None or not ending.is_abnormal:
                await self._record_end(completion)  # fails if `output` does
                return completion
        except Exception as error:
            ending = ending_for(error)
        end = self._abnormal_end(ending)
        with contextlib.suppress(Exception):  # the run's end warns of what is left to undo
            if self._plan.undo_timeout and await self._local.call(Bookkeeping.BEGIN_UNDO, end, bool):
                await undo_all(self._run, self._local, self._plan.undo_timeout, self._undo_stop_signal)
        # If even this fails, the sweeper or whoever next looks at the run finds its workflow closed, and ends it.
        with contextlib.suppress(Exception):
            if end.error and self._plan.on_failure:
                await self._run_on_failure(end)
            await self._record_end(end)
        return end

    async def _record_end(self, end: RunEnd) -> None:
        await self._follow_up_if(await self._local.call(Bookkeeping.END_RUN, end))

    async def _follow_up_if(self, has_follow_up: bool) -> None:
        if has_follow_up:
            with contextlib.suppress(Exception):  # the sweeper finds what is left
                await self._local.call(Bookkeeping.FOLLOW_UP, self._run)

    def _end_as(self, status: RunStatus, error: ErrorJson | None = None) -> RunEnd:
        change = streak_change(status, self._run.trigger, Failure.from_json(error) if error else None)
        return RunEnd(self._run, status, error, change)

    def _abnormal_end(self, ending: Ending) -> RunEnd:
        if ending.cause is Cause.CANCELLATION:
            return self._end_as(RunStatus.CANCELLED)
        limit = format_duration(self._plan.timeout)
        failure = ending.failure or Failure(Code.RUN_TIMEOUT, f"The run reached its limit of {limit}")
        return self._end_as(RunStatus.FAILED, failure.caused_by(WHOLE_RUN).to_payload())

    async def _run_on_failure(self, end: RunEnd) -> None:
        # An earlier version's activity returned nothing.
        succeeded = await self._local.call(Bookkeeping.BEGIN_ON_FAILURE, end, cast(type[list[str]], list[str] | None))
        statuses = self._steps.statuses | dict.fromkeys(succeeded or (), StepStatus.SUCCEEDED)
        runner = BlockRunner(self._run, [], statuses, self._on_failure_stop_signal, self._local)
        runner.clock = self._on_failure_clock
        await _supervise(runner, self._plan.on_failure, ON_FAILURE_SECONDS, self._run.called_by)
        await wait_for_children(self._run, self._plan.on_failure, self._local)


@workflow.defn(name=FIRING_WORKFLOW, failure_exception_types=[EndedError])
class FiringWorkflow:
    """What a flow's Schedule starts. It is the run's workflow too, so that the Schedule skips firings meanwhile."""

    @workflow.run
    async def run(self, flow: str) -> None:
        info = workflow.info()
        firing = Firing(flow, info.workflow_id, info.task_queue, format_time(info.workflow_start_time))
        if run := await LocalActivities().call(Bookkeeping.ADMIT_FIRING, firing, cast(type[RunRef], RunRef | None)):
            self._run_workflow = RunWorkflow(run)
            await self._run_workflow.run(run)

    @workflow.signal(name=HALT_SIGNAL)
    def halt(self, ending: Ending) -> None:
        self._run_workflow.halt(ending)


async def _supervise(runner: BlockRunner, block: list[Node], seconds: float, called_by: StepCall | None = None) -> None:
    """Holds a block to its limit. What is still in flight after the grace is left, and recorded with the run's end.

    `called_by` is the step of a parent workflow that waits whenever this block does.
    """
    if seconds <= 0:
        runner.stop_signal.set(Ending(Cause.TIMEOUT))
        return
    runner.clock.listen()
    running = asyncio.create_task(runner.run_block(block))
    async with runner.clock.telling_parent(called_by):
        try:
            await _count_down(runner, seconds, lambda: running.done() or runner.stop_signal.is_urgent)
        except TimeoutError:
            runner.stop_signal.set(Ending(Cause.TIMEOUT))
        except EndedError as error:
            runner.stop_signal.set(error.ending)
    if not running.done():
        with contextlib.suppress(TimeoutError):
            await workflow.wait_condition(running.done, timeout=WRITE_GRACE_SECONDS, timeout_summary="grace for writes")


async def _count_down(runner: BlockRunner, seconds: float, is_over: Callable[[], bool]) -> None:
    """Raises TimeoutError once the clock has run for `seconds`."""
    clock = runner.clock

    def has_waited_too_often() -> bool:
        return clock.waits_of_children > limits.LOOP_WAITS

    while True:
        since = workflow.time()
        await runner.wait_within_limit(lambda: is_over() or clock.is_still or has_waited_too_often(), seconds)
        if is_over():
            return
        if has_waited_too_often():
            message = f"The run's loops have waited more often than the limit of {limits.LOOP_WAITS:,} times"
            raise failed(Failure(Code.TOO_LARGE, message, "Resume the run. It keeps the answers that it has."))
        seconds -= workflow.time() - since  # below 0 if the run has been queued, which the database makes up for
        await runner.record_clock(seconds, is_still=True)
        await workflow.wait_condition(lambda: is_over() or not clock.is_still or clock.is_cancelled)
        await runner.record_clock(seconds, is_still=False)
        if clock.is_cancelled and clock.is_still:  # a cancellation lets `on_failure` finish, but not wait for days
            raise EndedError(Ending(Cause.CANCELLATION))
