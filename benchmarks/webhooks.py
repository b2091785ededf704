"""1,000 deliveries, 32 at once, to `serve` with a flow of one POST"""

import asyncio
import statistics
import time

import aiohttp

from benchmarks.rig import fast_api, seconds, served, show
from tests.support.waiting import until

COUNT = 1_000


async def measure(folder):
    async with fast_api() as api, served(folder) as (url, client, _), aiohttp.ClientSession() as http:
        steps = {"post": {"type": "http", "method": "POST", "url": api, "json": "{{ trigger.body }}"}}
        await client.flows.deploy({"name": "hook", "trigger": {"webhook": {"public": True}}, "steps": steps})
        waiting, latencies = list(range(COUNT)), []

        async def deliver(number):
            async with http.post(f"{url}/hooks/hook", json=number) as answer:
                assert answer.status == 202

        async def sender():
            while waiting:
                latencies.append(await seconds(deliver(waiting.pop())))

        async def all_ended():
            return not await client.list(status="running", limit=1)

        began = time.perf_counter()
        await asyncio.gather(*(sender() for _ in range(32)))
        await until(all_ended, 300)
        taken = time.perf_counter() - began
        assert await client.count_runs() == [("hook", "completed", COUNT)]
    show("accept latency, median", f"{statistics.median(latencies) * 1000:.0f} ms")
    show("accept latency, 99th percentile", f"{statistics.quantiles(latencies, n=100)[98] * 1000:.0f} ms")
    show("runs completed", f"{COUNT / taken:.0f}/s", "all accepted, and all finish")
