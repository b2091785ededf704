"""The names and messages that pass between the client, workflow code and activities.

They hold decisions and references only, never a flow's data, except the input and the report of `run_flow`. They are
in Temporal's histories, so a name never changes and a new field needs a default.
"""

from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import TypeAlias

from surefoot.flow.errors import ErrorJson, Failure
from surefoot.flow.plan import InlineProgress, Iteration, Node, RunStatus, StepStatus, TriggerKind
from surefoot.flow.streak import StreakChange

WORKFLOW_PREFIX = "surefoot."  # of every workflow type
RUN_WORKFLOW = "surefoot.run"
CALL_WORKFLOW = "surefoot.call"
REPORT_WORKFLOW = "surefoot.report"
FIRING_WORKFLOW = "surefoot.firing"
JOB_WORKFLOW = "surefoot.job"
RETRY_SCHEDULER_WORKFLOW = "surefoot.courier"
TURN_SIGNAL = "turn"
WAKE_SIGNAL = "news"
ANSWER_SIGNAL = "answer"
DUE_SIGNAL = "due"
SWEEP_WORKFLOW = "surefoot.sweep"
KEY_MEMO = "surefootKey"
FLOW_ATTRIBUTE = "SurefootFlow"
STEP_ATTRIBUTE = "SurefootStep"
NOT_STARTED = "NOT_STARTED"  # the type of the error with which `run_flow` refuses

WRITE_GRACE_SECONDS = 5
ON_FAILURE_SECONDS = 60
OVERDUE_SECONDS = 30  # past its limit by this much, a run is lost if workers are running
BACKSTOP_SECONDS = ON_FAILURE_SECONDS + 600  # and by this much, in any case
# How long a workflow waits for a worker that died in the middle of its task. A replay of its history must fit in it.
TASK_TIMEOUT = timedelta(seconds=7)
AFTER_PAGES = 0  # the `page` of the call that ends a paginated import
HEARTBEAT_SECONDS = 1
HEARTBEAT_TIMEOUT_SECONDS = 6

Ticket: TypeAlias = str
"""What a step's activity returns in place of a result, when it has put the step in a connection's queue."""


def call_signal(ticket: Ticket) -> str:
    return f"called:{ticket}"


class Bookkeeping(StrEnum):
    """The activities that are not step types. A step type's activity is named after the type."""

    ADMIT_CALL = "surefoot.admit_call"
    ADMIT_FIRING = "surefoot.admit_firing"
    BEGIN_CHILD = "surefoot.begin_child"
    BEGIN_ITEM = "surefoot.begin_item"
    BEGIN_RUN = "surefoot.begin_run"
    BEGIN_ON_FAILURE = "surefoot.begin_on_failure"
    BEGIN_UNDO = "surefoot.begin_undo"
    CHECK_WAIT = "surefoot.check_wait"
    CHECK_CONDITION = "surefoot.check_condition"
    DISPATCH_DUE = "surefoot.dispatch_due"
    END_CHILD = "surefoot.end_child"
    END_FAILED_IMPORT = "surefoot.end_failed_import"
    END_ITEM = "surefoot.end_item"
    END_RUN = "surefoot.end_run"
    END_STEP = "surefoot.end_step"
    RECOVER_SLICE = "surefoot.recover_slice"
    END_ITERATIONS = "surefoot.end_iterations"
    END_LOOP = "surefoot.end_loop"
    END_PAGES = "surefoot.end_pages"
    FOLLOW_UP = "surefoot.follow_up"
    HAS_TIME_LEFT = "surefoot.has_time_left"
    INLINE_READS = "surefoot.shortcut"
    INLINE_STEPS = "surefoot.inline"
    LOOP_SLICE = "surefoot.loop_slice"
    JOB_SLICE = "surefoot.job_slice"
    REPORT_CALL = "surefoot.report_call"
    RUNNING_CHILDREN = "surefoot.running_children"
    SET_CLOCK = "surefoot.set_clock"
    NEXT_UNDO = "surefoot.next_undo"
    SWEEP = "surefoot.sweep"


class StopReason(StrEnum):
    """Error types with which an activity reports something other than a step's failure."""

    RUN_CANCELLED = "RunCancelled"
    RUN_OVERDUE = "RunOverdue"
    RUN_FAILING = "RunFailing"
    INTERRUPTED = "Interrupted"  # by a fault of the worker or the database


class MayHaveFailed:
    """A message whose `error` is JSON, so that every payload converter can carry it."""

    error: ErrorJson | None

    @property
    def failure(self) -> Failure | None:
        return Failure.from_json(self.error) if self.error else None


@dataclass(frozen=True)
class RunRef:
    id: str
    key: str  # tells apart runs that share an id: in another database, or one that was deleted
    trigger: str = TriggerKind.MANUAL.value
    called_by: "StepCall | None" = None  # the `flow` step that has started it
    flow: str = ""  # only for Temporal's UI

    @property
    def scratch_key(self) -> str:
        """A dry run's children work on its copy."""
        return self.called_by.run.scratch_key if self.called_by else self.key

    @property
    def with_callers(self) -> tuple[str, ...]:
        """The ids of the runs above it, outermost first, and then its own."""
        return (*(self.called_by.run.with_callers if self.called_by else ()), self.id)


