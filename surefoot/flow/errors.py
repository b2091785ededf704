"""How a step fails: its work raises a `StepError`, which is masked once and becomes the `Failure` that is recorded."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import StrEnum
from typing import Any, Self, TypeAlias

ErrorJson: TypeAlias = dict[str, Any]
"""A `Failure` as it appears in a report or a Temporal payload. To read one, use `Failure.from_json`."""

WHOLE_RUN = ""
"""The `step` of a run's failure that no one step caused."""


class Code(StrEnum):
    HTTP_ERROR = "HTTP_ERROR"
    CREDENTIAL_ERROR = "CREDENTIAL_ERROR"
    RESPONSE_ERROR = "RESPONSE_ERROR"
    NOT_READY = "NOT_READY"
    TIMEOUT = "TIMEOUT"
    NETWORK_ERROR = "NETWORK_ERROR"
    OUTCOME_UNKNOWN = "OUTCOME_UNKNOWN"
    PARSE_ERROR = "PARSE_ERROR"
    TOO_LARGE = "TOO_LARGE"
    TOO_MANY_DELETED = "TOO_MANY_DELETED"
    CONFIG_ERROR = "CONFIG_ERROR"
    EXPRESSION_ERROR = "EXPRESSION_ERROR"
    CODE_ERROR = "CODE_ERROR"
    ADDRESS_BLOCKED = "ADDRESS_BLOCKED"
    WALLET_ERROR = "WALLET_ERROR"
    SQL_ERROR = "SQL_ERROR"
    SQL_DUPLICATE = "SQL_DUPLICATE"
    SQL_NO_ROW = "SQL_NO_ROW"
    SQL_BUSY = "SQL_BUSY"
    SMTP_ERROR = "SMTP_ERROR"
    SUPERSEDED = "SUPERSEDED"
    STOPPED = "STOPPED"
    REJECTED = "REJECTED"
    RUN_TIMEOUT = "RUN_TIMEOUT"
    CANCELLED = "CANCELLED"
    RUN_LOST = "RUN_LOST"
    RESTORED = "RESTORED"
    INTERNAL_ERROR = "INTERNAL_ERROR"
    NOT_SENT = "NOT_SENT"
    NOT_TRIED = "NOT_TRIED"
    RESULT_MISSING = "RESULT_MISSING"
    ARGUMENTS_DIFFER = "ARGUMENTS_DIFFER"


LEFT_UNDONE = (Code.NOT_SENT, Code.NOT_TRIED)  # by a dry run. The step has not failed

HINTS = {
    Code.HTTP_ERROR: "Read the reply with `surefoot runs logs`, and fix the request.",
    Code.CREDENTIAL_ERROR: "Check that the credential is the right one and has not expired.",
    Code.RESPONSE_ERROR: "The API answered 2xx but reported an error. Read the reply with `surefoot runs logs`.",
    Code.NOT_READY: "Raise `retry.max_attempts` or `retry.max_elapsed` if the job needs longer.",
    Code.TIMEOUT: "Check that the API is up, or raise the step's `timeout`.",
    Code.NETWORK_ERROR: "Check the address, and that the API is up and can be reached from the worker.",
    Code.OUTCOME_UNKNOWN: (
        "Check at the other end whether it arrived, then use `surefoot runs resume` with --assume-done or --resend."
    ),
    Code.PARSE_ERROR: "The reply is not what its headers say. Check the URL and the `Accept` header.",
    Code.TOO_LARGE: "Take less at a time, for example with `paginate` or a narrower query.",
    Code.TOO_MANY_DELETED: "Nothing was changed. If the records are really gone, raise `max_deleted` for one run.",
    Code.CONFIG_ERROR: "Fix the step's settings, then resume the run.",
    Code.EXPRESSION_ERROR: "Fix the expression, or guard a value that may be absent with `default` or `is defined`.",
    Code.CODE_ERROR: "Fix the plugin. The worker's log has the traceback.",
    Code.ADDRESS_BLOCKED: "If this host is meant to be called, write it in the flow or add it to SUREFOOT_ALLOW_HOSTS.",
    Code.WALLET_ERROR: "Add funds to the wallet, with some SOL for fees, then resume the run.",
    Code.SQL_ERROR: "Fix the values that the query was given, or the table's constraints.",
    Code.SQL_DUPLICATE: "A row has this key already. To update it, use ON CONFLICT or ON DUPLICATE KEY UPDATE.",
    Code.SQL_NO_ROW: "The row is gone. To have it created again, set `on_missing: create`.",
    Code.SQL_BUSY: "Other transactions were in the way. Raise `retry.max_attempts`, or lower `concurrency`.",
    Code.SMTP_ERROR: "The server's reply says why. Check the addresses, and that the login may send from this one.",
    Code.SUPERSEDED: "Resolve it if the newer version is the right one. To send it anyway, retry it with --resend.",
    Code.STOPPED: "The flow ended itself with `stop`. The steps before it show why.",
    Code.REJECTED: "This is an answer and not a fault, so it does not count toward pausing the flow.",
    Code.RUN_TIMEOUT: "Raise the flow's `timeout`, or go on from here with `surefoot runs resume`.",
    Code.CANCELLED: "To go on with it, resume the run that started it.",
    Code.RUN_LOST: "Check that a worker is running, then go on from here with `surefoot runs resume`.",
    Code.RESTORED: (
        "It may have gone on after the backup. If the other end lacks its remaining writes, resume it with --resend."
    ),
    Code.INTERNAL_ERROR: "Check the database and the worker's log, then resume the run.",
    Code.NOT_SENT: "The report's `wouldSend` has the request.",
    Code.NOT_TRIED: "To try it with made-up replies, use `surefoot drill`.",
    Code.RESULT_MISSING: "Look it up at the other end, and resolve this as delivered, with its result.",
    Code.ARGUMENTS_DIFFER: "Give each write a `key` of its own, and the same arguments every time.",
}


