"""What workflow code is told of a flow: its shape and its rules, but no expression and no data.

Plans are in Temporal's histories, so a new field needs a default.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class StepStatus(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    NOT_RUN = "not_run"


UNDER_WAY = (StepStatus.RUNNING, StepStatus.WAITING)


class RunStatus(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class TriggerKind(StrEnum):
    MANUAL = "manual"
    SCHEDULE = "schedule"
    WEBHOOK = "webhook"
    FLOW = "flow"
    EVENT = "event"
    WORKFLOW = "workflow"
    DRY_RUN = "dry_run"


class Effect(StrEnum):
    READ = "read"
    IDEMPOTENT = "idempotent"
    WRITE = "write"


@dataclass(frozen=True)
class Backoff:
    """The timing of a step's attempts."""

    max_attempts: int
    initial_interval: float
    multiplier: float
    max_interval: float
    max_elapsed: float
    shape: str

    def wait_after(self, attempt: int) -> float:
        if self.shape == "fixed":
            return self.initial_interval
        if self.shape == "quadratic":
            return self.initial_interval * attempt**2
        try:
            return min(self.initial_interval * self.multiplier ** (attempt - 1), self.max_interval)
        except OverflowError:
            return self.max_interval

    def waits(self) -> list[float]:
        """The waits between attempts that take no time themselves."""
        waits: list[float] = []
        elapsed = 0.0
        for attempt in range(1, self.max_attempts):
            elapsed += (wait := self.wait_after(attempt))
            if elapsed > self.max_elapsed:
                break
            waits.append(wait)
        return waits


@dataclass(frozen=True)
class Node:
    id: str
    type: str
    on_error: str = "stop"
    disabled: bool = False
    waits_for: list[str] = field(default_factory=list)
    depends_on: list[str] = field(default_factory=list)
    effect: Effect | None = None  # None for a step that touches nothing outside Surefoot
    backoff: Backoff | None = None
    has_pages: bool = False
    calls_flow: bool = False
    blocks: "dict[str, list[Node]]" = field(default_factory=dict)  # a path's branches, or a loop's steps under ""
    concurrency: int = 1
    has_result: bool = False
    queues: bool = False
    waits: bool = False  # for a person or another system
    one_of: list[list[str]] = field(default_factory=list)  # groups in `depends_on` of which one step is enough
    has_condition: bool = False

    def inner(self) -> "Iterator[Node]":
        for name in sorted(self.blocks):
            yield from flatten(self.blocks[name])


@dataclass(frozen=True)
class Iteration:
    loop: str
    index: int


@dataclass(frozen=True)
class InlineProgress:
    statuses: dict[str, StepStatus] = field(default_factory=dict)  # of the steps that have ended inline
    waits: dict[str, float] = field(default_factory=dict)  # until the retry of a step whose first attempt failed

    @property
    def is_flawless(self) -> bool:
        return all(status is StepStatus.SUCCEEDED for status in self.statuses.values())


@dataclass(frozen=True)
class Plan:
    timeout: float
    steps: list[Node]
    on_failure: list[Node]
    starts_late: bool = False  # the limit counts from when a worker begins, not from when the workflow started
    statuses: dict[str, StepStatus] = field(default_factory=dict)  # of steps that ran elsewhere
    scope: list[Iteration] = field(default_factory=list)  # for a retry of a step that is in a loop
    awaits_turn: bool = False  # the plan is empty, and must be asked for again when the run is called
    stretches: list[list[str]] = field(default_factory=list)  # reads that an earlier version would run inline
    undo_timeout: float = 0  # 0 if there can be nothing to undo
    only_undoes: bool = False  # it undoes a run that has ended
    inline_from: list[str] = field(default_factory=list)  # the steps at which to try the inline path
    definition: str = ""  # the flow's digest
    begun: InlineProgress | None = None  # set if the run's first steps have been tried inline
    seconds_used: float = 0  # by those
    has_completed: bool = False  # all its steps were taken inline. The plan is then empty
    has_follow_up: bool = False  # which its end has left


def flatten(block: Iterable[Node]) -> Iterator[Node]:
    for node in block:
        yield node
        yield from node.inner()


def gave_nothing(status: str) -> bool:
    """Whether a step's dependants are left with nothing to work on. One that failed with `continue` has an output."""
    return status not in (StepStatus.SUCCEEDED, StepStatus.FAILED)


def cause_of_skip(node: Node, statuses: Mapping[str, StepStatus]) -> str | None:
    """The step for want of which this one is skipped."""
    missing = {other for other in node.depends_on if gave_nothing(statuses.get(other, StepStatus.NOT_RUN))}
    groups = node.one_of or [[other] for other in node.depends_on]
    return next((group[0] for group in groups if missing.issuperset(group)), None)
