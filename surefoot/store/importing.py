"""Brings records into a collection. The caller's transaction makes it all or nothing."""

from collections.abc import Iterable, Iterator, Mapping

from sqlalchemy import Connection

from surefoot.flow import limits, values
from surefoot.flow.expressions import dig
from surefoot.flow.fields import split_body_path
from surefoot.flow.values import Json
from surefoot.formats import FormatError
from surefoot.store import records

_AT_ONCE = 500


def import_records(
    connection: Connection, collection: str, key: str, rows: Iterable[tuple[str, Json]]
) -> dict[str, int]:
    """Each row comes with its place in the file. Raises FormatError."""
    records.lock(connection, collection)
    places: dict[str, str] = {}
    waiting: dict[str, Json] = {}
    created = 0
    for place, record in rows:
        own_key = key_of(place, record, key)
        if own_key in places:
            raise FormatError(f"{place}: the key `{key}` is repeated. {own_key} is also in {places[own_key]}")
        places[own_key], waiting[own_key] = place, record
        if len(waiting) == _AT_ONCE:
            created += records.merge(connection, collection, waiting)
            waiting = {}
    created += records.merge(connection, collection, waiting)
    return {"created": created, "updated": len(places) - created}


def key_of(place: str, record: Json, key: str) -> str:
    if not isinstance(record, dict):
        raise FormatError(f"{place}: a record must be a mapping, not {values.kind_of(record)}")
    value = record.get(key)
    if value is None or not (text := values.as_text(value).strip()):
        raise FormatError(f"{place}: the key `{key}` is missing")
    if isinstance(value, bool | dict | list) or len(text) > limits.KEY_CHARACTERS or "\0" in text:
        raise FormatError(
            f"{place}: the key `{key}` must be a number, or text of up to {limits.KEY_CHARACTERS} characters"
        )
    return text


def map_fields(rows: Iterable[tuple[str, Json]], field_map: Mapping[str, str]) -> Iterator[tuple[str, Json]]:
    """Theirs may be a path. One that a record lacks is left as it is in the collection."""
    for place, record in rows:
        mapped = {}
        for ours, theirs in field_map.items():
            try:
                mapped[ours] = dig(
                    record, [theirs] if isinstance(record, dict) and theirs in record else split_body_path(theirs)
                )
            except LookupError:
                continue
        yield place, mapped if field_map else record
