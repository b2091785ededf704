"""The fingerprints of the keys that data was encrypted with, and which key has replaced which."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, text

from surefoot.store.prepared import execute
from surefoot.store.tables.of_credentials import encryption_keys

_ONE = select(encryption_keys.c.replaced_by).where(encryption_keys.c.fingerprint == bindparam("key"))
_SHARED = _ONE.with_for_update(read=True)
_ADD = text("INSERT INTO encryption_keys (fingerprint) VALUES (:key) ON CONFLICT DO NOTHING")


class KeyState(NamedTuple):
    replaced_by: str | None
    retired_at: float | None


class KeyReplacedError(Exception):
    """Rolls back a transaction that has encrypted with a key that is replaced."""

    def __init__(self, replaced_by: str) -> None:
        self.replaced_by = replaced_by


def note_use(connection: Connection, fingerprint: str) -> None:
    """Ends a transaction that has encrypted something. Its lock makes `replace` wait for the commit."""
    while (row := execute(connection, _SHARED, {"key": fingerprint}).first()) is None:
        execute(connection, _ADD, {"key": fingerprint})
    if row.replaced_by:
        raise KeyReplacedError(row.replaced_by)


def get_all(connection: Connection) -> dict[str, KeyState]:
    rows = connection.execute(select(encryption_keys))
    return {row.fingerprint: KeyState(row.replaced_by, row.retired_at) for row in rows}


def lock_all(connection: Connection, *fingerprints: str) -> dict[str, KeyState]:
    """Adds the keys that have no row yet."""
    execute(connection, _ADD, *[{"key": one} for one in fingerprints])
    connection.execute(select(encryption_keys).with_for_update()).all()
    return get_all(connection)


def replace(connection: Connection, old: str, new: str) -> None:
    """Once this is committed, nothing can be stored under the old key."""
    is_old = (encryption_keys.c.fingerprint == old) | (encryption_keys.c.replaced_by == old)
    connection.execute(encryption_keys.update().where(is_old).values(replaced_by=new))


def retire_for(connection: Connection, new: str) -> None:
    is_left = (encryption_keys.c.replaced_by == new) & encryption_keys.c.retired_at.is_(None)
    connection.execute(encryption_keys.update().where(is_left).values(retired_at=time.time()))
