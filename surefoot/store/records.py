"""Collections of JSON records, by key."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, func, select, true

from surefoot.flow import values
from surefoot.flow.record_edits import Edit, apply_edits, differences, standing_edits
from surefoot.flow.search import Search
from surefoot.flow.values import Json
from surefoot.store import changes, sealing, search, staging
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import UnfinishedWorkError, upsert
from surefoot.store.tables.of_records import records

_CREATED = "\0"  # the key in `imported` of the record's first version


class Record(NamedTuple):
    version: int
    data: dict[str, Json]
    imported: Mapping[str, int] = {}  # the version at which an import or a person's fix last changed each field

    def changed_to(self, data: dict[str, Json]) -> "Record":
        """A change by an import or a person. Unlike an export's update, it is noted in `imported`."""
        changed = {edit["at"][0]: self.version + 1 for edit in differences(self.data, data)} if self.version else {}
        return Record(self.version, data, {**self.imported, **changed})

    def with_edits(self, edits: Iterable[Edit] | None, *, keep_newer: bool = True) -> "Record":
        """Applies a person's edits. With `keep_newer`, a field that has changed since it was edited is left alone."""
        return self.changed_to(apply_edits(self.data, standing_edits(edits, self.data) if keep_newer else edits))

    def holds(self, data: dict[str, Json]) -> bool:
        return bool(self.version) and values.dump(self.data) == values.dump(data)

    def imported_since(self, version: int) -> list[str]:
        if 0 < version < self.imported.get(_CREATED, 0):  # that version was deleted, and the record has come back
            return list(self.data)
        return [name for name, changed_at in self.imported.items() if changed_at > version and name != _CREATED]


_SAMPLE = 100
_IS_AMONG = IsAmongKeys(records.c.key, records.c.collection == bindparam("collection"))
_IS_SEALED = records.c.terms == search.SEALED_TERMS
_SOME = select(records.c.key, records.c.version, records.c.data, records.c.imported).where(_IS_AMONG)
_PRESENT = select(records.c.key).where(_IS_AMONG)
_DELETE = records.delete().where(_IS_AMONG).returning(records.c.key)


def get_many(connection: Connection, collection: str, keys: Iterable[str]) -> dict[str, Record]:
    rows = with_keys(connection, _SOME, keys, collection=collection)
    return {key: Record(version, values.load(data), imported or {}) for key, version, data, imported in rows}


def present(connection: Connection, collection: str, keys: Iterable[str]) -> set[str]:
    return {row.key for row in with_keys(connection, _PRESENT, keys, collection=collection)}


class Matcher:
    """A search of one collection. The database tests plain records, and sealed ones are tested here once opened."""

    def __init__(self, connection: Connection, collection: str, wanted: Search) -> None:
        self._wanted, self._collection = wanted, collection
        self._is_found = search.condition(wanted, connection.dialect.name) & ~_IS_SEALED if wanted else true()
        self._versions = select(records.c.key, records.c.version, _IS_SEALED).where(_IS_AMONG, self.may_match)

    @property
    def may_match(self) -> ColumnElement[bool]:
        return self._is_found | _IS_SEALED

    def versions(self, connection: Connection, keys: Iterable[str]) -> dict[str, int]:
        """The versions of the records with these keys that match the search."""
        rows = with_keys(connection, self._versions, keys, collection=self._collection)
        sealed = get_many(connection, self._collection, (key for key, _, is_sealed in rows if is_sealed))
        return {key: version for key, version, _ in rows if key not in sealed or self.matches(sealed[key].data)}

    def matches(self, record: dict[str, Json]) -> bool:
        return search.matches(self._wanted, record)

    def count(self, connection: Connection) -> int:
        query = select(func.count()).select_from(records)
        if not self._wanted:
            return connection.execute(query.where(records.c.collection == self._collection)).scalar_one()
        condition, keys = self.condition(connection)
        return int(with_keys(connection, query.where(condition), keys)[0][0])

    def condition(self, connection: Connection) -> tuple[ColumnElement[bool], list[str]]:
        """A condition for `with_keys`, and the keys to pass it: those of the sealed records that match."""
        is_here = records.c.collection == self._collection
        sealed = connection.execute(select(records.c.key, records.c.data).where(is_here, _IS_SEALED))
        keys = [key for key, data in sealed if self.matches(values.load(data))]
        return is_here & (self._is_found | IsAmongKeys(records.c.key)), keys or [""]  # no record has that key


