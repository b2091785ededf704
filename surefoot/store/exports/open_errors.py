"""Finds the open errors of the records that are being sent, and the edits that people have saved in them."""

import functools
from collections.abc import Sequence

from sqlalchemy import Connection

from surefoot.flow.record_edits import Edit, add_edits
from surefoot.store import errors, records, runs
from surefoot.store.errors import ErrorRow
from surefoot.store.exports.manifests import Manifest, ManifestEntry, record_key
from surefoot.store.records import Record


def is_same_record(error: ErrorRow, other: ManifestEntry | ErrorRow) -> bool:
    """Compares the key in a collection, else an `id` that was unique in its list, else the content."""
    return bool(error.subject == other.subject or error.work == other.work)


def records_of(connection: Connection, rows: Sequence[ErrorRow]) -> dict[str, Record]:
    """By error id, the records that are in their collection."""
    found: dict[str, Record] = {}
    for collection in {row.collection for row in rows if row.collection}:
        keys = {row.id: record_key(row.subject) for row in rows if row.collection == collection}
        current = records.get_many(connection, collection, set(keys.values()))
        found |= {error_id: current[key] for error_id, key in keys.items() if key in current}
    return found


class OpenErrors:
    def __init__(self, connection: Connection, manifest: Manifest, entries: Sequence[ManifestEntry]) -> None:
        self._manifest, flow, step = manifest, manifest.flow, manifest.step
        keys = {key for entry in entries for key in (entry.identity, entry.subject, entry.work)}
        self._by_identity = errors.open_for(connection, flow, step, keys, manifest.origin, manifest.run_id)
        origins = {error.origin for found in self._by_identity.values() for error in found}
        self._lineages = runs.lineages_of(connection, {manifest.origin, *origins}) if origins else {}

    def under(self, identity: str) -> list[ErrorRow]:
        """The open errors with this identity, oldest first."""
        return self._by_identity.get(identity, [])

    def about(self, entry: ManifestEntry) -> list[ErrorRow]:
        """The entry's own errors, and the unedited errors from other runs that have its trace key."""
        return [
            error
            for error in self.under(entry.identity)
            if is_same_record(error, entry) or not (error.edits or self._is_of_same_run(error))
        ]

    def fixed(self, entry: ManifestEntry) -> list[ErrorRow]:
        """The errors whose edits a run must send. A retry sends only the edits of the error that it retries."""
        found = () if self._manifest.retries_errors else self.about(entry)
        return [error for error in found if error.edits and not error.superseded]

    def fix_for(self, entry: ManifestEntry) -> list[Edit]:
        return functools.reduce(add_edits, (error.edits for error in self.fixed(entry)), list[Edit]())

    def _is_of_same_run(self, error: ErrorRow) -> bool:
        return self._lineages.get(error.origin) == self._lineages[self._manifest.origin]
