"""The long run on one database, in a process of its own."""

import asyncio
import logging
import os
import resource

from temporalio.runtime import Runtime, TelemetryConfig

from tests.chaos.harness import run_chaos
from tests.chaos.workloads import workloads


def run(folder, engine, only, **wanted):
    """A file named `stop` in the folder ends the faults early."""
    os.setsid()  # or Ctrl-C would reach the cluster too, and nothing could settle
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10_000), most))  # each process that was started keeps two
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=None)))  # or each outage is warned of here
    logging.basicConfig(filename=folder / "faults.log", format="%(asctime)s %(message)s", force=True)
    logging.getLogger("tests.chaos").setLevel(logging.INFO)
    return asyncio.run(_run(folder, engine, only, wanted))


async def _run(folder, engine, only, wanted):
    stop = asyncio.Event()
    chaos = asyncio.create_task(run_chaos(folder, engine, workloads(*only), stop=stop, **wanted))
    while not (await asyncio.wait([chaos], timeout=0.5))[0]:
        if (folder / "stop").exists():
            stop.set()
    return chaos.result()
