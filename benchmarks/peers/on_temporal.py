"""The work on Temporal alone, on a server with Surefoot's settings: no sandbox, no ledger and no record of attempts.

With `FLOOR` set, one local activity makes all the requests of a run. That is the least that a workflow can cost.
"""

import contextlib
import functools
import os
import uuid
from datetime import timedelta

import uvloop
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.peers import on_nothing
from benchmarks.peers.work import SHAPES, call, in_lanes, serve

LIMIT = timedelta(minutes=5)
IS_FLOOR = bool(os.environ.get("FLOOR"))


def step(*arguments):
    return workflow.execute_activity("call", args=arguments, start_to_close_timeout=LIMIT)


@workflow.defn
class Run:
    @workflow.run
    async def run(self, shape: str, api: str, order: dict) -> list | None:
        if IS_FLOOR:
            return await workflow.execute_local_activity("run", args=[shape, api, order], start_to_close_timeout=LIMIT)
        return await SHAPES[shape](step, api, order)


@workflow.defn
class RunForEach:
    @workflow.run
    async def run(self, shape: str, api: str, orders: list) -> None:
        if IS_FLOOR:
            await workflow.execute_activity("run_for_each", args=[shape, api, orders], start_to_close_timeout=LIMIT)
        else:
            await in_lanes(functools.partial(SHAPES[shape], step, api), orders)


@contextlib.asynccontextmanager
async def working(temporal):
    """Gives a function that starts one of the workflows."""
    queue, runner = uuid.uuid4().hex, UnsandboxedWorkflowRunner()
    activities = [activity.defn(one) for one in (call, on_nothing.run, on_nothing.run_for_each)]
    async with Worker(
        temporal, task_queue=queue, workflows=[Run, RunForEach], activities=activities, workflow_runner=runner
    ):
        yield lambda name, *arguments: temporal.start_workflow(
            name, args=arguments, id=uuid.uuid4().hex, task_queue=queue, request_eager_start=True
        )


async def main():
    async with working(await Client.connect(os.environ["TEMPORAL_ADDRESS"])) as start:

        async def execute(name, *arguments):
            return await (await start(name, *arguments)).result()

        run, run_for_each = (functools.partial(execute, name) for name in ("Run", "RunForEach"))
        await serve(run, run_for_each, functools.partial(start, "Run"))


if __name__ == "__main__":
    uvloop.run(main())
