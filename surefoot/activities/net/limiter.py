"""Decides when a request on a connection may start: by its limits, and after a rate limit or an outage."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeAlias

from surefoot.activities.net.semaphore import SemaphoreUser
from surefoot.activities.net.shared_limiter import SharedLimiter
from surefoot.flow.connection_health import Setback, is_unavailable
from surefoot.flow.errors import Code, StepError
from surefoot.flow.steps.connection import Connection
from surefoot.store.limiters import LINGER_SECONDS, Limits

Probe: TypeAlias = Callable[[], Awaitable[bool]]
"""Makes a read, and returns whether the API is up."""

_LEAST_WAIT_SECONDS = 0.1
_WAIT_HINT = "`surefoot connections list` shows the wait, and `connections reset` ends it. Resume the run after that."


class Limiter:
    """One flow's use of a connection, under that flow's settings.

    Hold `request` around a request. An export, which claims a record between the two, uses its parts: `turn`, then
    `observe`. It also holds `claim_slot` from the claim until the outcome is stored.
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

    @contextlib.asynccontextmanager
    async def request(
        self,
        probe: Probe | None = None,
        deadline: float = math.inf,
        usual_wait: float | None = None,
        run_id: str | None = None,
    ) -> AsyncIterator[None]:
        async with self.turn(probe, deadline, run_id):
            began = time.time()
            try:
                yield
            except StepError as error:
                await self.observe(began, error, usual_wait, run_id)
                raise
            await self.observe(began)

    @contextlib.asynccontextmanager
    async def turn(
        self, probe: Probe | None = None, deadline: float = math.inf, run_id: str | None = None
    ) -> AsyncIterator[None]:
        """Holds a slot. Raises StepError as soon as the connection is known to wait past `deadline`.

        A connection that is down has one slot after each wait. Without a `probe`, whoever gets it finds out.
        """
        while True:
            await self._acquire(deadline)
            try:
                if not (probe and self.is_down) or await self._is_up(probe, run_id):
                    yield
                    return
            finally:
                self.slot.release()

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

    async def _acquire(self, deadline: float) -> None:
        if deadline == math.inf:
            return await self.slot.acquire()
        try:
            async with asyncio.timeout(None) as timeout:
                self._shared.deadlines[timeout] = deadline
                await self.slot.acquire()
        except TimeoutError:
            raise self._wait_too_long() from None
        finally:
            del self._shared.deadlines[timeout]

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
