"""The local activity that takes a run's own steps inline."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from temporalio import activity

from surefoot.activities.inline.follow import Allowance, follow, until_done
from surefoot.activities.inline.walk import StepTypes, Walk
from surefoot.activities.runtime.services import Services
from surefoot.protocol import Bookkeeping, InlineCall, InlineProgress, ReadProgress, ReadSequence

# The workflow hears of no signal or cancellation meanwhile.
_SECONDS = 1
# Each holds one of the worker's 100 workflow tasks, and an API that hangs must not take them all.
_MOST_AT_ONCE = 64


def inline_activities(services: Services, types: StepTypes) -> list[Callable[..., Awaitable[Any]]]:
    slots = asyncio.Semaphore(_MOST_AT_ONCE)

    async def take_steps(call: InlineCall, allowance: Allowance) -> InlineProgress:
        rule = (await services.load_flow(call.definition)).inline_rule
        walk = Walk(services, types, call.run, call.definition, rule, rule.steps, [], call.statuses, allowance.lasts)
        if (position := await follow(walk)).is_done:
            return InlineProgress(walk.ended_at(position))
        return await services.database.read(walk.hand_over, position)

    @activity.defn(name=Bookkeeping.INLINE_STEPS.value)
    async def run(call: InlineCall) -> InlineProgress:
        if slots.locked():
            return InlineProgress()
        async with slots:
            return await until_done(take_steps(call, allowance := Allowance(_SECONDS)), allowance, services)

    @activity.defn(name=Bookkeeping.INLINE_READS.value)
    async def decline(sequence: ReadSequence) -> ReadProgress:
        """Only a run that an earlier version began asks for this. Its reads get their own activities."""
        return ReadProgress(0)

    return [run, decline]
