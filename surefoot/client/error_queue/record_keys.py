"""Keeps an edit of retry data from changing the key of a record."""

from sqlalchemy import Connection

from surefoot.exceptions import BadInputError
from surefoot.flow.values import Json
from surefoot.store import records
from surefoot.store.errors import ErrorRow
from surefoot.store.exports import manifests


def require_kept(connection: Connection, error: ErrorRow, before: Json, after: Json) -> None:
    """The record would stay under its old key, and go out under both: the target would take it for two."""
    if not error.collection:
        return
    key = manifests.record_key(error.subject)
    kept = records.fields_holding(key, after)
    if set(records.fields_holding(key, before)) <= set(kept):
        return
    if lost := [name for name in records.key_fields(connection, error.collection, key, before) if name not in kept]:
        raise BadInputError(
            f"`{lost[0]}` is the record's key, and another key would make it a second record. If the key is wrong, "
            "correct it at the source and import the record again"
        )
