"""Counts the time that a run would take, and waits for none of it.

Steps that run side by side do not add up, so each step, and each request of an export, has a timeline of its own. It
begins where those that it waited for have ended. A timeline that would pass the run's limit stands still instead, and
the run is halted once the others have come to rest.
"""

import asyncio
import heapq
import time
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, TypeAlias

from temporalio import activity
from temporalio.exceptions import ApplicationError

from surefoot.activities.runtime.clock import Clock
from surefoot.drill.calls import caller
from surefoot.drill.targets import REQUEST, spec_of
from surefoot.drill.whole_flow import connection_of, in_whole
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.plan import Iteration, Plan
from surefoot.flow.retry_rule import TimeUsed
from surefoot.flow.steps import ExportStep, LoopStep
from surefoot.flow.steps.connection import Connection
from surefoot.protocol import ON_FAILURE_SECONDS, Bookkeeping, StepCall, StepResult

REAL_LIMIT_SECONDS = 900  # for one drilled run, whose own limit is held in counted time
_NEVER = REAL_LIMIT_SECONDS
_ROUNDING_SECONDS = 0.01  # so that a wait which just fits `max_elapsed` is not lost to rounding
_AT_ONCE = timedelta(milliseconds=1)

_Key: TypeAlias = tuple[str, tuple[Iteration, ...]]  # a step in a scope. With no step, the scope's iteration


@dataclass(eq=False)
class Timeline:
    call: StepCall
    limit: float
    at: float  # seconds since its section of the flow began
    first_attempt_at: float


