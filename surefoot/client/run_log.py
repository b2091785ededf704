"""A run's log: its attempts, what became of each record, and how it ended."""

import heapq
import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import Connection

from surefoot.client.reports import to_datetime
from surefoot.exceptions import BadInputError
from surefoot.flow import values
from surefoot.flow.plan import RunStatus
from surefoot.flow.queueing import RecordStatus
from surefoot.store import flows, logs, runs
from surefoot.store.exports import manifests
from surefoot.store.logs import LogRow, Window
from surefoot.store.runs import Run

Entry: TypeAlias = dict[str, Any]


class _Cursor(NamedTuple):
    """Holds a time and not an offset, so that a late page costs no more than the first."""

    part: int = 0  # 0 is the run, 1 is its end, and the rest are its follow-up runs
    at: float = 0
    seen: int = 0  # how many entries with exactly that time were on earlier pages


def entries(connection: Connection, run_id: str) -> list[Entry]:
    """The whole log, oldest first. The entries of retries and other follow-up runs come after the run's end."""
    return [_dated(entry) for _, entry in _from(connection, run_id, 0, Window())]


def page(
    connection: Connection, run_id: str, limit: int, cursor: str | None, only_failures: bool
) -> tuple[list[Entry], str | None]:
    """Some of the entries, and the cursor of the next page if there is one."""
    start = _read_cursor(cursor)
    window = Window(start.at, start.seen + limit + 1, only_failures)
    found = list(islice(_from(connection, run_id, start.part, window), window.limit))
    shown = [_dated(entry) for _, entry in found[start.seen : start.seen + limit]]
    if len(found) != window.limit:
        return shown, None
    *earlier, (part, at) = ((part, entry["at"]) for part, entry in found)
    return shown, f"{part}-{at:.7f}-{earlier.count((part, at))}"


def _read_cursor(text: str | None) -> _Cursor:
    if not text:
        return _Cursor()
    if not (parts := re.fullmatch(r"([0-9]{1,9})-([0-9]{1,12}\.[0-9]{7})-([0-9]{1,9})", text)):
        raise BadInputError(f"`{text}` is not a cursor of a log. Pass the `next` of the page before")
    return _Cursor(int(parts[1]), float(parts[2]), int(parts[3]))


def _dated(entry: Entry) -> Entry:
    return entry | {"at": to_datetime(entry["at"])}


def _from(connection: Connection, run_id: str, first: int, window: Window) -> Iterator[tuple[int, Entry]]:
    run = runs.require(connection, run_id)
    for number, part in islice(enumerate((run, None, *runs.follow_ups_of(connection, run_id))), first, None):
        own_window = window if number == first else window._replace(since=0)
        for entry in _of_run(connection, part, own_window) if part else _end(run):
            if not (window.only_failures and entry["ok"]):
                yield number, entry | ({"errand": part.follow_up} if part and number else {})


def _entry(at: float | None, step: str | None, is_ok: bool, details: Entry) -> Entry:
    given = {name: value for name, value in details.items() if value is not None}
    return {"at": at, "step": step, "ok": is_ok} | given


def _end(run: Run) -> Iterator[Entry]:
    if not run.is_running:
        is_ok, error = run.status == RunStatus.COMPLETED, run.error and run.error.to_json()
        yield _entry(run.ended_at, None, is_ok, {"event": "summary", "status": run.status, "error": error})


def _of_run(connection: Connection, run: Run, window: Window) -> Iterator[Entry]:
    return heapq.merge(
        map(_attempt_entry, logs.attempts_of(connection, run.id, window)),
        (_entry(row.at, row.step, False, row.entry) for row in logs.events_of(connection, run.id, window)),
        (entry for row in logs.records_of(connection, run.id, window) for entry in _record_entries(row)),
        map(_child_entry, logs.children_of(connection, run.id, window)),
        _totals(connection, run, window),
        _answers(connection, run, window),
        key=itemgetter("at"),
    )


def _answers(connection: Connection, run: Run, window: Window) -> Iterator[Entry]:
    written = flows.get_definition(connection, run.definition).steps.values()
    approvals, callbacks = ([one.id for one in written if one.type == name] for name in ("approval", "callback"))
    for row in logs.answers_of(connection, run.id, approvals, callbacks, window) if approvals or callbacks else ():
        decision = values.load(row.decision or b"{}")
        details = {
            "event": "answer",
            "waitedMs": round((row.at - row.started_at) * 1000),
            "iteration": f"{row.loop}[{row.position}]" if row.loop else None,
            "error": row.error and row.error.to_json(),
        }
        who = {name: decision.get(name) or None for name in ("by", "comment")} if isinstance(decision, dict) else {}
        yield _entry(row.at, row.step, row.error is None, details | who)


def _record_entries(row: LogRow) -> Iterator[Entry]:
    details = {"event": "record", "fate": row.status, "attempt": row.attempts or None}
    entry = _entry(row.at, row.step, row.status == RecordStatus.SENT, details) | (row.log or {})
    if "rule" in entry:
        yield entry | {"event": "rule"}
    yield entry


def _totals(connection: Connection, run: Run, window: Window) -> Iterator[Entry]:
    by_id = {manifest.id: manifest for manifest in manifests.of_run(connection, run.id)}
    for row in logs.ended_manifests(connection, run.id, window.since):
        if manifest := by_id.get(row.id):
            counts = manifests.count(connection, manifest)
            is_clean = not (counts[RecordStatus.FAILED] or counts[RecordStatus.UNSENT])
            yield _entry(row.at, manifest.step, is_clean, {"event": "summary"} | counts)


def _child_entry(row: LogRow) -> Entry:
    iteration, _, step = row.caller_step.rpartition("/")
    details = {"event": "child", "iteration": iteration or None, "childRunId": row.id, "flow": row.flow}
    details |= {"childStatus": row.status, "error": row.error and row.error.to_json()}
    return _entry(row.at, step, row.status == RunStatus.COMPLETED, details)


def _attempt_entry(row: LogRow) -> Entry:
    details = {
        "event": "attempt",
        "attempt": row.attempt,
        "waitedMs": row.waited_ms,
        "tookMs": row.ended_at and round((row.ended_at - row.started_at) * 1000),
        "iteration": f"{row.loop}[{row.position}]" if row.loop else None,
        "page": row.page if row.page > 1 else None,
        "request": row.request and row.request.partition("\n")[0],
        "statusCode": row.status_code,
        "error": row.error and row.error.to_json(),
        "body": row.body,
    }
    return _entry(row.at, row.step, row.ended_at is not None and row.error is None, details)
