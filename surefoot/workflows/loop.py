"""The workflow of one `loop` step. It continues as new, so that no history grows with the number of items."""

import asyncio
import contextlib
from collections.abc import Awaitable
from dataclasses import replace
from typing import TypeVar

from temporalio import workflow
from temporalio.exceptions import FailureError

from surefoot.flow.plan import InlineProgress, Iteration, StepStatus
from surefoot.protocol import Bookkeeping, ItemCall, ItemTurn, IterationsEnd, LoopSlice
from surefoot.workflows import labels
from surefoot.workflows.block_runner import BlockRunner
from surefoot.workflows.calls import LOOP_WORKFLOW, ChildCall, ChildResult, LocalActivities
from surefoot.workflows.clock import RunClock
from surefoot.workflows.endings import HALT_SIGNAL, INTERRUPTION, Cause, Ending, StopSignal, ending_for
from surefoot.workflows.inline import take_slice

T = TypeVar("T")
# Temporal allows 2,000 pending activities and 51,200 events, and a step takes up to about 11.
_MOST_STEPS_AT_ONCE = 1_000
_USUAL_STEPS_PER_HISTORY = 400
_MOST_STEPS_PER_HISTORY = 2_000
_SLICES_PER_HISTORY = 100


@workflow.defn(name=LOOP_WORKFLOW)
class LoopWorkflow:
    @workflow.init
    def __init__(self, loop: ChildCall) -> None:
        self._loop = loop
        self._local = LocalActivities()
        self._stop_signal = StopSignal(self._interrupt_iterations)
        self._clock = RunClock()
        self._next = loop.next
        self._is_leaving = False
        self._under_way: dict[int, BlockRunner] = {}
        self._shown = None if loop.shown is None else (loop.shown, loop.shown_statuses)
        self._failed: tuple[int, dict[str, StepStatus]] | None = None
        self._handed_over: dict[int, InlineProgress] = {}  # what the last slice has left unfinished
        self._prefers_slices = False
        self._all_flawless = loop.flawless
        self._unrecorded = IterationsEnd(loop.call, [], [])

    @workflow.run
    async def run(self, loop: ChildCall) -> ChildResult:
        inner = [node.id for node in loop.node.inner()]
        concurrency = min(loop.node.concurrency, _MOST_STEPS_AT_ONCE // len(inner))
        # All iterations must end before the workflow continues as new, so a concurrent loop does so less often.
        per_history = max(
            _USUAL_STEPS_PER_HISTORY // len(inner), min(20 * concurrency, _MOST_STEPS_PER_HISTORY // len(inner))
        )
        labels.show_progress(loop.call, items=f"from {loop.next + 1:,} of {loop.count:,}")
        telling_parent = asyncio.create_task(self._tell_parent_of_failure())
        self._clock.listen()
        async with self._clock.telling_parent(loop.call):
            if loop.definition:
                await self._take_slices(concurrency)
            until = min(loop.count, self._next + per_history)
            begun = [*self._handed_over, *[None] * (concurrency - len(self._handed_over))]
            await asyncio.gather(*(self._run_iterations(index, until) for index in begun))
        await self._record_iterations()
        if self._stop_signal.ending:
            await telling_parent
        elif self._next < loop.count and not self._is_leaving:
            last, known = self._shown or (None, {})
            so_far = replace(loop, next=self._next, flawless=self._all_flawless, shown=last, shown_statuses=known)
            workflow.continue_as_new(so_far)
        if (shown := self._failed or self._shown) is None:
            return ChildResult(self._stop_signal.ending, flawless=False)
        index, known = shown
        statuses = {step: known[step] for step in inner if step in known}
        return ChildResult(self._stop_signal.ending, index, statuses, self._all_flawless)

    @workflow.signal(name=HALT_SIGNAL)
    def halt(self, ending: Ending) -> None:
        if not (ending.cause is Cause.FAILURE and self._loop.node.queues):  # from an inner loop, of one iteration
            self._stop_signal.set(ending)

    async def _take_slices(self, concurrency: int) -> None:
        loop, queues, first = self._loop, self._loop.node.queues, self._next
        for _ in range(_SLICES_PER_HISTORY):
            if self._next == loop.count or self._handed_over or self._stop_signal.ending:
                break
            wanted = LoopSlice(loop.call, loop.definition, self._next, loop.count, concurrency, loop.statuses, queues)
            end = await self._between_steps(take_slice(wanted, self._stop_signal, self._local))
            if end is None or end.next == self._next:
                return
            self._next, self._shown = end.next, self._shown if end.last is None else (end.last, end.last_statuses)
            self._handed_over = dict(zip(end.unfinished, end.progress, strict=True))
            self._all_flawless &= end.is_flawless
        self._prefers_slices = self._next - first > 2 * concurrency + 2  # else the workflow does better by itself

    async def _run_iterations(self, begun: int | None, until: int) -> None:
        if begun is not None:
            if self._stop_signal.ending is None:
                await self._run_iteration(begun)
            else:
                self._show(begun, self._handed_over[begun].statuses)
            del self._handed_over[begun]
        while self._next < until and not self._is_leaving and self._stop_signal.ending is None:
            if self._prefers_slices and not self._handed_over:
                return
            self._next += 1
            await self._run_iteration(self._next - 1)

    async def _run_iteration(self, index: int) -> None:
        call, node = self._loop.call, self._loop.node
        if node.queues and not await self._claim(index):
            self._all_flawless = False
            return
        scope = [*call.scope, Iteration(node.id, index)]
        stop_signal = StopSignal(self._on_iteration_stopped)
        runner = self._under_way[index] = BlockRunner(call.run, scope, self._loop.statuses, stop_signal, self._local)
        runner.clock = self._clock
        runner.take_over(self._handed_over.get(index, InlineProgress()))
        self._show(index, runner.statuses)
        await runner.run_block(node.blocks[""])
        del self._under_way[index]
        ending = stop_signal.ending
        cause = ending.cause if ending else None
        self._all_flawless &= runner.flawless
        if node.queues and cause in (None, Cause.EMPTY, Cause.STOP, Cause.FAILURE):
            await self._record(Bookkeeping.END_ITEM, ItemCall(call, index, ending.error if ending else None))
        elif cause is Cause.FAILURE:
            self._failed = self._failed or (index, runner.statuses)
        if runner.flawless and cause in (None, Cause.EMPTY):
            self._unrecorded.flawless.append(index)
        if cause is None:
            self._unrecorded.reached_end.append(index)
        if node.has_result:  # a bad `result` must fail the loop before more items are sent
            await self._record_iterations()

    def _show(self, index: int, statuses: dict[str, StepStatus]) -> None:
        """Outside the loop, its inner steps are those of the last item that has begun."""
        if self._shown is None or index >= self._shown[0]:
            self._shown = index, statuses

    async def _record_iterations(self) -> None:
        ended, self._unrecorded = self._unrecorded, IterationsEnd(self._loop.call, [], [])
        if ended.reached_end or ended.flawless:
            await self._record(Bookkeeping.END_ITERATIONS, ended)

    async def _claim(self, index: int) -> bool:
        wait = 0.05
        while (turn := await self._record(Bookkeeping.BEGIN_ITEM, ItemCall(self._loop.call, index))) == ItemTurn.LATER:
            with contextlib.suppress(TimeoutError):
                wait, stopped = min(2 * wait, 30), self._stop_signal.stopped
                await workflow.wait_condition(stopped.done, timeout=wait, timeout_summary="an item with the same key")
            if self._clock.is_still:  # the other iteration may wait for days, which is too long to poll
                await workflow.wait_condition(lambda: not self._clock.is_still)
            if self._stop_signal.ending:
                break
        return turn == ItemTurn.GO and self._stop_signal.ending is None

    async def _record(self, name: Bookkeeping, message: object) -> object:
        return await self._between_steps(self._local.call(name, message))

    async def _between_steps(self, work: Awaitable[T]) -> T | None:
        """If the work fails, it stops the loop and returns None."""
        try:
            with self._clock.between_steps():
                return await work
        except Exception as error:
            self._stop_signal.set(ending_for(error).caused_by(self._loop.node.id))
            return None

    def _on_iteration_stopped(self, ending: Ending) -> None:
        """Called as soon as an iteration's stop signal is set."""
        self._is_leaving |= ending.cause is Cause.STOP
        if ending.cause is Cause.FAILURE and self._loop.node.queues:
            return
        if ending.is_abnormal or ending.cause is Cause.INTERRUPTED:
            self._stop_signal.set(ending)

    def _interrupt_iterations(self, _ending: Ending) -> None:
        for runner in self._under_way.values():
            runner.stop_signal.set(INTERRUPTION)

    async def _tell_parent_of_failure(self) -> None:
        """Steps beside the loop must not go on starting while it waits for its writes."""
        await self._stop_signal.stopped
        ending, parent = self._stop_signal.ending, workflow.info().parent
        if ending and ending.error and parent and self._loop.node.on_error == "stop":
            with contextlib.suppress(FailureError):
                await workflow.get_external_workflow_handle(parent.workflow_id).signal(HALT_SIGNAL, ending)
