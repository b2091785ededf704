"""The child workflows that `run_flow` starts from a team's own workflow."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from surefoot.protocol import CALL_WORKFLOW, NOT_STARTED, REPORT_WORKFLOW, Bookkeeping, CallState, FlowCall
from surefoot.workflows import labels
from surefoot.workflows.calls import LocalActivities
from surefoot.workflows.endings import HALT_SIGNAL, EndedError, Ending
from surefoot.workflows.run import RunWorkflow

_LONGEST_POLL_SECONDS = 60
_SECONDS_TO_APPEAR = 60  # for a run whose workflow has started to be recorded


@workflow.defn(name=CALL_WORKFLOW)
class CallWorkflow:
    """Records its run and then is that run's workflow, so that no run is left that nobody starts."""

    @workflow.run
    async def run(self, call: FlowCall) -> str | None:
        """Returns the report, or None if the id belongs to a run that it has not started."""
        local, key = LocalActivities(), workflow.info().run_id.replace("-", "")
        admitting = asyncio.create_task(local.call(Bookkeeping.ADMIT_CALL, replace(call, key=key), CallState))
        was_cancelled = await outlast(admitting)
        with _failing_as(NOT_STARTED):
            run = admitting.result().run
        if run is None:
            return None
        if admitting.result().has_search_attributes:  # the caller cannot know, so it has not set them
            labels.set_flow_attribute(run.flow)
        self._run_workflow = RunWorkflow(run)
        if was_cancelled and (task := asyncio.current_task()):
            task.cancel()  # for the run to see, which then records it
        await self._run_workflow.run(run)
        return (await _look(local, call)).report

    @workflow.signal(name=HALT_SIGNAL)
    def halt(self, ending: Ending) -> None:
        self._run_workflow.halt(ending)


@workflow.defn(name=REPORT_WORKFLOW)
class ReportWorkflow:
    """Gives the report of a run whose own workflow has not: one that did not complete, or that another has started."""

    @workflow.run
    async def run(self, call: FlowCall) -> str:
        local, wait = LocalActivities(), 0.25
        while (state := await _look(local, call)).report is None:
            if state.run is None and wait >= _SECONDS_TO_APPEAR:
                message = f"There is no run {call.run_id}. Another workflow has that id, or its own was terminated"
                raise ApplicationError(message, type=NOT_STARTED, non_retryable=True)
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(call)
            await workflow.sleep(wait := min(2 * wait, _LONGEST_POLL_SECONDS), summary="the run's end")
        return state.report


async def outlast(task: "asyncio.Task[Any]", *, passes_cancellation_on: bool = False) -> bool:
    """Waits until the task has ended, even if the caller is cancelled. Returns whether it was."""
    was_cancelled = False
    while not task.done():
        try:
            await workflow.wait([task])
        except asyncio.CancelledError:
            if passes_cancellation_on and not was_cancelled:
                task.cancel()
            was_cancelled = True
    return was_cancelled


async def _look(local: LocalActivities, call: FlowCall) -> CallState:
    with _failing_as(None):
        return await local.call(Bookkeeping.REPORT_CALL, replace(call, input=""), CallState)


@contextlib.contextmanager
def _failing_as(kind: str | None) -> Iterator[None]:
    """Any other exception would fail the workflow's task, again and again."""
    try:
        yield
    except EndedError as error:
        failure = error.ending.failure
        assert failure
        raise ApplicationError(failure.message, type=kind or failure.code.value, non_retryable=True) from None
