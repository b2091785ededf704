"""Starts the workflows of deliveries that came in a burst, after their senders have been answered.

Each such run is in the database already. If this process dies first, the sweeper starts it.
"""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator

from surefoot.exceptions import SurefootError
from surefoot.logs import get_logger
from surefoot.store.runs import Run

log = get_logger(__name__)
_BURST = 4  # deliveries being accepted at once
_MOST_WAITING = 10_000  # beyond it, senders wait for Temporal again, which slows them down
_LANES = 8
_YIELD_SECONDS = 2  # how long a run lets deliveries go first, since their senders give up soon
_PAUSE_SECONDS = 0.02
_RETRY_SECONDS = 1
_CLOSING_SECONDS = 5


class LaunchQueue:
    def __init__(self, start: Callable[[Run], Awaitable[object]]) -> None:
        self._start = start
        self._accepting = 0
        self._waiting: deque[Run] = deque()
        self._lanes: set[asyncio.Task[None]] = set()

    @property
    def takes_runs(self) -> bool:
        return (self._accepting > _BURST or bool(self._waiting)) and len(self._waiting) < _MOST_WAITING

    @contextlib.contextmanager
    def accepting(self) -> Iterator[None]:
        self._accepting += 1
        try:
            yield
        finally:
            self._accepting -= 1

    def add(self, run: Run) -> None:
        self._waiting.append(run)
        self._lanes = {lane for lane in self._lanes if not lane.done()}
        if len(self._lanes) < _LANES:
            self._lanes.add(asyncio.create_task(self._launch_all()))

    async def close(self) -> None:
        if self._lanes:
            for lane in (await asyncio.wait(self._lanes, timeout=_CLOSING_SECONDS))[1]:
                lane.cancel()

    async def _launch_all(self) -> None:
        while self._waiting:
            if self._accepting > _BURST and time.time() < self._waiting[0].started_at + _YIELD_SECONDS:
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            run = self._waiting.popleft()
            try:
                await self._start(run)
            except SurefootError as error:
                log.warning("the run is stored, and will be started later", run=run.id, cause=str(error))
                self._waiting.appendleft(run)
                await asyncio.sleep(_RETRY_SECONDS)
