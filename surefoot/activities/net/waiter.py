"""Who waits for a connection on a worker, and when that wait is too long to keep a worker's slot for."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from surefoot.store.limiters import LastStart, Limits

PATIENCE_SECONDS = 3  # a shorter wait costs less here than the trips through the connection's queue
MOST_WAITERS = 100  # for each connection. A worker has 1,000 slots


@dataclass(eq=False)
class Waiter:
    """One activity's use of connections."""

    runs: tuple[str, ...] = ()  # the ids of its run's callers, outermost first, and then its run's own
    patience: float = math.inf  # for its first slot. It always waits for the later ones, since it has begun its work
    ticket: str = ""  # with which it was called from a queue. It then stays, unless the connection closes again
    has_queue: Callable[[tuple[str, str]], bool] = lambda key: False
    on_start: Callable[[], None] = lambda: None
    started_at: float | None = None
    arrived_at: float = field(default_factory=time.time)

    @property
    def run_id(self) -> str | None:
        return self.runs[-1] if self.runs else None

    @property
    def has_started(self) -> bool:
        return self.started_at is not None

    @property
    def may_leave(self) -> bool:
        return self.patience < math.inf and not self.has_started

    def start(self) -> None:
        if not self.has_started:
            self.started_at = time.time()
            self.on_start()


@dataclass(eq=False)
class MustWaitError(Exception):
    """The attempt would have to wait for a connection's limit, and has sent nothing."""

    key: tuple[str, str]  # the connection's name and origin
    limits: Limits
    last_start: LastStart  # of the request before it, which may have yet to start
