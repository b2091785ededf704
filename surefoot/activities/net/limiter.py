"""Decides when a request on a connection may start: by its limits, and after a rate limit or an outage."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeAlias

from surefoot.activities.net.semaphore import SemaphoreUser
from surefoot.activities.net.shared_limiter import SharedLimiter
from surefoot.activities.net.waiter import MOST_WAITERS, MustWaitError, Waiter
from surefoot.flow.connection_health import Setback, is_unavailable
from surefoot.flow.errors import Code, StepError
from surefoot.flow.steps.connection import Connection
from surefoot.store.limiters import LINGER_SECONDS, LastStart, Limits

Probe: TypeAlias = Callable[[], Awaitable[bool]]
"""Makes a read, and returns whether the API is up."""

_LEAST_WAIT_SECONDS = 0.1
_WAIT_HINT = "`surefoot connections list` shows the wait, and `connections reset` ends it. Resume the run after that."


class Limiter:
    """One flow's use of a connection, under that flow's settings.

    Hold `request` around a request. An export, which claims a record between the two, uses its parts: `turn`, then
    `observe`. It also holds `claiming` from the claim until the outcome is stored.
    """

    def __init__(self, shared: SharedLimiter, settings: Connection) -> None:
        self.settings, self.limits = settings, Limits(settings.concurrency, settings.rate)
        self.slot = SemaphoreUser(shared.slot, lambda: shared.join(self))
        self.claim_slot = SemaphoreUser(shared.claim_slot, lambda: shared.join(self))
        self._shared = shared

    @property
    def is_in_use(self) -> bool:
        return bool(self.slot.demand or self.claim_slot.demand)

    @property
    def is_fast(self) -> bool:
        """Whether slots have lately come free within a moment."""
        return self._shared.is_fast and self.limits.rate is None

    @is_fast.setter
    def is_fast(self, is_fast: bool) -> None:
        self._shared.is_fast = is_fast

    @property
    def wait_until(self) -> float:
        return self._shared.wait_until

    @property
    def closed_until(self) -> float:
        """The time before which no request can start, because of a back-off or a `rate`."""
        shared = self._shared
        if shared.slot.inside:
            return self.wait_until
        # Another flow's rate lapses when that flow is done, so only a short wait for it is certain.
        by_others = min(shared.next_start(shared.limits.rate), time.time() + LINGER_SECONDS)
        return max(self.wait_until, shared.next_start(self.limits.rate), by_others)

    @property
    def is_down(self) -> bool:
        return self._shared.is_down

    def was_down_since(self, moment: float) -> bool:
        return self._shared.last_seen_down >= moment

    def turns_away(self, waiter: Waiter) -> bool:
        """Whether one that has just come must go to the connection's queue, behind those that came earlier."""
        shared = self._shared
        if waiter.ticket or not waiter.may_leave:
            return False
        ahead = len(shared.waiters) - self.is_awaited_by(waiter)
        is_slow = self.limits.rate is not None and ahead / self.limits.rate > waiter.patience
        return waiter.has_queue(shared.key) or ahead >= MOST_WAITERS or is_slow

    def outlasts(self, waiter: Waiter) -> bool:
        """Whether one that waits here has waited too long, or is known to have to."""
        since = time.time() if waiter.ticket else waiter.arrived_at
        return waiter.may_leave and max(self.closed_until, time.time()) > since + waiter.patience

    def is_awaited_by(self, waiter: Waiter) -> bool:
        return waiter in self._shared.waiters

    def must_wait(self, waiter: Waiter) -> MustWaitError:
        shared = self._shared
        ahead = [LastStart(time.time(), one.runs) for one in shared.waiters if one.arrived_at < waiter.arrived_at]
        return MustWaitError(shared.key, self.limits, ahead[-1] if ahead else shared.last_start)

    @contextlib.asynccontextmanager
    async def request(
        self, waiter: Waiter, probe: Probe | None, deadline: float = math.inf, usual_wait: float | None = None
    ) -> AsyncIterator[None]:
        async with self.turn(waiter, probe, deadline):
            began = time.time()
            try:
                yield
            except StepError as error:
                await self.observe(began, error, usual_wait, waiter.run_id)
                raise
            await self.observe(began)

    @contextlib.asynccontextmanager
    async def turn(self, waiter: Waiter, probe: Probe | None, deadline: float = math.inf) -> AsyncIterator[None]:
        """Holds a slot. With a `deadline` it raises StepError as soon as the connection is known to wait past that,
        and MustWaitError if the waiter belongs in the connection's queue.

        A connection that is down has one slot after each wait. Without a `probe`, whoever gets it finds out.
        """
        while True:
            await self._acquire(waiter, deadline)
            try:
                self._shared.last_start = LastStart(time.time(), waiter.runs)
                if not (probe and self.is_down) or await self._is_up(probe, waiter.run_id):
                    waiter.start()
                    yield
                    return
            finally:
                self.slot.release()

    @contextlib.asynccontextmanager
    async def claiming(self, waiter: Waiter) -> AsyncIterator[None]:
        with self._shared.waiting(waiter):
            await self.claim_slot.acquire()
        try:
            yield
        finally:
            self.claim_slot.release()

    async def observe(
        self, began: float, error: StepError | None = None, usual_wait: float | None = None, run_id: str | None = None
    ) -> None:
        """Learns from a request that still holds its slot, so that no other starts before the lesson is shared.

        `usual_wait` is for a rate limit that names no wait, on a connection that does not set `recover_after`.
        """
        if error and self.waits_out(error):
            named = error.retry_after is not None or "recover_after" in self.settings.model_fields_set
            asked = error.retry_after if named else usual_wait
            asked = None if asked is None else max(asked, _LEAST_WAIT_SECONDS)
            await self._record(Setback(True, self.settings.recover_after, asked=asked), began)
        elif error and is_unavailable(error):
            await self._record_unavailable(began, run_id)
        elif error is None or error.status is not None:
            self._answered(began)

    def waits_out(self, error: StepError) -> bool:
        """Whether this is a rate limit that holds back the connection. An export then sends the request again."""
        return error.is_rate_limit and self.settings.auto_recover and not (error.maybe_applied or error.is_final)

    async def _acquire(self, waiter: Waiter, deadline: float) -> None:
        shared = self._shared
        if deadline == math.inf:
            with shared.waiting(waiter):
                return await self.slot.acquire()
        if self.turns_away(waiter):
            raise self.must_wait(waiter)
        seconds_left = max(deadline - time.time(), 0)

        def outlasts_run() -> bool:
            return self.wait_until > time.time() + seconds_left

        try:
            async with asyncio.timeout(None) as timeout:
                shared.gives_up[timeout] = lambda: outlasts_run() or self.outlasts(waiter)
                with shared.waiting(waiter):
                    await self.slot.acquire()
        except TimeoutError:
            is_final = outlasts_run() or not waiter.may_leave
            raise (self._wait_too_long() if is_final else self.must_wait(waiter)) from None
        finally:
            del shared.gives_up[timeout]

    def _wait_too_long(self) -> StepError:
        code, state = (Code.NETWORK_ERROR, "down") if self.is_down else (Code.HTTP_ERROR, "rate limited")
        message = f"This attempt was not sent: the connection is {state}, and waits until after the run's limit"
        return StepError(code, message, _WAIT_HINT, is_rate_limit=not self.is_down)

    async def _is_up(self, probe: Probe, run_id: str | None) -> bool:
        began = time.time()
        if is_up := await probe():
            self._answered(began)
        else:
            await self._record_unavailable(began, run_id)
        return is_up

    async def _record_unavailable(self, began: float, run_id: str | None) -> None:
        if self.settings.down_after or self.is_down:
            await self._record(
                Setback(False, self.settings.recover_after, self.settings.down_after, run_id=run_id), began
            )

    def _answered(self, began: float) -> None:
        self._shared.answered(began)

    async def _record(self, setback: Setback, began: float) -> None:
        self._shared.join(self)
        await self._shared.record(setback, began)

    async def close(self) -> None:
        await self._shared.close()
