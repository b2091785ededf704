"""How workflow code calls activities and child workflows, and reads their failures."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, TypeVar, cast

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError, ChildWorkflowError, FailureError

from surefoot.flow import limits
from surefoot.flow.errors import Code, Failure
from surefoot.flow.plan import Effect, Node, StepStatus
from surefoot.flow.retry_rule import RetryRule
from surefoot.protocol import (
    HEARTBEAT_TIMEOUT_SECONDS,
    TASK_TIMEOUT,
    StepCall,
    StepResult,
    StopReason,
    Ticket,
    call_signal,
)
from surefoot.workflows import labels
from surefoot.workflows.endings import HALT_SIGNAL, INTERRUPTION, Cause, EndedError, Ending, StopSignal, failed
from surefoot.workflows.policy import DATABASE_POLICY, retry_policy

T = TypeVar("T")
LOOP_WORKFLOW = "surefoot.loop"
PAGES_WORKFLOW = "surefoot.pages"
_MOST_LOST_WORKERS = 5
_MOST_EVENTS_TO_QUEUE = 35_000  # of Temporal's 51,200. In a longer history, steps wait on their worker
_READ_CANCELLATION = workflow.ActivityCancellationType.TRY_CANCEL
# A write that is running ignores the request, so this stops only its retries.
_WRITE_CANCELLATION = workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED


@dataclass(frozen=True)
class ChildCall:
    """A step that takes a workflow of its own, and how far it has come when that continues as new."""

    call: StepCall
    node: Node
    next: int
    count: int = 0
    statuses: dict[str, StepStatus] = field(default_factory=dict)  # of the steps outside that its own depend on
    flawless: bool = True
    definition: str = ""  # the flow's digest, if the loop's items may be taken inline
    shown: int | None = None  # the last iteration so far that has run
    shown_statuses: dict[str, StepStatus] = field(default_factory=dict)


@dataclass(frozen=True)
class ChildResult:
    ending: Ending | None = None
    shown: int | None = None
    statuses: dict[str, StepStatus] = field(default_factory=dict)  # of its own steps, in the iteration `shown`
    flawless: bool = True


class LocalActivities:
    """Runs local activities one at a time, because concurrent ones have had replay bugs."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def call(self, name: str, message: object, result_type: type[T] | None = None, *, is_long: bool = False) -> T:
        async with self._lock:
            try:
                result: T = await workflow.execute_local_activity(
                    str(name),
                    message,
                    result_type=result_type,
                    summary=labels.of_message(message),
                    start_to_close_timeout=timedelta(seconds=limits.DURATION_SECONDS if is_long else 120),
                    retry_policy=DATABASE_POLICY,
                )
            except FailureError as error:
                cause = error.cause if isinstance(error, ActivityError) else error
                raise _ending_of(cause) or failed(Failure(Code.INTERNAL_ERROR, _describe(cause))) from None
        return result


async def call_step_activity(
    node: Node, call: StepCall, stop_signal: StopSignal, on_queued: Callable[[], None] = lambda: None
) -> StepResult:
    """Runs a step that calls out. Temporal does the retrying.

    When the last attempt is lost, only the database knows what became of it. The next round looks there first: it
    returns a stored result, asks `verify`, reports the outcome as unknown, or sends a write that never left.
    """
    assert node.effect
    assert node.backoff
    lost_workers, is_called = 0, False
    while lost_workers < _MOST_LOST_WORKERS:
        if not is_called:
            stop_signal.check()
        is_called = False
        call = replace(call, may_queue=workflow.info().get_current_history_length() < _MOST_EVENTS_TO_QUEUE)
        activity = workflow.start_activity(
            node.type,
            call,
            result_type=cast(type, StepResult | Ticket),
            summary=labels.of_message(call),
            retry_policy=retry_policy(RetryRule(node.effect, node.backoff)),
            # The step bounds its own work, and heartbeats show a lost worker.
            start_to_close_timeout=timedelta(seconds=limits.DURATION_SECONDS),
            heartbeat_timeout=timedelta(seconds=HEARTBEAT_TIMEOUT_SECONDS),
            cancellation_type=_READ_CANCELLATION if node.effect is Effect.READ else _WRITE_CANCELLATION,
        )
        if not await stop_signal.finishes_first(activity, is_write=node.effect is not Effect.READ):
            activity.cancel()
        try:
            result: StepResult | Ticket = await activity
        except ActivityError as error:
            if ending := _ending_of(error.cause):
                raise ending from None
            lost_workers, cause = lost_workers + 1, _describe(error.cause)
            continue
        if isinstance(result, StepResult):
            return result
        on_queued()
        await _wait_for_call(result, stop_signal, is_write=node.effect is not Effect.READ)
        call, is_called = replace(call, ticket=result), True
    stop_signal.check()
    raise failed(Failure(Code.INTERNAL_ERROR, cause) if node.effect is Effect.READ else Failure.unknown_outcome(cause))


async def _wait_for_call(ticket: Ticket, stop_signal: StopSignal, *, is_write: bool) -> None:
    """The step is in a connection's queue, and a worker signals when its turn is near."""
    called = asyncio.Event()
    workflow.set_signal_handler(call_signal(ticket), lambda: called.set())
    waiting = asyncio.create_task(called.wait())
    was_called = await stop_signal.finishes_first(waiting, is_write=is_write)
    waiting.cancel()
    workflow.set_signal_handler(call_signal(ticket), None)
    if not was_called:
        raise EndedError(INTERRUPTION)


async def call_child(child: ChildCall, stop_signal: StopSignal) -> ChildResult:
    stop_signal.check()
    handle: workflow.ChildWorkflowHandle[Any, ChildResult] = await workflow.start_child_workflow(
        PAGES_WORKFLOW if child.node.has_pages else LOOP_WORKFLOW,
        child,
        id=child.call.address,
        result_type=ChildResult,
        task_timeout=TASK_TIMEOUT,
        **labels.of_step(child.call),
    )
    if not await stop_signal.finishes_first(handle):
        with contextlib.suppress(FailureError):  # it has just ended
            await handle.signal(HALT_SIGNAL, INTERRUPTION)
    try:
        return await handle
    except ChildWorkflowError as error:
        raise failed(Failure(Code.RUN_LOST, f"Temporal ended the step's workflow: {error.cause}")) from None


def _ending_of(cause: BaseException | None) -> EndedError | None:
    """What an activity said of its step. None when it was lost or interrupted before it could say."""
    if not isinstance(cause, ApplicationError):
        return None
    if cause.type == StopReason.RUN_CANCELLED:
        return EndedError(Ending(Cause.CANCELLATION))
    if cause.type == StopReason.RUN_OVERDUE:
        return EndedError(Ending(Cause.TIMEOUT))
    if cause.type == StopReason.RUN_FAILING:
        return EndedError(INTERRUPTION)
    return failed(Failure.from_json(cause.details[0])) if cause.details else None


def _describe(cause: BaseException | None) -> str:
    return f"The worker could not finish: {cause}"[: limits.MESSAGE_CHARACTERS]
