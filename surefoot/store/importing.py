"""Imports records into a collection, all or nothing, without holding up other work."""

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from sqlalchemy import Connection

from surefoot.exceptions import UnavailableError
from surefoot.flow import limits, values
from surefoot.flow.errors import suggest
from surefoot.flow.expressions import dig
from surefoot.flow.fields import split_body_path
from surefoot.flow.values import Json, KeyPath
from surefoot.formats import FormatError
from surefoot.formats.errors import listed
from surefoot.store import records, sealing, staging
from surefoot.store.database import Database

BATCH_RECORDS = 1_000
_BATCH_BYTES = limits.MB
_SUGGESTION_SAMPLE = 1_000  # the most records and field names that are searched for a suggestion


@dataclass
class _Batch:
    places: dict[str, str] = field(default_factory=dict)
    records: dict[str, Json] = field(default_factory=dict)
    is_last: bool = False


async def _nothing() -> None:
    pass


@dataclass
class Import:
    """Call `load`, and then `finish` in a transaction. Rows that fit one batch are merged by `finish` alone.

    More are staged, committed by one mark, and merged, in many short transactions. After the mark, whoever needs the
    collection first finishes the merge (see `records.lock`), so nobody sees half of it.
    """

    database: Database
    collection: str
    key: str
    work: str | None = None
    """The same in each repeat of a step. See `find_committed`."""
    secrets: Collection[str] = ()
    on_keys: Callable[[Connection, Collection[str]], None] = lambda _connection, _keys: None
    """Gets the keys of each batch, in the transaction that stores it."""
    before_commit: Callable[[], Awaitable[None]] = _nothing
    """Runs when all rows are read, and may refuse the import. A single batch has not been to `on_keys` by then."""
    on_commit: Callable[[Connection], Json] = lambda _connection: None
    """Runs first in the transaction that commits the import, and may refuse it. What it returns is kept as `note`."""
    is_always_staged: bool = False
    """For a caller that has more to do between the merge and `finish`."""
    note: Json = field(default=None, init=False)

    def __post_init__(self) -> None:
        self._id = secrets.token_hex(8)
        self._only_batch: _Batch | None = None
        self._merged: staging.Merged | None = None

    def find_committed(self, connection: Connection) -> bool:
        """Whether an earlier attempt has committed this work. If so, call `merge` in place of `load`."""
        found = self.work and staging.committed_for(connection, self.work)
        self._id = found or self._id
        return bool(found)

    async def load(self, rows: Iterable[tuple[str, Json]]) -> None:
        """Each row comes with its place in the file, and is read on a thread. Raises FormatError."""
        batch = await asyncio.to_thread(self._read, rest := iter(rows))
        if batch.is_last and not self.is_always_staged:
            self._only_batch = batch
            await self.before_commit()
            return
        await self.database.write(staging.create, self._id, self.collection, self.work)
        try:
            n = 0
            while batch.records or not n:  # an import without a batch could not be merged
                await self.database.write_in_background(self._stage, n, batch)
                batch, n = await asyncio.to_thread(self._read, rest), n + 1
            await self.before_commit()
            await self.database.write(self._commit)
        except Exception:
            with contextlib.suppress(UnavailableError):  # the sweeper will do it
                await self.database.write(staging.discard, self._id)
                await self.database.write_all(staging.delete_some)
            raise
        await self.merge()

    async def merge(self) -> None:
        await self.database.write_all(records.merge_staged, self.collection)
        self._merged = await self.database.read(staging.merged, self._id)
        self.note = self._merged and self._merged.note
        await self.database.write_all(staging.delete_some_keys, self._id)

    def finish(self, connection: Connection) -> dict[str, int]:
        """Returns `created` and `updated`."""
        if batch := self._only_batch:
            self.on_keys(connection, batch.places)
            self.note = self.on_commit(connection)
            records.lock(connection, self.collection)
            created = records.merge(connection, self.collection, batch.records)
            return {"created": created, "updated": len(batch.records) - created}
        assert self._merged
        staging.forget(connection, self._id)
        return {"created": self._merged.created, "updated": self._merged.updated}

    def _read(self, rows: Iterator[tuple[str, Json]]) -> _Batch:
        batch, size = _Batch(), 0
        for place, record in rows:
            if (key := key_of(place, record, self.key)) in batch.places:
                raise self._repeated(key, place, batch.places[key])
            batch.places[key], batch.records[key] = place, record
            if len(batch.places) == BATCH_RECORDS or (size := size + len(values.dump(record))) > _BATCH_BYTES:
                return batch
        batch.is_last = True
        return batch

    def _stage(self, connection: Connection, n: int, batch: _Batch) -> None:
        sealing.watch_for(self.secrets)
        self.on_keys(connection, batch.places)
        if repeat := staging.add(connection, self._id, n, batch.places, values.dump(batch.records)):
            key, earlier = repeat
            raise self._repeated(key, batch.places[key], earlier)

    def _commit(self, connection: Connection) -> None:
        if not staging.is_committed(connection, self._id):  # the connection may have been lost after the commit
            sealing.watch_for(self.secrets)
            note = self.on_commit(connection)
            records.lock(connection, self.collection)
            staging.commit(connection, self._id, note)

    def _repeated(self, key: str, place: str, earlier: str) -> FormatError:
        return FormatError(f"{place}: the key `{self.key}` is repeated. {key} is also in {earlier}")


