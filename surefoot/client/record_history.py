"""Puts together what has happened to a record, from its sends, its errors and what exports remember of it."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import islice
from typing import Any, Literal, TypeAlias

from msgspec import Struct
from sqlalchemy import Connection

from surefoot.client.reports import to_datetime
from surefoot.flow import values
from surefoot.flow.errors import Outcome
from surefoot.flow.queueing import RecordStatus
from surefoot.flow.sync_rule import SyncAction
from surefoot.flow.values import Json
from surefoot.store import records
from surefoot.store.errors import State
from surefoot.store.exports import traces
from surefoot.store.exports.manifests import Purpose
from surefoot.store.exports.traces import Rows, Subject

ErrorState: TypeAlias = Literal["failed", "unknown"]
EventKind: TypeAlias = Literal["sent", "handled", "failed", "unknown", "waiting", "edited", "resolved", "retried"]
MOST_RECORDS = 20
_SENT = {SyncAction.UPDATE: "Sent as an update", SyncAction.DELETE: "Sent as a delete"}
_OCCASIONS = {Purpose.RETRY: ", in a retry", Purpose.AUTO_RETRY: ", in an automatic retry"}
_KINDS: dict[str, EventKind] = {"edited": "edited", "retried": "retried", "resolved": "resolved"}


class RecordEvent(Struct, frozen=True, kw_only=True, rename="camel"):
    at: datetime
    kind: EventKind
    title: str
    flow: str
    step: str
    detail: str = ""
    by: str | None = None
    run_id: str | None = None
    error_id: str | None = None
    status_code: int | None = None
    attempts: int | None = None
    reply: Json = None
    """The start of it."""


class RemoteId(Struct, frozen=True, kw_only=True, rename="camel"):
    flow: str
    step: str
    remote_id: Json
    sent_at: datetime | None


class RecordHistory(Struct, frozen=True, kw_only=True, rename="camel"):
    collection: str | None
    """Null for the items that have `key` as their trace key."""
    key: str
    data: Json
    """Null for items, and for a record that has left its collection."""
    error_state: ErrorState | None
    open_error: str | None
    """The id of the newest."""
    remote_ids: list[RemoteId]
    events: list[RecordEvent]
    """Oldest first."""
    earlier: datetime | None
    """If there are earlier events, the `before` that gives them."""


class Findings(Struct, frozen=True, kw_only=True, rename="camel"):
    records: list[RecordHistory]
    has_more: bool
    """Whether more than 20 records share the trace key."""
    kept_since: datetime
    """Earlier sends may have been deleted with their runs."""


def find(
    connection: Connection, key: str, collection: str | None, limit: int, before: float | None, retention: float
) -> Findings:
    subjects = traces.subjects_for(connection, key, MOST_RECORDS + 1)
    histories = (_history(connection, one, limit, before) for one in subjects if collection in (None, one.collection))
    found = list(islice(filter(None, histories), MOST_RECORDS + 1))
    kept_since = to_datetime(time.time() - retention)
    return Findings(records=found[:MOST_RECORDS], has_more=len(found) > MOST_RECORDS, kept_since=kept_since)


def error_states(connection: Connection, collection: str, keys: Collection[str]) -> dict[str, ErrorState]:
    found = traces.open_errors(connection, collection, keys)
    return {key: "unknown" if is_unknown else "failed" for key, is_unknown in found.items()}


def _history(connection: Connection, subject: Subject, limit: int, before: float | None) -> RecordHistory | None:
    """None if nothing is known of it."""
    record = None
    if subject.collection:
        records.require_merged(connection, subject.collection)
        record = records.get_many(connection, subject.collection, [subject.key]).get(subject.key)
    until = before or math.inf
    outcomes, known = traces.outcomes(connection, subject, until, limit + 2), traces.remote_states(connection, subject)
    errors = traces.errors_of(connection, subject, {row.identity for row in (*outcomes, *known) if row.identity}, until)
    events = [*map(_of_outcome, outcomes), *(event for error in errors for event in _of_error(error, outcomes))]
    events += map(_of_deferral, traces.deferrals(connection, subject))
    if not (record or known or events):
        return None
    events = sorted((one for one in events if not before or one.at < to_datetime(before)), key=lambda one: one.at)
    # The records of one batch end at the same moment, and a page must not divide them.
    shown = [one for one in events if one.at >= events[-limit:][0].at]
    still_open = sorted((error.id, error.outcome) for error in errors if error.state == State.OPEN)
    is_unknown = any(outcome == Outcome.UNKNOWN for _, outcome in still_open)
    return RecordHistory(
        collection=subject.collection,
        key=subject.key,
        data=record and record.data,
        error_state="unknown" if is_unknown else "failed" if still_open else None,
        open_error=still_open[-1][0] if still_open else None,
        remote_ids=[
            RemoteId(flow=row.flow, step=row.step, remote_id=row.remote_id, sent_at=to_datetime(row.sent_at))
            for row in known
            if row.remote_id is not None
        ],
        events=shown,
        earlier=shown[0].at if len(shown) < len(events) or len(outcomes) == limit + 2 else None,
    )


def _of_outcome(row: Any) -> RecordEvent:
    log = row.log or {}
    error = log.get("error") or {}
    kind, title = _describe(row, error.get("outcome"), log.get("rule"))
    return RecordEvent(
        at=to_datetime(row.ended_at),
        kind=kind,
        title=title + _OCCASIONS.get(row.purpose, ""),
        flow=row.flow,
        step=row.step,
        detail=error.get("message", ""),
        by=row.requested_by,
        run_id=row.origin,
        error_id=row.error_id,
        status_code=log.get("statusCode"),
        attempts=row.attempts,
        reply=log.get("body"),
    )


def _describe(row: Any, outcome: str | None, rule: int | None) -> tuple[EventKind, str]:
    if row.status == RecordStatus.SENT:
        return "sent", "Went through the loop" if row.is_loop else _SENT.get(row.action, "Sent")
    if row.status == RecordStatus.HANDLED:
        return "handled", "Refused, and handled by " + ("a rule" if rule is None else f"rule {rule}")
    if row.status == RecordStatus.FAILED:
        return _failure(outcome)
    if row.action == SyncAction.REFUSED_BEFORE:
        return "waiting", "Not sent, as it was refused before and has not changed"
    return "waiting", "Held back" if row.status == RecordStatus.HELD else "Tried, but not sent"


def _failure(outcome: str | None) -> tuple[EventKind, str]:
    return ("unknown", "May or may not have arrived") if outcome == Outcome.UNKNOWN else ("failed", "Failed")


def _of_error(error: Any, outcomes: Rows) -> Iterator[RecordEvent]:
    """An error outlasts the runs that sent it, so it stands in for those of its sends that are gone."""

    def event(at: float, kind: EventKind, title: str, **more: Any) -> RecordEvent:
        where = {"flow": error.flow, "step": error.step, "error_id": error.id}
        return RecordEvent(at=to_datetime(at), kind=kind, title=title, **where, **more)

    own = [row for row in outcomes if row.error_id == error.id]
    if all(row.manifest != error.manifest for row in own):
        yield event(error.created_at, *_failure(error.outcome), detail=error.message, status_code=error.status_code)
    sends = Counter(row.purpose for row in own if row.status != RecordStatus.HELD)
    retries, changes, later = sends[Purpose.RETRY] + sends[Purpose.AUTO_RETRY], _changes(error.edits), []
    for entry in reversed(error.history or ()):
        kind = _KINDS.get(entry["action"].split()[0], "waiting")
        if kind == "retried" and retries:
            retries -= 1
        else:  # only the edits that stand are stored, and the last entry has made them so
            detail, changes = (changes, "") if kind == "edited" else (entry.get("remark") or "", changes)
            later.append(event(entry["at"], kind, entry["action"].capitalize(), by=entry["by"], detail=detail))
    yield from reversed(later)
    if error.state == State.AUTO:
        yield event(error.resolved_at, "resolved", "Its earlier error was closed automatically")


def _changes(edits: Json) -> str:
    def describe(edit: Json) -> str:
        place = ".".join(edit["at"]) or "the data"
        return f"{place} = {values.dump_text(values.excerpt(edit['value']))}" if "value" in edit else f"{place} removed"

    return ", ".join(map(describe, edits if isinstance(edits, list) else ()))


def _of_deferral(row: Any) -> RecordEvent:
    title = "Deferred, and still waits to be sent"
    return RecordEvent(at=to_datetime(row.kept_at), kind="waiting", title=title, flow=row.flow, step=row.step)
