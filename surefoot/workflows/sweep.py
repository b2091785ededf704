"""The workflow that the sweeper's Schedule starts."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from surefoot.protocol import HEARTBEAT_TIMEOUT_SECONDS, SWEEP_WORKFLOW, Bookkeeping


@workflow.defn(name=SWEEP_WORKFLOW)
class SweepWorkflow:
    @workflow.run
    async def run(self) -> None:
        await workflow.execute_activity(
            Bookkeeping.SWEEP.value,
            start_to_close_timeout=timedelta(seconds=50),
            heartbeat_timeout=timedelta(seconds=HEARTBEAT_TIMEOUT_SECONDS),
            retry_policy=RetryPolicy(maximum_attempts=1),  # the next sweep is the retry
        )
