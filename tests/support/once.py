"""A team's own workflow, which calls one activity in the ways that the tests of `once` need."""

import asyncio
import dataclasses
import uuid
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.client import WorkflowFailureError
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError


@dataclass
class Order:
    id: str = "A1"
    cents: int = 500


@dataclass
class Receipt:
    number: int


@dataclass
class Plan:
    activity: str = "charge"
    order: Order = dataclasses.field(default_factory=Order)
    timeout: float = 60
    heartbeat: float | None = None
    attempts: int = 0
    is_local: bool = False
    times: int = 1
    activity_id: str | None = None
    failing_runs: int = 0
    continues: bool = False


@workflow.defn(sandboxed=False)
class Checkout:
    @workflow.run
    async def run(self, plan: Plan):
        soon = timedelta(milliseconds=10)
        options = {
            "start_to_close_timeout": timedelta(seconds=plan.timeout),
            "retry_policy": RetryPolicy(soon, maximum_interval=soon, maximum_attempts=plan.attempts),
            "activity_id": plan.activity_id,
        }
        options |= {"heartbeat_timeout": timedelta(seconds=plan.heartbeat)} if plan.heartbeat else {}
        execute = workflow.execute_local_activity if plan.is_local else workflow.execute_activity
        for _ in range(plan.times):
            result = await execute(plan.activity, plan.order, **options)
        if workflow.info().attempt <= plan.failing_runs:
            raise ApplicationError("A later step failed")
        if plan.continues:
            workflow.continue_as_new(dataclasses.replace(plan, continues=False))
        return result


class Shop:
    """Starts `Checkout`s."""

    def __init__(self, temporal, task_queue):
        self.temporal, self.task_queue = temporal, task_queue

    def start(self, id=None, **plan):
        retries = RetryPolicy(timedelta(milliseconds=10)) if plan.get("failing_runs") else None
        id = id or uuid.uuid4().hex
        return self.temporal.start_workflow(
            "Checkout", Plan(**plan), id=id, task_queue=self.task_queue, retry_policy=retries
        )

    async def run(self, **plan):
        return await asyncio.wait_for((await self.start(**plan)).result(), 60)

    async def fail(self, **plan):
        return await failure_of(await self.start(**plan))


async def failure_of(handle):
    """What the workflow's activity failed with."""
    try:
        result = await asyncio.wait_for(handle.result(), 60)
    except WorkflowFailureError as error:
        return getattr(error.cause, "cause", None) or error.cause
    raise AssertionError(f"the workflow gave {result}")
