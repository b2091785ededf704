"""Decides how a finished run changes its flow's streak, which is the count of consecutive failed runs."""

from enum import StrEnum

from surefoot.flow.errors import Code, Failure
from surefoot.flow.plan import RunStatus, TriggerKind


class StreakChange(StrEnum):
    KEEP = "keep"
    RESET = "reset"
    LENGTHEN = "lengthen"


def streak_change(status: RunStatus, trigger: str, failure: Failure | None = None) -> StreakChange:
    """A rejection is no fault. Nor does it show that the steps after it work, so it leaves the streak as it is."""
    never_counts = trigger in (TriggerKind.DRY_RUN, TriggerKind.FLOW, TriggerKind.WORKFLOW)
    if never_counts or (failure and failure.code is Code.REJECTED):
        return StreakChange.KEEP
    if status is RunStatus.COMPLETED:
        return StreakChange.RESET
    is_unattended_failure = status is RunStatus.FAILED and trigger != TriggerKind.MANUAL
    return StreakChange.LENGTHEN if is_unattended_failure else StreakChange.KEEP


def pause_reason(streak: int, pause_after: int) -> str | None:
    return f"Auto-disabled after {pause_after} consecutive failed runs" if 0 < pause_after <= streak else None
