"""Edits, retries and resolves queued errors. Each public function is one transaction."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence

from sqlalchemy import Connection

from surefoot.client.error_queue import remote_ids
from surefoot.client.error_queue.delivered import UNSENT_EDITS, keep_edits, mark_delivered
from surefoot.client.error_queue.models import ResolveCounts
from surefoot.exceptions import BadInputError, NotFoundError, RefusedError
from surefoot.flow import limits, values
from surefoot.flow.errors import Code, Outcome
from surefoot.flow.masking import MASK
from surefoot.flow.queueing import RecordStatus
from surefoot.flow.record_edits import Edit, add_edits, apply_edits, digest_at, value_at
from surefoot.flow.values import Json
from surefoot.settings import Settings
from surefoot.store import errors, follow_ups, ledger, records, runs, sealing
from surefoot.store.errors import ErrorRow, State
from surefoot.store.exports import claims, manifests, url_versions
from surefoot.store.exports.open_errors import is_same_record
from surefoot.store.follow_ups import SUPERSEDED_REASON, Request
from surefoot.store.runs import Run


def _open_errors(connection: Connection, ids: Sequence[str], refused: dict[str, str]) -> Iterator[ErrorRow]:
    for flow in sorted({error.flow for error in errors.get_many(connection, ids)}):
        manifests.lock_flow(connection, flow)
    found = {error.id: error for error in errors.get_many(connection, ids)}
    for error_id in dict.fromkeys(ids):
        if (error := found.get(error_id)) is None:
            refused[error_id] = "There is no such error"
        elif error.state != State.OPEN:
            refused[error_id] = "It is resolved"
        elif error.follow_up:
            refused[error_id] = "It is being retried. If that command was killed, run `surefoot errors retry` again"
        else:
            yield error


def edit(
    connection: Connection, error_id: str, change: Callable[[Json], Iterable[Edit]], by: str | None, settings: Settings
) -> None:
    refused: dict[str, str] = {}
    is_open = bool(list(_open_errors(connection, [error_id], refused)))
    error = errors.get(connection, error_id)
    if error is None or not is_open:
        kind = RefusedError if error else NotFoundError
        raise kind(f"The error {error_id} cannot be edited: {refused[error_id].lower()}")
    if errors.is_expired(error, settings):
        raise RefusedError(f"The error {error_id} cannot be edited: its data is past retention")
    if manifests.removed_identity(error.subject):
        raise RefusedError(f"The error {error_id} cannot be edited: it is a delete, which sends no record")
    claim = claims.get_many(connection, error.flow, error.step, [error.identity]).get(error.identity)
    if claim and claim.manifest:  # a successful send would close the error and lose the edit
        raise RefusedError(f"The error {error_id} cannot be edited: a run is sending its record right now")
    shown = sealing.as_shown(exact := values.load(error.data))
    edited = apply_edits(exact, more := list(change(shown)))
    for one in more:
        if MASK in values.dump_text(one) and value_at(shown, one["at"]) != value_at(exact, one["at"]):
            place = ".".join(one["at"]) or "The data"
            raise BadInputError(f"`{place}` has {MASK} in place of a secret, which would be sent. Write it out in full")
    if error.collection and not isinstance(edited, dict):
        raise BadInputError(f"A record must be a mapping, not {values.kind_of(edited)}")
    if len(data := values.dump(edited)) > limits.INPUT_BYTES:
        raise BadInputError(f"The data is larger than the limit of {limits.INPUT_BYTES // limits.MB} MB")
    edits = add_edits(error.edits, _with_original_digests(connection, error, more))
    history = errors.history_with(error, "edited", by)
    errors.update(connection, [error_id], edits=edits, edited=True, data=data, history=history)
    remote_ids.recheck(connection, error)


def _with_original_digests(connection: Connection, error: ErrorRow, edits: list[Edit]) -> list[Edit]:
    """Notes in each edit the value that it corrects, so that a later run can tell if the field has changed since."""
    data, earlier = values.load(error.data), error.edits or []
    if error.collection:
        found = records.get_many(connection, error.collection, [manifests.record_key(error.subject)])
        data, earlier = next((record.data for record in found.values()), data), []
    for edit in edits:
        # An item's data includes the earlier edits, so only those record the original value.
        overlapping = [one for one in earlier if all(map(operator.eq, one["at"], edit["at"]))]
        if not overlapping:
            edit["over"] = digest_at(data, edit["at"])
        elif overlapping[0]["at"] == edit["at"] and "over" in overlapping[0]:
            edit["over"] = overlapping[0]["over"]
    return edits


def open_retries(
    connection: Connection, ids: Sequence[str], request: Request, settings: Settings
) -> tuple[list[Run], dict[str, str]]:
    refused: dict[str, str] = {}
    candidates, opened = list(_open_errors(connection, ids, refused)), []
    refused |= {error.id: "Its data is past retention" for error in candidates if errors.is_expired(error, settings)}
    # Two errors of one record would each wait for the other, or send it twice.
    newest = {(one.flow, one.step, one.subject): one.id for one in sorted(candidates) if one.id not in refused}
    older = (one for one in candidates if newest.get((one.flow, one.step, one.subject), one.id) != one.id)
    refused |= {one.id: "A newer error of the same record is retried in its place" for one in older}
    for queued in follow_ups.by_manifest(sorted(one for one in candidates if one.id not in refused)):
        run, also_refused = follow_ups.retry(connection, queued, request)
        opened += [run] if run else []
        refused |= also_refused
    return opened, refused


def count_retried(connection: Connection, run_id: str) -> tuple[int, int, dict[str, str]]:
    """Returns how many succeeded, how many failed, and why the others were not sent."""
    run = runs.require(connection, run_id)
    retries = (one for one in manifests.of_run(connection, run_id) if one.retries_errors)
    rows = [row for manifest in retries for row in manifests.logged(connection, manifest)]
    why = {
        RecordStatus.HELD: "Another run is sending this record or has settled it, or it has left its collection",
        RecordStatus.UNSENT: "The retry ended before its turn, or a rate limit outlasted it",
    }
    if run.error:
        why[RecordStatus.UNSENT] = run.error.message
    succeeded = sum(row.status in (RecordStatus.SENT, RecordStatus.HANDLED, RecordStatus.UNCHANGED) for row in rows)
    reasons = {row.error_id: why[row.status] for row in rows if row.status in why}
    still_open = (row.error_id for row in rows if row.status in (RecordStatus.FAILED, RecordStatus.HELD))
    for error in errors.get_many(connection, still_open):
        if error.code == Code.SUPERSEDED or (error.superseded and error.id in reasons):
            reasons[error.id] = SUPERSEDED_REASON
    return succeeded, sum(row.status == RecordStatus.FAILED and row.error_id not in reasons for row in rows), reasons


def resolve(
    connection: Connection,
    ids: Sequence[str],
    delivered: bool | None,
    by: str | None,
    settings: Settings,
    remote_id: Json = None,
) -> ResolveCounts:
    counts = ResolveCounts()
    for error in list(_open_errors(connection, ids, counts.reasons)):
        try:
            if remark := _resolve_one(connection, error, delivered, by, settings, remote_id):
                counts.reasons[error.id] = f"Resolved, but {remark}"
            counts.resolved += 1
        except RefusedError as refusal:
            counts.reasons[error.id] = str(refusal)
    counts.refused = len(set(ids)) - counts.resolved
    return counts


def _resolve_one(
    connection: Connection, error: ErrorRow, delivered: bool | None, by: str | None, settings: Settings, remote_id: Json
) -> str:
    is_unknown = error.outcome == Outcome.UNKNOWN
    if is_unknown and delivered is None:
        raise RefusedError("Its outcome is unknown. Check whether it arrived, and add --delivered or --not-delivered")
    held = claims.get_many(connection, error.flow, error.step, [error.identity]).values()
    claim = next((one for one in held if one.error_id == error.id), None)
    remark = UNSENT_EDITS if error.edited else ""
    known = remote_ids.after_delivery(connection, error, remote_id, has_claim=bool(claim)) if delivered else None
    if error.collection and delivered:
        remark = mark_delivered(connection, error, claim, known and known.remote_id, settings)
    elif error.collection and delivered is False and error.edits:
        keep_edits(connection, error)
        remark = ""
    if known:
        remote_ids.store_delivery(connection, error, known)
    remote_ids.recheck(connection, error)
    if delivered:
        others = errors.open_for(connection, error.flow, error.step, [error.identity])[error.identity]
        errors.supersede(connection, (one.id for one in others if one.id != error.id and is_same_record(one, error)))
    if claim and claim.writes_url and not delivered:
        url_versions.settle(connection, refused=[claim.url_write_id])
    if is_unknown:
        claims.delete(connection, error.flow, error.step, [claim.identity] if claim else [])
        ledger.decide(connection, ledger.of_error(connection, error.id), arrived=bool(delivered))
    action = {None: "resolved", True: "resolved as delivered", False: "resolved as not delivered"}[delivered]
    errors.update(connection, [error.id], history=errors.history_with(error, action, by))
    errors.resolve(connection, [error.id], State.USER)
    return remark
