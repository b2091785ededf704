"""The activity that takes a slice of a loop's items inline, in their order and with the loop's concurrency."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection
from temporalio import activity

from surefoot.activities.inline.follow import Allowance, follow
from surefoot.activities.inline.walk import Position, StepTypes, Walk
from surefoot.activities.runtime.attempt import with_heartbeats
from surefoot.activities.runtime.context import place_of_call
from surefoot.activities.runtime.services import Services
from surefoot.activities.steps.loop.iterations import end_iterations
from surefoot.activities.steps.loop.queueing import begin_item, end_item
from surefoot.flow.inline_rule import InlineRule
from surefoot.flow.plan import InlineProgress, Iteration, StepStatus
from surefoot.protocol import Bookkeeping, ItemCall, ItemTurn, IterationsEnd, LoopSlice, SliceEnd
from surefoot.store import steps

_SECONDS = 4
_SECONDS_FOR_LAST_ITEMS = 2


def loop_slice_activity(services: Services, types: StepTypes) -> Callable[..., Awaitable[Any]]:
    @activity.defn(name=Bookkeeping.LOOP_SLICE.value)
    async def run(call: LoopSlice) -> SliceEnd:
        allowance = Allowance(_SECONDS)

        def wind_down() -> bool:
            allowance.end()
            return True

        taking = _Slice(services, types, call, allowance).take()
        return await with_heartbeats(taking, services, wind_down, call.call.run.id)

    return run


@dataclass
class _IterationWalk(Walk):
    """Adds what the loop's workflow does before and after an iteration."""

    loop: LoopSlice

    def begin(self, connection: Connection) -> Position:
        if self.loop.queues and begin_item(connection, self.services, self._item) is not ItemTurn.GO:
            return Position(dict(self.known))
        return super().begin(connection)

    def go_on(self, connection: Connection, before: Position) -> Position:
        if (position := super().go_on(connection, before)).is_done:
            if self.loop.queues:
                end_item(connection, self.services, self._item)
            if self.loop.has_result:  # a bad `result` must fail the loop before more items are sent
                ended = IterationsEnd(self.loop.call, [], [])
                self.add_to(ended, position)
                end_iterations(connection, self.services, ended)
        return position

    def add_to(self, ended: IterationsEnd, position: Position) -> None:
        ended.reached_end.append(self._item.index)
        if InlineProgress(self.ended_at(position)).is_flawless:
            ended.flawless.append(self._item.index)

    @property
    def _item(self) -> ItemCall:
        return ItemCall(self.loop.call, self.scope[-1].index)


class _Slice:
    """As soon as one iteration cannot go on, all stop before their next step, since it may be about to end the loop."""

    def __init__(self, services: Services, types: StepTypes, loop: LoopSlice, allowance: Allowance) -> None:
        self._services, self._types, self._loop, self._allowance = services, types, loop, allowance
        self._next = loop.next
        self._ended = IterationsEnd(loop.call, [], [])
        self._unfinished: dict[int, tuple[Walk, Position]] = {}
        self._last_statuses: dict[str, StepStatus] = {}

    async def take(self) -> SliceEnd:
        loop, database = self._loop, self._services.database
        row = await database.read(steps.get, place_of_call(loop.call))
        if row is None or row.status != StepStatus.RUNNING:  # this worker was frozen, and the loop has gone on
            return SliceEnd(loop.next)
        rule = (await self._services.load_flow(loop.definition)).inline_rule
        async with asyncio.TaskGroup() as lanes:
            for _ in range(loop.concurrency):
                lanes.create_task(self._take_items(rule))
        return await database.write(self._end)

    async def _take_items(self, rule: InlineRule) -> None:
        loop, call, lasts = self._loop, self._loop.call, self._allowance.lasts
        while self._next < loop.count and lasts(_SECONDS_FOR_LAST_ITEMS):
            index, self._next = self._next, self._next + 1
            block, scope = rule.loop_bodies[call.step], [*call.scope, Iteration(call.step, index)]
            walk = _IterationWalk(
                self._services, self._types, call.run, loop.definition, rule, block, scope, loop.statuses, lasts, loop
            )
            if not (position := await follow(walk)).is_done:
                self._allowance.end()
                self._unfinished[index] = walk, position
                return
            walk.add_to(self._ended, position)
            if index == self._next - 1:
                self._last_statuses = walk.ended_at(position)

    def _end(self, connection: Connection) -> SliceEnd:
        ended = self._ended
        if ended.reached_end and not self._loop.has_result:
            end_iterations(connection, self._services, ended)
        unfinished = {index: walk.hand_over(connection, at) for index, (walk, at) in sorted(self._unfinished.items())}
        is_flawless = len(ended.flawless) == len(ended.reached_end)
        return SliceEnd(self._next, list(unfinished), list(unfinished.values()), self._last_statuses, is_flawless)
