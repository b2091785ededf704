"""The long run of chaos. Exits with 1 if anything that is required does not hold."""

import argparse
import asyncio
import logging
import shutil
import sys
import tempfile
from pathlib import Path

from temporalio.runtime import Runtime, TelemetryConfig

from tests.chaos.harness import run_chaos
from tests.support.cluster import WORKER, ignore_own_settings

ENGINES = ["sqlite", "postgresql"]
WITHOUT_LEDGER = (str(Path(__file__).with_name("worker_without_ledger.py")),)


def main():
    parser = argparse.ArgumentParser("make chaos ARGS=", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", choices=ENGINES, help="each in turn unless set")
    parser.add_argument("--faults", type=int, default=200, help="the least number of process faults")
    parser.add_argument("--records", type=int, default=100_000, help="the least number applied while they fall")
    parser.add_argument("--without-ledger", action="store_true", help="the negative control, which must fail")
    given = parser.parse_args()
    ignore_own_settings()
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=None)))  # or each outage is warned of here
    wanted = {"seed": given.seed, "faults": given.faults, "records": given.records}
    worker, has_failed = WITHOUT_LEDGER if given.without_ledger else WORKER, False
    for engine in [given.database] if given.database else ENGINES:
        folder = Path(tempfile.mkdtemp(prefix="surefoot-chaos-"))
        print(f"Running on {engine}. If it fails, the logs stay in {folder}", flush=True)
        logging.basicConfig(filename=folder / "faults.log", format="%(asctime)s %(message)s", force=True)
        logging.getLogger("tests.chaos").setLevel(logging.INFO)
        findings = asyncio.run(run_chaos(folder, engine, worker=worker, **wanted))
        print(f"\n{findings}\n", flush=True)
        if findings.violations or findings.slow_resumptions:
            has_failed = True
        else:
            shutil.rmtree(folder)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
