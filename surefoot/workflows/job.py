"""The workflow that takes a bulk action through its items, a slice at a time."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from surefoot.protocol import HEARTBEAT_TIMEOUT_SECONDS, JOB_WORKFLOW, Bookkeeping

_SLICES_PER_HISTORY = 200


@workflow.defn(name=JOB_WORKFLOW)
class JobWorkflow:
    @workflow.run
    async def run(self, job_id: str) -> None:
        for _ in range(_SLICES_PER_HISTORY):
            has_more = await workflow.execute_activity(
                Bookkeeping.JOB_SLICE.value,
                job_id,
                result_type=bool,
                start_to_close_timeout=timedelta(days=1),  # a slice waits for runs, which have limits of their own
                heartbeat_timeout=timedelta(seconds=HEARTBEAT_TIMEOUT_SECONDS),
                retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=10)),
            )
            if not has_more:
                return
        workflow.continue_as_new(job_id)