def key_of(place: str, record: Json, key: str) -> str:
    if not isinstance(record, dict):
        raise FormatError(f"{place}: a record must be a mapping, not {values.kind_of(record)}")
    value = record.get(key)
    if value is None or not (text := values.as_text(value).strip()):
        raise FormatError(f"{place}: the key `{key}` is missing")
    if isinstance(value, bool | dict | list) or len(text) > limits.KEY_CHARACTERS or "\0" in text:
        allowed = f"a number, or text of up to {limits.KEY_CHARACTERS} characters"
        raise FormatError(f"{place}: the key `{key}` must be {allowed}")
    return text


def map_fields(
    rows: Iterable[tuple[str, Json]], field_map: Mapping[str, str], key: str, unmapped: dict[str, str] | None = None
) -> Iterator[tuple[str, Json]]:
    """Maps source fields or paths to ours. One that a record lacks is skipped, but it is an error if all lack it.

    Where the rows are only some of an import's, `unmapped` loses each field that is found, and the caller judges it.
    """
    paths = {theirs: split_body_path(theirs) for theirs in field_map.values()}
    unseen, count = dict(field_map) if unmapped is None else unmapped, 0
    names: dict[str, None] = {}
    for count, (place, record) in enumerate(rows, 1):
        mapped = {}
        for ours, theirs in field_map.items():
            with contextlib.suppress(LookupError):
                mapped[ours] = dig(record, [theirs] if isinstance(record, dict) and theirs in record else paths[theirs])
            if ours in unseen and (ours in mapped or _is_cut_short(record, paths[theirs])):
                del unseen[ours]
        if unseen and max(count, len(names)) <= _SUGGESTION_SAMPLE:
            names |= dict.fromkeys(islice(_paths_in(record), _SUGGESTION_SAMPLE))
        if key in field_map and key not in mapped:
            advice = f". {suggest(field_map[key], names)}" if key in unseen and names else ""
            raise FormatError(f"{place}: the key `{key}` is missing, as there is no `{field_map[key]}`{advice}")
        yield place, mapped
    if count and unmapped is None and (lacking := [*dict.fromkeys(unseen.values())]):
        raise FormatError(f"no record has {listed(lacking)}, which `field_map` names. {suggest(lacking[0], names)}")


def _is_cut_short(value: Json, path: KeyPath) -> bool:
    """Whether the path meets null or the end of a list, so that the missing value is no sign of a typo."""
    for key in path:
        if value is None or (isinstance(value, list) and isinstance(key, int) and not -len(value) <= key < len(value)):
            return True
        try:
            value = dig(value, [key])
        except LookupError:
            break
    return False


def _paths_in(value: Json, path: str = "") -> Iterator[str]:
    if path:
        yield path
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _paths_in(inner, f"{path}.{name}" if path else name)
    elif isinstance(value, list) and value:
        yield from _paths_in(value[0], f"{path}[0]")
