"""ten GETs in a row on a warm server, median of 40"""

import surefoot
from benchmarks.bare_temporal import bare_runner
from benchmarks.rig import fast_api, medians, show
from tests.support.servers import TemporalServer


async def measure(folder):
    async with (
        TemporalServer.serve(folder) as server,
        fast_api() as url,
        bare_runner(server.client, url) as run_bare,
        surefoot.Client(server.client, settings=surefoot.Settings(home=folder)) as client,
        client.worker(sweep=False),
    ):
        flow = {"name": "ten", "steps": {f"get{n}": {"type": "http", "url": url} for n in range(10)}}

        async def run_flow():
            assert (await client.run(flow)).status == "completed"

        taken = await medians({"bare Temporal": run_bare, "Surefoot": run_flow}, rounds=40)
    for name, time in taken.items():
        show(name, f"{time * 1000:.0f} ms")
    show("Surefoot / bare Temporal", f"{taken['Surefoot'] / taken['bare Temporal']:.2f}x", "at most 1.5x")