class Outcome(StrEnum):
    NOT_APPLIED = "not_applied"
    UNKNOWN = "unknown"


class Recourse(StrEnum):
    """Why another attempt might help. A failure with one carries it to Temporal as its error type."""

    TRANSIENT = "Transient"  # may pass, but may also have been applied
    NOT_APPLIED = "NotApplied"  # may pass, and provably changed nothing


@dataclass(eq=False)
class StepError(Exception):
    """Raised by a step's work. Its message may hold a secret. Without a `recourse` it is never tried again."""

    code: Code
    message: str
    hint: str = ""
    recourse: Recourse | None = None
    maybe_applied: bool = False
    retry_after: float | None = None
    output: dict[str, Any] | None = None  # what the step got before it failed
    is_in_progress: bool = False  # the API is still working on an earlier request with this idempotency key
    is_replayed: bool = False  # this is the API's saved answer to the first request with this key
    is_rate_limit: bool = False
    is_outage: bool = False  # a server that the request depends on, such as the token endpoint, is down
    is_final: bool = False  # the API says that the same request would get the same answer
    is_missing_value: bool = False  # an expression read something that is not there

    def __str__(self) -> str:
        return self.message

    @property
    def status(self) -> int | None:
        """Of the HTTP reply, if there was one."""
        return (self.output or {}).get("statusCode")


@dataclass(frozen=True)
class Failure:
    """Why a step, a record or a run failed. It is safe to store and to show."""

    code: Code
    message: str
    hint: str = ""  # the code's own hint, if none is given
    outcome: Outcome | None = None  # only a write has one
    step: str | None = None  # set once the failure has spread beyond the step that caused it
    is_missing_value: bool = False
    is_rate_limit: bool = False
    is_outage: bool = False
    is_unanswered: bool = False  # an approval or a callback ran out of time

    def __post_init__(self) -> None:
        object.__setattr__(self, "hint", self.hint or HINTS[self.code])

    @classmethod
    def unknown_outcome(cls, cause: str) -> Self:
        return cls(Code.OUTCOME_UNKNOWN, f"{cause}. The write may or may not have been applied", "", Outcome.UNKNOWN)

    @classmethod
    def lost_run(cls, cause: str) -> Self:
        return cls(Code.RUN_LOST, cause, step=WHOLE_RUN)

    @property
    def is_unknown(self) -> bool:
        return self.outcome is Outcome.UNKNOWN

    def caused_by(self, step: str) -> Self:
        """A failure from inside a path or a loop already names its step, and keeps it."""
        return replace(self, step=step) if self.step is None else self

    def of_write(self, *, in_doubt: bool, is_repeatable: bool, advice: str = "") -> "Failure":
        """Adds a write's outcome. If only a person can settle it, the hint says how, and ends with `advice`."""
        if not in_doubt:
            return replace(self, outcome=Outcome.NOT_APPLIED)
        if is_repeatable or self.code is Code.OUTCOME_UNKNOWN:
            return replace(self, outcome=Outcome.UNKNOWN)
        had_no_reply = self.code in (Code.TIMEOUT, Code.NETWORK_ERROR)
        failure = self.unknown_outcome(self.message) if had_no_reply else self
        return replace(failure, hint=HINTS[Code.OUTCOME_UNKNOWN] + advice, outcome=Outcome.UNKNOWN)

    def to_error(self) -> StepError:
        return StepError(self.code, self.message, self.hint)

    def to_json(self) -> ErrorJson:
        """The public shape."""
        outcome = {} if self.outcome is None else {"outcome": self.outcome.value}
        step = {} if self.step is None else {"step": self.step or None}
        return step | {"errorCode": self.code.value, "message": self.message, "hint": self.hint} | outcome

    def to_payload(self) -> ErrorJson:
        """For Temporal and the database: the public shape, and what only Surefoot reads."""
        flags = {"isMissingValue": self.is_missing_value, "isRateLimit": self.is_rate_limit, "isOutage": self.is_outage}
        flags["isUnanswered"] = self.is_unanswered
        return self.to_json() | {name: True for name, is_set in flags.items() if is_set}

    @classmethod
    def from_json(cls, data: ErrorJson) -> Self:
        outcome = Outcome(data["outcome"]) if "outcome" in data else None
        step = (data["step"] or WHOLE_RUN) if "step" in data else None
        flags = "isMissingValue" in data, "isRateLimit" in data, "isOutage" in data, "isUnanswered" in data
        return cls(Code(data["errorCode"]), data["message"], data["hint"], outcome, step, *flags)


OVERDUE_RUN = Failure.lost_run("The run passed its limit, and no worker ended it")


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid name, or lists some when none is near."""
    names = list(valid)
    spellings = {spelling.lower(): spelling for spelling in names}
    if nearest := get_close_matches(name.lower(), spellings, n=1, cutoff=0.55):
        return f"Did you mean `{spellings[nearest[0]]}`?"
    if not names:
        return "There are none."
    return "Choose from " + ", ".join(f"`{name}`" for name in names[:25]) + ("…" if len(names) > 25 else ".")


def join_words(words: Iterable[str], conjunction: str) -> str:
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}"


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
