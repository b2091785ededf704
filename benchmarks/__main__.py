"""`make bench`, or `make bench ARGS="peers loop"` for some. Run it on an idle machine."""

import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

import uvloop

NAMES = (
    "peers",
    "startup",
    "loop",
    "export",
    "sync",
    "webhooks",
    "processes",
    "fairness",
    "actions",
    "importing",
    "listing",
    "console",
)


def main():
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(NAMES)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name in sys.argv[1:] or NAMES:
        benchmark = importlib.import_module(f"benchmarks.{name}")
        print(f"\n{name}: {benchmark.__doc__.splitlines()[0]}")
        with tempfile.TemporaryDirectory() as folder:
            uvloop.run(benchmark.measure(Path(folder)))


main()
