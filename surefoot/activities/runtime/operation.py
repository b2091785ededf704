"""What a step type that calls out has to supply. Attempts, retries and the ledger are done for it."""

import contextlib
import math
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from sqlalchemy import Connection

from surefoot.activities.net.limiter import Limiter, Probe
from surefoot.activities.runtime.context import StepContext, encode
from surefoot.activities.runtime.limiting import limited
from surefoot.flow.plan import Effect, StepStatus
from surefoot.flow.steps import EffectStep
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.flow.values import Json
from surefoot.protocol import StepResult
from surefoot.store import steps
from surefoot.store.ledger import LedgerEntry


class Preview(NamedTuple):
    """A write as a dry run shows it. The runtime masks it."""

    method: str
    url: str | None
    body: Json


class Operation:
    """Built for each attempt, with every expression evaluated, so that a bad one fails before anything is sent."""

    timeout: float
    raw_reply: bytes | None = None
    status_code: int | None = None  # of the reply, once there is one
    verify_after: float | None = None  # the pause before `verify`, for an operation that has one
    fingerprint = ""  # of the request, where its idempotency key depends on that
    attempts: Callable[[], list[Json]] = list  # those so far, this one included
    note: Json = None  # what it has signed, which is stored with its claim
    remember: Callable[[Json], Awaitable[None]]  # stores a note that is made only during `send`
    url, method = "", ""  # of an HTTP request
    is_repeat = False  # it goes under the key of a request that may have arrived
    probe: Probe | None = None  # of its connection
    looks_up = False  # whether it has `look_up`
    lists_attempts = False  # whether its output has `retries`

    def __init__(self, context: StepContext[EffectStep]) -> None:
        self._context, self.clock = context, context.clock
        # An operation may be sent again, while in doubt, with the same `repeat_key` and within `repeat_window`.
        self.repeat_key = "declared" if context.step.actual_effect is Effect.IDEMPOTENT else None
        self.repeat_window = math.inf
        self.is_redo = context.generation > 0  # the same write was made before, and an undo has made that obsolete
        self.closing = contextlib.ExitStack()  # for what must stay open until the attempt is stored

    def describe(self) -> str | None:
        """One line for the log, such as the method and URL."""
        return None

    def contents(self) -> str:
        """What else the request held, such as its headers and body. Only the console shows it."""
        return ""

    def preview(self) -> Preview:
        method, _, url = (self.describe() or self._context.step.type.upper()).partition(" ")
        return Preview(method, url or None, self.contents() or None)

    def limiter(self, default: ConnectionSettings | None = None) -> Limiter | None:
        """Its connection's limiter. If it has no connection, `default` gives the settings of one for its origin."""
        return None

    def slot(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Held around `send`. The wait for it does not count toward `timeout`."""
        return limited(self._context, self.limiter(), self.probe)

    async def prepare(self, earlier: LedgerEntry | None) -> None:
        """Runs before a write is claimed, and must change nothing at the other end. Signing goes here."""

    async def look_up(self, earlier: LedgerEntry) -> Json | None:
        """Like `verify`, but asks by the signature that an earlier attempt stored in its note."""
        raise NotImplementedError

    async def send(self, deadline: float) -> Json:
        """Makes one try and returns the output, or raises StepError. Nothing may leave after `deadline`."""
        raise NotImplementedError

    async def send_timed(self, deadline: float) -> Json:
        context = self._context
        with context.services.quick_steps.timing(context.run.definition, context.call.step):
            return await self.send(deadline)

    async def verify(self) -> Json | None:
        """The output if the write is found, None if it is not, or StepError if that cannot be told."""
        raise NotImplementedError

    def with_attempts(self, output: Json, attempts: list[Json]) -> Json:
        return output | {"retries": attempts} if self.lists_attempts else output

    def save(self, connection: Connection, output: Json, in_attempt: int) -> tuple[StepResult, bytes]:
        """Stores a success, in the transaction that ends the attempt. Returns the output as stored, for the ledger."""
        place, data = self._context.place, encode(output)
        steps.update(connection, place, in_attempt=in_attempt, status=StepStatus.SUCCEEDED, error=None, output=data)
        return StepResult(), data
