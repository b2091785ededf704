"""The results of a drill. In JSON, their names are camelCase."""

from enum import StrEnum

from msgspec import Struct

from surefoot.client.reports import RunReport
from surefoot.flow.errors import ErrorJson
from surefoot.flow.plan import RunStatus, StepStatus
from surefoot.flow.values import Json


class Repeat(StrEnum):
    """Whether a write was sent again after a send that the API may have applied. The safest comes first."""

    NO = "no"
    SAME_KEY = "same_key"  # or the same signed transaction
    SAME_PATH = "same_path"  # an upload, which replaces itself
    AFTER_VERIFY = "after_verify"
    YES = "yes"

    @property
    def risk(self) -> int:
        return list(Repeat).index(self)


class SentCall(Struct, frozen=True, kw_only=True, rename="camel"):
    step: str
    method: str
    url: str
    headers: dict[str, str]
    body: Json
    reply: int | str


class CaseResult(Struct, frozen=True, kw_only=True, rename="camel"):
    """The result of one drilled run."""

    report: RunReport
    calls: list[SentCall]
    requests: dict[str, int]
    """How many calls each step made, including steps that made none."""
    told: list[str]
    """The steps that delivered a message, or that made a write in `on_failure` or `on_pause`."""
    undone: list[str] = []
    queued: int
    """The number of records in the error queue."""
    repeat: Repeat
    seconds: float
    """How long the run would have waited."""
    missing: list[str]
    """The calls that had no fixture."""


class FaultResult(Struct, frozen=True, kw_only=True, rename="camel"):
    step: str
    fault: str
    given: dict[str, str]
    """The other faults that had to be injected to reach this step."""
    attempts: int
    requests: int
    status: StepStatus
    error: ErrorJson | None
    records: dict[str, int] | None
    """For an export, the number of records with each status."""
    run: RunStatus
    run_error: ErrorJson | None
    skipped: list[str]
    told: list[str]
    told_on_pause: list[str]
    """The steps that would notify someone, but only after `pause_after` runs in a row have failed."""
    undone: list[str] = []
    not_undone: list[str] = []
    """The steps whose undo failed, or is pending."""
    queued: int
    repeat: Repeat | None
    """None unless the step writes."""
    is_unknown: bool
    """Whether a write is left with an unknown outcome."""
    seconds: float
    missing: list[str]


class FaultReport(Struct, frozen=True, kw_only=True, rename="camel"):
    baseline: CaseResult
    cases: list[FaultResult]
    unreached: list[str]

    @property
    def missing(self) -> list[str]:
        return list(dict.fromkeys(call for case in self.cases for call in case.missing))

    @property
    def is_sound(self) -> bool:
        """Whether the results can be trusted. A run that fails without a fault hides what a fault would do."""
        return self.baseline.report.status == RunStatus.COMPLETED and not self.missing


class ScenarioResult(Struct, frozen=True, kw_only=True, rename="camel"):
    name: str
    passed: bool
    problems: list[str]
    played: CaseResult