@dataclass(frozen=True)
class Firing:
    flow: str
    run_id: str
    task_queue: str
    at: str


@dataclass(frozen=True)
class FlowCall:
    flow: str
    run_id: str
    input: str  # JSON, as text so that no converter changes a number
    key: str = ""  # that the run gets if this call records it


@dataclass(frozen=True)
class StepCall:
    run: RunRef
    step: str
    scope: list[Iteration] = field(default_factory=list)  # outermost first
    page: int = 1
    may_queue: bool = False  # its workflow takes a ticket in place of a result
    ticket: Ticket = ""  # with which it was last called from a connection's queue

    @property
    def place(self) -> str:
        """The step as people see it named, such as `each[3]/ship`."""
        return "/".join([*(f"{iteration.loop}[{iteration.index}]" for iteration in self.scope), self.step])

    @property
    def address(self) -> str:
        """Names the step and its iteration in signals. It is also the id of a loop's workflow."""
        return "/".join([self.run.id, self.step, *(str(iteration.index) for iteration in self.scope)])

    @property
    def answer_signal(self) -> str:
        """Does the work of ANSWER_SIGNAL without a payload, which a team's own codec could refuse."""
        return f"{ANSWER_SIGNAL} {self.address}"


@dataclass(frozen=True)
class CallState:
    run: RunRef | None = None
    report: str | None = None  # JSON, once the run has ended
    has_search_attributes: bool = False  # whether the namespace has registered them


@dataclass(frozen=True)
class ClockChange:
    run: RunRef
    seconds_left: float
    is_still: bool


@dataclass(frozen=True)
class StepResult:
    """What workflow code needs to know of a step's work. Each field is for one step type."""

    branch: str | None = None
    seconds: float = 0
    is_empty: bool = False
    has_next_page: bool = False
    count: int = 0
    reused: int = 0  # leading iterations that an earlier run completed
    definition: str = ""  # the flow's digest, if the loop's items may be taken inline


@dataclass(frozen=True)
class ChildStart:
    run: RunRef | None = None  # None if the step has taken the output of an earlier child
    flow: str = ""


@dataclass(frozen=True)
class ChildEnd:
    error: ErrorJson | None = None
    was_cancelled: bool = False  # without an `error`, together with its parent
    is_flawless: bool = False


@dataclass(frozen=True)
class WaitCheck:
    call: StepCall
    workflow_id: str  # that is to be signalled
    is_due: bool


@dataclass(frozen=True)
class WaitState:
    """With neither field, the step has succeeded."""

    seconds_left: float = 0
    error: ErrorJson | None = None


@dataclass(frozen=True)
class InlineCall:
    run: RunRef
    definition: str
    first_step: str
    statuses: dict[str, StepStatus]  # of the steps that have ended


@dataclass(frozen=True)
class LoopSlice:
    call: StepCall
    definition: str
    next: int
    count: int
    concurrency: int
    statuses: dict[str, StepStatus]  # of the steps outside that its own depend on
    queues: bool


@dataclass(frozen=True)
class SliceEnd:
    next: int
    unfinished: list[int] = field(default_factory=list)  # the other iterations before `next` have reached their end
    progress: list[InlineProgress] = field(default_factory=list)  # of each that is unfinished
    last_statuses: dict[str, StepStatus] = field(default_factory=dict)  # in the iteration `last`
    is_flawless: bool = True
    last: int | None = None  # of the iterations that have reached their end


@dataclass(frozen=True)
class ReadSequence:
    run: RunRef
    steps: list[str]


@dataclass(frozen=True)
class ReadProgress:
    succeeded: int  # how many leading steps of the sequence
    wait: float = 0  # until the next one's retry, if it has failed


@dataclass(frozen=True)
class StepEnd(MayHaveFailed):
    call: StepCall
    status: StepStatus
    error: ErrorJson | None = None
    error_in_output: bool = False
    skipped_for: str | None = None


@dataclass(frozen=True)
class IterationsEnd:
    call: StepCall
    reached_end: list[int]
    flawless: list[int]  # a resumed run has nothing to redo in these


@dataclass(frozen=True)
class ItemCall(MayHaveFailed):
    """One iteration of a loop that queues."""

    call: StepCall
    index: int
    error: ErrorJson | None = None


class ItemTurn(StrEnum):
    GO = "go"
    SKIP = "skip"
    LATER = "later"  # another iteration has its trace key


@dataclass(frozen=True)
class LoopEnd:
    call: StepCall
    shown: int | None
    succeeded: bool


@dataclass(frozen=True)
class PagesEnd(MayHaveFailed):
    call: StepCall
    error: ErrorJson | None


@dataclass(frozen=True)
class UndoTurn:
    run: RunRef
    turn: int


@dataclass(frozen=True)
class NextUndo:
    """Has a step's undo, or the follow-up run that undoes a `flow` step's child, or neither if that cannot start."""

    node: Node | None = None
    scope: list[Iteration] = field(default_factory=list)
    child: RunRef | None = None


@dataclass(frozen=True)
class RunEnd(MayHaveFailed):
    run: RunRef
    status: RunStatus
    error: ErrorJson | None = None
    streak: StreakChange = StreakChange.KEEP


@dataclass(frozen=True)
class RunStart:
    run: RunRef
    if_all_succeed: RunEnd | None  # None if no step may be taken inline, as the run is being stopped
