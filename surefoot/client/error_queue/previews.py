"""Says what a retry of an error would send now, and how that differs from what failed."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from surefoot.activities import EFFECT_STEPS
from surefoot.activities.steps.export.rehearsal import Rehearsal, rehearse
from surefoot.client.error_queue import decisions, remote_ids, retried
from surefoot.client.error_queue.models import Change, RetryPreview, retry_data
from surefoot.client.error_queue.versions import Seen, version_of
from surefoot.exceptions import NotFoundError
from surefoot.flow import values
from surefoot.flow.errors import Outcome, StepError
from surefoot.flow.masking import Mask
from surefoot.flow.record_edits import differences, value_at
from surefoot.flow.sync_rule import SyncAction
from surefoot.flow.values import Json
from surefoot.store import errors, flows, run_vars, sealing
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
_OF_A_LOOP = (
    "The iteration goes on with this item, and repeats no write that has succeeded. "
    "Its requests can depend on each other's replies, so they are not known until it runs"
)
_NEEDS = {
    "lookup": "The request reads a lookup, which is made anew. So it is not known until the record is sent",
    "hook": "The step's hook makes what is sent from this record. So the request is not known until it is sent",
}


def preview(connection: Connection, services: "Services", error_id: str) -> RetryPreview:
    """Needs a transaction that may write, in which it opens the retry and then undoes that."""
    decisions.lock(connection, [error_id])
    if (error := errors.get(connection, error_id)) is None:
        raise NotFoundError(f"There is no error {error_id}")
    record = records_of(connection, [error]).get(error.id)
    source = manifests.get(connection, error.manifest)
    found = RetryPreview(version=version_of(error, record), in_loop=bool(source and source.is_loop))
    found.keeps_ids = remote_ids.are_kept(connection, error)
    if not errors.is_expired(error, services.settings):
        found.failed_request = error.request
        then, now = values.load(error.data), retry_data(error, record)
        found.record_changes = _changes(sealing.as_shown(then), sealing.as_shown(now))
    if error.state == State.OPEN and error.collection and not (record or manifests.removed_identity(error.subject)):
        found.warnings.append(f"The record has left {error.collection}")
    with connection.begin_nested() as savepoint:
        try:
            _try_retry(connection, services, error, found)
        except StepError as failure:
            message = sealing.conceal_message(failure.message, Mask({}), services.database.keyring)
            found.warnings.append(f"The request cannot be built here: {message}")
        savepoint.rollback()
    if found.request and found.failed_request:
        found.request_changes = _changes(found.failed_request, found.request)
    return found


def _try_retry(connection: Connection, services: "Services", error: ErrorRow, found: RetryPreview) -> None:
    resend = error.outcome == Outcome.UNKNOWN or error.superseded  # as the person would have to say
    request = Request(Purpose.RETRY, lambda _: services.settings.task_queue, resend=resend)
    opened, refused = decisions.open_retries(connection, [error.id], request, Seen(), services.settings)
    for verdict in refused.values():
        found.sends = False
        found.warnings.append(verdict.reason.cause if verdict.reason else "")
    for run in opened:
        (manifest,) = manifests.of_run(connection, run.id)
        if manifest.is_loop:
            found.notes.append(_OF_A_LOOP)
            return
        run_vars.fix(connection, run, flows.get_definition(connection, run.definition).section("vars"), os.environ)
        _describe(rehearse(connection, services, EFFECT_STEPS, run, manifest), found)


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
    if tried.needs:
        found.notes.append(_NEEDS[tried.needs])
    if tried.is_repeat:
        found.notes.append("The earlier request goes again under its idempotency key, whatever has changed since")
    elif tried.is_batched and tried.request:
        found.notes.append("This is the request for this record alone. Records that are retried together share one")


def _obstacles(tried: Rehearsal) -> Iterator[str]:
    if tried.claim is ClaimResult.HELD:
        yield retried.HELD.cause
    if tried.claim is ClaimResult.SUPERSEDED:
        yield "A newer version has been sent to the same address"
    if tried.failure:
        yield f"A retry would fail before anything is sent: {tried.failure}"
    if tried.action is SyncAction.UNCHANGED:
        yield "The other end is up to date, so a retry only closes the error"


def _changes(before: Json, after: Json) -> list[Change]:
    def shown(data: Json, path: list[str]) -> str | None:
        return next((values.dump_excerpt(value, _SHOWN_CHARACTERS) for value in value_at(data, path)), None)

    paths = (edit["at"] for edit in islice(differences(before, after), _MOST_CHANGES))
    return [Change(".".join(path), shown(before, path), shown(after, path)) for path in paths]
