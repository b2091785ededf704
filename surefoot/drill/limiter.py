"""A connection's limiter whose waits are counted, and not sat out."""

import math
import time

from surefoot.activities.net.limiter import Limiter
from surefoot.activities.net.shared_limiter import SharedLimiter
from surefoot.activities.net.waiter import Waiter
from surefoot.drill.clock import REAL_LIMIT_SECONDS, DrillClock
from surefoot.flow.connection_health import Health, Setback, after_setback
from surefoot.flow.steps.connection import Connection
from surefoot.store.database import Database


class DrillLimiter(Limiter):
    def __init__(self, database: Database, name: str, origin: str, settings: Connection, clock: DrillClock) -> None:
        super().__init__(SharedLimiter(database, name, origin), settings.model_copy(update={"rate": None}))
        self._clock, self._health = clock, Health()
        self._opens_at = 0.0  # in counted seconds since the run began
        self._wait_began = self._last_seen_down = 0.0  # in real time
        self._is_closed = False  # until after the run's limit

    @property
    def is_down(self) -> bool:
        return self._health.is_down

    def was_down_since(self, moment: float) -> bool:
        return self._last_seen_down >= moment or (self._is_closed and self.is_down)

    async def _acquire(self, waiter: Waiter, deadline: float) -> None:
        line = self._clock.timeline()
        if deadline < math.inf and (self._is_closed or self._opens_at - self._clock.start_of(line) >= line.limit):
            raise self._wait_too_long()
        await super()._acquire(waiter, deadline)
        if (wait := self._opens_at - self._clock.start_of(line) - line.at) > 0:
            self._clock.advance(line, wait)

    def _answered(self, began: float) -> None:
        if began > self._wait_began:
            self._health = Health()
        super()._answered(began)

    async def _record(self, setback: Setback, began: float) -> None:
        self._health, wait = after_setback(self._health, setback, is_fresh=began > self._wait_began)
        if not wait:
            return
        line, self._wait_began = self._clock.timeline(), time.time()
        self._last_seen_down = time.time() if self.is_down else self._last_seen_down
        # A request that was in flight beside the first has the same counted start, so their waits overlap.
        self._opens_at = max(self._opens_at, self._clock.start_of(line) + line.at + wait)
        # An export then defers its records, just as it does when the real wait outlasts the run.
        self._is_closed = self._opens_at >= self._clock.start_of(line) + line.limit
        await super()._record(Setback(True, 0, asked=2 * REAL_LIMIT_SECONDS if self._is_closed else 0.001), began)
