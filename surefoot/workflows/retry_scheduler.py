"""The workflow that outlives a flow's runs, while the flow has automatic retries, a backlog or held deliveries."""

import contextlib
from datetime import timedelta
from typing import cast

from temporalio import workflow

from surefoot.protocol import HEARTBEAT_TIMEOUT_SECONDS, RETRY_SCHEDULER_WORKFLOW, WAKE_SIGNAL, Bookkeeping
from surefoot.workflows.policy import DATABASE_POLICY

_ROUNDS_PER_HISTORY = 200


@workflow.defn(name=RETRY_SCHEDULER_WORKFLOW)
class RetrySchedulerWorkflow:
    def __init__(self) -> None:
        self._is_woken = False

    @workflow.run
    async def run(self, flow: str) -> None:
        for _ in range(_ROUNDS_PER_HISTORY):
            self._is_woken = False
            wait = await workflow.execute_activity(
                Bookkeeping.DISPATCH_DUE.value,
                flow,
                result_type=cast(type, float | None),
                start_to_close_timeout=timedelta(seconds=60),
                heartbeat_timeout=timedelta(seconds=HEARTBEAT_TIMEOUT_SECONDS),
                retry_policy=DATABASE_POLICY,
            )
            if wait is None and not self._is_woken:
                return
            with contextlib.suppress(TimeoutError):
                await workflow.wait_condition(lambda: self._is_woken, timeout=wait, timeout_summary="until more is due")
        workflow.continue_as_new(flow)

    @workflow.signal(name=WAKE_SIGNAL)
    def wake(self) -> None:
        self._is_woken = True
