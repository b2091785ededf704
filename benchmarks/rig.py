"""What the benchmarks share."""

import asyncio
import contextlib
import statistics
import subprocess
import sys
import time
from pathlib import Path

import surefoot
from surefoot.starter.devserver.supervisor import free_port, is_listening
from tests.support.commands import Shell
from tests.support.servers import TemporalServer
from tests.support.waiting import until


@contextlib.asynccontextmanager
async def fast_api():
    """In a process of its own, so that it does not share the measured one's event loop."""
    port = free_port()
    process = subprocess.Popen([sys.executable, Path(__file__).with_name("fast_api.py"), str(port)])
    try:
        await until(lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


async def seconds(awaitable):
    began = time.perf_counter()
    await awaitable
    return time.perf_counter() - began


async def medians(contenders, rounds, warm_ups=3):
    """The contenders take turns, so that a slow spell of the machine falls on all alike."""
    times = {name: [] for name in contenders}
    for _ in range(warm_ups + rounds):
        for name, work in contenders.items():
            times[name].append(await seconds(work()))
    return {name: statistics.median(taken[warm_ups:]) for name, taken in times.items()}


async def until_idle():
    """Waits, for a minute at most, until the machine has been nearly idle for half a second. Linux only."""

    def idle_and_all():
        ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
        return ticks[3], sum(ticks)

    for _ in range(120):
        idle_before, all_before = idle_and_all()
        await asyncio.sleep(0.5)
        idle, every = idle_and_all()
        if idle - idle_before > 0.85 * (every - all_before):
            return


def peak_megabytes(pid):
    """Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def show(label, figure, target=""):
    print(f"  {label:<52}{figure:>12}  {target and f'(target: {target})'}".rstrip(), flush=True)


@contextlib.asynccontextmanager
async def served(folder, database_url=None, processes=1):
    """`surefoot serve` on a Temporal server. Gives its address, a client, and the ids of the two processes."""
    shell, port = Shell(folder), free_port()
    async with (
        TemporalServer.serve(folder) as temporal,
        surefoot.Client(
            temporal.client, settings=surefoot.Settings(home=shell.home, database_url=database_url)
        ) as client,
    ):
        shell.environment |= {"TEMPORAL_ADDRESS": temporal.address, "SUREFOOT_DATABASE_URL": database_url or ""}
        server = shell.start("serve", "--port", port, "--processes", processes)
        try:
            await until(lambda: server.stderr.count("server started") == processes)
            yield f"http://127.0.0.1:{port}", client, [server.popen.pid, temporal.process.pid]
        finally:
            await shell.close()


def chart(title, figures, unit):
    print(f"\n  {title}")
    for name, figure in figures.items():
        bar = "█" * round(40 * figure / max(figures.values())) or "▏"
        print(f"    {name:<17}{figure:>8,.{0 if figure >= 100 else 1}f}{unit:<3} {bar}", flush=True)
