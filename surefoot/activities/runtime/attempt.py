"""One attempt of a step that calls out. It is recorded and made once, and Temporal does any retrying."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast

from sqlalchemy import Connection
from temporalio import activity
from temporalio.exceptions import ApplicationError

from surefoot.activities.net.waiter import MustWaitError
from surefoot.activities.runtime import queueing, spans, withholding
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.failures import describe_fault, step_failure, stop_error
from surefoot.activities.runtime.heartbeats import Heartbeats
from surefoot.activities.runtime.operation import Operation
from surefoot.activities.runtime.retrying import decide_retry
from surefoot.activities.runtime.services import Services
from surefoot.activities.runtime.verification import LOST_WORKER
from surefoot.activities.runtime.writes import Write
from surefoot.exceptions import UnavailableError
from surefoot.flow import values
from surefoot.flow.errors import LEFT_UNDONE, Code, Failure, StepError
from surefoot.flow.plan import Effect, StepStatus
from surefoot.flow.steps import EffectStep
from surefoot.flow.values import Json
from surefoot.logs import get_logger
from surefoot.protocol import HEARTBEAT_SECONDS, StepCall, StepResult, StopReason, Ticket
from surefoot.store import attempts, runs, sealing, steps
from surefoot.store.attempts import AttemptRow

log = get_logger(__name__)
T = TypeVar("T")
Prepare: TypeAlias = Callable[[StepContext[Any]], Operation]
_REQUEST_CHARACTERS = 4_000
_INLINE_PATIENCE_SECONDS = 0.25  # with a busy connection


def effect_activity(name: str, prepare: Prepare, services: Services) -> Callable[..., Awaitable[Any]]:
    @activity.defn(name=name)
    async def run(call: StepCall) -> StepResult | Ticket:
        with services.queues.redeeming(call.ticket):
            result = await with_heartbeats(services.database.write(begin_attempt, services, call, prepare), services)
            if isinstance(attempt := result, Attempt):
                try:
                    result = await with_heartbeats(attempt.make(), services, attempt.is_writing, call.run.id)
                except MustWaitError as wait:
                    return await with_heartbeats(queueing.join_queue(attempt.context, wait), services)
        assert not isinstance(result, Attempt)
        if isinstance(result, ApplicationError):
            raise result
        return result

    return run


async def with_heartbeats(
    call: Awaitable[T], services: Services, is_writing: Callable[[], bool] = lambda: False, run_id: str | None = None
) -> T:
    """Heartbeats while `call` runs. Cancellation does not cut off a write, whose outcome would then be unknown."""
    task, heartbeats = services.start_attempt(call), Heartbeats(services.real_database, run_id)
    while not task.done():
        try:
            if not (await asyncio.wait([task], timeout=HEARTBEAT_SECONDS))[0]:
                await heartbeats.beat_if_due()
        except asyncio.CancelledError:
            if not is_writing():
                task.cancel()
                raise
    if task.cancelled():
        raise stop_error(StopReason.INTERRUPTED, "The worker was stopped during the attempt")
    return task.result()


def begin_attempt(
    connection: Connection, services: Services, call: StepCall, prepare: Prepare, *, only_first: bool = False
) -> "Attempt | StepResult | ApplicationError":
    """A failure is returned, not raised, so that its record is committed."""
    context: StepContext[EffectStep] = StepContext(services, connection, call)
    row = context.begin()
    if row and row.status == StepStatus.SUCCEEDED:
        return StepResult()
    if row and only_first:
        return stop_error(StopReason.INTERRUPTED, "The step has had its first attempt")
    write = None if context.step.actual_effect is Effect.READ else Write(context)
    output = write.applied_output if write else None
    if not (output or row):
        output = context.earlier_output()
    if output is not None:
        if row:
            steps.update(connection, context.place, status=StepStatus.SUCCEEDED, error=None, output=output)
        else:
            context.reuse(output)
        return StepResult()
    earlier = attempts.of_page(connection, context.place, call.page) if row else ()
    attempt = Attempt(context, write, earlier, row.attempts + 1 if row else 1, is_first=row is None)
    return attempt.begin(connection, prepare) or attempt


@dataclass
class Attempt:
    context: StepContext[EffectStep]
    write: Write | None
    earlier: Sequence[AttemptRow]  # of the same page
    overall_number: int  # among all pages
    is_first: bool = True  # the step's row was made for it

    def __post_init__(self) -> None:
        self._number = len(self.earlier) + 1
        self._rule = self.context.step.retry_rule
        self._first_started = self.earlier[0].started_at if self.earlier else time.time()
        if self.context.call.ticket:
            self._first_started += queueing.seconds_between(self.earlier)
        self._waited_ms = self.earlier[-1].next_wait_ms or 0 if self.earlier else 0
        self.operation: Operation | None = None
        self._is_undisputed = False
        never_sent = self.write is not None and self.write.entry is None  # so the lost attempts do not count
        elapsed = time.time() - self._first_started
        self._has_attempt = self._rule.allows_attempt(1 if never_sent else self._number, elapsed)

    def is_writing(self) -> bool:
        return self.write is not None and self.write.has_claimed

    def begin(self, connection: Connection, prepare: Prepare) -> ApplicationError | None:
        context = self.context
        if self.earlier and (final := self._final_failure(connection, self.earlier[-1])):
            return step_failure(final)
        if not self.is_first:
            steps.update(connection, context.place, attempts=self.overall_number)
        attempts.begin(connection, context.place, context.call.page, self._number, self._waited_ms)
        if self.write and (entry := self.write.entry) and entry.repeat_key:
            context.now = entry.work_time  # the same key must go with the same request, in a resumed run too
            context.fingerprint = entry.fingerprint if entry.stored.state.in_doubt else None
        try:
            context.load_names()
            context.load_secrets()
            with context.noting_nulls():
                self.operation = prepare(context)
            self.operation.attempts = lambda: self._list(None)
            if self.write and context.run.is_dry:
                withholding.note(connection, context, self.operation.preview())
                raise StepError(Code.NOT_SENT, "A dry run makes no write")
        except StepError as error:
            with context.span(self._number) as span:
                if error.code not in LEFT_UNDONE:
                    span.fail(error.code)
            return self._fail(connection, error)
        return None

    def _final_failure(self, connection: Connection, previous: AttemptRow) -> Failure | None:
        """Returns the failure that ends the step if the previous attempt was the last allowed, else None."""
        if previous.error and previous.next_wait_ms is None:
            return cast(Failure, previous.error)
        goes_on = self.write.can_go_on(has_attempt=self._has_attempt) if self.write else self._has_attempt
        error = previous.error or Failure(Code.TIMEOUT, LOST_WORKER, "Look in the worker's log for why it stopped.")
        if self.write and not goes_on:
            error = self.write.settle_failure(connection, error)
        if previous.ended_at is None:
            self._waited_ms = round((time.time() - previous.started_at) * 1000)
            attempts.end_open(connection, self.context.place, error, self._waited_ms if goes_on else None)
            self.earlier = attempts.of_page(connection, self.context.place, self.context.call.page)
        return None if goes_on else error

    async def make(self) -> StepResult | ApplicationError:
        """Raises MustWaitError if it would wait beyond `context.waiter.patience`. It has then been taken back."""
        return await self._make(lambda output: self.context.database.write(self._succeed, output))

    async def make_and_go_on(self, go_on: Callable[[Connection], T]) -> T | None:
        """Calls `go_on` in the transaction that stores a success, and returns its result. Else it returns None."""

        def succeed_and_go_on(connection: Connection, output: Json) -> T | None:
            self._succeed(connection, output)
            return go_on(connection) if self._is_undisputed else None

        async def store(output: Json) -> T | None:
            with contextlib.suppress(Exception):  # a fault in what follows must not undo this step's success
                return await self.context.database.write(succeed_and_go_on, output)
            await self.context.database.write(self._succeed, output)
            return None

        self.context.waiter.patience = _INLINE_PATIENCE_SECONDS
        with contextlib.suppress(ApplicationError, MustWaitError):
            result = await self._make(store)
            return None if isinstance(result, ApplicationError) else result
        return None

    async def _make(self, store: Callable[[Json], Awaitable[T]]) -> T | ApplicationError:
        with self.context.span(self._number) as span:
            if isinstance(result := await self._send_and_store(store), ApplicationError):
                span.fail(spans.code_of(result))
        return result

    async def _send_and_store(self, store: Callable[[Json], Awaitable[T]]) -> T | ApplicationError:
        operation, database = self.operation, self.context.database
        assert operation
        try:
            with self.context.noting_nulls():
                if self.write:
                    output = await self.write.send(operation, has_attempt=self._has_attempt)
                else:
                    output = await self._read(operation)
            return await store(output)
        except StepError as error:
            failure = error
        except MustWaitError:
            await database.write(self._take_back)
            raise
        except (ApplicationError, UnavailableError):
            raise
        except Exception as error:
            failure = StepError(Code.INTERNAL_ERROR, describe_fault(error), maybe_applied=True)
        finally:
            operation.closing.close()
        return await database.write(self._fail, failure)

    def _take_back(self, connection: Connection) -> None:
        queueing.take_back(connection, self.context, self.overall_number)
        attempts.forget(connection, self.context.place, self.context.call.page, self._number)

    async def _read(self, operation: Operation) -> Json:
        async with operation.slot():
            return await operation.send_timed(time.time() + operation.timeout)

    def _succeed(self, connection: Connection, output: Json) -> StepResult | ApplicationError:
        """A worker that was frozen can wake at any point, so two attempts may be under way. Only the later counts."""
        operation = self.operation
        assert operation
        runs.lock(connection, self.context.run.id)
        sealing.watch_for(self.context.mask.secrets)
        was_open = self._record(connection)
        row = steps.get(connection, self.context.place)
        is_latest = row is not None and (row.status, row.attempts) == (StepStatus.RUNNING, self.overall_number)
        if is_latest or self.write:  # the ledger takes a write's outcome however late it comes
            output = operation.with_attempts(output, self._list(None))
            result, stored = operation.save(connection, output, self.overall_number)
            if self.write:
                self.write.settle_success(connection, stored)
        self._is_undisputed = is_latest and was_open  # else its workflow may have been told that it failed
        if is_latest:
            return result
        if row and row.status == StepStatus.SUCCEEDED:
            return StepResult()
        return stop_error(StopReason.INTERRUPTED, "Another attempt has taken over the step")

    def _fail(self, connection: Connection, error: StepError) -> ApplicationError:
        context = self.context
        runs.lock(connection, context.run.id)
        # A step that was called from a queue waits the rest of its turn here, which is no part of its attempt either.
        started = {"started_at": at} if context.call.ticket and (at := context.waiter.started_at) else {}
        waited = started["started_at"] - context.waiter.arrived_at if started else 0
        wait, error = decide_retry(context, self._rule, error, self._number, self._first_started + waited)
        sealing.watch_for(context.mask.secrets)
        failure = context.failure_of(error)
        if self.write:
            failure = self.write.settle_failure(connection, failure, error)
        output = error.output or {}
        next_wait_ms = None if wait is None else round(wait * 1000)
        body = context.excerpt(output.get("body"))
        self._record(connection, error=failure, next_wait_ms=next_wait_ms, body=body, **started)
        if self.operation:
            output = self.operation.with_attempts(output, self._list(failure))
        stored = values.dump(output)
        steps.update(connection, context.place, in_attempt=self.overall_number, error=failure, output=stored)
        log.info(
            "attempt failed",
            run=context.run.id,
            step=context.place.name,
            attempt=self._number,
            error=failure.to_json(),
            retry_in_ms=next_wait_ms,
        )
        return step_failure(failure, error.recourse, wait)

    def _record(self, connection: Connection, **outcome: Any) -> bool:
        if operation := self.operation:
            request = self.context.excerpt(operation.describe())
            if request and (contents := operation.contents()):
                contents = self.context.excerpt(contents, _REQUEST_CHARACTERS)
                request += "\n" + contents.replace("\0", "\ufffd")  # PostgreSQL's text cannot hold a NUL
            outcome |= {"status_code": operation.status_code, "request": request}
        self.context.save_warnings(connection)
        return attempts.end(connection, self.context.place, self.context.call.page, self._number, **outcome)

    def _list(self, error: Failure | None) -> list[Json]:
        assert self.operation
        rows = [(row.attempt, row.status_code, row.error, row.waited_ms) for row in self.earlier]
        rows.append((self._number, self.operation.status_code, error, self._waited_ms))
        return [
            {"attempt": number, "statusCode": status, "error": failure and failure.to_json(), "waitedMs": waited_ms}
            for number, status, failure, waited_ms in rows
        ]
