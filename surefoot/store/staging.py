"""Rows that wait to be merged all at once: those of a large file, or the pages of an import that deletes.

Each function is one short transaction.
"""

import time
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import Connection, bindparam, select

from surefoot.exceptions import UnavailableError
from surefoot.flow import values
from surefoot.flow.values import Json
from surefoot.store.bulk_queries import IsAmongKeys, delete_first, with_keys
from surefoot.store.database import insert_new
from surefoot.store.prepared import execute
from surefoot.store.tables.of_imports import imports
from surefoot.store.tables.of_staging import staged_batches, staged_imports, staged_keys

Merge: TypeAlias = Callable[[Connection, str, Mapping[str, dict[str, Json]]], int]
_ABANDONED_SECONDS = 3600
_KEYS_AT_ONCE = 5_000


class State(StrEnum):
    STAGING = "staging"
    COMMITTED = "committed"  # it will be merged whole, whatever happens to the process that staged it
    MERGED = "merged"
    DISCARDED = "discarded"


class Merged(NamedTuple):
    created: int
    updated: int
    note: Json


_import = staged_imports.c
_MERGING = select(_import.collection).where(_import.state == State.COMMITTED)
_IS_MERGING = _MERGING.where(_import.collection == bindparam("collection"))
_PLACES = select(staged_keys.c.key, staged_keys.c.place)
_PLACES = _PLACES.where(IsAmongKeys(staged_keys.c.key, staged_keys.c.import_id == bindparam("id")))


def create(connection: Connection, import_id: str, collection: str, work: str | None) -> None:
    row = {"id": import_id, "collection": collection, "work": work, "state": State.STAGING, "touched_at": time.time()}
    insert_new(connection, staged_imports, row | {"batches": 0, "created": 0, "updated": 0})


def add(
    connection: Connection, import_id: str, n: int, places: Mapping[str, str], records: bytes
) -> tuple[str, str] | None:
    """Stages batch `n`. If an earlier batch had one of its keys, returns that key and its place there instead."""
    if _update_staging(connection, import_id) > n:  # the connection was lost after the commit
        return None
    if earlier := dict(with_keys(connection, _PLACES, places, id=import_id)):
        return next((key, earlier[key]) for key in places if key in earlier)
    keys = [{"import_id": import_id, "key": key, "place": place} for key, place in places.items()]
    if keys:
        connection.execute(staged_keys.insert(), keys)
    connection.execute(staged_batches.insert(), {"import_id": import_id, "n": n, "records": records})
    _update_staging(connection, import_id, batches=n + 1)
    return None


def append(connection: Connection, import_id: str, records: bytes) -> None:
    """Stages a batch whose keys may come again. Batches are merged in order, so the later values win."""
    add(connection, import_id, _update_staging(connection, import_id), {}, records)


def commit(connection: Connection, import_id: str, note: Json) -> None:
    """The caller holds the collection's lock, so a collection has only one committed import at a time."""
    _update_staging(connection, import_id, state=State.COMMITTED, note=note)


def _update_staging(connection: Connection, import_id: str, **changes: Any) -> int:
    """Returns the number of batches."""
    update = staged_imports.update().where(_import.id == import_id, _import.state == State.STAGING)
    batches = connection.scalar(update.values(touched_at=time.time(), **changes).returning(_import.batches))
    if batches is None:
        raise UnavailableError("The import stood still for an hour, and was given up. Nothing was imported")
    return int(batches)


def is_committed(connection: Connection, import_id: str) -> bool:
    return connection.scalar(select(_import.state).where(_import.id == import_id)) in (State.COMMITTED, State.MERGED)


def committed_for(connection: Connection, work: str) -> str | None:
    query = select(_import.id).where(_import.work == work, _import.state.in_([State.COMMITTED, State.MERGED]))
    return connection.execute(query).scalar()


def is_merging(connection: Connection, collection: str) -> bool:
    return bool(execute(connection, _IS_MERGING, {"collection": collection}))


def collections_merging(connection: Connection) -> list[str]:
    return list(connection.scalars(_MERGING))


def merge_next(connection: Connection, collection: str, merge: Merge) -> bool:
    """Merges one batch of the collection's committed import. Returns False if there was none."""
    query = select(_import.id, _import.batches).where(_import.collection == collection)
    if (row := connection.execute(query.where(_import.state == State.COMMITTED)).first()) is None:
        return False
    query = select(staged_batches.c.n, staged_batches.c.records).where(staged_batches.c.import_id == row.id)
    n, stored = connection.execute(query.order_by(staged_batches.c.n).limit(1)).one()
    created = merge(connection, collection, records := values.load(stored))
    connection.execute(staged_batches.delete().where(staged_batches.c.import_id == row.id, staged_batches.c.n == n))
    counts = {"created": _import.created + created, "updated": _import.updated + (len(records) - created)}
    state = State.MERGED if n + 1 == row.batches else State.COMMITTED
    connection.execute(staged_imports.update().where(_import.id == row.id).values(state=state, **counts))
    return True


def merged(connection: Connection, import_id: str) -> Merged | None:
    """None if a later attempt has ended the step."""
    query = select(_import.created, _import.updated, _import.note).where(_import.id == import_id)
    row = connection.execute(query).first()
    return Merged(*row) if row else None


def forget(connection: Connection, import_id: str) -> None:
    """For a merged import whose keys are deleted."""
    connection.execute(staged_imports.delete().where(_import.id == import_id))


def discard(connection: Connection, import_id: str) -> None:
    """Leaves the import to `delete_some`, unless it is committed."""
    update = staged_imports.update().where(_import.id == import_id, _import.state == State.STAGING)
    connection.execute(update.values(state=State.DISCARDED))


def discard_abandoned(connection: Connection, merged_before: float) -> None:
    """A merged import whose step did not end is kept as long as its run, which may be resumed.

    One that is still reading its source may wait long for a page, and is discarded when its run ends.
    """
    is_reading = _import.id.in_(select(imports.c.id).where(imports.c.phase == "reading"))
    for state, before in ((State.STAGING, time.time() - _ABANDONED_SECONDS), (State.MERGED, merged_before)):
        update = staged_imports.update().where(_import.state == state, _import.touched_at < before, ~is_reading)
        connection.execute(update.values(state=State.DISCARDED))


def delete_some_keys(connection: Connection, import_id: str) -> bool:
    """Returns whether there were any."""
    return delete_first(connection, staged_keys.c.key, staged_keys.c.import_id == import_id, _KEYS_AT_ONCE)


def delete_some(connection: Connection) -> bool:
    """Deletes a part of what was discarded. Returns whether there was any."""
    if (import_id := connection.scalar(select(_import.id).where(_import.state == State.DISCARDED))) is None:
        return False
    had_batches = delete_first(connection, staged_batches.c.n, staged_batches.c.import_id == import_id, 5)
    if not (delete_some_keys(connection, import_id) or had_batches):
        forget(connection, import_id)
    return True
