"""Reads what became of each error in a retry."""

from collections.abc import Iterator

from sqlalchemy import Connection

from surefoot.client.error_queue.models import Verdict
from surefoot.flow import values
from surefoot.flow.errors import Code, Outcome
from surefoot.flow.queueing import Reason, RecordStatus
from surefoot.flow.values import Json
from surefoot.store import errors, flows, runs
from surefoot.store.exports import manifests
from surefoot.store.follow_ups import SUPERSEDED_REASON

HELD = Reason("Another run is sending this record or has settled it, or it has left its collection")
UNCHANGED = Reason("Nothing was sent, because the other end is up to date")
_UNSEEN = Reason("Since you looked, its record has changed")
_IN_DOUBT = Reason("It is not known whether it arrived")
_UNSENT = Reason("The retry ended before its turn, or a rate limit outlasted it")


def verdicts(connection: Connection, run_id: str) -> dict[str, Verdict]:
    """By error id, for a follow-up run that has ended."""
    run = runs.require(connection, run_id)
    found = dict(_by_status(connection, run))
    still_open = (error_id for error_id, verdict in found.items() if verdict.outcome in ("failed", "refused"))
    for error in errors.get_many(connection, still_open):
        if error.code == Code.SUPERSEDED or (error.superseded and found[error.id].outcome == "refused"):
            found[error.id] = Verdict("refused", SUPERSEDED_REASON)
        elif error.outcome == Outcome.UNKNOWN and found[error.id].outcome == "failed":
            found[error.id] = Verdict("failed", _IN_DOUBT)
    return found


def _by_status(connection: Connection, run: runs.Run) -> Iterator[tuple[str, Verdict]]:
    usual = {
        RecordStatus.SENT: Verdict("succeeded"),
        RecordStatus.UNCHANGED: Verdict("succeeded", UNCHANGED),
        RecordStatus.FAILED: Verdict("failed"),
        RecordStatus.HELD: Verdict("refused", HELD),
    }
    unsent = Verdict("refused", Reason(run.error.message) if run.error else _UNSENT)
    for manifest in (one for one in manifests.of_run(connection, run.id) if one.retries_errors):
        step = flows.get_definition(connection, run.definition).steps[manifest.step]
        rows = manifests.logged(connection, manifest)
        held = manifests.some(connection, manifest, (row.n for row in rows if row.status == RecordStatus.HELD))
        unseen = {entry.n for entry in held if entry.is_unseen}
        for row in rows:
            if row.status == RecordStatus.HANDLED:
                yield row.error_id, Verdict("handled", _handled_by(step.written["failure_updates"], row.log))
            elif row.n in unseen:
                yield row.error_id, Verdict("refused", _UNSEEN)
            else:
                yield row.error_id, usual.get(row.status, unsent)


def _handled_by(rules: list[dict[str, Json]], log: dict[str, Json]) -> Reason:
    rule = rules[log["rule"] - 1]
    conditions = ", ".join(f"{key}: {values.as_text(value)}" for key, value in rule.items() if key != "update")
    status = f" with {log['statusCode']}" if "statusCode" in log else ""
    return Reason(f"It was refused{status}, and handled by failure rule {log['rule']} ({conditions or 'any failure'})")
