"""Takes the retry of a loop's item as far as it goes without calling out. The caller rolls it back.

It goes through the steps as `BlockRunner` would, with their own transactions. A request is built and not sent, so its
step has no result, and neither has any step that reads one without.
"""

import contextlib
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from sqlalchemy import Connection

from surefoot.activities import EFFECT_STEPS, LOCAL_STEPS
from surefoot.activities.bookkeeping.runs import end_step, plan_follow_up
from surefoot.activities.runtime.attempt import Attempt, begin_attempt
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.services import Services
from surefoot.activities.runtime.withholding import masked
from surefoot.activities.steps.conditions import check_condition
from surefoot.activities.steps.loop import iterations, queueing
from surefoot.activities.steps.plugins import PluginCall
from surefoot.flow import values
from surefoot.flow.errors import Failure, StepError
from surefoot.flow.plan import Iteration, Node, StepStatus, cause_of_skip, flatten
from surefoot.flow.values import Json
from surefoot.flow.write_protocol import WriteState
from surefoot.plugins import PluginStep
from surefoot.protocol import ItemCall, ItemTurn, IterationsEnd, LoopEnd, RunRef, StepCall, StepEnd, StepResult
from surefoot.store import attempts, ledger, steps
from surefoot.store.places import place_of
from surefoot.store.runs import Run

_MOST_CALLS = 20
_MOST_STEPS = 200  # an inner loop can be long, and the transaction holds the flow's lock


class Call(NamedTuple):
    place: str  # within the iteration, such as `lines[2]/add`
    request: Json = None  # masked
    needs: str | None = None  # the step whose result it waits for, if that is why it has no request
    last_request: Json = None


@dataclass
class IterationRehearsal:
    is_held: bool = False
    calls: list[Call] = field(default_factory=list)
    failure: str | None = None  # the masked message with which it would fail after those calls
    reads_values: bool = False  # which the flow keeps, and another run may change
    is_cut: bool = False


class _EndedError(Exception):
    """The iteration goes no further."""


def rehearse_iteration(connection: Connection, services: Services, run: Run) -> IterationRehearsal:
    """`run` is the follow-up run of one error. Raises StepError if its loop could not begin."""
    plan = plan_follow_up(connection, services, run, 0)
    (loop,), ref = plan.steps, RunRef(run.id, run.key, run.trigger)
    call, walk = StepCall(ref, loop.id, plan.scope), _Walk(connection, services, dict(plan.statuses), len(plan.scope))
    iterations.begin_loop(StepContext(services, connection, call))
    if queueing.begin_item(connection, services, ItemCall(call, 0)) is not ItemTurn.GO:
        return IterationRehearsal(is_held=True)
    with contextlib.suppress(_EndedError):
        walk.block(loop.blocks[""], StepCall(ref, loop.id, [*plan.scope, Iteration(loop.id, 0)]))
    return walk.found


