"""POSTs of records, 16 at once, on a worker process, beside a bare httpx-aiohttp loop"""

import contextlib
import functools
import statistics

import surefoot
from benchmarks.peers.on_nothing import run_for_each
from benchmarks.peers.work import AT_ONCE, orders
from benchmarks.rig import fast_api, peak_megabytes, seconds, show
from tests.support.commands import Shell
from tests.support.servers import TemporalServer
from tests.support.waiting import until

bare_loop = functools.partial(run_for_each, "relay")


@contextlib.asynccontextmanager
async def exporter(folder):
    """Gives a function that exports a new collection and returns the seconds that the run took, and the worker."""
    shell = Shell(folder)
    async with (
        TemporalServer.serve(folder) as server,
        surefoot.Client(server.client, settings=surefoot.Settings(home=shell.home)) as client,
    ):
        shell.environment["TEMPORAL_ADDRESS"] = server.address
        worker = shell.start("worker")

        async def export(url, count):
            name = f"c{len(await client.records.collections())}"
            await client.records.load(name, orders(count))
            push = {"type": "export", "collection": name, "search": "status:=new", "success_update": {"status": "sent"}}
            push["request"] = {"connection": "api", "json": "{{ record }}"}
            connections = {"api": {"base_url": url, "concurrency": AT_ONCE}}
            flow = {"name": "export", "timeout": "1h", "connections": connections, "steps": {"push": push}}
            taken = await seconds(client.run(flow, run_id=name))
            assert (await client.get(name)).steps["push"].output["sent"] == count
            export.events = (await server.client.get_workflow_handle(name).describe()).history_length
            return taken

        try:
            await until(lambda: "worker started" in worker.stderr)
            yield export, worker
        finally:
            await shell.close()


async def measure(folder):
    async with fast_api() as url, exporter(folder) as (export, worker):
        await export(url, 500)
        pairs = [(await seconds(bare_loop(url, orders(10_000))), await export(url, 10_000)) for _ in range(3)]
        bare, ours = (statistics.median(times) for times in zip(*pairs, strict=True))
        show("10,000 by the bare loop, median of 3", f"{10_000 / bare:,.0f}/s")
        show("10,000 by Surefoot, median of 3", f"{10_000 / ours:,.0f}/s")
        show("Surefoot / the bare loop", f"{bare / ours:.2f}x", "at least 0.4x")
        allowed = 5_000 * 0.05 / AT_ONCE
        show("of what 16 at once allow at 50 ms", f"{allowed / await export(f'{url}?ms=50', 5_000):.0%}", "90%")
        show("  the bare loop", f"{allowed / await seconds(run_for_each('relay', f'{url}?ms=50', orders(5_000))):.0%}")
        small, large = [await export(url, count) / count for count in (20_000, 200_000)]
        show("time per record, 200,000 / 20,000", f"{large / small:.2f}x", "within 1.3x")
        show("the worker's peak memory", f"{peak_megabytes(worker.popen.pid):.0f} MB", "under 300 MB")
        show("events in Temporal's history", export.events, "far from 51,200")
