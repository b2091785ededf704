"""the command from cold, median of 5"""

import asyncio
import itertools
import os
import subprocess
import sys

from benchmarks.rig import fast_api, medians, show
from tests.support.waiting import until


async def measure(folder):
    homes = (folder / f"home{n}" for n in itertools.count())

    def python(*words):
        environment = os.environ | {"SUREFOOT_HOME": str(next(homes))}
        return asyncio.to_thread(
            subprocess.run, [sys.executable, *words], env=environment, capture_output=True, check=True
        )

    async with fast_api() as url:
        flow = folder / "flow.yaml"
        flow.write_text(f"name: one\nsteps: {{get: {{type: http, url: '{url}'}}}}")
        taken = await medians(
            {
                "import": lambda: python("-c", "import temporalio.worker"),
                "help": lambda: python("-m", "surefoot", "--help"),
                "run": lambda: python("-m", "surefoot", "run", flow),
            },
            rounds=5,
            warm_ups=1,
        )
    await until(lambda: not list(folder.glob("*/temporal/address")))
    show("Python, importing Temporal's SDK", f"{taken['import']:.2f} s")
    for name, label, target in [
        ("help", "surefoot --help", "under 0.4 s"),
        ("run", "a one-step run, with a new home and server", "about 3 s"),
    ]:
        show(label, f"{taken[name]:.2f} s", target)
        show("  / importing the SDK", f"{taken[name] / taken['import']:.2f}x")
