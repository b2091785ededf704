"""The workflows of a team that embeds Surefoot. The sandbox loads this file again for each of them."""

import asyncio
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

import surefoot


@dataclass
class Order:
    flow: str
    input: Any = field(default_factory=dict)
    run_id: str | None = None


@workflow.defn
class Checkout:
    @workflow.run
    async def run(self, order: Order) -> surefoot.RunReport:
        report = await surefoot.run_flow(order.flow, order.input, run_id=order.run_id)
        assert isinstance(report, surefoot.RunReport)
        return report


@workflow.defn
class Impatient:
    """Gives up on the flow when it is told to, by cancelling it or by continuing as new."""

    def __init__(self):
        self._way = None

    @workflow.run
    async def run(self, order: Order | None) -> None:
        if order:
            running = asyncio.create_task(surefoot.run_flow(order.flow, order.input, run_id=order.run_id))
            await workflow.wait_condition(lambda: self._way is not None)
            if self._way == "continue":
                workflow.continue_as_new(None)
            running.cancel()
            await workflow.wait([running])

    @workflow.signal
    def give_up(self, way: str) -> None:
        self._way = way


@workflow.defn
class Decline:
    @workflow.run
    async def run(self) -> str:
        try:
            once = RetryPolicy(maximum_attempts=1)
            await workflow.execute_activity("decline", start_to_close_timeout=timedelta(seconds=30), retry_policy=once)
        except ActivityError as error:
            return str(error.cause)
        return "accepted"


WORKFLOWS = [Checkout, Impatient, Decline]
