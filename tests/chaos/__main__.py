"""The long run of chaos. Exits with 1 if anything that is required does not hold. Ctrl-C ends it early, with a result."""

import argparse
import math
import multiprocessing
import shutil
import signal
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.chaos import engine_process
from tests.chaos.findings import Findings
from tests.chaos.harness import WITHOUT_LEDGER, WORKER
from tests.support.cluster import ignore_own_settings

ENGINES = ["postgresql", "sqlite"]
_DELIVERIES_PER_SECOND = 1.5  # with more, or with two clusters at once, two cores would only measure their own queues


def _arguments():
    parser = argparse.ArgumentParser("make chaos ARGS=", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", choices=ENGINES, help="both, in turn, unless set")
    parser.add_argument("--faults", type=int, default=1_000, help="the least number of process faults, in all")
    parser.add_argument("--records", type=int, default=1_000_000, help="the least number applied while they fall")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="the workloads whose names begin so")
    parser.add_argument("--without-ledger", action="store_true", help="the negative control, which must fail")
    return parser.parse_args()


def main():
    given = _arguments()
    ignore_own_settings()
    engines = [given.database] if given.database else ENGINES
    folders = {engine: Path(tempfile.mkdtemp(prefix=f"surefoot-chaos-{engine}-")) for engine in engines}
    share = {name: math.ceil(getattr(given, name) / len(engines)) for name in ("faults", "records")}
    wanted = share | {
        "seed": given.seed,
        "deliveries": _DELIVERIES_PER_SECOND,
        "worker": WITHOUT_LEDGER if given.without_ledger else WORKER,
    }

    def stop(*_):
        print("No more faults. The result follows when the work has settled", flush=True)
        for folder in folders.values():
            (folder / "stop").touch()

    signal.signal(signal.SIGINT, stop)
    print(f"If it fails, the logs stay in {' and '.join(map(str, folders.values()))}", flush=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = [pool.submit(engine_process.run, folders[engine], engine, given.only, **wanted) for engine in engines]
        results = []
        for run in runs:
            if error := run.exception():
                traceback.print_exception(error)
            else:
                results.append(run.result())
                print(f"\n{results[-1]}\n", flush=True)
    if len(results) < len(engines):
        return 1
    whole = Findings.together(results)
    if len(results) > 1:
        print(whole)
    if whole.violations or whole.is_slow:
        return 1
    for folder in folders.values():
        shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
