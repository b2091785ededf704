"""The least that ten GETs on Temporal can be: a workflow with an activity for each."""

import contextlib
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    import httpx
    from httpx_aiohttp import AiohttpTransport


@workflow.defn
class TenGets:
    @workflow.run
    async def run(self, url: str) -> None:
        for _ in range(10):
            await workflow.execute_activity("get", url, start_to_close_timeout=timedelta(seconds=30))


@contextlib.asynccontextmanager
async def bare_runner(temporal, url):
    async with httpx.AsyncClient(transport=AiohttpTransport()) as http:

        @activity.defn
        async def get(url: str) -> dict:
            return (await http.get(url)).json()

        async with Worker(temporal, task_queue="bare", workflows=[TenGets], activities=[get]):
            yield lambda: temporal.execute_workflow(
                TenGets.run, url, id=uuid.uuid4().hex, task_queue="bare", request_eager_start=True
            )
