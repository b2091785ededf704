"""A flow of a GET and a POST on `serve`, idle and while 1,300 runs of another flow wait for a rate of 1/s"""

import asyncio
import os
import statistics
import time

import aiohttp

from benchmarks.rig import fast_api, seconds, served, show
from tests.support.waiting import until

COUNT = int(os.environ.get("RUNS", 1_300))
HOOK = {"webhook": {"public": True}}


async def measure(folder):
    async with fast_api() as api, served(folder) as (url, client, _), aiohttp.ClientSession() as http:
        post = {"type": "http", "method": "POST", "url": api}
        slow = {"connections": {"slow": {"base_url": api, "rate": "1/s"}}, "timeout": "1m"}
        limited = {"post": post | {"url": "/", "connection": "slow"}}
        await client.flows.deploy({"name": "limited", "trigger": HOOK, "steps": limited} | slow)
        steps = {"get": {"type": "http", "url": api}, "post": post}
        await client.flows.deploy({"name": "other", "trigger": HOOK, "steps": steps})

        async def deliver(path, status):
            async with http.post(f"{url}/hooks/{path}", json={}) as answer:
                assert answer.status == status

        async def time_of_other(count=25):
            times = []
            for _ in range(count):  # spread over several of the limited flow's requests
                times.append(await seconds(deliver("other?wait=true", 200)))
                await asyncio.sleep(0.2)
            return statistics.median(times[5:])

        async def sender():
            while waiting:
                waiting.pop()
                await deliver("limited", 202)

        async def last_has_come_to_its_step():
            (last,) = await client.list(flow="limited", limit=1)
            return (await client.get(last.run_id)).steps["post"].status != "not_run"

        idle, waiting, began = await time_of_other(), list(range(COUNT)), time.perf_counter()
        await asyncio.gather(*(sender() for _ in range(32)))
        await until(last_has_come_to_its_step, 600)
        taken, at_first = time.perf_counter() - began, await time_of_other()
        loaded = await time_of_other(250)  # a minute, which holds a sweep and the end of the first runs' `timeout`
        statuses = {status: count for flow, status, count in await client.count_runs() if flow == "limited"}
    show("the other flow, idle", f"{idle * 1000:.0f} ms")
    show("starting the limited runs", f"{taken:.1f} s")
    show("the other flow, while the last of them join the queue", f"{at_first * 1000:.0f} ms")
    show(f"the other flow, beside {statuses.get('running', 0):,} that wait", f"{loaded * 1000:.0f} ms")
    show("ratio", f"{loaded / idle:.2f}", "at most 2")
    show("limited runs that failed", statuses.get("failed", 0), "0")
