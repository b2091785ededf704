"""What the workloads of one run of chaos share."""

import asyncio
import contextlib
from dataclasses import dataclass, field
from pathlib import Path

import surefoot
from surefoot.store import runs
from surefoot.store.database import Database
from tests.chaos.vendor import Vendor
from tests.support.api import Api
from tests.support.cluster import Cluster


@dataclass
class Scene:
    folder: Path
    api: Api
    vendor: Vendor
    stack: contextlib.AsyncExitStack
    seed: int
    records_per_run: int
    pace: float  # the share of its deliveries that each sender makes
    cluster: Cluster = None
    database: Database = None
    over: asyncio.Event = field(default_factory=asyncio.Event)
    redeliveries: int = 0

    @property
    def client(self):
        return self.cluster.client

    async def pause(self, seconds):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.over.wait(), seconds)

    async def run(self, flow, run_id):
        """Returns when the run has ended, or the faults have."""
        await persist(self.client.start, flow, run_id=run_id)
        while not self.over.is_set() and not await self.has_ended(run_id):
            await self.pause(0.5)

    async def has_ended(self, run_id):
        """Many ask this often, and whole reports would take a tenth of the machine."""
        return not (await persist(self.database.read, runs.require, run_id)).is_running


async def persist(call, *arguments, **keywords):
    """Users try again whatever was not accepted."""
    while True:
        with contextlib.suppress(surefoot.UnavailableError):
            return await call(*arguments, **keywords)
        await asyncio.sleep(0.3)
