"""One worker's share of a connection: the slots that it leases from the database, and the waits stored there."""

import asyncio
import contextlib
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Protocol

from surefoot.activities.net.semaphore import ResizableSemaphore
from surefoot.activities.net.waiter import Waiter
from surefoot.exceptions import UnavailableError
from surefoot.flow.connection_health import Health, Setback
from surefoot.store import limiters
from surefoot.store.database import Database
from surefoot.store.limiters import LEASE_SECONDS, LastStart, LimiterState, Limits, Report, shared_callers, strictest

_RENEW_SECONDS = 0.25
_CONTESTED_RENEW_SECONDS = 0.05
_FAST_SECONDS = 0.5


class User(Protocol):
    """One flow's use of the connection."""

    limits: Limits

    @property
    def is_in_use(self) -> bool: ...


class SharedLimiter:
    """Shared by one worker's limiters of the same name and origin. It keeps to the strictest limits in use."""

    def __init__(self, database: Database, name: str, origin: str) -> None:
        self.limits = strictest(())
        self.is_fast = False
        self.is_down, self.last_seen_down = False, 0.0
        self.key, self.last_start = (name, origin), LastStart()
        self.waiters: Counter[Waiter] = Counter()  # with how many of its requests each waits here
        self.gives_up: dict[asyncio.Timeout, Callable[[], bool]] = {}  # is asked whenever the database has answered
        self.slot = ResizableSemaphore(self._has_slot, self._keep_lease)
        self.claim_slot = ResizableSemaphore(lambda inside: inside < 2 * self._usable_slots(), self._keep_lease)
        self._database, self._holder = database, uuid.uuid4().hex
        self._limiters: set[User] = set()  # in use, or used since the last report
        self._slots, self._share, self._leased_until = 0, 1.0, 0.0
        self._next_starts: dict[float, float] = {}  # by rate
        self._successes, self._is_recovering = 0, False
        self._shared_wait_until = 0.0
        self._own_wait_until = 0.0  # from the moment of a rate limit until the database has said for how long
        self._exchange = asyncio.Lock()  # so that an older state from the database never replaces a newer one
        self._renewal: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None

    @property
    def wait_until(self) -> float:
        return max(self._shared_wait_until, self._own_wait_until)

    def join(self, limiter: User) -> None:
        if limiter in self._limiters:
            return
        self._limiters.add(limiter)
        if (limits := strictest([self.limits, limiter.limits])) != self.limits:
            self.limits, self.is_fast = limits, False
            if self._renewal:
                self._changed.set()

    @contextlib.contextmanager
    def waiting(self, waiter: Waiter) -> Iterator[None]:
        self.waiters[waiter] += 1
        try:
            yield
        finally:
            self.waiters[waiter] -= 1
            if not self.waiters[waiter]:
                del self.waiters[waiter]

    def runs_behind_others(self) -> Iterator[str]:
        for waiter in self.waiters if self.last_start.runs else ():
            yield from waiter.runs[shared_callers(waiter.runs, self.last_start.runs) :]

    def next_start(self, rate: float | None) -> float:
        return self._next_starts.get(rate, 0) if rate else 0

    def answered(self, began: float) -> None:
        self.is_fast = time.time() - began < _FAST_SECONDS and not self._is_recovering and self.limits.rate is None
        if self._is_recovering and began >= self.wait_until:
            self._successes += 1
            self.is_down = False
            self._changed.set()

    async def record(self, setback: Setback, began: float) -> None:
        self._is_recovering, self.is_fast = True, False
        if setback.is_rate_limit and began >= self.wait_until:
            self._own_wait_until = time.time() + min(setback.asked or setback.recover_after, 1)
        async with self._exchange:
            with contextlib.suppress(UnavailableError):  # the request's own outcome must still be stored
                self._adopt(await self._database.write(limiters.record, *self.key, self._take_report(), setback, began))

    async def close(self) -> None:
        if self._renewal:
            self._changed.set()
            await asyncio.wait([self._renewal], timeout=1)
        if self._renewal:
            self._renewal.cancel()

    def _usable_slots(self) -> int:
        now = time.time()
        if now < self.wait_until:
            self._wake_at(self.wait_until)
        return min(self._slots, self.limits.concurrency) if self.wait_until <= now < self._leased_until else 0

    def _has_slot(self, in_flight: int) -> bool:
        if in_flight >= self._usable_slots():
            return False
        if self.limits.rate:
            if (now := time.time()) < (next_start := self.next_start(self.limits.rate)):
                self._wake_at(next_start)
                return False
            # A laxer rate counts this request too, since it may take over before the next.
            for rate in filter(None, [self.limits.rate, *(limiter.limits.rate for limiter in self._limiters)]):
                self._next_starts[rate] = now + 1 / (rate * self._share)
        return True

    def _wake_at(self, moment: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(max(moment - time.time(), 0.001), self._admit)

    def _admit(self) -> None:
        self.claim_slot.admit()
        self.slot.admit()

    def _keep_lease(self) -> None:
        self._renewal = self._renewal or asyncio.create_task(self._renew_while_wanted())

    def _wanted(self) -> int:
        return min(max(self.slot.demand, self.claim_slot.demand), self.limits.concurrency)

    def _take_report(self) -> Report:
        counts, self._successes = (self._wanted(), max(self.slot.inside, self._slots), self._successes), 0
        limits = {limiter.limits for limiter in self._limiters}
        return Report(self._holder, limits, *counts, dict(self._next_starts), self._shared_wait_until, self.last_start)

    async def _renew_while_wanted(self) -> None:
        try:
            while True:
                self._admit()
                async with self._exchange:
                    report, pause = self._take_report(), _RENEW_SECONDS
                    if not report.wanted:
                        self._slots = 0
                        self.is_fast = False
                    with contextlib.suppress(UnavailableError):  # the lease runs out, and nothing new is sent
                        pause = await self._renew(report)
                if not (report.wanted or self._wanted() or self._successes):
                    return
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), pause if report.wanted else 0)
                self._changed.clear()
        finally:
            self._renewal, self._slots = None, 0
            self._shared_wait_until = 0  # someone may reset it while this worker is not asking

    async def _renew(self, report: Report) -> float:
        """Returns how soon to do it again."""
        asked_at, idle = time.time(), [limiter for limiter in self._limiters if not limiter.is_in_use]
        state, slots = await self._database.write(limiters.renew, *self.key, report)
        self._slots, self._leased_until = slots, asked_at + LEASE_SECONDS
        self._share = max(slots, 1) / state.current
        for rate, next_start in state.next_starts.items():
            if rate != self.limits.rate or not report.in_use:  # or it is keeping its own share of that pace
                self._next_starts[rate] = max(self.next_start(rate), next_start)
        self._limiters -= {limiter for limiter in idle if not limiter.is_in_use}
        self.limits = strictest([*state.limits, *(limiter.limits for limiter in self._limiters)])
        self._adopt(state)
        return _CONTESTED_RENEW_SECONDS if len(state.leases) > 1 else _RENEW_SECONDS

    def _adopt(self, state: LimiterState) -> None:
        if state.wait_until > self._shared_wait_until:  # a success from before this wait must not end it
            self._successes = 0
        self._shared_wait_until, self._slots = state.wait_until, min(self._slots, state.current)
        self._is_recovering = state.current < state.target or state.health != Health()
        self.is_down = state.is_down and not self._successes
        if self.is_down and state.wait_until > time.time():
            self.last_seen_down = time.time()
        self.last_start = max(self.last_start, state.last_start)
        self._admit()
        for timeout, gives_up in self.gives_up.items():
            if gives_up() and not timeout.expired():
                timeout.reschedule(0)
