"""Numbers the changes of each collection, so that an export can ask what has changed since it last looked."""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, select

from surefoot.store.database import lock_name, upsert
from surefoot.store.prepared import execute
from surefoot.store.tables.of_records import collections
from surefoot.store.tables.of_sync import rechecks, watermarks

_LAST = select(collections.c.last_change).where(collections.c.name == bindparam("name"))
_FOLLOWERS = select(watermarks.c.flow, watermarks.c.step).where(
    watermarks.c.collection == bindparam("name"), watermarks.c.basis.is_not(None)
)


def lock(connection: Connection, collection: str) -> None:
    """Must be held to change a collection, since a change reads and then writes."""
    lock_name(connection, f"records/{collection}")


def last(connection: Connection, collection: str) -> int:
    """No record has a greater `change`, and any that is written later does."""
    return execute(connection, _LAST, {"name": collection}).scalar() or 0


def take_number(connection: Connection, collection: str) -> int:
    """The lock makes numbers commit in their order."""
    lock(connection, collection)
    upsert(connection, collections, {"name": collection, "last_change": (number := last(connection, collection) + 1)})
    return number


def recheck(
    connection: Connection, collection: str, keys: Collection[str], only: tuple[str, str] | None = None
) -> None:
    """Has the steps that follow the collection, or `only` one flow's step, look at these keys in their next run."""
    if not keys:
        return
    number = take_number(connection, collection)
    for flow, step in connection.execute(_FOLLOWERS, {"name": collection}).all():
        if only in (None, (flow, step)):
            rows = ({"flow": flow, "step": step, "record_key": key, "change": number} for key in set(keys))
            upsert(connection, rechecks, *rows)
