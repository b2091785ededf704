"""How the error queue describes a record: its status, and the source and class of its failure."""

from enum import StrEnum
from typing import NamedTuple

from surefoot.flow.errors import Code, Failure


class RecordStatus(StrEnum):
    """What became of a record in one export. Each is a count in the output."""

    SENT = "sent"
    UNCHANGED = "unchanged"
    HANDLED = "handled"
    FAILED = "failed"
    HELD = "held"
    DEFERRED = "deferred"
    UNSENT = "unsent"


class QueueRules(NamedTuple):
    """What is stored of a step with its manifest, so that its records can be settled without loading the flow."""

    auto_resolve: bool
    auto_retry: list[float]  # the seconds before each automatic retry
    has_one_item: bool


class Reason(NamedTuple):
    """Why an action on an error was refused, or a remark on it. The advice is for the command line."""

    cause: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.cause}. {self.advice}" if self.advice else self.cause


class Source(StrEnum):
    READ = "read"
    LOOKUP = "lookup"
    SCRIPT = "script"
    MAPPING = "mapping"
    CONNECTION = "connection"
    SEND = "send"
    ACTIVITY = "activity"  # one of the user's own, with `@surefoot.once`


class Classification(StrEnum):
    CONNECTION = "connection"
    DUPLICATE = "duplicate"
    RATE_LIMIT = "rate_limit"
    TOO_LARGE = "too_large"
    MISSING = "missing"
    PARSE = "parse"
    INTERMITTENT = "intermittent"
    VALUE = "value"


_BY_STATUS = {401: "connection", 403: "connection", 404: "missing", 408: "intermittent", 409: "duplicate"}
_BY_STATUS |= {413: "too_large", 429: "rate_limit"} | dict.fromkeys(range(500, 600), "intermittent")
_BY_CODE = {Code.CREDENTIAL_ERROR: "connection", Code.TOO_LARGE: "too_large", Code.PARSE_ERROR: "parse"}
_BY_CODE |= {Code.SUPERSEDED: "duplicate", Code.SQL_DUPLICATE: "duplicate", Code.SQL_NO_ROW: "missing"}
_BY_CODE |= {Code.SQL_BUSY: "intermittent"}
_BY_CODE |= dict.fromkeys((Code.TIMEOUT, Code.NETWORK_ERROR, Code.OUTCOME_UNKNOWN), "intermittent")
_UNKNOWN_HINT = "Check at the other end whether it arrived. If it did, resolve it as delivered. If not, send it again."
# Hints are worded for a run. A record in the queue is retried instead, and its reply is shown beside it.
_QUEUE_WORDING = {
    "Resume the run": "Retry it",
    "resume the run": "retry it",
    ": see `surefoot runs logs`": "",
    " with `surefoot runs logs`": "",
}


def classify(failure: Failure, status: int | None) -> Classification:
    if failure.is_rate_limit:
        return Classification.RATE_LIMIT
    if failure.is_outage:
        return Classification.INTERMITTENT
    if failure.is_unanswered:  # an automatic retry would ask the same person again and again
        return Classification.MISSING
    if failure.code is Code.EXPRESSION_ERROR:
        return Classification.MISSING if failure.is_missing_value else Classification.PARSE
    return Classification(_BY_CODE.get(failure.code) or _BY_STATUS.get(status or 0, "value"))


def source_of(failure: Failure) -> Source:
    """For a failure in the step itself, and not in its `lookup` or `hook`."""
    if failure.code in (Code.EXPRESSION_ERROR, Code.CONFIG_ERROR):
        return Source.MAPPING
    if failure.code is Code.CODE_ERROR:
        return Source.SCRIPT
    never_connected = failure.code is Code.NETWORK_ERROR and not failure.is_unknown
    could_not_log_in = failure.code in (Code.CREDENTIAL_ERROR, Code.ADDRESS_BLOCKED)
    return Source.CONNECTION if never_connected or could_not_log_in else Source.SEND


def hint_in_queue(failure: Failure) -> str:
    hint = _UNKNOWN_HINT if failure.is_unknown else failure.hint
    for for_run, for_record in _QUEUE_WORDING.items():
        hint = hint.replace(for_run, for_record)
    return hint
