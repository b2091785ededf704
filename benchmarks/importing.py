"""webhook deliveries while a million rows of CSV are imported into SQLite"""

import asyncio
import os
import sys
import time

import aiohttp

from benchmarks.rig import seconds, served, show

COUNT = 1_000_000


async def measure(folder):
    with (folder / "rows.csv").open("w") as file:  # the keys come in no order
        file.write("id,name,email,total\n")
        file.writelines(f"{n * 7919 % COUNT},Name {n},user{n}@example.com,{n % 500}.50\n" for n in range(COUNT))
    async with served(folder) as (url, client, _), aiohttp.ClientSession() as http:
        hook = {"trigger": {"webhook": {"public": True}}, "timeout": "1h"}
        await client.flows.deploy({"name": "hook", "steps": {"end": {"type": "stop"}}} | hook)
        load = {"type": "import", "collection": "a", "file": "rows.csv"}
        await client.flows.deploy({"name": "load", "steps": {"load": load}} | hook)

        async def deliver(flow):
            async with http.post(f"{url}/hooks/{flow}", json={}) as answer:
                return (await answer.json())["runId"]

        async def by_step():
            report = await client.wait(await deliver("load"))
            assert report.steps["load"].output["created"] == COUNT

        async def by_command():
            command = (sys.executable, "-m", "surefoot", "records", "import", "b", "rows.csv")
            environment = {"SUREFOOT_HOME": str(client.settings.home)}
            process = await asyncio.create_subprocess_exec(*command, cwd=folder, env=os.environ | environment)
            assert await process.wait() == 0

        await deliver("hook")
        for name, work in {"no import": lambda: asyncio.sleep(10), "a step": by_step, "a command": by_command}.items():
            began, task, waits = time.perf_counter(), asyncio.create_task(work()), []
            while not (await asyncio.wait([task], timeout=0.5))[0]:
                waits.append(await seconds(deliver("hook")))
            task.result()
            show(f"{name}: time", f"{time.perf_counter() - began:.0f} s")
            show(f"{name}: longest wait of a webhook", f"{max(waits) * 1000:.0f} ms", "under 1 s")