class _Walk:
    def __init__(self, connection: Connection, services: Services, statuses: dict[str, StepStatus], depth: int) -> None:
        self._connection, self._services, self._statuses, self._depth = connection, services, statuses, depth
        self._unknown: dict[str, str] = {}  # by step, the one whose call it waits for
        self._steps_left = _MOST_STEPS
        self.found = IterationRehearsal()

    def block(self, block: list[Node], around: StepCall) -> bool:
        """Returns False if a `stop` or an empty `filter` ends it."""
        nodes = {node.id: node for node in block}
        for step in TopologicalSorter({node.id: node.waits_for for node in block}).static_order():
            self._steps_left -= 1
            if self._steps_left < 0 or len(self.found.calls) >= _MOST_CALLS:
                self.found.is_cut = True
                raise _EndedError
            if not self._visit(nodes[step], StepCall(around.run, step, around.scope)):
                return False
        return True

    def _visit(self, node: Node, call: StepCall) -> bool:
        context: StepContext[Any] = StepContext(self._services, self._connection, call)
        is_skipped = node.disabled or cause_of_skip(node, self._statuses)
        try:
            if not is_skipped and self._lacks_input(node, context, only_condition=True):
                return True
            if is_skipped or (node.has_condition and not check_condition(self._connection, self._services, call)):
                self._end(StepEnd(call, StepStatus.SKIPPED))
                return True
            self._statuses[node.id] = StepStatus.SUCCEEDED
            return self._lacks_input(node, context) or self._perform(node, context)
        except StepError as error:
            self._fail(node, call, context.failure_of(error))
            return True

    def _lacks_input(self, node: Node, context: StepContext[Any], *, only_condition: bool = False) -> bool:
        """If so, notes the calls that then cannot be told. A write that has been applied is not made again."""
        parts = (one for one in context.vertex.references if not one.part.after_inner_steps)
        read = (one.read.step for one in parts if not only_condition or one.part.path == ("when",))
        if (needs := next((self._unknown[step] for step in read if step in self._unknown), None)) is None:
            return False
        self._statuses |= {one.id: StepStatus.SUCCEEDED for one in flatten([node])}
        if (entry := ledger.get(self._connection, context.key)) and entry.state == WriteState.APPLIED:
            context.begin()
            context.reuse(entry.output or b"{}")
            return True
        self._unknown |= dict.fromkeys((one.id for one in flatten([node])), needs)
        calling = (one for one in flatten([node]) if one.effect or one.calls_flow or one.waits)
        self.found.calls += (Call(self._name(one.id, context.call), needs=needs) for one in calling)
        return True

    def _perform(self, node: Node, context: StepContext[Any]) -> bool:
        call = context.call
        if node.has_pages or node.calls_flow or node.waits or node.type in ("import", "export"):
            context.begin()
            if (output := context.earlier_output()) is not None:
                context.reuse(output)
            else:
                self._note(node, Call(self._name(node.id, call)))
            return True
        if node.effect:
            self._build(node, context)
            return True
        result = LOCAL_STEPS[node.type](context)
        if node.type == "loop":
            self._loop(node, call, result)
        elif node.type == "path":
            if result.branch and not self.block(node.blocks[result.branch], call):
                return False
            self._end(StepEnd(call, StepStatus.SUCCEEDED))
        elif node.type == "wait":
            self._end(StepEnd(call, StepStatus.SUCCEEDED))
        elif node.type == "get_value":
            self.found.reads_values |= context.earlier_output() is None
        return not (node.type == "stop" or result.is_empty)

    def _build(self, node: Node, context: StepContext[Any]) -> None:
        prepare = PluginCall if isinstance(context.step, PluginStep) else EFFECT_STEPS[node.type]
        attempt = begin_attempt(self._connection, self._services, context.call, prepare)
        if isinstance(attempt, Attempt) and (operation := attempt.operation):
            with operation.closing:
                request = masked(attempt.context, operation.preview())
            last = self._last_request(context) if node.type == "http" else None
            self._note(node, Call(self._name(node.id, context.call), request, last_request=last))
        elif (row := steps.get(self._connection, context.place)) and row.error:
            self._fail(node, context.call, row.error)

    def _last_request(self, context: StepContext[Any]) -> Json:
        """From the log, which has a request as text. A body that is not whole JSON cannot be compared."""
        made = (attempts.last(self._connection, place_of(row)) for row in reversed(context.in_earlier_runs()))
        head, _, body = next((one.request for one in made if one and one.request), "").partition("\n\n")
        method, _, url = head.partition("\n")[0].partition(" ")
        try:
            return {"method": method, "url": url, "body": values.parse(body) if body else None} if url else None
        except ValueError:
            return None

    def _loop(self, node: Node, call: StepCall, items: StepResult) -> None:
        inner, needs, ended = [one.id for one in node.inner()], None, []
        for index in range(items.reused, items.count):
            for step in inner:
                self._unknown.pop(step, None)
                self._statuses.pop(step, None)
            if (
                node.queues
                and queueing.begin_item(self._connection, self._services, ItemCall(call, index)) != ItemTurn.GO
            ):
                continue
            is_whole = self.block(
                node.blocks[""], StepCall(call.run, node.id, [*call.scope, Iteration(node.id, index)])
            )
            needs = needs or next((self._unknown[step] for step in inner if step in self._unknown), None)
            ended += [index] * is_whole
            if not is_whole and self._has_stopped(node):
                break
        if needs:
            self._unknown |= dict.fromkeys([node.id, *inner], needs)
        else:
            iterations.end_iterations(self._connection, self._services, IterationsEnd(call, ended, []))
            shown = items.count - 1 if items.count else None
            iterations.end_loop(self._connection, self._services, LoopEnd(call, shown, succeeded=True))

    def _has_stopped(self, loop: Node) -> bool:
        return any(one.type == "stop" and self._statuses.get(one.id) is StepStatus.SUCCEEDED for one in loop.inner())

    def _note(self, node: Node, found: Call) -> None:
        self._unknown |= dict.fromkeys((one.id for one in flatten([node])), node.id)
        self.found.calls.append(found)

    def _name(self, step: str, call: StepCall) -> str:
        return "".join(f"{one.loop}[{one.index}]/" for one in call.scope[self._depth + 1 :]) + step

    def _fail(self, node: Node, call: StepCall, failure: Failure) -> None:
        if node.on_error == "stop":
            self.found.failure = f"{self._name(node.id, call)}: {failure.message}"
            raise _EndedError
        goes_on = node.on_error == "continue"
        status = StepStatus.FAILED if goes_on else StepStatus.SKIPPED
        self._end(StepEnd(call, status, failure.to_payload(), error_in_output=goes_on))

    def _end(self, end: StepEnd) -> None:
        self._statuses[end.call.step] = end.status
        end_step(self._connection, self._services, end)
