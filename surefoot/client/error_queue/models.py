"""The error queue's public types, and its filters."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple, Self, TypedDict

from msgspec import Struct, structs

from surefoot.client.arguments import read_choice, read_time
from surefoot.client.error_queue.versions import version_of
from surefoot.client.reports import to_datetime
from surefoot.exceptions import BadInputError
from surefoot.flow import values
from surefoot.flow.queueing import Classification, Reason, Source
from surefoot.flow.record_edits import apply_edits
from surefoot.flow.values import Json
from surefoot.settings import Settings
from surefoot.store import errors
from surefoot.store.errors import ErrorRow, Filter, State
from surefoot.store.exports.manifests import removed_identity
from surefoot.store.records import Record


class QueuedError(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str
    flow: str
    step: str
    run_id: str
    trace_key: str | None
    status: str
    resolved_by: str | None
    classification: Classification
    source: Source
    error_code: str
    message: str
    hint: str
    outcome: str
    status_code: int | None
    response: Json
    data: Json
    edited: bool
    retry_count: int
    expired: bool
    created_at: datetime
    resolved_at: datetime | None
    next_retry_at: datetime | None
    retrying: bool
    history: list[Json]
    """Who edited, retried and resolved it: `{action, by, at}`, and the `rule` that handled a retry."""
    superseded: bool = False
    """Whether the record, or a newer version of it, has been sent since. A retry then needs `resend`."""
    reason: str = ""
    """The message and the API's reason, without the values that differ between records."""
    held: bool = False
    """Whether runs leave its record alone until that changes."""
    version: str = ""
    """Pass it to an action, which is then refused if the error or its record has changed meanwhile."""


class Change(Struct, frozen=True):
    """Each value is JSON text, cut short if it is long, or None where there is no such field."""

    field: str
    before: str | None
    after: str | None


class LaterCall(Struct, frozen=True):
    step: str
    request: Json = None
    needs: str | None = None
    """The step without whose result the request cannot be built. A step that makes many requests has neither."""


class RetryPreview(Struct, kw_only=True, rename="camel"):
    """What a retry would do now. Each request is `{method, url, body}`, masked."""

    version: str
    """The error's, and a last part for all else that the request is made from. Pass it to `retry`."""
    sends: bool | None = None
    """None if only trying can tell."""
    action: str | None = None
    """`create`, `update` or `delete`, in a step that keeps remote ids."""
    request: Json = None
    step: str | None = None
    """In a loop, the step that makes the request."""
    later: list[LaterCall] = []
    """In a loop, the calls that may follow."""
    failed_request: Json = None
    request_changes: list[Change] = []
    record_changes: list[Change] = []
    """What has changed in the collection since it failed."""
    matches_search: bool | None = None
    next_run_sends: bool | None = None
    """Whether a run would send the record once the error is closed unsent. None if that cannot be told."""
    in_loop: bool = False
    """If so, confirming that its write arrived is not enough: the rest of the iteration must still run."""
    keeps_ids: bool = False
    warnings: list[str] = []
    notes: list[str] = []

    def without_bodies(self) -> Self:
        """For those who may not read the flow, since a body may hold a credential that is written there."""
        now, then = (one and one | {"body": None} for one in (self.request, self.failed_request))
        changes = [one for one in self.request_changes if one.field.partition(".")[0] != "body"]
        later = [structs.replace(one, request=one.request and one.request | {"body": None}) for one in self.later]
        return structs.replace(self, request=now, failed_request=then, request_changes=changes, later=later)


class ErrorStats(Struct, kw_only=True, rename="camel"):
    flow: str
    step: str
    open: int = 0
    user_resolved: int = 0
    auto_resolved: int = 0


class ErrorGroup(Struct, frozen=True):
    """Open errors with the same reason. `message` is that of the newest."""

    flow: str
    step: str
    classification: str
    source: str
    outcome: str
    message: str
    count: int
    reason: str = ""


class Verdict(NamedTuple):
    """What an action did with one error: resolved, succeeded, handled, failed or refused."""

    outcome: str
    reason: Reason | None = None


