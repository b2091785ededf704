"""Collections of records."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from surefoot.client import record_history
from surefoot.client.arguments import read_choice, read_options, read_time
from surefoot.client.record_history import ErrorState, Findings
from surefoot.exceptions import BadInputError
from surefoot.flow import values
from surefoot.flow.search import parse_search
from surefoot.flow.tables import ReadOptions
from surefoot.flow.values import Json
from surefoot.formats import FormatError, Quote, format_of, read_records
from surefoot.store import audit, records
from surefoot.store.database import Database
from surefoot.store.importing import Import

_BATCH_SIZE = 1_000


class Records:
    def __init__(self, database: Database, retention: float) -> None:
        self._database, self._retention = database, retention

    async def load(
        self,
        collection: str,
        source: str | os.PathLike[str] | Iterable[Mapping[str, Any]],
        *,
        key: str = "id",
        quote: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        delimiter: str | None = None,
        skip_footer: int | None = None,
        decimal: str | None = None,
        types: Mapping[str, str] | None = None,
    ) -> dict[str, int]:
        """Merges a file or some mappings into a collection, all or nothing. Returns `created` and `updated`.

        The arguments after `key` say how to read a file, as the `import` step's keys of the same names do.
        """
        options = read_options(
            quote=quote and read_choice("choice for `quote`", quote, Quote),
            encoding=encoding,
            sheet=sheet,
            delimiter=delimiter,
            skip_footer=skip_footer,
            decimal=decimal,
            types=types and dict(types),
        )
        if not re.fullmatch(r"\w[\w-]{0,63}", collection):
            raise BadInputError(f"`{collection}` cannot name a collection. Use up to 64 letters, digits, _ and -")
        try:
            job = Import(self._database, collection, key)
            if isinstance(source, str | os.PathLike):
                await self._load_file(job, Path(source), options)
            elif stated := options.binding_options():
                raise ValueError(f"`{stated[0]}` goes with a file")
            else:
                items = [dict(item) for item in source]  # here, as a source such as a cursor may be tied to its thread
                await job.load((f"item {n}", values.from_python(item)) for n, item in enumerate(items, 1))
            return await self._database.write(audit.noting(job.finish, "collection.load", collection))
        except ValueError as error:
            raise BadInputError(f"{error}. Nothing was imported") from None

    async def _load_file(self, job: Import, file: Path, options: ReadOptions) -> None:
        names = await self._database.read(records.field_names, job.collection)
        try:
            with await asyncio.to_thread(file.open, "rb") as stream:
                await job.load(read_records(stream, format_of(file.name), job.key, names, options=options))
        except OSError as error:
            raise BadInputError(f"{file}: cannot be read: {error.strerror or error}") from None
        except FormatError as error:
            raise FormatError(f"{file}: {error}") from None

    async def page(
        self, collection: str, search: str = "", *, limit: int = 100, after: str | None = None, masked: bool = False
    ) -> dict[str, Json]:
        """Returns records by key, in key order. For the next page, pass the last key as `after`.

        With `masked`, they are searched and returned as people see them, without their secrets.
        """
        try:
            wanted = parse_search(search)
        except ValueError as error:
            raise BadInputError(f"The search cannot be used: {error}") from None
        read = self._database.show if masked else self._database.read
        return await read(records.page, collection, wanted, after, limit)

    async def each(self, collection: str, search: str = "", *, masked: bool = False) -> AsyncIterator[Json]:
        after = None
        while found := await self.page(collection, search, limit=_BATCH_SIZE, after=after, masked=masked):
            after = next(reversed(found))
            for record in found.values():
                yield record

    async def collections(self) -> dict[str, int]:
        """The number of records in each collection."""
        return await self._database.read(records.count_by_collection)

    async def find(
        self, key: str, *, collection: str | None = None, limit: int = 100, before: str | datetime | None = None
    ) -> Findings:
        """What has happened to every record or item that has, or had, this key or trace key. Secrets are masked.

        Each history has the latest `limit` events. For those before them, pass its `earlier` as `before`.
        """
        if not (key := key.strip()) or "\0" in key:
            raise BadInputError("Give the key of a record, or a trace key")
        until = read_time("before", before)
        return await self._database.show(record_history.find, key, collection, limit, until, self._retention)

    async def error_states(self, collection: str, keys: Collection[str]) -> dict[str, ErrorState]:
        """For each of these records that has an open error."""
        return await self._database.read(record_history.error_states, collection, keys)
