"""A run's log: its attempts, what became of each record, and how it ended."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection

from surefoot.flow.plan import RunStatus
from surefoot.flow.queueing import Fate
from surefoot.starter.reports import moment
from surefoot.store import attempts, manifests, runs, steps
from surefoot.store.attempts import AttemptRow
from surefoot.store.manifests import Manifest


def entries(connection: Connection, run_id: str) -> list[dict[str, Any]]:
    """Oldest first. What retries and other errands did afterwards follows the run's own end."""
    run = runs.require(connection, run_id)
    found = _of_run(connection, run_id)
    if not run.is_running:
        summary = {
            "at": moment(run.ended_at),
            "step": None,
            "ok": run.status == RunStatus.COMPLETED,
            "event": "summary",
        }
        found.append(summary | {"status": run.status} | ({"error": run.error} if run.error else {}))
    for errand in runs.errands_of(connection, run_id):
        found += (entry | {"errand": errand.errand} for entry in _of_run(connection, errand.id))
    return found


def _of_run(connection: Connection, run_id: str) -> list[dict[str, Any]]:
    found = [_attempt_entry(row) for row in attempts.of_run(connection, run_id)]
    for manifest in manifests.of_run(connection, run_id):
        found += _record_entries(connection, manifest)
    return sorted(found, key=lambda entry: entry["at"])


def _record_entries(connection: Connection, manifest: Manifest) -> Iterator[dict[str, Any]]:
    for at, event in manifests.events_of(connection, manifest):
        details = {name: value for name, value in event.items() if value is not None}
        yield {"at": moment(at), "step": manifest.step, "ok": False} | details
    for row in manifests.logged(connection, manifest):
        if row.ended_at and row.fate not in (Fate.UNSENT, Fate.DEFERRED):
            entry = {"at": moment(row.ended_at), "step": manifest.step, "ok": row.fate == Fate.SENT, "event": "record"}
            entry |= {"fate": row.fate} | ({"attempt": row.attempts} if row.attempts else {}) | (row.log or {})
            if "rule" in entry:
                yield entry | {"event": "rule"}
            yield entry
    step = steps.get(connection, manifest.place)
    if step and step.ended_at:
        counts = manifests.count(connection, manifest)
        is_clean = not (counts[Fate.FAILED] or counts[Fate.UNSENT])
        yield {"at": moment(step.ended_at), "step": manifest.step, "ok": is_clean, "event": "summary"} | counts


def _attempt_entry(row: AttemptRow) -> dict[str, Any]:
    entry = {"at": moment(row.started_at), "step": row.step, "ok": row.ended_at is not None and row.error is None}
    details = {
        "event": "attempt",
        "attempt": row.attempt,
        "waitedMs": row.waited_ms,
        "tookMs": row.ended_at and round((row.ended_at - row.started_at) * 1000),
        "iteration": f"{row.loop}[{row.position}]" if row.loop else None,
        "page": row.page if row.page > 1 else None,
        "request": row.request,
        "statusCode": row.status_code,
        "error": row.error,
        "body": row.body,
    }
    return entry | {name: value for name, value in details.items() if value is not None}
