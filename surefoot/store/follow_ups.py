"""Records the follow-up runs that send records again: manual retries, automatic retries and the backlog."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from surefoot.flow.errors import Outcome
from surefoot.flow.outline import Definition
from surefoot.flow.queueing import Reason
from surefoot.flow.values import Json
from surefoot.store import connections, deployments, errors, flows, iterations, ledger, runs
from surefoot.store.errors import ErrorRow
from surefoot.store.exports import backlog, claims, manifests
from surefoot.store.exports.manifests import Manifest, ManifestEntry, Purpose
from surefoot.store.places import Place
from surefoot.store.runs import WORKER_WAIT_SECONDS, Run
from surefoot.store.step_ids import StepIds

AnyRow = Row[*tuple[Any, ...]]
_DUE_AT_ONCE = 20_000
_FOLLOW_UPS_AT_ONCE = 20
SUPERSEDED_REASON = Reason(
    "The record, or a newer version of it, has been sent since", "To send this one too, add --resend"
)


@dataclass(frozen=True)
class Request:
    purpose: Purpose
    queue_for: Callable[[str], str]
    by: str | None = None
    resend: bool = False
    assume_done: bool = False
    waits_for_worker: bool = False  # nobody is waiting for this manual retry


class _Target(NamedTuple):
    """The definition that a follow-up run runs, and where its step is in that."""

    definition: Definition
    place: Place


def new_run(parent: Run, run_id: str, follow_up: str, **changes: object) -> Run:
    key, now = uuid.uuid4().hex, time.time()
    run = Run(
        id=run_id,
        key=key,
        lineage=key,
        flow=parent.flow,
        definition=parent.definition,
        file=parent.file,
        trigger=parent.trigger,
        task_queue=parent.task_queue,
        started_at=now,
        deadline=now + WORKER_WAIT_SECONDS,
        follow_up=follow_up,
        parent=parent.id,
        family=parent.family,
        trace_parent=parent.trace,
    )
    return replace(run, **changes)  # type: ignore[arg-type]


def by_manifest(rows: Iterable[AnyRow]) -> list[list[AnyRow]]:
    """A follow-up run takes the records of one manifest, since they share the values that its expressions read."""
    groups: dict[str, list[AnyRow]] = {}
    for row in rows:
        groups.setdefault(row.manifest, []).append(row)
    return list(groups.values())


def retry(
    connection: Connection, queued: Sequence[ErrorRow], request: Request, seen_versions: Mapping[str, int]
) -> tuple[Run | None, dict[str, Reason]]:
    """Opens a run to retry errors of one manifest, and says why any were refused. Needs the flow's lock."""
    source = manifests.require(connection, queued[0].manifest)
    if (target := _target_for(connection, source, queued[0].step, request.purpose)) is None:
        reason = f"The step {queued[0].step} is gone or changed, or a write in it was renamed without `renamed_from`"
        return None, {error.id: Reason(reason) for error in queued}
    refused = _unsafe_to_retry(connection, source, queued, request)
    if not (accepted := [error for error in queued if error.id not in refused]):
        return None, refused
    run, manifest = _open(connection, source, target, request)
    new = (
        ManifestEntry(n, error.n, error.work, error.subject, error.id, seen_version=seen_versions.get(error.id))
        for n, error in enumerate(accepted)
    )
    manifests.add(connection, manifest, new)
    errors.update(connection, (error.id for error in accepted), follow_up=run.id)
    if source.is_loop and (request.resend or request.assume_done):
        for error in accepted:
            ledger.decide(connection, ledger.of_error(connection, error.id), arrived=request.assume_done)
    return run, refused


def definition_for_retry(connection: Connection, error: ErrorRow) -> Json:
    """The one with which a person's retry would send it now, if there is any."""
    source = manifests.get(connection, error.manifest)
    target = source and _target_for(connection, source, error.step, Purpose.RETRY)
    return target.definition.data if target else None


def _unsafe_to_retry(
    connection: Connection, source: Manifest, queued: Sequence[ErrorRow], request: Request
) -> dict[str, Reason]:
    refused = {error.id: SUPERSEDED_REASON for error in queued if error.superseded and not request.resend}
    if request.resend or (request.assume_done and source.is_loop):
        return refused
    unknown = [error for error in queued if error.outcome == Outcome.UNKNOWN]
    held = claims.get_many(connection, source.flow, queued[0].step, (error.identity for error in unknown))
    members = Counter(claim.token for claim in held.values())
    remedy = "go on with --assume-done" if source.is_loop else "resolve it with --delivered"
    reason = Reason("Its outcome is unknown", f"If it did not arrive, retry it with --resend. If it did, {remedy}")
    for error in unknown:
        claim = held[error.identity]
        is_same_request = members[claim.token] == claim.members and not error.edited
        if not claim.is_safe_to_retry(time.time(), is_same_request=is_same_request):
            refused[error.id] = reason
    return refused


