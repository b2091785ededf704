"""A **hold** keeps runs from sending a record whose error a person has closed, for as long as its data stays the same.

It is a column of that error: a digest of the record. An item needs none, as its subject is a digest of its content.
"""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, select

from surefoot.flow import values
from surefoot.store import errors, records
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.errors import ErrorRow
from surefoot.store.exports.manifests import Manifest, ManifestEntry
from surefoot.store.exports.open_errors import records_of
from surefoot.store.tables.of_records import IS_HELD
from surefoot.store.tables.of_records import errors as table

_HELD = select(*(table.c[name] for name in ("id", "flow", "step", "collection", "subject", "hold"))).where(IS_HELD)
_OF_SUBJECTS, _OF_IDS = _HELD.where(IsAmongKeys(table.c.subject)), _HELD.where(IsAmongKeys(table.c.id))


def place(connection: Connection, error: ErrorRow) -> None:
    if error.collection:
        records.lock(connection, error.collection)
    errors.update(connection, [error.id], hold=_digests(connection, [error])[error.id])


def standing(connection: Connection, error_ids: Iterable[str]) -> set[str]:
    """Those of the errors whose hold is still in force."""
    rows = with_keys(connection, _OF_IDS, error_ids)
    now = _digests(connection, rows)
    return {row.id for row in rows if row.hold == now[row.id]}


def among(connection: Connection, manifest: Manifest, entries: Sequence[ManifestEntry]) -> set[str]:
    """The subjects that are held. It ends the holds of the records that have changed, or have come back."""
    subjects = {entry.subject for entry in entries}
    subjects |= {f"{manifest.collection}:{entry.identity}/{entry.key}" for entry in entries if entry.plan}
    found = with_keys(connection, _OF_SUBJECTS, subjects)
    rows = [row for row in found if (row.flow, row.step) == (manifest.flow, manifest.step)]
    now = _digests(connection, rows)
    errors.update(connection, (row.id for row in rows if row.hold != now[row.id]), hold=None)
    return {row.subject for row in rows if row.hold == now[row.id]}


def _digests(connection: Connection, rows: Sequence[ErrorRow]) -> dict[str, str]:
    """Not the record's version, which an update raises even if it changes nothing."""
    current = records_of(connection, rows)
    digests = {error_id: values.digest(values.dump(one.data, sort_keys=True)) for error_id, one in current.items()}
    return {row.id: digests.get(row.id, "no record") for row in rows}
