"""Surefoot, DBOS, bare Temporal workflows and a bare HTTP loop, each in a process of its own, in turns"""

import asyncio
import contextlib
import functools
import os
import statistics
import time
from pathlib import Path

import aiohttp

from benchmarks.peers.flows import SECRETS, flows
from benchmarks.peers.work import AT_ONCE, in_lanes, orders
from benchmarks.rig import chart, fast_api, medians, peak_megabytes, seconds, served, show, until_idle
from surefoot.starter.devserver.supervisor import free_port, is_listening
from tests.support.commands import Shell
from tests.support.servers import TemporalServer
from tests.support.waiting import until

RUNS = 160
BURST = 500
ITEMS = 1_000
# Each takes some seconds for its number.
RECORDS = {"Surefoot": 10_000, "bare HTTP loop": 10_000}
SHAPES = {
    "write": "a GET, a choice and two POSTs",
    "read": "ten GETs in a row",
    "relay": "one POST of the delivery",
    "fulfil": "a `set`, a POST, a skipped step, a PUT and a GET, on a connection with a secret",
}
MODULES = {
    "DBOS": "on_dbos",
    "bare Temporal": "on_temporal",
    "Temporal's floor": "on_temporal",
    "bare HTTP loop": "on_nothing",
}
(ORDER,) = orders(1)


class Peer:
    def __init__(self, http, url):
        self._http, self._url = http, url

    async def run(self, shape):
        await self._post(f"/{shape}?wait=true")

    async def deliver(self):
        await self._post("/relay", status=202)

    async def time_loop(self, count):
        return await seconds(self._post(f"/look_up_and_send?count={count}"))

    async def time_export(self, count):
        return await seconds(self._post(f"/relay?count={count}"))

    async def _post(self, path, body=ORDER, status=200):
        async with self._http.post(self._url + path, json=body) as answer:
            assert answer.status == status, await answer.text()
            return await answer.json()


class Ours(Peer):
    async def deploy(self, client, api):
        self._client = client
        for name, value in SECRETS.items():
            await client.secrets.set(name, value)
        for flow in flows(api):
            await client.flows.deploy(flow)

    async def run(self, shape, body=ORDER):
        report = await self._post(f"/{shape}?wait=true", body)
        assert report["status"] == "completed", report
        return report["steps"]

    async def time_loop(self, count):
        async def loop():
            assert (await self.run("look_up_and_send", orders(count)))["each"]["output"]["count"] == count

        return await seconds(loop())

    async def time_export(self, count):
        async def export():
            assert (await self.run("export"))["push"]["output"]["sent"] == count

        await self._client.records.load("orders", orders(count))
        return await seconds(export())


@contextlib.asynccontextmanager
async def peers(folder, http, api):
    (folder := folder / "peers").mkdir()
    shell, ports = Shell(folder), {name: free_port() for name in MODULES}
    shell.environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    async with TemporalServer.serve(folder) as temporal, contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(shell.close)
        shell.environment["TEMPORAL_ADDRESS"] = temporal.address
        for name, module in MODULES.items():
            shell.environment["FLOOR"] = "1" if "floor" in name else ""
            shell.start(ports[name], api, program=("-m", f"benchmarks.peers.{module}"))
        await until(lambda: all(map(is_listening, ports.values())))
        yield {name: Peer(http, f"http://127.0.0.1:{port}") for name, port in ports.items()}


async def measure(folder):
    """`PARTS="write burst"` measures only some, and `PEERS=DBOS` leaves out the other programs."""
    parts = {shape: functools.partial(compare_runs, shape) for shape in SHAPES}
    parts |= {"loop": compare_loops, "export": compare_exports, "burst": compare_bursts}
    async with (
        fast_api() as api,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
        served(folder) as (url, client, processes),
        peers(folder, http, api) as others,
    ):
        everyone = {"Surefoot": Ours(http, f"{url}/hooks")}
        everyone |= {name: one for name, one in others.items() if name in os.environ.get("PEERS", name)}
        await everyone["Surefoot"].deploy(client, api)
        for part in os.environ.get("PARTS", "").split() or parts:
            await parts[part](everyone)
        assert {status for _, status, _ in await client.count_runs()} == {"completed"}
        memory = f"{sum(map(peak_megabytes, processes)):.0f} MB"
        show("peak memory of `serve` and its Temporal server", memory, "under 600 MB")


async def compare_runs(shape, everyone):
    runs = {name: functools.partial(one.run, shape) for name, one in everyone.items()}
    taken = await medians(runs, rounds=40)
    chart(f"{SHAPES[shape]}, request to report", {name: 1000 * one for name, one in taken.items()}, "ms")
    show_ratio({name: 1 / one for name, one in taken.items()}, 1)
    loads = {name: functools.partial(in_lanes, lambda _, run=run: run(), range(RUNS)) for name, run in runs.items()}
    taken = await medians(loads, rounds=3, warm_ups=0)
    compare_rates(f"such runs, {AT_ONCE} at once", {name: RUNS / one for name, one in taken.items()}, 1)


async def compare_loops(everyone):
    rates = await median_rates(everyone, lambda name: ITEMS, lambda one, count: one.time_loop(count))
    compare_rates(f"a loop with a GET and a POST for each item, {AT_ONCE} at once", rates, 2)


async def compare_exports(everyone):
    rates = await median_rates(everyone, lambda name: RECORDS.get(name, ITEMS), lambda one, n: one.time_export(n))
    compare_rates(f"export, {AT_ONCE} at once", rates, 8)


async def compare_bursts(everyone):
    waits = {one: [] for one in everyone.values()}

    async def time_burst(one, count):
        began = time.perf_counter()
        waits[one] += await asyncio.gather(*(seconds(one.deliver()) for _ in range(count)))
        taken = time.perf_counter() - began
        await until_idle()  # the runs go on after their 202
        return taken

    compare_rates(f"{BURST} webhooks at once, accepted", await median_rates(everyone, lambda _: BURST, time_burst), 3)
    slowest = {name: 1000 * statistics.quantiles(waits[one], n=100)[98] for name, one in everyone.items()}
    chart("the wait for the 202, 99th percentile", slowest, "ms")
    show("Surefoot", f"{slowest['Surefoot']:,.0f} ms", "under 1,000 ms")


async def median_rates(everyone, count_for, time_for):
    rates = {name: [] for name in everyone}
    for _ in range(3):
        for name, one in everyone.items():
            rates[name].append(count_for(name) / await time_for(one, count_for(name)))
    return {name: statistics.median(each) for name, each in rates.items()}


def compare_rates(title, rates, target):
    chart(title, rates, "/s")
    show_ratio(rates, target)


def show_ratio(rates, target):
    show("Surefoot's speed / DBOS's", f"{rates['Surefoot'] / rates['DBOS']:.2f}x", f"at least {target}x")
