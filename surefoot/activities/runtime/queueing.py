"""Takes back an attempt that would wait for a connection, and puts its step in that connection's queue."""

import time
import uuid
from collections.abc import Sequence

from sqlalchemy import Connection
from temporalio import activity

from surefoot.activities.net.waiter import MustWaitError
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.failures import stop_error
from surefoot.flow.steps import Step
from surefoot.protocol import StopReason, Ticket
from surefoot.store import connection_queues, steps
from surefoot.store.attempts import AttemptRow
from surefoot.store.connection_queues import QueuedStep


def take_back(connection: Connection, context: StepContext[Step], attempt: int) -> None:
    """Leaves the step as it was before that attempt."""
    context.require_still_running(connection)
    if not steps.update(connection, context.place, in_attempt=attempt, attempts=attempt - 1):
        raise stop_error(StopReason.INTERRUPTED, "Another attempt has taken over the step")


def seconds_between(earlier: Sequence[AttemptRow]) -> float:
    """How much later than they were due a step's retries have begun, this one included. The queue has kept them."""
    starts = [*(row.started_at for row in earlier[1:]), time.time()]
    due = (row.ended_at + (row.next_wait_ms or 0) / 1000 if row.ended_at else None for row in earlier)
    return sum(max(start - moment, 0) for start, moment in zip(starts, due, strict=False) if moment)


async def join_queue(context: StepContext[Step], wait: MustWaitError) -> Ticket:
    info, waiter = activity.info(), context.waiter
    assert info.workflow_id
    step = QueuedStep(context.place, waiter.runs, uuid.uuid4().hex, info.workflow_id, info.task_queue)

    def join(connection: Connection) -> Ticket:
        context.require_still_running(connection)
        since = None if waiter.has_started else waiter.arrived_at
        ticket, state = connection_queues.join(connection, step, wait.key, wait.limits, wait.last_start, since)
        if state.is_down:
            context.warn_of_outage()
        context.save_warnings(connection)
        return ticket

    ticket = await context.database.write(join)
    context.services.queues.note_joined(wait.key)
    return ticket