class DrillClock(Clock):
    def __init__(self, loaded: LoadedFlow) -> None:
        self.overdue: StepCall | None = None
        self.last_activity_at = time.monotonic()
        self._loaded, self._vertices = loaded, loaded.graph.vertices
        self._steps: dict[_Key, Timeline] = {}
        self._sends: weakref.WeakKeyDictionary[asyncio.Task[Any], Timeline] = weakref.WeakKeyDictionary()
        self._ends: dict[_Key, float] = {}
        self._slots: dict[str, list[float]] = {}  # for each step, a heap of the moments at which they come free
        self._working: list[Any] = []  # the messages of the activities under way
        self._stopped: list[StepCall] = []
        self._undoing = 0.0  # how long the undos have taken, one after another

    @property
    def is_busy(self) -> bool:
        """Whether an activity is under way that does not stand still."""
        return any(message not in self._stopped for message in self._working)

    @property
    def seconds(self) -> float:
        """How long the run would have waited."""
        return sum(map(self._length_of, self._loaded.flow.sections)) + self._undoing

    def _length_of(self, section: str) -> float:
        return max((self._ends.get((step, ()), 0) for step in self._loaded.flow.sections[section]), default=0)

    def start_of(self, line: Timeline) -> float:
        """When the timeline's section began, in seconds since the run did."""
        if (vertex := self._vertices[line.call.step]).section != "steps":
            return self._length_of("steps") + self._undoing
        return self._length_of("steps") if vertex.undoes else 0

    def timeline(self, call: StepCall | None = None) -> Timeline:
        call = in_whole(call) if call else caller.get()
        own = self._of_step(call)
        if isinstance(self._vertices[call.step].step, ExportStep) and (task := asyncio.current_task()):
            if task not in self._sends:
                at = max(own.at, self._slots.get(call.step, [0])[0])
                self._sends[task] = replace(own, at=at, first_attempt_at=at)
            return self._sends[task]
        return own

    def now(self) -> float:
        return time.time() + self.timeline().at

    async def sleep(self, seconds: float) -> None:
        if not (fits := self.advance(line := self.timeline(), seconds)):
            self._stopped.append(line.call)
        await asyncio.sleep(0 if fits else _NEVER)

    async def time_out(self, seconds: float, role: str = REQUEST) -> None:
        """A call that hangs keeps one of its connection's slots, and so holds up the step's other records or items."""
        line = self.timeline()
        vertex = self._vertices[line.call.step]
        default = Connection() if isinstance(vertex.step, ExportStep) else None
        if connection := connection_of(self._loaded, vertex.id, spec_of(vertex, role)) or default:
            slots = self._slots.setdefault(vertex.id, [0] * connection.concurrency)
            seconds += max(slots[0] - line.at, 0)
            heapq.heapreplace(slots, line.at + seconds)
        await self.sleep(seconds)

    def time_used(self, call: StepCall, first_started: float, run_deadline: float) -> TimeUsed:
        line = self.timeline(call)
        return TimeUsed(line.at - line.first_attempt_at - _ROUNDING_SECONDS, line.limit - line.at)

    def advance(self, line: Timeline, seconds: float) -> bool:
        """Returns whether the limit leaves room for that."""
        self.last_activity_at, fits = time.monotonic(), line.at + seconds < line.limit
        line.at = min(line.at + max(seconds, 0), line.limit)
        vertex, scope = self._vertices[line.call.step], tuple(line.call.scope)
        if vertex.undoes:
            self._undoing = line.at
        else:
            around = [(one.id, scope[: len(one.loops)]) for one in (*vertex.containers, vertex)]
            for key in (*around, *(("", scope[: depth + 1]) for depth in range(len(scope)))):
                self._ends[key] = max(self._ends.get(key, 0), line.at)
        if not fits:
            self.overdue = line.call
        return fits

    async def around_activity(self, message: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        """Takes out the waits that Temporal would keep: those between attempts, and those of `wait` steps."""
        self.last_activity_at, info = time.monotonic(), activity.info()
        if info.activity_type == Bookkeeping.FOLLOW_UP:  # automatic retries come after the run, and are no part of it
            return None
        if isinstance(call := getattr(message, "call", message), StepCall):
            line = self._of_step(in_whole(call))
            if info.attempt == 1 and not info.is_local:
                line.first_attempt_at = line.at
        message = in_whole(message) if isinstance(message, StepCall) else message
        self._working.append(message)
        try:
            result = await run()
        except ApplicationError as error:
            raise (self._without_wait(line, error) if error.next_retry_delay else error) from None
        finally:
            self._working.remove(message)
            self.last_activity_at = time.monotonic()
        if isinstance(result, Plan):
            return replace(result, timeout=REAL_LIMIT_SECONDS, undo_timeout=result.undo_timeout and REAL_LIMIT_SECONDS)
        if isinstance(result, StepResult) and result.seconds:
            return replace(result, seconds=0 if self.advance(line, result.seconds) else _NEVER)
        return result

    def _without_wait(self, line: Timeline, error: ApplicationError) -> ApplicationError:
        assert error.next_retry_delay
        wait = error.next_retry_delay.total_seconds()
        past_limit = line.at + wait - line.limit
        delay = _AT_ONCE if self.advance(line, wait) else timedelta(seconds=REAL_LIMIT_SECONDS + past_limit)
        return ApplicationError(
            error.message, *error.details, type=error.type, next_retry_delay=delay, category=error.category
        )

    def _of_step(self, call: StepCall) -> Timeline:
        vertex, scope = self._vertices[call.step], tuple(call.scope)
        if vertex.undoes:
            self._steps.setdefault((call.step, scope), Timeline(call, self._loaded.flow.undo_timeout, self._undoing, 0))
        elif (call.step, scope) not in self._steps:
            starts = [self._ends.get((other, scope), 0) for other in vertex.waits_for]
            if vertex.containers:
                container = vertex.containers[-1]
                starts.append(self._steps[container.id, scope[: len(container.loops)]].at)
                if isinstance(container.step, LoopStep):
                    before = replace(scope[-1], index=scope[-1].index - container.step.concurrency)
                    starts.append(self._ends.get(("", (*scope[:-1], before)), 0))
            limit = self._loaded.flow.timeout if vertex.section == "steps" else ON_FAILURE_SECONDS
            line = self._steps[call.step, scope] = Timeline(call, limit, 0, 0)
            self.advance(line, max(starts, default=0))
        return self._steps[call.step, scope]