def lock(connection: Connection, collection: str) -> None:
    changes.lock(connection, collection)
    require_merged(connection, collection)


def require_merged(connection: Connection, collection: str) -> None:
    """If a large import is half merged, the transaction is rolled back, and runs again once the merge is finished."""
    if staging.is_merging(connection, collection):
        raise UnfinishedWorkError(lambda later: merge_staged(later, collection))


def merge_staged(connection: Connection, collection: str) -> bool:
    """Merges one batch of a large import. Returns False if there was none."""
    changes.lock(connection, collection)
    return staging.merge_next(connection, collection, merge)


def save(connection: Connection, collection: str, changed: Mapping[str, Record]) -> None:
    """Each record carries the version that it replaces, or 0 if it is new.

    A new record starts at the number of its change, so one that comes back has none of the versions that it had before.
    """
    if not changed:
        return
    number = changes.take_number(connection, collection)
    rows = (
        {
            "collection": collection,
            "key": key,
            "version": version + 1 if version else number,
            "terms": search.SEALED_TERMS if sealing.holds_secret(stored) else search.terms_of(data),
            "imported": (imported or None) if version else {_CREATED: number},
            "change": number,
            "data": stored,
        }
        for key, (version, data, imported) in changed.items()
        for stored in [values.dump(data)]
    )
    upsert(connection, records, *rows)


def merge(connection: Connection, collection: str, fields: Mapping[str, dict[str, Json]]) -> int:
    """Returns how many records are new. One that stays the same is not written, and does not count as a change."""
    existing = get_many(connection, collection, fields)
    before = {key: existing.get(key) or Record(0, {}) for key in fields}
    merged = ((key, old, old.data | fields[key]) for key, old in before.items())
    save(connection, collection, {key: old.changed_to(new) for key, old, new in merged if not old.holds(new)})
    return len(fields) - len(existing)


def delete(connection: Connection, collection: str, keys: Iterable[str]) -> int:
    """Returns how many there were. The exports that follow the collection are told."""
    lock(connection, collection)
    deleted = [row.key for row in with_keys(connection, _DELETE, keys, collection=collection)]
    changes.recheck(connection, collection, deleted)
    return len(deleted)


def page(connection: Connection, collection: str, wanted: Search, after: str | None, limit: int) -> dict[str, Json]:
    """The matching records, in key order."""
    require_merged(connection, collection)
    matcher, found = Matcher(connection, collection, wanted), dict[str, Json]()
    query = select(records.c.key, records.c.data, _IS_SEALED).where(records.c.collection == collection)
    query = query.where(matcher.may_match).order_by(records.c.key).limit(at_once := max(limit, _SAMPLE))
    while len(found) < limit:
        rows = connection.execute(query.where(records.c.key > (after or ""))).all()
        loaded = ((key, values.load(data), is_sealed) for key, data, is_sealed in rows)
        found |= {key: data for key, data, is_sealed in loaded if not is_sealed or matcher.matches(data)}
        if len(rows) < at_once:
            break
        after = rows[-1].key
    return dict(islice(found.items(), limit))


def field_names(connection: Connection, collection: str) -> set[str]:
    """The field names in the collection's first records."""
    return {name for record in page(connection, collection, [], None, _SAMPLE).values() for name in record}


def key_fields(connection: Connection, collection: str, key: str, data: dict[str, Json]) -> list[str]:
    """The field that holds a record's key. Each import names its own, so it is told from the records themselves."""
    own = fields_holding(key, data)
    others = page(connection, collection, [], None, _SAMPLE) if own[1:] else {}
    in_all = [name for name in own if all(name in fields_holding(*other) for other in others.items())] or own
    return ["id"] if "id" in in_all else in_all


def fields_holding(key: str, data: dict[str, Json]) -> list[str]:
    is_plain = ((name, value) for name, value in data.items() if not isinstance(value, bool | dict | list | None))
    return [name for name, value in is_plain if values.as_text(value).strip() == key]


def count_by_collection(connection: Connection) -> dict[str, int]:
    for collection in staging.collections_merging(connection):
        require_merged(connection, collection)
    query = select(records.c.collection, func.count()).group_by(records.c.collection)
    return dict(sorted((name, count) for name, count in connection.execute(query)))
