"""How far each import has come, and the keys that it has met. No function handles more than a slice of records."""

from collections.abc import Collection
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, bindparam, exists, func, select

from surefoot.store import staging
from surefoot.store.bulk_queries import IsAmongKeys, delete_first, has_row, last_of_first, with_keys
from surefoot.store.tables.of_imports import import_keys, imports
from surefoot.store.tables.of_records import records
from surefoot.store.tables.of_runs import runs

Progress = Row[*tuple[Any, ...]]
RECORDS_AT_ONCE = 1_000
KEYS_AT_ONCE = 10_000


class Phase(StrEnum):
    READING = "reading"
    MERGING = "merging"  # the records that were staged
    DELETING = "deleting"
    CLEARING = "clearing"  # its own keys
    ENDED = "ended"


_IS_OWN = import_keys.c.import_id == bindparam("own")
_ONE = select(imports).where(imports.c.id == bindparam("own"))
_UPDATE = imports.update().where(imports.c.id == bindparam("own"))
_SEEN = select(import_keys.c.key).where(IsAmongKeys(import_keys.c.key, _IS_OWN))
_HAS_RIVAL = select(
    exists().where(
        *(imports.c[name] == bindparam(name) for name in ("flow", "step", "per")),
        imports.c.written_at >= bindparam("since"),
        imports.c.id != bindparam("own"),
    )
)


def begin(connection: Connection, **columns: Any) -> None:
    counts = dict.fromkeys(("seen", "created", "deleted", "pages", "written_at"), 0)
    connection.execute(imports.insert(), counts | {"after": "", "was_reset": False} | columns)


def get(connection: Connection, import_id: str) -> Progress | None:
    return connection.execute(_ONE, {"own": import_id}).first()


def update(connection: Connection, import_id: str, **changes: Any) -> None:
    connection.execute(_UPDATE, {"own": import_id, **changes})


def last_of_work(connection: Connection, work: str) -> Progress | None:
    """The same import in the runs that this one resumes."""
    query = select(imports).where(imports.c.work == work).order_by(imports.c.started_at.desc())
    return connection.execute(query.limit(1)).first()


def has_rival(connection: Connection, own: Progress) -> bool:
    """Whether another import of the same source has merged records since this one began."""
    given = {"flow": own.flow, "step": own.step, "per": own.per, "since": own.started_at, "own": own.id}
    return bool(connection.scalar(_HAS_RIVAL, given))


def note_seen(connection: Connection, import_id: str, keys: Collection[str]) -> int:
    """Returns how many of them the source has not given before."""
    new = set(keys) - {row.key for row in with_keys(connection, _SEEN, keys, own=import_id)}
    if new:
        connection.execute(import_keys.insert(), [{"import_id": import_id, "key": key} for key in new])
    return len(new)


def _is_missing(own: Progress) -> ColumnElement[bool]:
    """The source has not given the record, and nobody has changed it since the import began."""
    is_seen = has_row(import_keys.c.import_id == own.id, import_keys.c.key == records.c.key)
    return and_(records.c.change + 0 <= own.change, ~is_seen)  # the sum keeps the index of changes from being used


def count_missing(connection: Connection, own: Progress) -> tuple[int, int]:
    """How many records are missing, and how many the collection has."""
    count = select(func.count()).where(records.c.collection == own.collection)
    return connection.execute(count.where(_is_missing(own))).scalar_one(), connection.execute(count).scalar_one()


def next_missing(connection: Connection, own: Progress) -> tuple[list[str], str | None]:
    """The missing keys among the collection's next ones, and the key to go on after, unless none are left."""
    following = select(records.c.key).where(records.c.collection == own.collection, records.c.key > own.after)
    last = last_of_first(connection, following, KEYS_AT_ONCE) or ""
    query = following.where(records.c.key <= last, _is_missing(own)).order_by(records.c.key)
    keys = list(connection.scalars(query.limit(RECORDS_AT_ONCE)))
    return keys, keys[-1] if len(keys) == RECORDS_AT_ONCE else last or None


def clear_some(connection: Connection, import_id: str) -> bool:
    """Deletes some of an import's keys. Returns whether there were any."""
    return delete_first(connection, import_keys.c.key, import_keys.c.import_id == import_id, KEYS_AT_ONCE)


def clear_some_abandoned(connection: Connection) -> bool:
    """Clears up after an import that failed, once its run has ended. Returns whether there was one."""
    is_running = exists().where(runs.c.id == imports.c.run_id, runs.c.ended_at.is_(None))
    is_open = imports.c.phase.in_([phase for phase in Phase if phase is not Phase.ENDED])
    import_id = connection.scalar(select(imports.c.id).where(is_open, ~is_running).limit(1))
    if import_id and not clear_some(connection, import_id):
        staging.discard(connection, import_id)
        update(connection, import_id, phase=Phase.ENDED)
    return import_id is not None
