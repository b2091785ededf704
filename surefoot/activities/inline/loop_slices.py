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
from surefoot.flow.plan import UNDER_WAY, InlineProgress, Iteration, StepStatus
from surefoot.protocol import Bookkeeping, ItemCall, ItemTurn, IterationsEnd, LoopSlice, SliceEnd
from surefoot.store import iterations, steps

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
            # A bad `result` must fail the loop before more items are sent, and `recover_slice` goes by what is stored.
            done = [self._item.index]
            flawless = done if InlineProgress(self.ended_at(position)).is_flawless else []
            end_iterations(connection, self.services, IterationsEnd(self.loop.call, done, flawless))
        return position

    @property
    def _item(self) -> ItemCall:
        return ItemCall(self.loop.call, self.scope[-1].index)


class _Slice:
    """As soon as one iteration cannot go on, all stop before their next step, since it may be about to end the loop."""

    def __init__(self, services: Services, types: StepTypes, loop: LoopSlice, allowance: Allowance) -> None:
        self._services, self._types, self._loop, self._allowance = services, types, loop, allowance
        self._next = loop.next
        self._unfinished: dict[int, tuple[Walk, Position]] = {}
        self._finished: dict[int, InlineProgress] = {}

    async def take(self) -> SliceEnd:
        loop, database = self._loop, self._services.database
        row = await database.read(steps.get, place_of_call(loop.call))
        if row is None or row.status != StepStatus.RUNNING:  # this worker was frozen, and the loop has gone on
            return SliceEnd(loop.next)
        rule = (await self._services.load_flow(loop.definition)).inline_rule
        async with asyncio.TaskGroup() as lanes:
            for _ in range(loop.concurrency):
                lanes.create_task(self._take_items(rule))
        return await database.read(self._end)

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
            self._finished[index] = InlineProgress(walk.ended_at(position))

    def _end(self, connection: Connection) -> SliceEnd:
        unfinished = {index: walk.hand_over(connection, at) for index, (walk, at) in sorted(self._unfinished.items())}
        return _slice_end(self._next, self._finished, unfinished)


def recover_slice(connection: Connection, services: Services, loop: LoopSlice) -> SliceEnd:
    """How far a slice had come that was lost. What it had begun must be finished, even if an item leaves the loop."""
    place, finished = place_of_call(loop.call), {}
    until = max(loop.next, steps.count_iterations(connection, place))
    body = {node.id for node in services.flow(connection, loop.definition).inline_rule.loop_bodies[loop.call.step]}
    for index in range(loop.next, until):
        rows = steps.in_scope(connection, scope := place.iteration(index))
        statuses = {step: StepStatus(row.status) for step, row in rows.items()}
        has_ended = body <= statuses.keys() and set(statuses.values()).isdisjoint(UNDER_WAY)
        if has_ended and iterations.has_result(connection, scope):  # a result alone may be an earlier run's
            finished[index] = InlineProgress(statuses)
    unfinished = {index: InlineProgress() for index in range(loop.next, until) if index not in finished}
    return _slice_end(until, finished, unfinished)


def _slice_end(next: int, finished: dict[int, InlineProgress], unfinished: dict[int, InlineProgress]) -> SliceEnd:
    last = max(finished, default=None)
    statuses = {} if last is None else finished[last].statuses
    is_flawless = all(one.is_flawless for one in finished.values())
    return SliceEnd(next, list(unfinished), list(unfinished.values()), statuses, is_flawless, last)