def open_due(connection: Connection, flow: str, task_queue: str) -> list[Run]:
    manifests.lock_flow(connection, flow)
    opened = []
    for queued in by_manifest(errors.due(connection, flow, _DUE_AT_ONCE))[:_FOLLOW_UPS_AT_ONCE]:
        run, refused = retry(connection, sorted(queued), Request(Purpose.AUTO_RETRY, lambda _: task_queue), {})
        errors.update(connection, refused, next_retry_at=None)
        opened += [run] if run else []
    # Only one backlog run goes at a time, so that the versions of an item are sent in order.
    rows = by_manifest(backlog.due(connection, flow, _DUE_AT_ONCE))
    if rows and not backlog.has_follow_up(connection, flow):
        opened.append(_open_backlog(connection, rows[0], task_queue))
    return opened


def _open_backlog(connection: Connection, rows: Sequence[AnyRow], task_queue: str) -> Run:
    source = manifests.require(connection, rows[0].manifest)
    if (target := _target_for(connection, source, rows[0].step, Purpose.BACKLOG)) is None:  # send it as it was
        target = _Target(flows.definition_of_run(connection, source.run_id), source.place)
        backlog.restore_step(connection, source)
    run, manifest = _open(connection, source, target, Request(Purpose.BACKLOG, lambda _: task_queue))
    entries = manifests.some(connection, source, (row.n for row in rows))
    renumbered = (replace(one, n=n, from_backlog=True, attempts=0) for n, one in enumerate(entries))
    manifests.add(connection, manifest, renumbered)
    backlog.assign(connection, manifest, (entry.subject for entry in entries))
    return run


def next_due(connection: Connection, flow: str) -> float | None:
    """When the flow's next automatic retry or backlog run is due, or None if none can start."""
    rows = backlog.next_due(connection, flow)
    is_busy = rows is not None and backlog.has_follow_up(connection, flow)
    return min(filter(None, (errors.next_due(connection, flow), None if is_busy else rows)), default=None)


def _target_for(connection: Connection, source: Manifest, step: str, purpose: Purpose) -> _Target | None:
    """Finds `step` in the newest definition. Returns None if it can no longer send these records."""
    run = runs.require(connection, source.run_id)
    # Automatic sends of a deployed flow use the deployed version, not a draft that someone has run since.
    deployed = deployments.current(connection, source.flow) if purpose is not Purpose.RETRY and not run.file else None
    known = deployed or flows.get(connection, source.flow) or run
    if run.family and run.file and deployments.current(connection, source.flow):  # which only shares its name
        known = run
    then, definition = (flows.get_definition(connection, one.definition) for one in (run, known))
    ids = StepIds.of(connection, run.lineage)
    ids.follow(then, definition, {step: source.step})
    place = source.place.renamed(lambda old: ids.id_in(definition, old))
    if place.step != step or ids.reused_id(definition) or not _can_resend(connection, source, run, definition, ids):
        return None
    ids.save(connection, run.lineage)
    return _Target(Definition(connections.copy_into(connection, definition, definition.used_connections)), place)


def _can_resend(connection: Connection, source: Manifest, run: Run, definition: Definition, ids: StepIds) -> bool:
    now = {ids.first_path(path): entry for path, entry in definition.steps_by_path.items()}
    step = now.get(path := ids.first_path(source.place.path))
    if not source.is_loop:
        return step is not None and step.exports_from(source.collection)
    if step is None or not step.queues_items:
        return False
    # A write is identified by its step's id, so it would be sent again under a new id.
    then = set(map(ids.first_path, flows.get_definition(connection, run.definition).steps_by_path))
    changed = {one for one in then ^ now.keys() if one[: len(path)] == path}
    gone, added = changed & then, changed & now.keys()
    return not (gone and added and gone & set(map(ids.first_path, manifests.written_paths(connection, run.lineage))))


def _open(connection: Connection, source: Manifest, target: _Target, request: Request) -> tuple[Run, Manifest]:
    origin, definition = runs.require(connection, source.origin), target.definition
    run_id = f"{request.purpose}-{runs.new_id()}"
    worker_wait = 0 if request.purpose is Purpose.RETRY and not request.waits_for_worker else WORKER_WAIT_SECONDS
    run = new_run(
        origin,
        run_id,
        request.purpose,
        lineage=origin.lineage,  # so that its writes keep their ledger rows and keys
        definition=flows.save_definition(connection, definition.data),
        task_queue=request.queue_for(run_id),
        deadline=time.time() + worker_wait + definition.timeout,
        follow_up_step=target.place.step,
    )
    runs.create(connection, run, {})
    place = target.place._replace(run_id=run.id)
    iterations.copy_around(connection, source.place.scope, place.scope)
    manifest = replace(
        source,
        id=manifests.id_of(run, place),
        run_id=run.id,
        loop=place.loop,
        step=place.step,
        purpose=request.purpose,
        is_open=True,
        requested_by=request.by,
        resend=request.resend,
    )
    manifests.create(connection, manifest)
    return run, manifest
