"""Goes through a block of steps for as long as each succeeds or is skipped. This is the part that touches the database.

It stores exactly what each step's own activity would, so that activity can take over at any point.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection

from surefoot.activities.bookkeeping.runs import end_step
from surefoot.activities.runtime.attempt import Attempt, Prepare, begin_attempt
from surefoot.activities.runtime.context import place_of_call
from surefoot.activities.runtime.local import LocalStep, run_local_step
from surefoot.activities.runtime.services import Services
from surefoot.activities.steps.conditions import check_condition
from surefoot.flow.inline_rule import InlineRule
from surefoot.flow.plan import InlineProgress, Iteration, Node, StepStatus, cause_of_skip
from surefoot.protocol import RunRef, StepCall, StepEnd, StepResult
from surefoot.store import attempts


@dataclass(frozen=True)
class StepTypes:
    calling_out: Mapping[str, Prepare]
    local: Mapping[str, LocalStep]


@dataclass
class Position:
    """How far a walk has come. A transaction works on a copy, since it may be rolled back."""

    statuses: dict[str, StepStatus]
    branches: dict[str, str | None] = field(default_factory=dict)  # of each `path` that has chosen
    step: str | None = None  # at which it stands
    attempt: Attempt | None = None  # of that step, begun and not yet made
    is_done: bool = False
    has_follow_up: bool | None = None  # set once the walk has ended its run


@dataclass
class Walk:
    services: Services
    types: StepTypes
    run: RunRef
    definition: str
    rule: InlineRule
    block: list[Node]
    scope: list[Iteration]
    known: Mapping[str, StepStatus]  # what the workflow knew
    may_go_on: Callable[[], bool]

    def begin(self, connection: Connection) -> Position:
        return self.go_on(connection, Position(dict(self.known)))

    def go_on(self, connection: Connection, before: Position) -> Position:
        """Does all that needs only the database, up to the next step that calls out. `before.attempt` has succeeded."""
        position = Position(dict(before.statuses), dict(before.branches))
        if before.attempt and before.step:
            position.statuses[before.step] = StepStatus.SUCCEEDED
        position.is_done = self._finish_block(connection, self.block, position)
        return position

    def ended_at(self, position: Position) -> dict[str, StepStatus]:
        return {step: status for step, status in position.statuses.items() if step not in self.known}

    def hand_over(self, connection: Connection, position: Position) -> InlineProgress:
        waits = {}
        if position.step:
            last = attempts.last(connection, place_of_call(StepCall(self.run, position.step, self.scope)))
            if last and last.next_wait_ms:
                waits[position.step] = last.ended_at + last.next_wait_ms / 1000 - time.time()
        return InlineProgress(self.ended_at(position), waits)

    def _finish_block(self, connection: Connection, block: list[Node], position: Position) -> bool:
        return all(node.id in position.statuses or self._finish(connection, node, position) for node in block)

    def _finish(self, connection: Connection, node: Node, position: Position) -> bool:
        call = StepCall(self.run, node.id, self.scope)
        if node.id not in position.branches:
            position.step = node.id
            if not (self.rule.is_alone(node) and self.may_go_on()):
                return False
            skipped_for = cause_of_skip(node, position.statuses)
            if node.disabled or skipped_for or (node.has_condition and not self._holds(connection, call)):
                return self._end(connection, StepEnd(call, StepStatus.SKIPPED, skipped_for=skipped_for), position)
            if (result := self._perform(connection, node, call, position)) is None or result.is_empty:
                return False
            if node.type != "path":
                position.statuses[node.id] = StepStatus.SUCCEEDED
                return True
            position.branches[node.id] = result.branch
        branch = position.branches[node.id]
        if branch and not self._finish_block(connection, node.blocks[branch], position):
            return False
        return self._end(connection, StepEnd(call, StepStatus.SUCCEEDED), position)

    def _holds(self, connection: Connection, call: StepCall) -> bool:
        return check_condition(connection, self.services, call)

    def _perform(self, connection: Connection, node: Node, call: StepCall, position: Position) -> StepResult | None:
        """Returns None unless the step has succeeded, now or before."""
        if not self.rule.can_perform(node):
            return None
        if not node.effect:
            return run_local_step(connection, self.services, call, self.types.local[node.type])
        if not self.services.quick_steps.is_quick(self.definition, node.id):
            return None
        begun = begin_attempt(connection, self.services, call, self.types.calling_out[node.type], only_first=True)
        position.attempt = begun if isinstance(begun, Attempt) else None
        return begun if isinstance(begun, StepResult) else None

    def _end(self, connection: Connection, end: StepEnd, position: Position) -> bool:
        end_step(connection, self.services, end)
        position.statuses[end.call.step] = end.status
        return True
