"""Says which attempts make the same call. These digests are stored, so they must never change."""

from cachetools import LRUCache
from temporalio import activity
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.history.v1 import WorkflowExecutionStartedEventAttributes
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from surefoot.flow.values import digest
from surefoot.once_decorator import misuse

_REMEMBERED_RUNS = 10_000


class Identities:
    def __init__(self, temporal: Client) -> None:
        self._temporal = temporal
        self._first_runs: LRUCache[str, str] = LRUCache(_REMEMBERED_RUNS)

    async def of(self, info: activity.Info, key: str | None) -> str:
        if key is not None:
            return digest("key", info.namespace, info.activity_type, key)
        run_id = run_id_of(info)
        if (first := self._first_runs.get(run_id) if info.in_workflow else run_id) is None:
            first = self._first_runs[run_id] = await _first_run(self._temporal, info, run_id)
        return digest("place", info.namespace, info.activity_type, first, info.activity_id)


def run_id_of(info: activity.Info) -> str:
    return info.workflow_run_id or info.activity_run_id or ""


async def _first_run(temporal: Client, info: activity.Info, run_id: str) -> str:
    """The run whose work this one does again, after resets and retries. Continuing as new begins other work."""
    started = await _start_of(temporal, info, run_id)
    while started.attempt > 1:
        run_id, attempt = started.continued_execution_run_id, started.attempt
        try:
            started = await _start_of(temporal, info, run_id)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            if attempt == 2:  # so the one that is gone was the first
                return run_id
            raise misuse(
                f"Temporal no longer has this workflow's earlier attempts, which may have run {info.activity_type}. "
                "Give the activity a `key`"
            ) from None
    return started.original_execution_run_id or run_id


async def _start_of(temporal: Client, info: activity.Info, run_id: str) -> WorkflowExecutionStartedEventAttributes:
    execution = WorkflowExecution(workflow_id=info.workflow_id or "", run_id=run_id)
    request = GetWorkflowExecutionHistoryRequest(namespace=info.namespace, execution=execution, maximum_page_size=1)
    reply = await temporal.workflow_service.get_workflow_execution_history(request, retry=True)
    return reply.history.events[0].workflow_execution_started_event_attributes
