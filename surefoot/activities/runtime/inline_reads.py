"""Makes the first attempt of each read in a sequence, in one local activity, and reports how far it came.

A local activity may run twice, so this takes only reads. Its workflow cannot cancel it, so it checks in the database
whether the run is still going.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Any

from sqlalchemy import Connection
from temporalio import activity
from temporalio.exceptions import ApplicationError

from surefoot.activities.net.waiter import MustWaitError
from surefoot.activities.runtime.attempt import Attempt, Prepare, begin_attempt
from surefoot.activities.runtime.context import find_run, place_of_call, require_running
from surefoot.activities.runtime.quick_reads import QUICK_SECONDS
from surefoot.activities.runtime.services import Services
from surefoot.flow.plan import StepStatus
from surefoot.protocol import Bookkeeping, ReadProgress, ReadSequence, StepCall, StepResult
from surefoot.store import attempts, runs, steps

# Each holds one of the worker's 100 workflow tasks, and an API that hangs must not take them all.
_MOST_AT_ONCE = 40


def inline_reads_activity(services: Services, prepare: Prepare) -> Callable[..., Awaitable[Any]]:
    slots = asyncio.Semaphore(_MOST_AT_ONCE)

    @activity.defn(name=Bookkeeping.INLINE_READS.value)
    async def run(sequence: ReadSequence) -> ReadProgress:
        reader = _Reader(services, prepare, [StepCall(sequence.run, step) for step in sequence.steps])
        if not slots.locked():
            async with slots:
                # The run is ending or the connection is busy, as the step's own activity will find.
                with contextlib.suppress(ApplicationError, MustWaitError):
                    await reader.read()
        if reader.is_done:
            return ReadProgress(len(sequence.steps))
        return await services.database.read(reader.find_progress)

    return run


class _Reader:
    def __init__(self, services: Services, prepare: Prepare, calls: list[StepCall]) -> None:
        self.is_done = False
        self._services, self._prepare, self._calls = services, prepare, calls
        self._next: Attempt | None = None
        self._may_go_on = True

    async def read(self) -> None:
        await self._services.database.write(self._begin_first)
        while attempt := self._next:
            self._next = None
            if not await self._succeeds(attempt):
                return
            self.is_done = attempt.context.call is self._calls[-1]

    def _begin_first(self, connection: Connection) -> None:
        require_running(find_run(connection, self._calls[0].run))
        self._next = None
        if steps.get(connection, place_of_call(self._calls[0])) is None:  # else this is a repeat
            self._begin(connection, 0)

    def _begin(self, connection: Connection, position: int) -> None:
        begun = begin_attempt(connection, self._services, self._calls[position], self._prepare)
        if isinstance(begun, Attempt):
            begun.on_success = lambda connection: self._go_on(connection, position + 1)
            self._next = begun

    def _go_on(self, connection: Connection, position: int) -> None:
        self._next = None
        if position < len(self._calls) and self._may_go_on:
            with contextlib.suppress(ApplicationError):
                require_running(find_run(connection, self._calls[0].run))
                self._begin(connection, position)

    async def _succeeds(self, attempt: Attempt) -> bool:
        services, context = self._services, attempt.context
        context.waiter.patience = QUICK_SECONDS
        making = services.start_attempt(attempt.make())
        try:
            while not (await asyncio.wait([making], timeout=QUICK_SECONDS))[0]:
                services.quick_reads.note(context.run.definition, context.call.step, is_quick=False)
                self._may_go_on = False
                require_running(await services.database.read(runs.require, context.run.id))
        finally:
            making.cancel()
        return not making.cancelled() and isinstance(making.result(), StepResult)

    def find_progress(self, connection: Connection) -> ReadProgress:
        for position, call in enumerate(self._calls):
            row = steps.get(connection, place_of_call(call))
            if row is None or row.status != StepStatus.SUCCEEDED:
                last = attempts.last(connection, place_of_call(call))
                due = last.ended_at + last.next_wait_ms / 1000 if last and last.next_wait_ms else 0
                return ReadProgress(position, max(due - time.time(), 0))
        return ReadProgress(len(self._calls))
