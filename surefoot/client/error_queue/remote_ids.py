"""Stores what a person's verdict on an error means for a step that remembers what it has sent."""

from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection

from surefoot.client.error_queue.delivered import newest_step
from surefoot.exceptions import RefusedError
from surefoot.flow import values
from surefoot.flow.queueing import Reason, Source
from surefoot.flow.sync_rule import SyncAction, Synced, SyncStatus
from surefoot.flow.values import Json
from surefoot.store import changes
from surefoot.store.errors import ErrorRow
from surefoot.store.exports import manifests, synced


class Delivery(NamedTuple):
    """What it takes to say that an error's write arrived."""

    in_loop: bool
    keeps_ids: bool


def delivery_of(connection: Connection, error: ErrorRow) -> Delivery:
    source = manifests.get(connection, error.manifest)
    return Delivery(bool(source and source.is_loop), are_kept(connection, error))


def are_kept(connection: Connection, error: ErrorRow) -> bool:
    source = manifests.get(connection, error.manifest)
    return bool(source and not source.is_loop and newest_step(connection, error, source).written.get("remote_id"))


def after_delivery(connection: Connection, error: ErrorRow, remote_id: Json, *, has_claim: bool) -> Synced | None:
    """What the step will know of the record once it counts as delivered. Changes nothing, and raises RefusedError."""
    keeps_ids = are_kept(connection, error)
    known = synced.get_many(connection, error.flow, error.step, [error.identity]).get(error.identity)
    if remote_id is not None and not keeps_ids:
        raise RefusedError(f"The step {error.step} has no `remote_id`, so it has no use for one")
    if keeps_ids:
        key = manifests.record_key(error.subject) or None
        known = known or Synced(error.identity, error.trace_key, collection=error.collection, record_key=key)
        known = replace(known, remote_id=_remote_id(connection, error, known.remote_id, remote_id))
    if known is None:
        return None
    # The verdict says nothing of a request that came after the error's own.
    is_last = error.source in (Source.SEND, Source.CONNECTION) and error.created_at >= (known.sent_at or 0)
    return replace(known, status=SyncStatus.ACCEPTED) if has_claim or (is_last and not error.superseded) else known


def _remote_id(connection: Connection, error: ErrorRow, stored: Json, given: Json) -> Json:
    if stored is None and given is None:
        raise RefusedError(Reason("It is a create, so the id that it got is needed", "Add --remote-id"))
    if stored is not None:
        if given is not None and values.as_text(given) != values.as_text(stored):
            raise RefusedError(
                Reason("The record has another remote id already", "To replace that, use `surefoot sync link`")
            )
        return stored
    # A command line has only text. The id goes into JSON as the step's other ids do.
    is_whole_number = isinstance(given, str) and given.isdecimal() and str(int(given)) == given
    return (
        int(given)
        if is_whole_number and isinstance(synced.any_remote_id(connection, error.flow, error.step), int)
        else given
    )


def store_delivery(connection: Connection, error: ErrorRow, known: Synced) -> None:
    if (known.action, known.status) == (SyncAction.DELETE, SyncStatus.ACCEPTED):
        synced.delete(connection, error.flow, error.step, [known.identity])
    else:
        synced.save(connection, error.flow, error.step, [known])


def recheck(connection: Connection, error: ErrorRow) -> None:
    """The next run looks at the error's record, even if that has not changed."""
    if error.collection:
        changes.recheck(connection, error.collection, [manifests.record_key(error.subject)], (error.flow, error.step))
