"""Shows a run's live progress until it ends, and handles Ctrl-C and SIGTERM."""

import asyncio
import contextlib
import signal
import time
from collections.abc import Iterator

from surefoot.cli import output
from surefoot.client.client import Client
from surefoot.client.reports import RunReport
from surefoot.exceptions import RefusedError, SurefootError

_REFRESH_SECONDS = 0.2


async def follow(client: Client, run_id: str) -> RunReport:
    with signals() as received:
        waiting = asyncio.create_task(client.wait(run_id, withdraw=True, decode=output.decode_output))
        showing = asyncio.create_task(_show_progress(client, run_id))
        interrupted = asyncio.create_task(_cancel_on_interrupt(received, client, run_id))
        try:
            await asyncio.wait([waiting, interrupted], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (waiting, showing, interrupted):
                task.cancel()
            await asyncio.gather(waiting, showing, interrupted, return_exceptions=True)
    if waiting.cancelled():
        interrupted.result()
        raise SurefootError(f"Left the run unfinished. Join it again with `surefoot run FLOW --run-id {run_id}`")
    report = waiting.result()
    if await client.errors.is_owed(report.flow):
        output.note(
            "Automatic retries or deferred records are waiting. `surefoot serve` or `surefoot worker` sends them."
        )
    return report


@contextlib.contextmanager
def signals() -> Iterator[asyncio.Queue[signal.Signals]]:
    loop, numbers = asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM)
    received: asyncio.Queue[signal.Signals] = asyncio.Queue()
    for number in numbers:
        loop.add_signal_handler(number, received.put_nowait, number)
    try:
        yield received
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)


async def _cancel_on_interrupt(received: asyncio.Queue[signal.Signals], client: Client, run_id: str) -> None:
    """Cancels the run on Ctrl-C. Returns on SIGTERM or a second signal, when the command must stop waiting."""
    if await received.get() == signal.SIGINT:
        output.note("Cancelling. A write in flight gets a few seconds to finish.")
        with contextlib.suppress(RefusedError):  # the run has just ended
            await client.cancel(run_id)
        await received.get()


async def _show_progress(client: Client, run_id: str) -> None:
    console = output.new_console(stderr=True)
    if output.as_json and not console.is_terminal:
        return
    from rich.live import Live

    from surefoot.cli.views import run_tree, step_line, wait_line

    printed: dict[str, object] = {}
    with Live(console=console, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        while True:
            report = await client.get(run_id, outputs=False)
            if console.is_terminal:
                live.update(run_tree(report), refresh=True)
            else:  # a log file gets a line for each change, and not for each iteration
                for name, step in report.steps.items():
                    interval = int(time.monotonic() / 5) if step.type == "export" and step.status == "running" else None
                    state = (step.status, step.attempts, interval) if step.iteration is None else None
                    if step.started_at and printed.get(name) != (state, step.undo):
                        printed[name] = (state, step.undo)
                        output.note(step_line(name, step).plain)
                for wait in report.waiting:
                    if printed.get(wait.id) is None:
                        printed[wait.id] = True
                        output.note(wait_line(wait).plain)
            await asyncio.sleep(_REFRESH_SECONDS)
