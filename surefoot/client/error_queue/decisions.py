"""Edits, retries and resolves queued errors. Each public function is one transaction."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from surefoot.client.error_queue import once_calls, record_keys, remote_ids
from surefoot.client.error_queue.delivered import UNSENT_EDITS, keep_edits, mark_delivered
from surefoot.client.error_queue.models import Verdict, retry_data
from surefoot.client.error_queue.versions import Seen
from surefoot.exceptions import BadInputError, NotFoundError, RefusedError
from surefoot.flow import limits, values
from surefoot.flow.errors import Outcome
from surefoot.flow.masking import MASK
from surefoot.flow.queueing import Reason, Source
from surefoot.flow.record_edits import Edit, add_edits, apply_edits, digest_at, value_at
from surefoot.flow.values import Json
from surefoot.settings import Settings
from surefoot.store import audit, errors, follow_ups, ledger, records, sealing
from surefoot.store.errors import ErrorRow, State
from surefoot.store.exports import claims, holds, manifests, url_versions
from surefoot.store.exports.open_errors import is_same_record, records_of
from surefoot.store.follow_ups import Request
from surefoot.store.runs import Run


class Resolution(NamedTuple):
    delivered: bool | None
    by: str | None
    remote_id: str | int | None = None
    hold: bool = False
    result: bytes | None = None


def require_versions_of(ids: Iterable[str], versions: Mapping[str, str] | None) -> None:
    """A mistyped id would leave its error unguarded."""
    if others := (versions or {}).keys() - set(ids):
        raise BadInputError(f"There is a version for {min(others)}, which is not among the errors")


def lock(connection: Connection, ids: Sequence[str]) -> list[ErrorRow]:
    """The errors, which nobody else can change until the transaction ends."""
    for flow in sorted({error.flow for error in errors.get_many(connection, ids)}):
        manifests.lock_flow(connection, flow)
    return errors.get_many(connection, ids)


def _open_errors(connection: Connection, ids: Sequence[str], seen: Seen) -> tuple[list[ErrorRow], dict[str, Reason]]:
    """Those that may be acted on, and why the others may not."""
    found = {error.id: error for error in lock(connection, ids)}
    versioned = [error for error in found.values() if error.id in seen.versions]
    for collection in sorted({error.collection for error in versioned if error.collection}):
        records.lock(connection, collection)
    current, usable, refused = records_of(connection, versioned), [], {}
    for error_id in dict.fromkeys(ids):
        if (error := found.get(error_id)) is None:
            refused[error_id] = Reason("There is no such error")
        elif change := seen.what_changed(error, current.get(error_id)):
            refused[error_id] = Reason(change)
        elif error.state != State.OPEN:
            refused[error_id] = Reason("It is resolved")
        elif error.follow_up:
            advice = "If that command was killed, run `surefoot errors retry` again"
            refused[error_id] = Reason("It is being retried", advice)
        else:
            usable.append(error)
    return usable, refused


def _refusals(reasons: Mapping[str, Reason]) -> dict[str, Verdict]:
    return {error_id: Verdict("refused", reason) for error_id, reason in reasons.items()}


def edit(
    connection: Connection,
    error_id: str,
    change: Callable[[Json], Iterable[Edit]],
    by: str | None,
    seen: Seen,
    settings: Settings,
) -> None:
    _, refused = _open_errors(connection, [error_id], seen)
    error = errors.get(connection, error_id)
    if error is None or refused:
        kind, cause = RefusedError if error else NotFoundError, refused[error_id].cause
        raise kind(f"The error {error_id} cannot be edited: {cause[0].lower()}{cause[1:]}")
    if errors.is_expired(error, settings):
        raise RefusedError(f"The error {error_id} cannot be edited: its data is past retention")
    if error.source == Source.ACTIVITY:
        raise RefusedError(f"The error {error_id} cannot be edited: an activity gets its arguments from its workflow")
    if manifests.removed_identity(error.subject):
        raise RefusedError(f"The error {error_id} cannot be edited: it is a delete, which sends no record")
    claim = claims.get_many(connection, error.flow, error.step, [error.identity]).get(error.identity)
    if claim and claim.manifest:  # a successful send would close the error and lose the edit
        raise RefusedError(f"The error {error_id} cannot be edited: a run is sending its record right now")
    shown = sealing.as_shown(exact := retry_data(error, records_of(connection, [error]).get(error_id)))
    edited = apply_edits(exact, more := list(change(shown)))
    for one in more:
        if MASK in values.dump_text(one) and value_at(shown, one["at"]) != value_at(exact, one["at"]):
            place = ".".join(one["at"]) or "The data"
            raise BadInputError(f"`{place}` has {MASK} in place of a secret, which would be sent. Write it out in full")
    if error.collection and not isinstance(edited, dict):
        raise BadInputError(f"A record must be a mapping, not {values.kind_of(edited)}")
    record_keys.require_kept(connection, error, exact, edited)
    if len(values.dump(edited)) > limits.INPUT_BYTES:
        raise BadInputError(f"The data is larger than the limit of {limits.INPUT_BYTES // limits.MB} MB")
    edits = add_edits(error.edits, _with_original_digests(connection, error, more))
    history, data = errors.history_with(error, "edited", by), values.dump(apply_edits(values.load(error.data), more))
    errors.update(connection, [error_id], edits=edits, edited=True, data=data, history=history)
    remote_ids.recheck(connection, error)
    _audit(connection, "error.edit", [error], by)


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
    connection: Connection, ids: Sequence[str], request: Request, seen: Seen, settings: Settings
) -> tuple[list[Run], dict[str, Verdict]]:
    (candidates, refused), opened = _open_errors(connection, ids, seen), []
    refused |= {one.id: Reason("Its data is past retention") for one in candidates if errors.is_expired(one, settings)}
    refused |= {one.id: Reason(news) for one in candidates if (news := seen.what_would_differ(connection, one))}
    refused |= {one.id: once_calls.NOT_RETRIED for one in candidates if one.source == Source.ACTIVITY}
    # Two errors of one record would each wait for the other, or send it twice.
    newest = {(one.flow, one.step, one.subject): one.id for one in sorted(candidates) if one.id not in refused}
    older = (one for one in candidates if newest.get((one.flow, one.step, one.subject), one.id) != one.id)
    refused |= {one.id: Reason("A newer error of the same record is retried in its place") for one in older}
    for queued in follow_ups.by_manifest(sorted(one for one in candidates if one.id not in refused)):
        run, also_refused = follow_ups.retry(connection, queued, request, seen.record_versions(queued))
        opened += [run] if run else []
        refused |= also_refused
    retried = [error for error in candidates if error.id not in refused]
    action = "error.resend" if request.resend else "error.retry"
    _audit(connection, action, retried, request.by, assume_done=request.assume_done or None)
    return opened, _refusals(refused)


def resolve(
    connection: Connection, ids: Sequence[str], resolution: Resolution, seen: Seen, settings: Settings
) -> dict[str, Verdict]:
    usable, refused = _open_errors(connection, ids, seen)
    verdicts = _refusals(refused)
    for error in usable:
        try:
            remark = _resolve_one(connection, error, resolution, settings)
            verdicts[error.id] = Verdict("resolved", Reason(f"Resolved, but {remark}") if remark else None)
        except RefusedError as refusal:
            (reason,) = refusal.args
            verdicts[error.id] = Verdict("refused", reason if isinstance(reason, Reason) else Reason(reason))
    resolved = [error for error in usable if verdicts[error.id].outcome == "resolved"]
    detail = {"delivered": resolution.delivered, "hold": resolution.hold or None}
    detail["with_result"] = resolution.result is not None or None
    _audit(connection, "error.resolve", resolved, resolution.by, **detail)
    return verdicts


def release(connection: Connection, ids: Sequence[str], by: str | None) -> int:
    """Returns how many were held."""
    held = [error for error in lock(connection, ids) if error.hold]
    for error in held:
        errors.update(connection, [error.id], hold=None, history=errors.history_with(error, "released", by))
        remote_ids.recheck(connection, error)
    _audit(connection, "error.release", held, by)
    return len(held)


def _audit(connection: Connection, action: str, rows: Sequence[ErrorRow], by: str | None, **detail: Json) -> None:
    flows = {error.flow for error in rows}
    flow = flows.pop() if len(flows) == 1 else None
    audit.note(connection, action, *(error.id for error in rows), flow=flow, by=by, **detail)


def _resolve_one(connection: Connection, error: ErrorRow, resolution: Resolution, settings: Settings) -> str:
    delivered, by, remote_id, hold, result = resolution
    if error.outcome == Outcome.UNKNOWN and delivered is None:
        advice = "Check whether it arrived, and add --delivered or --not-delivered"
        raise RefusedError(Reason("Its outcome is unknown", advice))
    if error.source != Source.ACTIVITY:
        remark = _settle_record(connection, error, resolution, settings)
    elif hold or remote_id is not None:
        raise RefusedError("It is a call of an activity, which has neither a hold nor a remote id")
    else:
        once_calls.settle(connection, error, settings, delivered=bool(delivered), result=result)
        remark = ""
    action = {None: "resolved", True: "resolved as delivered", False: "resolved as not delivered"}[delivered]
    action += " and held" if hold else ""
    errors.update(connection, [error.id], history=errors.history_with(error, action, by))
    errors.resolve(connection, [error.id], State.USER)
    return remark


def _settle_record(connection: Connection, error: ErrorRow, resolution: Resolution, settings: Settings) -> str:
    delivered, _, remote_id, hold, result = resolution
    is_unknown = error.outcome == Outcome.UNKNOWN
    if result is not None:
        raise RefusedError("Only a call of a `once` activity takes a result")
    held = claims.get_many(connection, error.flow, error.step, [error.identity]).values()
    claim = next((one for one in held if one.error_id == error.id), None)
    remark = UNSENT_EDITS if error.edited else ""
    known = remote_ids.after_delivery(connection, error, remote_id, has_claim=bool(claim)) if delivered else None
    if error.collection and delivered:
        remark = mark_delivered(connection, error, claim, known and known.remote_id, settings)
    elif error.collection and delivered is False and error.edits:
        keep_edits(connection, error)
        remark = ""
    elif delivered and is_unknown and (source := manifests.get(connection, error.manifest)) and source.is_loop:
        remark = "the rest of its iteration has not run"
    if hold:
        holds.place(connection, error)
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
    return remark
