"""Errands that send records again: a person's retries, automatic ones, and the backlog. Each is a row first."""

import secrets
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from sqlalchemy import Connection

from surefoot.flow import values
from surefoot.flow.errors import Outcome
from surefoot.flow.loading import with_connections
from surefoot.flow.outline import steps_by_path
from surefoot.flow.times import parse_duration
from surefoot.flow.values import Json
from surefoot.store import backlog, claims, connections, deployments, errors, flows, iterations, ledger, manifests, runs
from surefoot.store.errors import ErrorRow
from surefoot.store.manifests import Manifest, Parcel, Purpose
from surefoot.store.runs import PATIENCE_SECONDS, Run

T = TypeVar("T")
_DUE_AT_ONCE = 20_000
_ERRANDS_AT_ONCE = 20


@dataclass(frozen=True)
class Request:
    purpose: Purpose
    queue_for: Callable[[str], str]
    by: str | None = None
    resend: bool = False
    assume_done: bool = False


def new_run(parent: Run, run_id: str, errand: str, **changes: object) -> Run:
    key, now = uuid.uuid4().hex, time.time()
    inherited = parent.flow, parent.definition, parent.file, parent.trigger, parent.task_queue
    run = Run(run_id, key, key, None, *inherited, now, now + PATIENCE_SECONDS, errand=errand, parent=parent.id)
    return replace(run, **changes)  # type: ignore[arg-type]


