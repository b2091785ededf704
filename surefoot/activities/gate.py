"""One worker's way onto one connection: it leases slots from the database, and deals them out here."""

import asyncio
import contextlib
import time
import uuid
from collections import deque
from collections.abc import Callable

from surefoot.exceptions import UnavailableError
from surefoot.flow.steps.connection import Connection
from surefoot.store import throttles
from surefoot.store.database import Database
from surefoot.store.throttles import LEASE_SECONDS, Report, Throttle

_RENEW_SECONDS = 0.25
_CONTESTED_RENEW_SECONDS = 0.05
_BRISK_SECONDS = 0.5
_LEAST_WAIT_SECONDS = 0.1


class Turnstile:
    """A semaphore whose capacity changes. First come, first served."""

    def __init__(self, has_room: Callable[[int], bool], on_wait: Callable[[], None]) -> None:
        self.inside = 0
        self._has_room, self._on_wait = has_room, on_wait
        self._waiting: deque[asyncio.Future[None]] = deque()

    @property
    def demand(self) -> int:
        return self.inside + len(self._waiting)

    async def __aenter__(self) -> None:
        if not self._waiting and self._has_room(self.inside):
            self.inside += 1
            return
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        self._on_wait()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self.inside -= 1
        self.admit()

    def admit(self) -> None:
        while self._waiting and (self._waiting[0].cancelled() or self._has_room(self.inside)):
            if not (turn := self._waiting.popleft()).cancelled():
                self.inside += 1
                turn.set_result(None)


class Gate:
    """Hold `slot` around a request, and `doubt` from an export's claim until its outcome is stored."""

    def __init__(self, database: Database, name: str, origin: str, settings: Connection) -> None:
        self.settings = settings
        self.wait_until = 0.0
        self.is_brisk = False  # a slot is never long in coming
        self.slot = Turnstile(self._has_slot, self._keep_lease)
        self.doubt = Turnstile(lambda inside: inside < 2 * self._usable_slots(), self._keep_lease)
        self._database, self._key, self._holder = database, (name, origin), uuid.uuid4().hex
        self._slots, self._share, self._leased_until = 0, 1.0, 0.0
        self._next_start, self._successes, self._is_recovering = 0.0, 0, False
        self._shared_wait_until = 0.0
        self._keeper: asyncio.Task[None] | None = None
        self._news = asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None

    @property
    def closed_until(self) -> float:
        """By a back-off, or by its `rate` once the request that was let in has had its turn."""
        return max(self.wait_until, 0 if self.slot.inside else self._next_start)

    def succeeded(self, began: float) -> None:
        self.is_brisk = time.time() - began < _BRISK_SECONDS and not self._is_recovering and self.settings.rate is None
        if self._is_recovering and began >= self.wait_until:
            self._successes += 1
            self._news.set()

    async def strike(self, began: float, asked: float | None) -> None:
        """Everything on the connection waits, from this moment."""
        report = self._report()._replace(knows_wait_until=began)
        asked = None if asked is None else max(asked, _LEAST_WAIT_SECONDS)
        if began >= self.wait_until:  # until the database has said for how long
            self.wait_until = time.time() + min(asked or self.settings.recover_after, 1)
        self._slots, self._successes, self._is_recovering, self.is_brisk = min(self._slots, 1), 0, True, False
        self._hear(await self._database.write(throttles.strike, *self._key, report, asked, self.settings.recover_after))

    async def close(self) -> None:
        if self._keeper:
            self._news.set()
            await asyncio.wait([self._keeper], timeout=1)
        if self._keeper:
            self._keeper.cancel()

    def _usable_slots(self) -> int:
        now = time.time()
        if now < self.wait_until:
            self._wake_at(self.wait_until)
        return self._slots if self.wait_until <= now < self._leased_until else 0

    def _has_slot(self, in_flight: int) -> bool:
        if in_flight >= self._usable_slots():
            return False
        if self.settings.rate:
            if (now := time.time()) < self._next_start:
                self._wake_at(self._next_start)
                return False
            self._next_start = now + 1 / (self.settings.rate * self._share)
        return True

    def _wake_at(self, moment: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm = asyncio.get_running_loop().call_later(max(moment - time.time(), 0.001), self._admit)

    def _admit(self) -> None:
        self.doubt.admit()
        self.slot.admit()

    def _keep_lease(self) -> None:
        self._keeper = self._keeper or asyncio.create_task(self._renew_while_wanted())

    def _report(self) -> Report:
        wanted = min(max(self.slot.demand, self.doubt.demand), self.settings.concurrency)
        counts = wanted, max(self.slot.inside, self._slots), self._successes
        return Report(self._holder, self.settings.concurrency, *counts, self._next_start, self._shared_wait_until)

    async def _renew_while_wanted(self) -> None:
        try:
            while True:
                self._admit()
                report, self._successes = self._report(), 0
                if not report.wanted:
                    self._slots = 0
                    self.is_brisk = False
                pause = _RENEW_SECONDS
                with contextlib.suppress(UnavailableError):  # the lease runs out, and nothing new is sent
                    pause = await self._renew(report)
                if not (report.wanted or self._report().wanted):
                    return
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), pause if report.wanted else 0)
                self._news.clear()
        finally:
            self._keeper = None

    async def _renew(self, report: Report) -> float:
        """Returns how soon to do it again."""
        asked_at = time.time()
        throttle, slots = await self._database.write(throttles.renew, *self._key, report)
        self._slots, self._leased_until = slots, asked_at + LEASE_SECONDS
        self._share = max(slots, 1) / throttle.current
        if slots and not report.in_use:
            self._next_start = max(self._next_start, throttle.next_start)
        self._hear(throttle)
        return _CONTESTED_RENEW_SECONDS if len(throttle.leases) > 1 else _RENEW_SECONDS

    def _hear(self, throttle: Throttle) -> None:
        self._shared_wait_until = throttle.wait_until
        self.wait_until = max(self.wait_until, throttle.wait_until)
        self._is_recovering = throttle.current < throttle.target or throttle.strikes > 0
        self._admit()
