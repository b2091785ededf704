"""Takes a retry as far as it goes without sending, to show what it would send. The caller rolls it back."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from surefoot.activities.runtime.attempt import Prepare
from surefoot.activities.runtime.services import Services
from surefoot.activities.runtime.withholding import masked
from surefoot.activities.steps.export import begin_export, planning
from surefoot.activities.steps.export.context import ExportContext
from surefoot.activities.steps.export.dispatcher import Dispatcher
from surefoot.activities.steps.export.dry_run import has_harmless_hook
from surefoot.activities.steps.export.preparation import PreparationError, prepare_record
from surefoot.flow import values
from surefoot.flow.errors import StepError
from surefoot.flow.sync_rule import SyncAction
from surefoot.flow.values import Json
from surefoot.flow.write_protocol import Action
from surefoot.protocol import RunRef, StepCall
from surefoot.store import records, sealing, search
from surefoot.store.exports import claims
from surefoot.store.exports.claims import ClaimResult
from surefoot.store.exports.manifests import Manifest, ManifestEntry, Purpose
from surefoot.store.runs import Run

_PREPARING_SECONDS = 10


class Prepared(NamedTuple):
    """What a step's `lookup` and `hook` have made of a record. They call out, so they run between two rehearsals."""

    of: tuple[str, Json]  # the definition and the record
    names: dict[str, Json] | None = None
    failure: str | None = None  # masked
    secrets: frozenset[str] = frozenset()


@dataclass
class Rehearsal:
    request: Json = None  # masked
    action: SyncAction | None = None  # in a step that keeps remote ids
    claim: ClaimResult | None = None
    failure: str | None = None  # the masked message with which it would fail before it is sent
    needs: str | None = None  # the key of the step that has to call out first
    prepare: Callable[[], Awaitable[Prepared]] | None = None  # does so, if that changes nothing
    called: str | None = None  # the key that has called out for this request, and will again for the real one
    is_repeat: bool = False  # the earlier request goes again, under its idempotency key
    is_batched: bool = False
    matches_search: bool | None = None
    next_run_sends: bool | None = None  # once the error is closed. None if that cannot be told


def rehearse(
    connection: Connection,
    services: Services,
    senders: Mapping[str, Prepare],
    run: Run,
    manifest: Manifest,
    prepared: Prepared | None,
) -> Rehearsal:
    """`run` is the follow-up run of one error. Raises StepError if its step could not begin."""
    call = StepCall(RunRef(run.id, run.key, run.trigger), manifest.step, manifest.place.scope.iterations)
    export = begin_export(connection, services, call, senders)
    assert export
    (entry,) = export.read(connection, [0])
    export.context.mask.add(*sealing.secrets_met())
    step, found = export.step, Rehearsal(is_batched=(export.step.batch or 1) > 1)
    names, subject = {"record": entry.data}, (run.definition, entry.data)
    if not entry.is_removal and (step.lookup or step.hook):
        is_harmless = has_harmless_hook(export.context)
        found.needs = "lookup" if step.lookup and is_harmless else "hook"
        if prepared is None or prepared.of != subject:
            found.prepare = partial(_prepare, export, entry, subject) if is_harmless else None
        elif prepared.names is None:
            found.failure = prepared.failure
        else:
            names, found.called, found.needs = prepared.names, found.needs, None
            export.context.mask.add(*prepared.secrets)
    record = records.get_many(connection, step.collection, [entry.key]).get(entry.key) if step.collection else None
    if record and not entry.is_removal:
        found.matches_search = search.matches(export.search, record.data)
    with contextlib.suppress(StepError, PreparationError):
        # Saying that a request did not arrive saves the edits in the record. Any other way of closing drops them.
        is_in_doubt = bool(claims.get_many(connection, manifest.flow, manifest.step, [entry.identity]))
        data = record.data if record and not is_in_doubt else entry.data
        is_unprepared = found.needs or (found.called and data != entry.data)
        as_run = None if is_unprepared else names if found.called else {"record": data}
        found.next_run_sends = _next_run_sends(connection, export, replace(entry, data=data), as_run)
    try:
        _build(connection, export, entry, names, found)
    except (StepError, PreparationError) as error:
        found.failure = export.context.failure_of(error if isinstance(error, StepError) else error.error).message
    return found


async def _prepare(export: ExportContext, entry: ManifestEntry, subject: tuple[str, Json]) -> Prepared:
    try:
        async with asyncio.timeout(_PREPARING_SECONDS):
            return Prepared(subject, await prepare_record(export, entry), None, frozenset(export.context.mask.secrets))
    except PreparationError as failure:
        return Prepared(subject, failure=export.context.failure_of(failure.error).message)
    except TimeoutError:
        return Prepared(subject, failure=f"There was no usable answer within {_PREPARING_SECONDS} s")


def _build(
    connection: Connection, export: ExportContext, entry: ManifestEntry, names: dict[str, Json], found: Rehearsal
) -> None:
    dispatcher, earlier = Dispatcher(export), None
    for claims_of in dispatcher.requests_in_doubt(connection):
        (entry,), earlier = dispatcher.restore(connection, claims_of)
    send = dispatcher.send_type(export, [entry], earlier)
    if earlier and send.action_in_doubt(earlier) is Action.REPEAT:
        found.is_repeat, names = True, values.load(earlier.claims[entry.n].sent or b"")
        found.needs = found.prepare = None
    elif found.needs:
        entry.plan = None
    elif export.step.remembers:
        names = planning.plan_one(connection, export, export.manifest, entry, names)
    if entry.plan and (export.step.remote_id or not entry.plan.action.is_request):
        found.action = entry.plan.action
    is_built = not found.needs and export.action_of(entry).is_request
    operation = send.build_alone(entry, names) if is_built else None
    request = claims.ClaimRequest([entry], "", time.time(), is_in_doubt=earlier is not None)
    request.url_writes = send.url_writes(operation, "", time.time()) if operation else {}
    found.claim = claims.take(connection, export.manifest, [request], export.matcher)[entry.n]
    found.request = operation and masked(export.context, operation.preview())


def _next_run_sends(
    connection: Connection, export: ExportContext, entry: ManifestEntry, names: dict[str, Json] | None
) -> bool | None:
    step = export.step
    is_listed = entry.version is not None and search.matches(export.search, entry.data)
    if step.disabled or (step.collection and not (is_listed or entry.is_removal)):
        return False
    if step.remembers:
        if names is None:
            return None
        as_run = replace(export.manifest, purpose=Purpose.RUN, resend=False)
        planning.plan_one(connection, export, as_run, entry, names)
    sends = export.action_of(entry).is_request
    return None if sends and not step.collection else sends  # it depends on what `items` gives then