def grouped(things: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return groups


def retry(connection: Connection, queued: Sequence[ErrorRow], request: Request) -> tuple[Run | None, dict[str, str]]:
    """For open errors of one manifest, under the flow's lock. Also returns why some were refused."""
    source = manifests.require(connection, queued[0].manifest)
    if (definition := _definition_for(connection, source, request.purpose)) is None:
        return None, dict.fromkeys(
            (error.id for error in queued), f"The step {source.step} is gone or changed, or a write in it was renamed"
        )
    refused = _unsafe(connection, source, queued, request)
    if not (accepted := [error for error in queued if error.id not in refused]):
        return None, refused
    run, manifest = _open(connection, source, definition, request)
    new = (Parcel(n, error.n, error.work, error.subject, error.id) for n, error in enumerate(accepted))
    manifests.add(connection, manifest, new)
    errors.update(connection, (error.id for error in accepted), errand=run.id)
    if source.is_loop and (request.resend or request.assume_done):
        for error in accepted:
            ledger.decide(connection, ledger.of_error(connection, error.id), arrived=request.assume_done)
    return run, refused


def _unsafe(connection: Connection, source: Manifest, queued: Sequence[ErrorRow], request: Request) -> dict[str, str]:
    if request.resend or (request.assume_done and source.is_loop):
        return {}
    unknown = [error for error in queued if error.outcome == Outcome.UNKNOWN]
    held = claims.get_many(connection, source.flow, source.step, (error.identity for error in unknown))
    members, refused = Counter(claim.token for claim in held.values()), {}
    for error in unknown:
        claim = held[error.identity]
        is_same_request = members[claim.token] == claim.members and not error.edited
        if not (claim.can_verify or (claim.is_safe_to_retry(time.time()) and is_same_request)):
            refused[error.id] = "Its outcome is unknown. If it did not arrive, retry it with --resend. If it did, " + (
                "go on with --assume-done" if source.is_loop else "resolve it with --delivered"
            )
    return refused


def open_due(connection: Connection, flow: str, task_queue: str) -> list[Run]:
    manifests.lock_flow(connection, flow)
    opened = []
    for queued in list(grouped(errors.due(connection, flow, _DUE_AT_ONCE), lambda error: error.manifest).values())[
        :_ERRANDS_AT_ONCE
    ]:
        run, refused = retry(connection, sorted(queued), Request(Purpose.AUTO_RETRY, lambda _: task_queue))
        errors.update(connection, refused, next_retry_at=None)
        opened += [run] if run else []
    # One at a time, so that the versions of an item go in the order in which they came.
    owed = grouped(backlog.due(connection, flow, _DUE_AT_ONCE), lambda row: row.manifest)
    if owed and not backlog.has_errand(connection, flow):
        manifest_id, rows = next(iter(owed.items()))
        source = manifests.require(connection, manifest_id)
        definition = _definition_for(connection, source, Purpose.BACKLOG)
        definition = definition or flows.get_definition(connection, runs.require(connection, source.run_id).definition)
        run, manifest = _open(connection, source, definition, Request(Purpose.BACKLOG, lambda _: task_queue))
        parcels = sorted(manifests.some(connection, source, (row.n for row in rows)), key=lambda parcel: parcel.n)
        manifests.add(
            connection, manifest, (replace(one, n=n, from_backlog=True, attempts=0) for n, one in enumerate(parcels))
        )
        backlog.assign(connection, manifest, (parcel.subject for parcel in parcels))
        opened.append(run)
    return opened


def next_due(connection: Connection, flow: str) -> float | None:
    """When the flow's follow-up work is next wanted, or None if there is none that could start."""
    owed = backlog.next_due(connection, flow)
    is_busy = owed is not None and backlog.has_errand(connection, flow)
    return min(filter(None, (errors.next_due(connection, flow), None if is_busy else owed)), default=None)


def _definition_for(connection: Connection, source: Manifest, purpose: Purpose) -> Json:
    """The newest, with the shared connections that it names. None if its step could not take these records."""
    run = runs.require(connection, source.run_id)
    # What a deployed flow owes is not sent, unasked, with a draft that someone has run since.
    deployed = deployments.current(connection, source.flow) if purpose is not Purpose.RETRY and not run.file else None
    known = deployed or flows.get(connection, source.flow) or run
    definition = flows.get_definition(connection, known.definition)
    if not _can_take(connection, source, run, steps_by_path(definition)):
        return None
    named = {name for path, name in values.leaves(definition) if path[-1] == "connection"}
    return with_connections(
        definition, {name: one for name, one in connections.get_all(connection).items() if name in named}
    )


def _can_take(connection: Connection, source: Manifest, run: Run, now: dict[tuple[str, ...], Json]) -> bool:
    path = source.place.path
    step = now.get(path, {})
    if not source.is_loop:
        return source.fits_export(step)
    # A write is known by its step's id, so under another it would be sent again.
    then = steps_by_path(flows.get_definition(connection, run.definition))
    gone, added = (
        {one for one in paths if one[: len(path)] == path} for paths in (then.keys() - now, now.keys() - then)
    )
    written = (
        (*ledger.written_places(connection, run.lineage), *manifests.written_places(connection, run.lineage))
        if gone and added
        else ()
    )
    return str(step.get("on_item_error")).lower() == "queue" and not any(place.path in gone for place in written)


def _open(connection: Connection, source: Manifest, definition: Json, request: Request) -> tuple[Run, Manifest]:
    origin = runs.require(connection, source.origin)
    run_id = f"{request.purpose}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"
    patience = 0 if request.purpose is Purpose.RETRY else PATIENCE_SECONDS
    run = new_run(
        origin,
        run_id,
        request.purpose,
        lineage=origin.lineage,  # so that its work is the same work
        definition=flows.save_definition(connection, definition),
        task_queue=request.queue_for(run_id),
        deadline=time.time() + patience + parse_duration(definition.get("timeout", 600)),
        errand_step=source.step,
    )
    runs.create(connection, run, {})
    iterations.copy_around(connection, source.place.scope._replace(run_id=origin.id), run.id)
    own = {"id": manifests.id_of(run, source.place), "run_id": run.id, "purpose": request.purpose, "is_open": True}
    manifest = replace(source, **own, requested_by=request.by, resend=request.resend)  # type: ignore[arg-type]
    manifests.create(connection, manifest)
    return run, manifest
