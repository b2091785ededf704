"""Fetches the histories of workflows from Temporal."""

from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import NamedTuple

from temporalio.client import Client, WorkflowHistory

from surefoot.dispatch.rpc import RPC_TIMEOUT, MissingError, plain_rpc_errors
from surefoot.protocol import WORKFLOW_PREFIX


class Execution(NamedTuple):
    workflow_id: str
    run_id: str  # Temporal's, which changes when a workflow continues as new


async def fetch(temporal: Client, execution: Execution) -> WorkflowHistory | None:
    """Returns None if Temporal no longer keeps it."""
    handle = temporal.get_workflow_handle(execution.workflow_id, run_id=execution.run_id)
    try:
        with plain_rpc_errors():
            return await handle.fetch_history(rpc_timeout=RPC_TIMEOUT)
    except MissingError:
        return None


async def with_descendants(
    temporal: Client, first: Iterable[Execution]
) -> AsyncIterator[tuple[Execution, WorkflowHistory | None]]:
    """Yields these, their children, and what any of them has continued as."""
    waiting = deque(first)
    while waiting:
        if history := await fetch(temporal, execution := waiting.popleft()):
            waiting.extend(_started_by(history))
        yield execution, history


def _started_by(history: WorkflowHistory) -> Iterator[Execution]:
    for event in history.events:
        if (child := event.child_workflow_execution_started_event_attributes.workflow_execution).run_id:
            yield Execution(child.workflow_id, child.run_id)
        if continued_as := event.workflow_execution_continued_as_new_event_attributes.new_execution_run_id:
            yield Execution(history.workflow_id, continued_as)


async def of_open_workflows(temporal: Client) -> AsyncIterator[WorkflowHistory]:
    """Surefoot's, on every task queue. They are found by the prefix, so a type that this version lacks is too."""
    query = f"ExecutionStatus = 'Running' AND WorkflowType STARTS_WITH '{WORKFLOW_PREFIX}'"
    with plain_rpc_errors():
        async for listed in temporal.list_workflows(query, rpc_timeout=RPC_TIMEOUT):
            is_own = listed.workflow_type.startswith(WORKFLOW_PREFIX)  # a SQL store may ignore the case
            if is_own and (history := await fetch(temporal, Execution(listed.id, listed.run_id))):
                yield history
