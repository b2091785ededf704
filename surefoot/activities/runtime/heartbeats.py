"""How often an activity tells Temporal that its worker lives. Temporal Cloud bills each heartbeat."""

import asyncio
import contextlib
import time
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.exceptions import ApplicationError
from temporalio.worker import (
    Interceptor,
    StartActivityInput,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
    WorkflowOutboundInterceptor,
)

from surefoot.activities.runtime.context import require_running
from surefoot.exceptions import SurefootError
from surefoot.protocol import HEARTBEAT_SECONDS, HEARTBEAT_TIMEOUT_SECONDS
from surefoot.store import runs
from surefoot.store.database import Database

_CLOUD_DOMAINS = (".tmprl.cloud", ".api.temporal.io")
_CLOUD_TIMEOUT_SECONDS = 60


def timeout_for(address: str, chosen: float | None) -> float:
    is_cloud = address.lower().rsplit(":", 1)[0].endswith(_CLOUD_DOMAINS)
    return chosen or (_CLOUD_TIMEOUT_SECONDS if is_cloud else HEARTBEAT_TIMEOUT_SECONDS)


class Heartbeats:
    """Sends six within the activity's timeout. Call `beat_if_due` every HEARTBEAT_SECONDS."""

    def __init__(self, database: Database, run_id: str | None) -> None:
        self._database, self._run_id, self._last = database, run_id, time.monotonic()

    async def beat_if_due(self) -> None:
        timeout = activity.info().heartbeat_timeout or timedelta()
        interval = HEARTBEAT_SECONDS * timeout.total_seconds() / HEARTBEAT_TIMEOUT_SECONDS
        if time.monotonic() + HEARTBEAT_SECONDS / 2 >= self._last + interval or await self._is_run_ending():
            self._last = time.monotonic()
            activity.heartbeat()

    async def _is_run_ending(self) -> bool:
        """A cancellation comes only in the answer to a heartbeat, and must not wait for a rare one."""
        try:
            with contextlib.suppress(SurefootError, TimeoutError):
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    if self._run_id:
                        require_running(await self._database.read(runs.require, self._run_id))
        except ApplicationError:
            return True
        return False


class HeartbeatTimeout(Interceptor):
    """Replaces the timeout that Surefoot's workflows give their activities. A replay does not compare it."""

    def __init__(self, seconds: float) -> None:
        class Outbound(WorkflowOutboundInterceptor):
            def start_activity(self, input: StartActivityInput) -> workflow.ActivityHandle[Any]:
                if input.heartbeat_timeout and workflow.info().workflow_type.startswith("surefoot."):
                    input.heartbeat_timeout = timedelta(seconds=seconds)
                return super().start_activity(input)

        class Inbound(WorkflowInboundInterceptor):
            def init(self, outbound: WorkflowOutboundInterceptor) -> None:
                super().init(Outbound(outbound))

        self._inbound = Inbound

    def workflow_interceptor_class(self, input: WorkflowInterceptorClassInput) -> type[WorkflowInboundInterceptor]:
        return self._inbound
