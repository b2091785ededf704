"""Undoes a run's steps, one at a time. The workflow continues as new, so that no history grows with a loop."""

import contextlib
from dataclasses import replace
from typing import Any, cast

from temporalio import workflow
from temporalio.exceptions import FailureError

from surefoot.protocol import TASK_TIMEOUT, WRITE_GRACE_SECONDS, Bookkeeping, NextUndo, RunRef, UndoTurn
from surefoot.workflows import labels
from surefoot.workflows.block_runner import BlockRunner
from surefoot.workflows.calls import LocalActivities
from surefoot.workflows.child_flows import run_child
from surefoot.workflows.endings import HALT_SIGNAL, INTERRUPTION, Cause, EndedError, Ending, StopSignal
from surefoot.workflows.limit import wait_within_limit

UNDO_WORKFLOW = "surefoot.undo"
_UNDOS_PER_HISTORY = 300


@workflow.defn(name=UNDO_WORKFLOW, failure_exception_types=[EndedError])
class UndoWorkflow:
    def __init__(self) -> None:
        self._local = LocalActivities()
        self._is_halted = False
        self._stop_signal = StopSignal()

    @workflow.run
    async def run(self, first: UndoTurn) -> None:
        for turn in range(first.turn, first.turn + _UNDOS_PER_HISTORY):
            asked = replace(first, turn=turn)
            undo = await self._local.call(Bookkeeping.NEXT_UNDO, asked, cast(type[NextUndo], NextUndo | None))
            if undo is None or self._is_halted:
                return
            self._stop_signal = StopSignal()  # one for each, since an undo that fails does not stop the others
            if undo.node:
                await BlockRunner(first.run, undo.scope, {}, self._stop_signal, self._local).run_block([undo.node])
            elif undo.child:
                await run_child(undo.child, self._stop_signal)
            if self._is_halted or ((ending := self._stop_signal.ending) and ending.cause is not Cause.FAILURE):
                return
        workflow.continue_as_new(replace(first, turn=turn + 1))

    @workflow.signal(name=HALT_SIGNAL)
    def halt(self, ending: Ending) -> None:
        self._is_halted = True
        self._stop_signal.set(ending)


async def undo_all(run: RunRef, local: LocalActivities, seconds: float, stop_signal: StopSignal) -> None:
    """Holds the undos to their limit. What became of each is in the database, which is where the run's end looks."""
    handle: workflow.ChildWorkflowHandle[Any, None] = await workflow.start_child_workflow(
        UNDO_WORKFLOW, UndoTurn(run, 0), id=f"{run.id}/.undo", task_timeout=TASK_TIMEOUT, **labels.of_undos(run)
    )
    with contextlib.suppress(TimeoutError):
        await wait_within_limit(
            run, local, lambda: handle.done() or stop_signal.stopped.done(), seconds, "limit for undoing"
        )
    if not handle.done():
        with contextlib.suppress(FailureError, TimeoutError):
            await handle.signal(HALT_SIGNAL, INTERRUPTION)
            await workflow.wait_condition(handle.done, timeout=WRITE_GRACE_SECONDS, timeout_summary="grace for writes")
