"""The local activities that begin a run, and take its own steps inline."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from sqlalchemy import Connection
from temporalio import activity

from surefoot.activities.bookkeeping.runs import begin_run, end_run
from surefoot.activities.inline.follow import Allowance, follow
from surefoot.activities.inline.walk import Position, StepTypes, Walk
from surefoot.activities.runtime.cancellation import to_the_end
from surefoot.activities.runtime.context import find_run, require_running
from surefoot.activities.runtime.services import Services
from surefoot.flow.plan import InlineProgress, Plan
from surefoot.protocol import Bookkeeping, InlineCall, ReadProgress, ReadSequence, RunEnd, RunStart

# The workflow hears of no signal or cancellation meanwhile.
_SECONDS = 2
# More at once would only make each slow, and so send their steps the costlier way.
_MOST_AT_ONCE = 24
_TURN_SECONDS = 0.5
# Each holds one of the worker's 100 workflow tasks, and an API that hangs must not take them all.
_MOST_OVERDUE = 32


class _Turns:
    """A turn passes on after a moment, even if its holder still waits for a reply."""

    def __init__(self) -> None:
        self.overdue = 0
        self._free = asyncio.Semaphore(_MOST_AT_ONCE)

    @contextlib.asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        is_overdue = False

        def pass_on() -> None:
            nonlocal is_overdue
            is_overdue, self.overdue = True, self.overdue + 1
            self._free.release()

        await self._free.acquire()
        timer = asyncio.get_running_loop().call_later(_TURN_SECONDS, pass_on)
        try:
            yield
        finally:
            timer.cancel()
            if is_overdue:
                self.overdue -= 1
            else:
                self._free.release()


@dataclass
class _RunWalk(Walk):
    end: RunEnd | None  # is recorded with the last step

    def go_on(self, connection: Connection, before: Position) -> Position:
        if (position := super().go_on(connection, before)).is_done and self.end:
            require_running(find_run(connection, self.run))
            position.has_follow_up = end_run(connection, self.services, self.end)
        return position


class InlineActivities:
    def __init__(self, services: Services, types: StepTypes) -> None:
        self._services, self._types, self._turns = services, types, _Turns()

    @activity.defn(name=Bookkeeping.BEGIN_RUN.value)
    async def begin(self, start: RunStart) -> Plan:
        """Also takes the run's first steps, if they may run inline. The wait for a turn is not the run's time."""
        async with self._turns.take():
            return await self._begin(start)

    async def _begin(self, start: RunStart) -> Plan:
        plan, began = await self._services.database.write(begin_run, self._services, start.run), time.monotonic()
        if not (start.if_all_succeed and plan.inline_from):
            return plan
        rule = (await self._services.load_flow(plan.definition)).inline_rule
        if (first := rule.steps[0].id) not in plan.inline_from:
            return plan
        call = InlineCall(start.run, plan.definition, first, {})
        try:
            progress, has_follow_up = await self._take(call, start.if_all_succeed)
        except Exception:  # the workflow needs the plan, whatever has become of the steps
            return plan
        if has_follow_up is None:
            return replace(plan, begun=progress, seconds_used=time.monotonic() - began)
        if not has_follow_up:
            self._services.ended_runs.event_for(start.run.key).set()
        return Plan(plan.timeout, [], [], has_completed=True, has_follow_up=has_follow_up)

    @activity.defn(name=Bookkeeping.INLINE_STEPS.value)
    async def take_steps(self, call: InlineCall) -> InlineProgress:
        async with self._turns.take():
            return (await self._take(call, None))[0]

    @activity.defn(name=Bookkeeping.INLINE_READS.value)
    async def decline(self, sequence: ReadSequence) -> ReadProgress:
        """Only a run that an earlier version began asks for this. Its reads get their own activities."""
        return ReadProgress(0)

    async def _take(self, call: InlineCall, end: RunEnd | None) -> tuple[InlineProgress, bool | None]:
        services = self._services
        rule = (await services.load_flow(call.definition)).inline_rule
        if self._turns.overdue >= _MOST_OVERDUE:
            return InlineProgress(), None
        lasts = (allowance := Allowance(_SECONDS)).lasts
        walk = _RunWalk(
            services, self._types, call.run, call.definition, rule, rule.steps, [], call.statuses, lasts, end
        )
        # Cancellation stops new steps, and lets those under way finish. Only a worker that stops cuts them off.
        position = await to_the_end(services.start_attempt(follow(walk)), allowance.end)
        if position.is_done:
            return InlineProgress(walk.ended_at(position)), position.has_follow_up
        return await services.database.read(walk.hand_over, position), None
