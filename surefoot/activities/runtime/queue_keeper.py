"""A worker's part in the connections' queues: it calls the steps whose turn is near, and keeps their runs' clocks.

Every worker does this for its own task queue, so a queue moves for as long as any of them is alive.
"""

import asyncio
import contextlib
import functools
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping

from cachetools import TTLCache
from temporalio.client import Client

from surefoot.activities.net.shared_limiter import SharedLimiter
from surefoot.activities.net.waiter import MOST_WAITERS, PATIENCE_SECONDS, Waiter
from surefoot.activities.runtime.failures import describe_fault
from surefoot.dispatch.rpc import RPC_TIMEOUT, MissingError, plain_rpc_errors
from surefoot.exceptions import UnavailableError
from surefoot.logs import get_logger
from surefoot.protocol import DUE_SIGNAL, StepCall, Ticket, call_signal
from surefoot.store import connection_queues, queued_time
from surefoot.store.connection_queues import Key, Progress
from surefoot.store.database import Database

log = get_logger(__name__)
_ROUND_SECONDS = 0.25
_SHORTEST_ROUND_SECONDS = 0.05
_LOOK_SECONDS = 1  # for a queue that another worker has begun, and for runs that have used up their limit
_REMIND_SECONDS = 5


class QueueKeeper:
    def __init__(self, database: Database, limiters: Mapping[Key, SharedLimiter]) -> None:
        self.patience: float = PATIENCE_SECONDS
        self._database, self._limiters = database, limiters
        self._crowded: set[Key] = set()  # with steps that have not been called
        self._has_rows = False
        self._left: list[Ticket] = []
        self._signalled: list[Ticket] = []
        self._recent_starts: TTLCache[Ticket, Key] = TTLCache(math.inf, 2)
        self._reminded: TTLCache[str, bool] = TTLCache(math.inf, _REMIND_SECONDS)
        self._changed = asyncio.Event()
        self._counted_until = self._looked_at = 0.0

    def waiter_for(self, call: StepCall) -> Waiter:
        return Waiter(
            call.run.with_callers,
            self.patience if call.may_queue else math.inf,
            call.ticket,
            lambda key: key in self._crowded,
            functools.partial(self._note_left, call.ticket),
        )

    def note_joined(self, key: Key) -> None:
        self._crowded.add(key)
        self._has_rows = True

    @contextlib.contextmanager
    def redeeming(self, ticket: Ticket) -> Iterator[None]:
        """However the activity ends, the step no longer holds a place with this ticket."""
        try:
            yield
        finally:
            self._note_left(ticket)

    def _note_left(self, ticket: Ticket) -> None:
        if ticket:
            self._left.append(ticket)
            self._changed.set()

    @contextlib.asynccontextmanager
    async def running(self, temporal: Client, task_queue: str) -> AsyncIterator[None]:
        keeping = asyncio.create_task(self._keep(temporal, task_queue))
        try:
            yield
        finally:
            keeping.cancel()
            await asyncio.wait([keeping])

    async def _keep(self, temporal: Client, task_queue: str) -> None:
        while True:
            self._changed.clear()
            try:
                await self._count_queued_time()
                if time.time() > self._looked_at + _LOOK_SECONDS:
                    await self._look(temporal, task_queue)
                if self._has_rows or self._left:
                    await self._call_next(temporal, task_queue)
            except UnavailableError as error:
                log.warning("the connections' queues stand still", cause=str(error))
                await asyncio.sleep(_LOOK_SECONDS)
            except Exception as error:  # without this task, queued steps would wait for ever
                log.error("the connections' queues stand still", cause=describe_fault(error))
                await asyncio.sleep(_LOOK_SECONDS)
            await asyncio.sleep(_SHORTEST_ROUND_SECONDS)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_ROUND_SECONDS - _SHORTEST_ROUND_SECONDS):
                    await self._changed.wait()

    async def _count_queued_time(self) -> None:
        """For the waits on this worker. A run that waits behind another now is taken to have done so all round."""
        now = time.time()
        since, self._counted_until = self._counted_until or now, now
        if behind := {run for limiter in list(self._limiters.values()) for run in limiter.runs_behind_others()}:
            await self._database.write(queued_time.credit_all, behind, since, now)

    async def _look(self, temporal: Client, task_queue: str) -> None:
        self._looked_at = time.time()
        self._has_rows = await self._database.read(connection_queues.has_any, task_queue) or self._has_rows
        if self._has_rows and (stopped := await self._database.read(queued_time.about_to_start, task_queue)):
            await self._database.write(queued_time.keep_stopped, stopped)
        for run_id in await self._database.read(queued_time.overdue, task_queue):
            if run_id not in self._reminded:
                self._reminded[run_id] = await _signal(temporal, run_id, DUE_SIGNAL)

    async def _call_next(self, temporal: Client, task_queue: str) -> None:
        if left := list(self._left):
            self._recent_starts.update(await self._database.write(connection_queues.remove, left))
            del self._left[: len(left)]
        here = {key: list(limiter.waiters) for key, limiter in list(self._limiters.items())}
        progress = Progress(
            signalled=self._signalled,
            waiting=[waiter.ticket for waiters in here.values() for waiter in waiters if waiter.ticket],
            room={key: MOST_WAITERS - len(waiters) for key, waiters in here.items()},
            most=MOST_WAITERS,
            recent_starts=Counter(self._recent_starts.values()),
        )
        calls = await self._database.write(connection_queues.call, task_queue, progress)
        self._crowded, self._has_rows, self._signalled = calls.crowded, calls.has_rows, []
        self._left += calls.absent
        for workflow_id, ticket in calls.called:
            is_there = await _signal(temporal, workflow_id, call_signal(ticket))
            (self._signalled if is_there else self._left).append(ticket)


async def _signal(temporal: Client, workflow_id: str, name: str) -> bool:
    """Returns False if the workflow has ended."""
    with contextlib.suppress(MissingError), plain_rpc_errors():
        await temporal.get_workflow_handle(workflow_id).signal(name, rpc_timeout=RPC_TIMEOUT)
        return True
    return False
