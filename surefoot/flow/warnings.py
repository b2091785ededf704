"""Warnings, which report what went wrong in a run without failing it."""

from collections.abc import Iterator, Mapping
from enum import StrEnum

from surefoot.flow.errors import format_count
from surefoot.flow.queueing import RecordStatus


class WarningCode(StrEnum):
    PARTIAL = "PARTIAL"
    RECORDS_FAILED = "RECORDS_FAILED"
    RECORDS_WAITING = "RECORDS_WAITING"
    RECORDS_STILL_QUEUED = "RECORDS_STILL_QUEUED"
    OUTCOME_UNKNOWN = "OUTCOME_UNKNOWN"
    STEP_FAILED = "STEP_FAILED"
    HANDLER_FAILED = "HANDLER_FAILED"
    CONNECTION_DOWN = "CONNECTION_DOWN"
    NULL_IN_TEXT = "NULL_IN_TEXT"
    REPLY_FAILED = "REPLY_FAILED"
    REPEATED_KEY = "REPEATED_KEY"
    CURSOR_AHEAD = "CURSOR_AHEAD"
    INPUT_CHANGED = "INPUT_CHANGED"
    RECIPIENTS_REFUSED = "RECIPIENTS_REFUSED"
    NO_CONCURRENCY_KEY = "NO_CONCURRENCY_KEY"
    NOT_TEXT = "NOT_TEXT"
    NOT_A_FILE = "NOT_A_FILE"
    FILE_NOT_SENT = "FILE_NOT_SENT"
    OUTPUT_LEFT_OUT = "OUTPUT_LEFT_OUT"
    UNDO_FAILED = "UNDO_FAILED"
    UNDO_PENDING = "UNDO_PENDING"


def record_warnings(counts: Mapping[str, int], unknown: int, *, is_dry: bool) -> Iterator[tuple[WarningCode, str]]:
    """Yields the warnings of an export or a queueing loop. `unknown` counts the failures that may have arrived."""

    def share(number: int) -> str:
        return f"{number:,} of {format_count(counts['total'], 'record')}"

    if counts[RecordStatus.FAILED]:
        outcome = "would fail, and go" if is_dry else "failed, and went"
        yield WarningCode.RECORDS_FAILED, f"{share(counts[RecordStatus.FAILED])} {outcome} to the error queue"
    if unknown:
        yield WarningCode.OUTCOME_UNKNOWN, f"{share(unknown)} may or may not have arrived"
    not_gone = (RecordStatus.HELD, RecordStatus.DEFERRED, RecordStatus.UNSENT)
    if waiting := {status: counts[status] for status in not_gone if counts[status]}:
        parts = ", ".join(f"{number:,} {status}" for status, number in waiting.items())
        yield WarningCode.RECORDS_WAITING, f"{share(sum(waiting.values()))} did not go: {parts}"
