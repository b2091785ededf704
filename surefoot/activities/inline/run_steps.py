"""The local activity that takes a run's own steps inline."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from temporalio import activity

from surefoot.activities.inline.follow import Allowance, follow, until_done
from surefoot.activities.inline.walk import StepTypes, Walk
from surefoot.activities.runtime.services import Services
from surefoot.protocol import Bookkeeping, InlineCall, InlineProgress, ReadProgress, ReadSequence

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


def inline_activities(services: Services, types: StepTypes) -> list[Callable[..., Awaitable[Any]]]:
    turns = _Turns()

    async def take_steps(call: InlineCall, allowance: Allowance) -> InlineProgress:
        rule = (await services.load_flow(call.definition)).inline_rule
        walk = Walk(services, types, call.run, call.definition, rule, rule.steps, [], call.statuses, allowance.lasts)
        if (position := await follow(walk)).is_done:
            return InlineProgress(walk.ended_at(position))
        return await services.database.read(walk.hand_over, position)

    @activity.defn(name=Bookkeeping.INLINE_STEPS.value)
    async def run(call: InlineCall) -> InlineProgress:
        async with turns.take():
            if turns.overdue >= _MOST_OVERDUE:
                return InlineProgress()
            return await until_done(take_steps(call, allowance := Allowance(_SECONDS)), allowance, services)

    @activity.defn(name=Bookkeeping.INLINE_READS.value)
    async def decline(sequence: ReadSequence) -> ReadProgress:
        """Only a run that an earlier version began asks for this. Its reads get their own activities."""
        return ReadProgress(0)

    return [run, decline]
