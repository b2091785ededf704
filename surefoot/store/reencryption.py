"""Finds every stored ciphertext, from the tables' metadata, and encrypts it again under another key.

It works on the stored bytes. Nothing is decoded or sealed anew, so no value, version or digest changes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import (
    Column,
    ColumnClause,
    ColumnElement,
    Connection,
    LargeBinary,
    Select,
    TableClause,
    TypeDecorator,
    and_,
    column,
    func,
    select,
    table,
    tuple_,
)

from surefoot.store.encryption import Cipher
from surefoot.store.sealing import MARK
from surefoot.store.tables import metadata
from surefoot.store.tables.columns import ENCRYPTED, Encrypted, SealedData, SealedText

_SLICE_ROWS, _SLICE_BYTES = 500, 4_000_000
Key = tuple[Any, ...]


class Survey(NamedTuple):
    old: int
    unreadable: int  # by either key


@dataclass(frozen=True)
class Ciphertexts:
    """The values of one column that are encrypted in one form."""

    table: TableClause
    value: ColumnClause[Any]
    key: Sequence[ColumnClause[Any]]
    form: Encrypted

    def next_slice(self, connection: Connection, after: Key | None) -> list[Key]:
        """The keys of some rows. It only reads, so that no writer waits while it passes rows in clear text."""
        query = self._select(func.length(self.value), *self.key).order_by(*self.key).limit(_SLICE_ROWS)
        found, size = list[Key](), 0
        for length, *key in connection.execute(query.where(tuple_(*self.key) > after) if after else query).all():
            if found and (size := size + length) > _SLICE_BYTES:
                break
            found.append(tuple(key))
        return found

    def reencrypt(self, connection: Connection, keys: Sequence[Key], old: Cipher, new: Cipher) -> int:
        """Returns the number of rows changed. One that someone has changed since it was read is left as it is."""
        changed = 0
        for key, stored in self._values(connection, keys):
            if (data := old.decrypt(self._ciphertext(stored))) is not None:
                fresh = self._as_stored(self.form.before + new.encrypt(data) + self.form.after)
                update = self.table.update().where(self._is_at(key), self.value == stored)
                changed += connection.execute(update.values({self.value.name: fresh})).rowcount
        return changed

    def all(self, connection: Connection) -> Iterator[bytes]:
        after = None
        while keys := self.next_slice(connection, after):
            yield from (self._ciphertext(stored) for _, stored in self._values(connection, keys))
            after = keys[-1]

    def _values(self, connection: Connection, keys: Sequence[Key]) -> Iterator[tuple[Key, bytes | str]]:
        for key in keys:
            if stored := connection.scalar(self._select(self.value).where(self._is_at(key))):
                yield key, stored

    def _select(self, *wanted: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
        query = select(*wanted).where(self.value.is_not(None))
        if start := self.form.before:
            query = query.where(func.substr(self.value, 1, len(start)) == self._as_stored(start))
        return query.where(column(self.form.only_if)) if self.form.only_if else query

    def _is_at(self, key: Key) -> ColumnElement[bool]:
        return and_(*(part == value for part, value in zip(self.key, key, strict=True)))

    def _as_stored(self, data: bytes) -> bytes | str:
        return data if isinstance(self.value.type, LargeBinary) else data.decode()

    def _ciphertext(self, stored: bytes | str) -> bytes:
        data = stored.encode() if isinstance(stored, str) else stored
        return data.removeprefix(self.form.before).removesuffix(self.form.after)


def everywhere() -> Iterator[Ciphertexts]:
    for source in metadata.sorted_tables:
        raw = table(source.name, *(column(one.name, _types_of(one)[-1]) for one in source.c))
        key = [raw.c[one.name] for one in source.primary_key or source.c]
        for one in source.c:
            if any(isinstance(layer, SealedData | SealedText) for layer in _types_of(one)):
                yield Ciphertexts(raw, raw.c[one.name], key, Encrypted(before=MARK))
            if ENCRYPTED in one.info:
                yield Ciphertexts(raw, raw.c[one.name], key, one.info[ENCRYPTED])


def _types_of(one: Column[Any]) -> list[Any]:
    """The column's type, and those that it is built on."""
    types = [one.type]
    while isinstance(types[-1], TypeDecorator):
        types.append(types[-1].impl_instance)
    return types


def survey(connection: Connection, old: Cipher, new: Cipher) -> Survey:
    """One transaction sees all tables at one moment, so a value that is moved between two cannot be missed."""
    others = (one for found in everywhere() for one in found.all(connection) if new.decrypt(one) is None)
    is_old = Counter(old.decrypt(one) is not None for one in others)
    return Survey(is_old[True], is_old[False])


def wait_for_writers(connection: Connection, name: str) -> None:
    """A transaction may have copied a ciphertext without opening it, and not have committed yet."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"LOCK TABLE {name} IN SHARE MODE")
