"""Flows whose connections have the same name and origin, and other settings."""

import asyncio
import contextlib
import time

import pytest
from sqlalchemy import select

from surefoot.activities.runtime.services import Services
from surefoot.flow.errors import Code, StepError
from surefoot.flow.steps.connection import Connection
from surefoot.store import limiters, tables
from surefoot.store.database import upsert
from tests.support.api import Gate
from tests.support.exports import counts
from tests.support.waiting import until

pytestmark = [pytest.mark.both_engines, pytest.mark.slow]
ORIGIN = "https://vendor.example"


@pytest.fixture(params=[1, 2], ids=["one worker", "two workers"])
async def open_limiters(request, settings, database):
    """Makes the limiters of two flows from their settings."""
    workers = [Services(settings, database, {}) for _ in range(request.param)]
    yield lambda *flows: [workers[-n].limiter("vendor", ORIGIN, Connection(**keys)) for n, keys in enumerate(flows)]
    for worker in workers:
        await worker.close()


@pytest.fixture
def linger(monkeypatch):
    """Sets for how many seconds a flow's limits outlast its request."""

    def linger(seconds):
        for module in ("surefoot.store.limiters", "surefoot.activities.net.limiter"):
            monkeypatch.setattr(f"{module}.LINGER_SECONDS", seconds)

    return linger


class Traffic:
    def __init__(self):
        self.starts, self.in_flight = [], 0

    async def request(self, limiter):
        async with limiter.slot:
            self.in_flight += 1
            self.starts.append((limiter, time.time(), self.in_flight))
            try:
                await asyncio.sleep(0.02)
            finally:
                self.in_flight -= 1

    async def one_by_one(self, limiter, count):
        """Returns all that started from its first request to its last."""
        for _ in range(count):
            await self.request(limiter)
            await asyncio.sleep(0.1)  # as between two steps
        own = [n for n, start in enumerate(self.starts) if start[0] is limiter]
        return self.starts[own[0] : own[-1] + 1]

    @contextlib.asynccontextmanager
    async def flooding(self, limiter):
        async def flood():
            while True:
                await self.request(limiter)

        lanes = [asyncio.create_task(flood()) for _ in range(6)]
        try:
            await until(lambda: self.starts)
            yield
        finally:
            for lane in lanes:
                lane.cancel()
            await asyncio.wait(lanes)


@pytest.mark.parametrize("laxer", [{}, {"rate": "500/s"}], ids=["no rate", "a higher rate"])
async def test_the_lowest_rate_holds_for_both_flows_even_between_its_requests(open_limiters, linger, laxer):
    linger(60)
    (strict, lax), traffic = open_limiters({"rate": "20/s"}, laxer), Traffic()
    async with traffic.flooding(lax):
        starts = await traffic.one_by_one(strict, 5)
    assert any(limiter is lax for limiter, _, _ in starts)
    assert len(starts) <= 20 * (starts[-1][1] - starts[0][1]) + 3


async def test_the_lowest_concurrency_holds_for_both_flows(open_limiters, linger):
    linger(60)
    (strict, lax), traffic = open_limiters({"concurrency": 2}, {}), Traffic()
    async with traffic.flooding(lax):
        starts = await traffic.one_by_one(strict, 5)
    assert max(in_flight for _, _, in_flight in starts) == 2


@pytest.mark.parametrize("laxer", [{}, {"rate": "500/s"}], ids=["no rate", "a higher rate"])
async def test_limits_lapse_for_others_once_their_flow_is_done_but_not_for_that_flow(open_limiters, linger, laxer):
    linger(0.3)
    (strict, lax), traffic = open_limiters({"rate": "1/h", "concurrency": 1}, laxer), Traffic()
    await traffic.request(strict)
    async with traffic.flooding(lax):
        assert lax.closed_until <= time.time() + limiters.LINGER_SECONDS
        await until(lambda: traffic.starts[-1][2] > 2)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(traffic.request(strict), 0.5)
        assert strict.closed_until > time.time() + 3_000


async def test_a_back_off_is_as_long_as_the_flow_that_met_the_429_says(open_limiters):
    brief, _ = open_limiters({"recover_after": "5s"}, {"recover_after": "1h"})
    async with brief.slot:
        await brief.observe(began := time.time(), StepError(Code.HTTP_ERROR, "", is_rate_limit=True))
    assert began + 5 <= brief.wait_until <= time.time() + 5


async def test_a_row_of_the_released_version_keeps_its_leases_and_its_next_start(database):
    later = time.time() + 600
    row = {"name": "vendor", "origin": ORIGIN, "target": 8, "current": 8, "strikes": 0, "wait_until": 0}
    await database.write(
        upsert, tables.of_flows.limiters, row | {"next_start": later, "leases": {"old": [7, 7, later]}}
    )
    report = limiters.Report("new", [limiters.Limits(8, 0.5)], 8, 0, 0, {}, 0)
    state, slots = await database.write(limiters.renew, "vendor", ORIGIN, report)
    assert slots == 1
    assert state.next_starts == {0.5: later}
    stored = await database.read(lambda connection: connection.scalar(select(tables.of_flows.limiters.c.leases)))
    assert {len(lease) for lease in stored.values()} == {3}  # as that version unpacks them


FLOW = """
    name: %s
    connections: {vendor: {base_url: API, %s}}
    steps:
      push: {type: export, items: "{{ range(%d) }}", request: {connection: vendor, url: /%s}}
    """


async def test_a_run_without_a_rate_does_not_lift_that_of_another(run, api):
    began = time.monotonic()  # the first request may arrive long after it was let go
    strict = asyncio.ensure_future(run(FLOW % ("strict", "rate: 10/s", 20, "strict")))
    await until(lambda: api.log)
    await run(FLOW % ("lax", "", 10, "lax"))
    await strict
    last = api.received("/strict", "POST")[-1].at
    assert sum(request.at <= last for request in api.log) <= 10 * (last - began) + 3


async def test_auto_recover_is_each_flows_own(run, api):
    api.script("/off", held := Gate(429), 200)
    off = asyncio.ensure_future(run(FLOW % ("queues", "auto_recover: false", 1, "off")))
    await until(lambda: api.log)
    await run(FLOW % ("recovers", "recover_after: 10ms", 1, "on"))
    held.open()
    assert counts(await off) == {"failed": 1}
    assert len(api.received("/off", "POST")) == 1
