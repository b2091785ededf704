"""`serve` on PostgreSQL in one process and in two, in turns, with runs of a GET, a choice and two POSTs"""

import contextlib
import functools

import aiohttp

from benchmarks.peers import RUNS, Ours
from benchmarks.peers.work import AT_ONCE, in_lanes
from benchmarks.rig import chart, fast_api, medians, served, show
from tests.support.servers import PostgresServer


async def measure(folder):
    async with PostgresServer.serve() as postgres, fast_api() as api, contextlib.AsyncExitStack() as stack:
        loads = {}
        for name, count in (("one process", 1), ("two processes", 2)):
            (own := folder / str(count)).mkdir()
            url, client, _ = await stack.enter_async_context(served(own, postgres.new_database(), count))
            # A connection stays with the process that took it, so each request gets a new one.
            connector = aiohttp.TCPConnector(force_close=True)
            http = await stack.enter_async_context(aiohttp.ClientSession(connector=connector))
            await (server := Ours(http, f"{url}/hooks")).deploy(client, api)
            loads[name] = functools.partial(in_lanes, lambda _, server=server: server.run("write"), range(RUNS))
        rates = {name: RUNS / taken for name, taken in (await medians(loads, rounds=3, warm_ups=1)).items()}
    chart(f"runs, {AT_ONCE} at once", rates, "/s")
    show("two / one", f"{rates['two processes'] / rates['one process']:.2f}x")
