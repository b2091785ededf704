"""Takes a retry as far as it goes without calling out, to show what it would send. The caller rolls it back."""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from surefoot.activities.runtime.attempt import Prepare
from surefoot.activities.runtime.services import Services
from surefoot.activities.runtime.withholding import masked
from surefoot.activities.steps.export import begin_export, planning
from surefoot.activities.steps.export.context import ExportContext
from surefoot.activities.steps.export.dispatcher import Dispatcher
from surefoot.activities.steps.export.preparation import PreparationError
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


@dataclass
class Rehearsal:
    request: Json = None  # masked
    action: SyncAction | None = None  # in a step that keeps remote ids
    claim: ClaimResult | None = None
    failure: str | None = None  # the masked message with which it would fail before it is sent
    needs: str | None = None  # the key of the step that would have to call out first
    is_repeat: bool = False  # the earlier request goes again, under its idempotency key
    is_batched: bool = False
    matches_search: bool | None = None
    next_run_sends: bool | None = None  # once the error is closed. None if that cannot be told


def rehearse(
    connection: Connection, services: Services, senders: Mapping[str, Prepare], run: Run, manifest: Manifest
) -> Rehearsal:
    """`run` is the follow-up run of one error. Raises StepError if its step could not begin."""
    call = StepCall(RunRef(run.id, run.key, run.trigger), manifest.step, manifest.place.scope.iterations)
    export = begin_export(connection, services, call, senders)
    assert export
    (entry,) = export.read(connection, [0])
    export.context.mask.add(*sealing.secrets_met())
    step, found = export.step, Rehearsal(is_batched=(export.step.batch or 1) > 1)
    if not entry.is_removal:
        found.needs = "lookup" if step.lookup else "hook" if step.hook else None
    record = records.get_many(connection, step.collection, [entry.key]).get(entry.key) if step.collection else None
    if record and not entry.is_removal:
        found.matches_search = search.matches(export.search, record.data)
    with contextlib.suppress(StepError, PreparationError):
        # Saying that a request did not arrive saves the edits in the record. Any other way of closing drops them.
        is_in_doubt = bool(claims.get_many(connection, manifest.flow, manifest.step, [entry.identity]))
        data = record.data if record and not is_in_doubt else entry.data
        found.next_run_sends = _next_run_sends(connection, export, replace(entry, data=data), found.needs)
    try:
        _build(connection, export, entry, found)
    except (StepError, PreparationError) as error:
        found.failure = export.context.failure_of(error if isinstance(error, StepError) else error.error).message
    return found


def _build(connection: Connection, export: ExportContext, entry: ManifestEntry, found: Rehearsal) -> None:
    dispatcher, names, earlier = Dispatcher(export), {"record": entry.data}, None
    for claims_of in dispatcher.requests_in_doubt(connection):
        (entry,), earlier = dispatcher.restore(connection, claims_of)
    send = dispatcher.send_type(export, [entry], earlier)
    if earlier and send.action_in_doubt(earlier) is Action.REPEAT:
        found.is_repeat, found.needs, names = True, None, values.load(earlier.claims[entry.n].sent or b"")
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
    connection: Connection, export: ExportContext, entry: ManifestEntry, needs: str | None
) -> bool | None:
    step = export.step
    is_listed = entry.version is not None and search.matches(export.search, entry.data)
    if step.disabled or (step.collection and not (is_listed or entry.is_removal)):
        return False
    if step.remembers and needs:
        return None
    if step.remembers:
        as_run = replace(export.manifest, purpose=Purpose.RUN, resend=False)
        planning.plan_one(connection, export, as_run, entry, {"record": entry.data})
    sends = export.action_of(entry).is_request
    return None if sends and not step.collection else sends  # it depends on what `items` gives then
