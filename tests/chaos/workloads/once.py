"""A team's own workflows on its own workers, which the faults hit like any other. `surefoot.once` guards the write."""

import asyncio
import contextlib
from datetime import timedelta
from pathlib import Path

from temporalio.client import WorkflowExecutionStatus
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from tests.chaos.audit import Tally
from tests.chaos.workloads.base import Workload
from tests.support.once import Order, Plan

_PROGRAM = str(Path(__file__).parents[1] / "programs" / "team_worker.py")
_OUTCOMES = {WorkflowExecutionStatus.COMPLETED: "done"}


class Once(Workload):
    name = "once"
    latency, deliveries_per_second = 0.4, 0.7

    def __init__(self):
        self._ids, self._statuses = [], {}

    async def set_up(self, scene):
        scene.cluster.workers += [scene.cluster.start_worker((_PROGRAM, scene.api.url)) for _ in range(2)]

    async def keep_busy(self, scene):
        while not scene.over.is_set():
            self._ids.append(id := f"{self.name}-{len(self._ids)}")
            while not await self._start(scene.cluster.temporal.client, id):
                await asyncio.sleep(0.3)
            await scene.pause(1 / self.deliveries_per_second / scene.pace)

    async def _start(self, temporal, id):
        with contextlib.suppress(RPCError):
            with contextlib.suppress(WorkflowAlreadyStartedError):
                await temporal.start_workflow(
                    "Checkout",
                    Plan(order=Order(id), timeout=8),
                    id=id,
                    task_queue="team",
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    rpc_timeout=timedelta(seconds=5),
                )
            return True

    async def is_settled(self, scene):
        for id in set(self._ids) - self._statuses.keys():
            with contextlib.suppress(RPCError):
                description = await scene.cluster.temporal.client.get_workflow_handle(id).describe()
                if description.close_time:
                    self._statuses[id] = description.status
        return len(self._statuses) == len(self._ids)

    async def audit(self, scene, runs):
        await self.is_settled(scene)
        tally = Tally()
        for id in self._ids:
            tally.count(id, [_OUTCOMES.get(self._statuses.get(id))], scene.vendor.applied[id])
        return tally