class RetryCounts(Struct, kw_only=True):
    succeeded: int = 0
    failed: int = 0
    refused: int = 0
    reasons: dict[str, str] = {}
    """The reason for each refusal, by error id."""
    handled: int = 0
    """How many of `succeeded` the API refused, and a failure rule then handled."""
    remarks: dict[str, str] = {}
    """By error id, in plain words: the rule that handled it, or why it was not sent."""

    @classmethod
    def of(cls, verdicts: Mapping[str, Verdict]) -> Self:
        counts = Counter(verdict.outcome for verdict in verdicts.values())
        return cls(
            succeeded=counts["succeeded"] + counts["handled"],
            failed=counts["failed"],
            refused=counts["refused"],
            reasons={key: str(one.reason) for key, one in verdicts.items() if one.outcome == "refused"},
            handled=counts["handled"],
            remarks={key: one.reason.cause for key, one in verdicts.items() if one.reason},
        )


class ResolveCounts(Struct, kw_only=True):
    resolved: int = 0
    refused: int = 0
    reasons: dict[str, str] = {}
    """The reason for each refusal, or what could not be updated, by error id."""
    remarks: dict[str, str] = {}
    """The same in plain words, without advice for the command line."""

    @classmethod
    def of(cls, verdicts: Mapping[str, Verdict]) -> Self:
        resolved = sum(verdict.outcome == "resolved" for verdict in verdicts.values())
        return cls(
            resolved=resolved,
            refused=len(verdicts) - resolved,
            reasons={key: str(one.reason) for key, one in verdicts.items() if one.reason},
            remarks={key: one.reason.cause for key, one in verdicts.items() if one.reason},
        )


class Filters(TypedDict, total=False):
    flow: str | None
    step: str | None
    classification: str | None
    source: str | None
    outcome: str | None
    message: str | None
    reason: str | None
    since: str | datetime | None
    until: str | datetime | None


def filter_of(filters: Filters, status: str = "open") -> Filter:
    status = read_choice("status", status or "open", ("open", "resolved", "retried", "held", "all"))
    classification, source, outcome = filters.get("classification"), filters.get("source"), filters.get("outcome")
    return Filter(
        is_open={"open": True, "resolved": False}.get(status),
        is_retried=status == "retried",
        is_held=status == "held",
        flow=filters.get("flow") or None,
        step=filters.get("step") or None,
        classification=read_choice("classification", classification, Classification) if classification else None,
        source=read_choice("source", source, Source) if source else None,
        outcome=read_choice("outcome", outcome, ("unknown", "not_applied")) if outcome else None,
        message=filters.get("message") or None,
        reason=filters.get("reason") or None,
        since=read_time("since", filters.get("since")),
        until=read_time("until", filters.get("until")),
    )


def strict_filter_of(filters: Filters) -> Filter:
    if "" in filters.values():  # an unset shell variable must not turn into "retry everything"
        raise BadInputError("A filter is empty")
    return filter_of(filters)


def retry_data(error: ErrorRow, record: Record | None) -> Json:
    """For an open error, its record as the collection has it now, with the edits."""
    is_current = error.state == State.OPEN and not removed_identity(error.subject)
    return apply_edits(record.data, error.edits) if record and is_current else values.load(error.data)


def present(row: ErrorRow, record: Record | None, settings: Settings) -> QueuedError:
    is_expired, is_open = errors.is_expired(row, settings), row.state == State.OPEN
    return QueuedError(
        id=row.id,
        flow=row.flow,
        step=row.step,
        run_id=row.origin,
        trace_key=row.trace_key,
        status="open" if is_open else "resolved",
        resolved_by=None if is_open else row.state,
        classification=Classification(row.classification),
        source=Source(row.source),
        error_code=row.code,
        message=row.message,
        hint=row.hint,
        outcome=row.outcome,
        status_code=row.status_code,
        response=None if is_expired else row.response,
        data=None if is_expired else retry_data(row, record),
        edited=row.edited,
        retry_count=row.retry_count,
        expired=is_expired,
        superseded=row.superseded,
        reason=row.reason,
        held=row.hold is not None,
        version=version_of(row, record),
        created_at=to_datetime(row.created_at),
        resolved_at=to_datetime(row.resolved_at),
        next_retry_at=to_datetime(row.next_retry_at),
        retrying=row.follow_up is not None,
        history=[entry | {"at": to_datetime(entry["at"])} for entry in row.history or ()],
    )
