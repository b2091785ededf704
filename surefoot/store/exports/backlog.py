"""Records still to be sent after their run has ended: deferred by a rate limit, or new data for a claimed record."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, literal, select

from surefoot.flow.queueing import RecordStatus
from surefoot.store.bulk_queries import IsAmongKeys, has_row, with_keys
from surefoot.store.database import insert_new
from surefoot.store.exports.manifests import Manifest, ManifestEntry
from surefoot.store.prepared import execute
from surefoot.store.tables.of_records import backlog, claims, manifest_entries

_IS_OF_STEP = backlog.c.flow == bindparam("of_flow"), backlog.c.step == bindparam("of_step")
_IS_AMONG = IsAmongKeys(backlog.c.subject, *_IS_OF_STEP)
_SOME, _DELETE = select(backlog.c.subject).where(_IS_AMONG), backlog.delete().where(_IS_AMONG)
_UPDATE = backlog.update().where(_IS_AMONG)
_IS_CLAIMED = has_row(*(claims.c[name] == backlog.c[name] for name in ("flow", "step", "identity")))
_PARKED = math.inf  # the `due_at` of a record that may have been sent after the backup that it was restored from
_IS_FREE = backlog.c.follow_up.is_(None) & ~_IS_CLAIMED & (backlog.c.due_at < _PARKED)
_NEXT_DUE = select(func.min(backlog.c.due_at)).where(backlog.c.flow == bindparam("flow"), _IS_FREE)


def _of(manifest: Manifest) -> dict[str, str]:
    return {"of_flow": manifest.flow, "of_step": manifest.step}


def among(connection: Connection, manifest: Manifest, subjects: Iterable[str]) -> set[str]:
    return {row.subject for row in with_keys(connection, _SOME, subjects, **_of(manifest))}


def remove(connection: Connection, manifest: Manifest, subjects: Iterable[str]) -> None:
    with_keys(connection, _DELETE, subjects, **_of(manifest))


def add(connection: Connection, manifest: Manifest, entry: ManifestEntry) -> None:
    row = {"flow": manifest.flow, "step": manifest.step, "subject": entry.subject, "identity": entry.identity}
    source = {"manifest": manifest.id, "n": entry.n, "due_at": time.time(), "kept_at": time.time()}
    if not insert_new(connection, backlog, row | source):
        with_keys(connection, _UPDATE, [entry.subject], identity=entry.identity, **_of(manifest))


def defer(connection: Connection, manifest: Manifest, until: float) -> None:
    """Moves a manifest's unsent entries to the backlog. Those that have a claim are marked as held instead."""
    entry = manifest_entries.c
    is_unsent = (entry.manifest == manifest.id) & (entry.status == RecordStatus.UNSENT)
    claimed = select(claims.c.subject).where(claims.c.flow == manifest.flow, claims.c.step == manifest.step)
    held = manifest_entries.update().where(is_unsent, ~entry.from_backlog, IsAmongKeys(entry.subject))
    with_keys(connection, held.values(status=RecordStatus.HELD, ended_at=time.time()), connection.scalars(claimed))
    is_of_step = (backlog.c.flow == manifest.flow) & (backlog.c.step == manifest.step)
    is_new = ~entry.from_backlog & ~has_row(is_of_step, backlog.c.subject == entry.subject)
    given = {"flow": manifest.flow, "step": manifest.step, "due_at": until, "kept_at": time.time()}
    new = select(*map(literal, given.values()), entry.subject, entry.manifest, entry.n).where(is_unsent, is_new)
    connection.execute(backlog.insert().from_select([*given, "subject", "manifest", "n"], new))
    connection.execute(manifest_entries.update().where(is_unsent).values(status=RecordStatus.DEFERRED))


def next_due(connection: Connection, flow: str) -> float | None:
    due: float | None = execute(connection, _NEXT_DUE, {"flow": flow}).scalar()
    return due


def make_due(connection: Connection, deferred_until: float) -> set[str]:
    """Ends the wait of what was deferred until then at most, and returns its flows.

    The backlog does not know a record's connection. One whose own connection still waits is just deferred again.
    """
    is_waiting = backlog.c.due_at.between(now := time.time(), deferred_until)
    flows = set(connection.scalars(select(backlog.c.flow).where(is_waiting).distinct()))
    connection.execute(backlog.update().where(is_waiting).values(due_at=now))
    return flows


def park_all(connection: Connection) -> dict[str, int]:
    """Returns the number of records of each flow."""
    connection.execute(backlog.update().values(due_at=_PARKED))
    return dict(connection.execute(select(backlog.c.flow, func.count()).group_by(backlog.c.flow)).all())


def count_parked(connection: Connection, flow: str) -> int:
    return connection.scalar(select(func.count()).select_from(backlog).filter_by(flow=flow, due_at=_PARKED)) or 0


def settle_parked(connection: Connection, flow: str, *, arrived: bool) -> None:
    change = backlog.delete() if arrived else backlog.update().values(due_at=time.time())
    connection.execute(change.filter_by(flow=flow, due_at=_PARKED))


def flows_waiting(connection: Connection) -> set[str]:
    return set(connection.scalars(select(backlog.c.flow).where(_IS_FREE).distinct()))


def due(connection: Connection, flow: str, limit: int) -> Sequence[Row[*tuple[Any, ...]]]:
    """The records that can be sent now, oldest first."""
    is_due = (backlog.c.flow == flow) & (backlog.c.due_at <= time.time()) & _IS_FREE
    query = select(backlog.c.manifest, backlog.c.n, backlog.c.step).where(is_due)
    return connection.execute(query.order_by(backlog.c.kept_at, backlog.c.n).limit(limit)).all()


def restore_step(connection: Connection, manifest: Manifest) -> None:
    """Returns the records to the step that left them, after its renamed successor was removed."""
    connection.execute(backlog.update().where(backlog.c.manifest == manifest.id).values(step=manifest.step))


def has_follow_up(connection: Connection, flow: str) -> bool:
    query = select(backlog.c.n).where(backlog.c.flow == flow, backlog.c.follow_up.is_not(None)).limit(1)
    return connection.execute(query).first() is not None


def assign(connection: Connection, manifest: Manifest, subjects: Iterable[str]) -> None:
    with_keys(connection, _UPDATE, subjects, follow_up=manifest.run_id, **_of(manifest))


def unassign(connection: Connection, manifest: Manifest, not_before: float) -> None:
    """Makes the records that a follow-up run did not send due again later."""
    left = backlog.update().where(*_IS_OF_STEP, backlog.c.follow_up == manifest.run_id)
    connection.execute(left.values(follow_up=None, due_at=not_before), _of(manifest))
