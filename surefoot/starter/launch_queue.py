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
from surefoot.store import runs
from surefoot.store.database import Database
from surefoot.store.runs import Run

log = get_logger(__name__)
_BURST = 4  # deliveries being accepted at once
_MOST_WAITING = 10_000  # of one flow. Beyond it, senders wait for Temporal again, which slows them down
_LANES = 8
_YIELD_SECONDS = 2  # how long a run lets deliveries go first, since their senders give up soon
_BEGIN_SECONDS = 2  # there may be no worker
_PAUSE_SECONDS = 0.04
_RETRY_SECONDS = 1
_CLOSING_SECONDS = 5


class LaunchQueue:
    """Flows take turns, and a lane goes on only when a worker has begun its run. So no other flow waits for a burst."""

    def __init__(self, database: Database, start: Callable[[Run], Awaitable[object]]) -> None:
        self._database, self._start = database, start
        self._accepting = 0
        self._waiting: dict[str, deque[Run]] = {}  # by flow, in the order of their turns
        self._lanes: set[asyncio.Task[None]] = set()
        self._is_closing = False

    def takes(self, flow: str) -> bool:
        ahead = len(self._waiting.get(flow, ()))
        return (self._accepting > _BURST or ahead > 0) and ahead < _MOST_WAITING

    @contextlib.contextmanager
    def accepting(self) -> Iterator[None]:
        self._accepting += 1
        try:
            yield
        finally:
            self._accepting -= 1

    def add(self, run: Run) -> None:
        self._waiting.setdefault(run.flow, deque()).append(run)
        self._lanes = {lane for lane in self._lanes if not lane.done()}
        if len(self._lanes) < _LANES:
            self._lanes.add(asyncio.create_task(self._launch_all()))

    async def close(self) -> None:
        self._is_closing = True
        if self._lanes:
            for lane in (await asyncio.wait(self._lanes, timeout=_CLOSING_SECONDS))[1]:
                lane.cancel()

    async def _launch_all(self) -> None:
        while self._waiting:
            flow, own = next(iter(self._waiting.items()))
            if self._accepting > _BURST and time.time() < own[0].started_at + _YIELD_SECONDS:
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            run = self._waiting.pop(flow).popleft()
            if own:
                self._waiting[flow] = own
            try:
                await self._start(run)
                await self._until_begun(run)
            except SurefootError as error:
                log.warning("the run is stored, and will be started later", run=run.id, cause=str(error))
                self._waiting.setdefault(flow, deque()).appendleft(run)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _until_begun(self, run: Run) -> None:
        until = time.monotonic() + _BEGIN_SECONDS
        while self._waiting and not self._is_closing and time.monotonic() < until:
            await asyncio.sleep(_PAUSE_SECONDS)
            if (now := await self._database.read(runs.get, run.id)) is None or now.has_begun or not now.is_running:
                return
