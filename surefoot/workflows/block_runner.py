"""Runs a block of steps: the run's own, those of `on_failure`, or one iteration of a loop."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from temporalio import workflow

from surefoot.flow.errors import LEFT_UNDONE
from surefoot.flow.plan import InlineProgress, Iteration, Node, StepStatus, cause_of_skip, flatten
from surefoot.protocol import (
    AFTER_PAGES,
    Bookkeeping,
    ClockChange,
    LoopEnd,
    PagesEnd,
    RunRef,
    StepCall,
    StepEnd,
    StepResult,
)
from surefoot.workflows import labels
from surefoot.workflows.calls import ChildCall, LocalActivities, call_child, call_step_activity
from surefoot.workflows.child_flows import call_flow
from surefoot.workflows.clock import RunClock
from surefoot.workflows.endings import INTERRUPTION, Cause, EndedError, Ending, StopSignal, ending_for
from surefoot.workflows.inline import InlineSteps
from surefoot.workflows.inline_reads import InlineReads
from surefoot.workflows.limit import wait_within_limit
from surefoot.workflows.waiting import wait_for_answer


class BlockRunner:
    def __init__(
        self,
        run: RunRef,
        scope: list[Iteration],
        statuses: dict[str, StepStatus],
        stop_signal: StopSignal,
        local: LocalActivities,
    ) -> None:
        self.statuses = dict(statuses)
        self.stop_signal = stop_signal
        self.flawless = True  # nothing failed, was skipped or was cut short
        self._run, self.scope, self._local = run, scope, local
        self.clock = RunClock()
        self.inline: InlineSteps | None = None
        self.inline_reads: InlineReads | None = None
        self._has_queued = False  # a step has joined a connection's queue
        self._ended_inline: set[str] = set()
        self._retry_waits: dict[str, float] = {}
        self._fatal_endings: dict[str, Ending] = {}
        self._stopped_by: list[str] = []

    async def run_block(self, block: list[Node]) -> None:
        """Starts each step as soon as those that it waits for have ended. It never raises: see `stop_signal`."""
        ended = {node.id: asyncio.Event() for node in block}

        async def visit(node: Node) -> None:
            for other in node.waits_for:
                await ended[other].wait()
            try:
                if self.stop_signal.ending is None:
                    with self.clock.working(call := StepCall(self._run, node.id, self.scope)):
                        await self._run_step(node, call)
            except Exception as error:
                self.stop_signal.set(ending_for(error))
            ended[node.id].set()

        await asyncio.gather(*map(visit, block))

    async def wait_within_limit(self, is_over: Callable[[], bool], seconds: float) -> None:
        self._has_queued = False
        await wait_within_limit(self._run, self._local, is_over, seconds, "limit", lambda: self._has_queued)

    def _note_queued(self) -> None:
        self._has_queued = True

    async def record_clock(self, seconds_left: float, *, is_still: bool) -> None:
        await self._local.call(Bookkeeping.SET_CLOCK, ClockChange(self._run, seconds_left, is_still))

    def take_over(self, progress: InlineProgress) -> None:
        self.statuses |= progress.statuses
        self.flawless &= progress.is_flawless
        self._ended_inline.update(progress.statuses)
        self._retry_waits |= progress.waits

    async def _run_step(self, node: Node, call: StepCall) -> None:
        if self.inline and node.id not in self._ended_inline:
            self.take_over(await self.inline.take(node, self.statuses))
        if node.id in self._ended_inline:
            return
        skipped_for = cause_of_skip(node, self.statuses)
        if node.disabled or skipped_for:
            await self._end(StepEnd(call, StepStatus.SKIPPED, skipped_for=skipped_for))
            return
        try:
            if node.has_condition and not await self._local.call(Bookkeeping.CHECK_CONDITION, call, bool):
                await self._end(StepEnd(call, StepStatus.SKIPPED))
                return
            await self._perform(node, call)
        except EndedError as ended:
            if (failure := ended.ending.failure) and failure.code in LEFT_UNDONE:
                await self._end(StepEnd(call, StepStatus.SKIPPED, ended.ending.error))
                # What follows goes on. A step that reads one of these finds out for itself that it cannot be tried.
                self.statuses |= {one.id: StepStatus.SUCCEEDED for one in flatten([node])}
            else:
                await self._end(self._apply_on_error(node, call, ended.ending))
        else:
            self.statuses[node.id] = StepStatus.SUCCEEDED

    def _apply_on_error(self, node: Node, call: StepCall, ending: Ending) -> StepEnd:
        if ending.error is None:
            self.stop_signal.set(ending)
            return StepEnd(call, StepStatus.CANCELLED)
        if node.on_error == "skip":
            return StepEnd(call, StepStatus.SKIPPED, ending.error)
        if node.on_error == "continue":
            return StepEnd(call, StepStatus.FAILED, ending.error, error_in_output=True)
        self._fatal_endings[node.id] = ending.caused_by(node.id)
        self.stop_signal.set(self._fatal_endings[node.id])
        return StepEnd(call, StepStatus.FAILED, ending.error)

    async def _end(self, end: StepEnd) -> None:
        self.statuses[end.call.step] = end.status
        self.flawless &= end.status is StepStatus.SUCCEEDED
        await self._local.call(Bookkeeping.END_STEP, end)

    async def _perform(self, node: Node, call: StepCall) -> None:
        if node.calls_flow:
            is_flawless = await call_flow(call, self._local, self.stop_signal)
            self.flawless &= is_flawless
            return None
        if node.has_pages:
            return await self._read_pages(node, call)
        if node.effect:
            return await self._call_out(node, call)
        result = await self._local.call(node.type, call, StepResult)
        if node.waits:
            await self._run_inner(node.blocks[result.branch] if result.branch else [], call)
            return await wait_for_answer(call, self._local, self.clock, self.stop_signal)
        match node.type:
            case "path":
                await self._take_branch(node.blocks[result.branch] if result.branch else [], call)
            case "loop":
                await self._loop(node, call, result)
            case "wait":
                await self._pause(call, result.seconds)
                await self._end(StepEnd(call, StepStatus.SUCCEEDED))
            case "stop":
                self._stop(node, Cause.STOP)
            case "filter" if result.is_empty:
                self._stop(node, Cause.EMPTY)
        return None

    async def _call_out(self, node: Node, call: StepCall) -> None:
        if self.inline_reads:
            await self._pause(call, await self.inline_reads.take(node, self.statuses))
            if self.statuses.get(node.id) is StepStatus.SUCCEEDED:
                return
        await self._pause(call, self._retry_waits.get(node.id, 0))
        await call_step_activity(node, call, self.stop_signal, self._note_queued)

    def _stop(self, node: Node, cause: Cause) -> None:
        self._stopped_by.append(node.id)
        self.stop_signal.set(Ending(cause))

    async def _take_branch(self, block: list[Node], call: StepCall) -> None:
        await self._run_inner(block, call)
        await self._end(StepEnd(call, StepStatus.SUCCEEDED))

    async def _run_inner(self, block: list[Node], call: StepCall) -> None:
        with self.clock.leaving_to_inner_steps(call):
            await self.run_block(block)
        for node in block:
            if node.id in self._fatal_endings:
                raise EndedError(self._fatal_endings[node.id])
        cut_short = any(self.statuses.get(node.id, StepStatus.CANCELLED) is StepStatus.CANCELLED for node in block)
        if cut_short and not any(node.id in self._stopped_by for node in flatten(block)):
            raise EndedError(INTERRUPTION)

    async def _pause(self, call: StepCall, seconds: float) -> None:
        if seconds > 0:
            self.stop_signal.check()
            timer = asyncio.create_task(workflow.sleep(seconds, summary=labels.of_message(call)))
            if not await self.stop_signal.finishes_first(timer):
                timer.cancel()
                raise EndedError(INTERRUPTION)

    async def _loop(self, node: Node, call: StepCall, items: StepResult) -> None:
        ending, shown = None, None
        if items.count:
            needed = (other for inner in node.inner() for other in inner.depends_on)
            statuses = {other: self.statuses[other] for other in needed if other in self.statuses}
            loop = ChildCall(call, node, items.reused, items.count, statuses, definition=items.definition)
            child = await call_child(loop, self.stop_signal)
            ending, shown = child.ending, child.shown
            self.statuses |= child.statuses
            self.flawless &= child.flawless
        if ending and node.on_error == "stop":
            self.stop_signal.set(ending)  # at once, since collecting the results takes a while
        await self._local.call(Bookkeeping.END_LOOP, LoopEnd(call, shown, succeeded=ending is None))
        if ending:
            raise EndedError(ending)

    async def _read_pages(self, node: Node, call: StepCall) -> None:
        child = await call_child(ChildCall(call, node, 1), self.stop_signal)
        if child.ending and child.ending.error is None:
            raise EndedError(child.ending)
        error = child.ending.error if child.ending else None
        if node.type == "import":
            if child.ending and not await self._local.call(Bookkeeping.END_FAILED_IMPORT, PagesEnd(call, error), bool):
                raise EndedError(child.ending)
            await call_step_activity(node, replace(call, page=AFTER_PAGES), self.stop_signal)
        elif not await self._local.call(Bookkeeping.END_PAGES, PagesEnd(call, error), bool):
            assert child.ending
            raise EndedError(child.ending)
