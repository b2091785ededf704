"""Says what a retry of an error would send now, and how that differs from what failed."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from surefoot.activities import EFFECT_STEPS
from surefoot.activities.iteration_rehearsal import IterationRehearsal, rehearse_iteration
from surefoot.activities.steps.export.rehearsal import Prepared, Rehearsal, rehearse
from surefoot.client.error_queue import decisions, retried
from surefoot.client.error_queue.models import Change, LaterCall, RetryPreview, retry_data
from surefoot.client.error_queue.remote_ids import delivery_of
from surefoot.client.error_queue.versions import Seen, basis_of, version_of
from surefoot.exceptions import NotFoundError
from surefoot.flow import values
from surefoot.flow.errors import Outcome, StepError
from surefoot.flow.masking import Mask
from surefoot.flow.record_edits import differences, value_at
from surefoot.flow.sync_rule import SyncAction
from surefoot.flow.values import Json
from surefoot.store import errors, flows, run_vars, sealing
from surefoot.store.database import Database
from surefoot.store.errors import ErrorRow, State
from surefoot.store.exports import manifests
from surefoot.store.exports.claims import ClaimResult
from surefoot.store.exports.manifests import Purpose
from surefoot.store.exports.open_errors import records_of
from surefoot.store.follow_ups import Request

if TYPE_CHECKING:
    from surefoot.activities.runtime.services import Services

_MOST_CHANGES = 50
_SHOWN_CHARACTERS = 300
_MAY_WRITE = (
    "A hook makes the request. It may write, so it was not called. "
    'If it changes nothing, declare it with `effect="read"`'
)


async def preview(database: Database, services: "Services", error_id: str, *, call_out: bool) -> RetryPreview:
    found, tried = await database.write(_preview, services, error_id, None)
    if call_out and found.sends is None and tried and tried.prepare:
        found, _ = await database.write(_preview, services, error_id, await tried.prepare())
    return found


def _preview(
    connection: Connection, services: "Services", error_id: str, prepared: Prepared | None
) -> tuple[RetryPreview, Rehearsal | None]:
    """Needs a transaction that may write, in which it opens the retry and then undoes that."""
    decisions.lock(connection, [error_id])
    if (error := errors.get(connection, error_id)) is None:
        raise NotFoundError(f"There is no error {error_id}")
    record = records_of(connection, [error]).get(error.id)
    found, tried = RetryPreview(version=version_of(error, record)), None
    found.in_loop, found.keeps_ids = delivery_of(connection, error)
    if not errors.is_expired(error, services.settings):
        found.failed_request = error.request
        then, now = values.load(error.data), retry_data(error, record)
        found.record_changes = _changes(sealing.as_shown(then), sealing.as_shown(now))
    if error.state == State.OPEN and error.collection and not (record or manifests.removed_identity(error.subject)):
        found.warnings.append(f"The record has left {error.collection}")
    with connection.begin_nested() as savepoint:
        found.version += f".{basis_of(connection, error)}"
        try:
            tried = _try_retry(connection, services, error, prepared, found)
        except StepError as failure:
            message = sealing.conceal_message(failure.message, Mask({}), services.database.keyring)
            found.warnings.append(f"The request cannot be built here: {message}")
        savepoint.rollback()
    if found.request and found.failed_request:
        found.request_changes = _changes(found.failed_request, found.request)
    return found, tried


def _try_retry(
    connection: Connection, services: "Services", error: ErrorRow, prepared: Prepared | None, found: RetryPreview
) -> Rehearsal | None:
    resend = error.outcome == Outcome.UNKNOWN or error.superseded  # as the person would have to say
    request = Request(Purpose.RETRY, lambda _: services.settings.task_queue, resend=resend)
    opened, refused = decisions.open_retries(connection, [error.id], request, Seen(), services.settings)
    for verdict in refused.values():
        found.sends = False
        found.warnings.append(verdict.reason.cause if verdict.reason else "")
    for run in opened:
        (manifest,) = manifests.of_run(connection, run.id)
        run_vars.fix(connection, run, flows.get_definition(connection, run.definition).section("vars"), os.environ)
        if not manifest.is_loop:
            _describe(tried := rehearse(connection, services, EFFECT_STEPS, run, manifest, prepared), found)
            return tried
        _describe_iteration(rehearse_iteration(connection, services, run), found)
    return None


def _describe_iteration(tried: IterationRehearsal, found: RetryPreview) -> None:
    if tried.is_held:
        found.sends = False
        found.warnings.append("The iteration cannot begin: its item is held, or has no usable trace key")
        return
    found.notes.append("The iteration goes on with this item, and repeats no step that has succeeded")
    if tried.calls:
        first, *later = tried.calls
        found.step, found.request, found.failed_request = first.place, first.request, first.last_request
        found.sends, found.later = bool(first.request) or None, [LaterCall(*one[:3]) for one in later]
        if first.request is None:
            found.notes.append(f"It goes on at {first.place}, which is not a single request")
    elif not tried.is_cut:
        found.sends = False
    if tried.failure:
        found.warnings.append(f"A retry would {'then ' * bool(tried.calls)}fail at {tried.failure}")
    if tried.reads_values:
        found.notes.append("It reads a kept value, which a retry reads again. Another run may change that meanwhile")
    if tried.is_cut:
        found.notes.append("The iteration has more steps than are tried here")


def _describe(tried: Rehearsal, found: RetryPreview) -> None:
    found.matches_search, found.next_run_sends = tried.matches_search, tried.next_run_sends
    if obstacle := next(_obstacles(tried), None):
        found.sends = False
        found.warnings += [] if found.warnings and tried.claim is ClaimResult.HELD else [obstacle]
        return
    found.sends, found.request, found.action = None if tried.needs else True, tried.request, tried.action
    if tried.matches_search is False:
        found.warnings.append(
            "The record no longer matches the step's search. A run would leave it, but a retry sends it"
        )
    if tried.needs and tried.failure:
        found.warnings.append(f"The {tried.needs} failed just now, so the request cannot be shown: {tried.failure}")
    elif tried.needs:
        found.notes.append(f"The request is known once the {tried.needs} has run" if tried.prepare else _MAY_WRITE)
    if tried.called:
        found.notes.append(f"The {tried.called} ran just now. A retry runs it again, and uses what it gives then")
    if tried.is_repeat:
        found.notes.append("The earlier request goes again under its idempotency key, whatever has changed since")
    elif tried.is_batched and tried.request:
        found.notes.append("This is the request for this record alone. Records that are retried together share one")


def _obstacles(tried: Rehearsal) -> Iterator[str]:
    if tried.claim is ClaimResult.HELD:
        yield retried.HELD.cause
    if tried.claim is ClaimResult.SUPERSEDED:
        yield "A newer version has been sent to the same address"
    if tried.failure and not tried.needs:
        yield f"A retry would fail before anything is sent: {tried.failure}"
    if tried.action is SyncAction.UNCHANGED:
        yield "The other end is up to date, so a retry only closes the error"


def _changes(before: Json, after: Json) -> list[Change]:
    def shown(data: Json, path: list[str]) -> str | None:
        return next((values.dump_excerpt(value, _SHOWN_CHARACTERS) for value in value_at(data, path)), None)

    paths = (edit["at"] for edit in islice(differences(before, after), _MOST_CHANGES))
    return [Change(".".join(path), shown(before, path), shown(after, path)) for path in paths]
