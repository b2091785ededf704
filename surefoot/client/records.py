"""Collections of records."""

import os
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from surefoot.client.arguments import read_choice
from surefoot.exceptions import BadInputError
from surefoot.flow import values
from surefoot.flow.search import parse_search
from surefoot.flow.tables import ReadOptions
from surefoot.flow.values import Json
from surefoot.formats import FormatError, Quote, format_of, read_records
from surefoot.store import records
from surefoot.store.database import Database
from surefoot.store.importing import import_records

_BATCH_SIZE = 1_000


class Records:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def load(
        self,
        collection: str,
        source: str | os.PathLike[str] | Iterable[Mapping[str, Any]],
        *,
        key: str = "id",
        quote: str | None = None,
    ) -> dict[str, int]:
        """Merges a file or some mappings into a collection, all or nothing. Returns `created` and `updated`.

        In CSV and TSV, `quote="none"` reads quotes as data, and `"double"` trusts that they enclose cells.
        """
        options = ReadOptions.model_validate({"quote": quote and read_choice("choice for `quote`", quote, Quote)})
        if not re.fullmatch(r"\w[\w-]{0,63}", collection):
            raise BadInputError(f"`{collection}` cannot name a collection. Use up to 64 letters, digits, _ and -")
        try:
            if isinstance(source, str | os.PathLike):
                return await self._database.write(_load_file, collection, Path(source), key, options)
            items = values.from_python([dict(item) for item in source])
            rows = [(f"item {n}", one) for n, one in enumerate(items, 1)]
            return await self._database.write(import_records, collection, key, rows)
        except ValueError as error:
            raise BadInputError(f"{error}. Nothing was imported") from None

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


def _load_file(connection: Connection, collection: str, file: Path, key: str, options: ReadOptions) -> dict[str, int]:
    try:
        with file.open("rb") as stream:
            names = records.field_names(connection, collection)
            rows = read_records(stream, format_of(file.name), key, names, options=options)
            return import_records(connection, collection, key, rows)
    except OSError as error:
        raise BadInputError(f"{file}: cannot be read: {error.strerror or error}") from None
    except FormatError as error:
        raise FormatError(f"{file}: {error}") from None
