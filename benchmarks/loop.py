"""a loop of one GET per item, 16 at once, on a worker process"""

import surefoot
from benchmarks.rig import fast_api, peak_megabytes, seconds, show
from tests.support.commands import Shell
from tests.support.servers import TemporalServer


async def measure(folder):
    shell, per_item = Shell(folder), {}
    async with (
        TemporalServer.serve(folder) as server,
        fast_api() as url,
        surefoot.Client(server.client, settings=surefoot.Settings(home=shell.home)) as client,
    ):
        shell.environment["TEMPORAL_ADDRESS"] = server.address
        worker = shell.start("worker")
        steps = {"get": {"type": "http", "url": url + "/{{ item.id }}"}}
        loop = {"type": "loop", "items": "{{ input.items }}", "concurrency": 16, "steps": steps}

        async def run(count):
            flow = {"name": "loop", "timeout": "1h", "steps": {"each": loop}}
            report = await client.run(flow, {"items": [{"id": n} for n in range(count)]})
            assert report.steps["each"].output["count"] == count

        try:
            await run(100)
            for count in (2_000, 20_000):
                per_item[count] = await seconds(run(count)) / count
                show(f"{count:,} items, each", f"{per_item[count] * 1000:.1f} ms")
            show("20,000 / 2,000", f"{per_item[20_000] / per_item[2_000]:.2f}x", "flat")
            show("the worker's peak memory", f"{peak_megabytes(worker.popen.pid):.0f} MB", "under 500 MB")
        finally:
            await shell.close()
