"""Runs the other processes of `serve --processes`. They live and die with the first, as one service."""

import asyncio
import contextlib
import multiprocessing
import signal
from collections.abc import AsyncIterator, Callable, Iterator, Sequence

from surefoot.exceptions import UnavailableError

Signals = asyncio.Queue[signal.Signals]


@contextlib.asynccontextmanager
async def other_processes(
    programs: Sequence[Callable[[], None]], received: Signals
) -> AsyncIterator[Callable[[], None]]:
    """Gives a function that tells them to stop. If one ends, this process is told to stop too."""
    others = [multiprocessing.get_context("spawn").Process(target=program) for program in programs]

    def stop() -> None:
        for process in others:
            process.terminate()

    for process in others:
        process.start()
    try:
        with _stopping_on([process.sentinel for process in others], received):
            yield stop
    finally:
        stop()
        for process in others:
            await asyncio.to_thread(process.join)
    if failed := [one.exitcode for one in others if one.exitcode not in (0, -signal.SIGTERM)]:
        raise UnavailableError(f"One of the server's processes has ended with the status {failed[0]}")


def stopping_with_parent(received: Signals) -> contextlib.AbstractContextManager[None]:
    parent = multiprocessing.parent_process()
    return _stopping_on([parent.sentinel] if parent else [], received)


@contextlib.contextmanager
def _stopping_on(sentinels: Sequence[int], received: Signals) -> Iterator[None]:
    loop = asyncio.get_running_loop()

    def note_end(sentinel: int) -> None:
        loop.remove_reader(sentinel)
        received.put_nowait(signal.SIGTERM)

    for sentinel in sentinels:
        loop.add_reader(sentinel, note_end, sentinel)
    try:
        yield
    finally:
        for sentinel in sentinels:
            loop.remove_reader(sentinel)
