"""Collections of JSON records, by key."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, Select, bindparam, func, select

from surefoot.flow import values
from surefoot.flow.search import Search
from surefoot.flow.values import Json
from surefoot.store import search
from surefoot.store.database import IsAmongKeys, lock_name, upsert, with_keys
from surefoot.store.tables import records


class Record(NamedTuple):
    version: int
    data: dict[str, Json]


_SAMPLE = 100
_IS_AMONG = (records.c.collection == bindparam("collection")) & IsAmongKeys(records.c.key)
_SOME = select(records.c.key, records.c.version, records.c.data).where(_IS_AMONG)


def get_many(connection: Connection, collection: str, keys: Iterable[str]) -> dict[str, Record]:
    rows = with_keys(connection, _SOME, keys, collection=collection)
    return {key: Record(version, values.load(data)) for key, version, data in rows}


def versions_query(wanted: Search, dialect: str) -> Select[str, int]:
    return select(records.c.key, records.c.version).where(_IS_AMONG, search.condition(wanted, dialect))


def lock(connection: Connection, collection: str) -> None:
    """Held by whoever changes a collection, since a change is a read and then a write."""
    lock_name(connection, f"records/{collection}")


def save(connection: Connection, collection: str, changed: Mapping[str, Record]) -> None:
    """Each has the version that it replaces, or 0."""
    rows = (
        {
            "collection": collection,
            "key": key,
            "version": version + 1,
            "terms": search.terms_of(data),
            "data": values.dump(data),
        }
        for key, (version, data) in changed.items()
    )
    upsert(connection, records, *rows)


def merge(connection: Connection, collection: str, fields: Mapping[str, dict[str, Json]]) -> int:
    """Returns how many records are new."""
    existing = get_many(connection, collection, fields)
    before = {key: existing.get(key) or Record(0, {}) for key in fields}
    save(connection, collection, {key: old._replace(data=old.data | fields[key]) for key, old in before.items()})
    return len(fields) - len(existing)


def page(connection: Connection, collection: str, wanted: Search, after: str | None, limit: int) -> dict[str, Json]:
    """In key order."""
    query = select(records.c.key, records.c.data).where(
        records.c.collection == collection, records.c.key > (after or "")
    )
    query = query.where(search.condition(wanted, connection.dialect.name)).order_by(records.c.key).limit(limit)
    return {key: values.load(data) for key, data in connection.execute(query)}


def field_names(connection: Connection, collection: str) -> set[str]:
    """As its first records spell them."""
    return {name for record in page(connection, collection, [], None, _SAMPLE).values() for name in record}


def exists(connection: Connection, collection: str) -> bool:
    return connection.scalar(select(records.c.key).where(records.c.collection == collection).limit(1)) is not None


def count_by_collection(connection: Connection) -> dict[str, int]:
    query = select(records.c.collection, func.count()).group_by(records.c.collection)
    return dict(sorted((name, count) for name, count in connection.execute(query)))
