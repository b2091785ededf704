"""Finds every stored ciphertext, from the tables' metadata, and encrypts it again under another key.

It works on the stored bytes. Nothing is decoded or sealed anew, so no value, version or digest changes.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from sqlalchemy import (
    Column,
    ColumnClause,
    ColumnElement,
    Connection,
    LargeBinary,
    Row,
    Select,
    TableClause,
    TypeDecorator,
    bindparam,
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


class Change(NamedTuple):
    key: Key
    was: bytes | str
    becomes: bytes | str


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

    def next_changes(
        self, connection: Connection, after: Key | None, old: Cipher, new: Cipher
    ) -> tuple[list[Change], Key | None]:
        """Returns those of the next slice, and where it ends. It only reads, so that no writer waits for the cipher."""
        rows, changes = self._next_slice(connection, after), []
        for stored, *key in rows:
            if (data := old.decrypt(self._ciphertext(stored))) is not None:
                changes.append(Change(tuple(key), stored, self._as_stored(self.form.around(new.encrypt(data)))))
        return changes, tuple(rows[-1][1:]) if rows else None

    def apply(self, connection: Connection, changes: Sequence[Change]) -> int:
        """Returns the number of rows changed. One that someone has changed since it was read is left as it is."""
        is_as_read = (part == bindparam(f"was_{n}") for n, part in enumerate([self.value, *self.key]))
        update = self.table.update().where(*is_as_read).values({self.value.name: bindparam("becomes")})
        rows = [
            {"becomes": one.becomes} | {f"was_{n}": part for n, part in enumerate([one.was, *one.key])}
            for one in changes
        ]
        return connection.execute(update, rows).rowcount

    def all(self, connection: Connection) -> Iterator[bytes]:
        after = None
        while rows := self._next_slice(connection, after):
            yield from (self._ciphertext(row[0]) for row in rows)
            after = tuple(rows[-1][1:])

    def _next_slice(self, connection: Connection, after: Key | None) -> Sequence[Row[*tuple[Any, ...]]]:
        """Each row has the stored value, and then its key. The sizes are read first, since values can be large."""
        sizes = connection.scalars(self._select(after, func.length(self.value)).limit(_SLICE_ROWS)).all()
        count = max(bisect(list(accumulate(sizes)), _SLICE_BYTES), 1)
        return connection.execute(self._select(after, self.value, *self.key).limit(count)).all() if sizes else []

    def _select(self, after: Key | None, *wanted: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
        query = select(*wanted).where(self.value.is_not(None)).order_by(*self.key)
        if after:
            query = query.where(tuple_(*self.key) > after)
        if start := self.form.before:
            query = query.where(func.substr(self.value, 1, len(start)) == self._as_stored(start))
        return query.where(column(self.form.only_if)) if self.form.only_if else query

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
