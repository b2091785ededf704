"""Reads records from a file of any of the formats."""

from collections.abc import Collection, Iterator
from typing import BinaryIO

from surefoot.flow.tables import ReadOptions
from surefoot.formats.delimited import read_delimited
from surefoot.formats.json_files import read_json, read_json_lines
from surefoot.formats.kinds import Format, Quote, refuse_misnamed
from surefoot.formats.table import Columns, PlacedRecord


def read_records(
    stream: BinaryIO,
    format: Format,
    key: str | None = None,
    names: Collection[str] = (),
    *,
    required: Collection[str] = (),
    options: ReadOptions | None = None,
) -> Iterator[PlacedRecord]:
    """Yields each record with its place, such as `row 7`. The stream is read from its start, and left open.

    The header is the row with a `key` column. Columns that match `key`, `names` or `required` take that spelling, and a
    table that lacks a `required` column is refused. Without `quote`, quotes enclose cells, and a file whose quotes
    could also be data is refused. A FormatError may be raised after some records have been yielded.
    """
    options = options or ReadOptions()
    quote = Quote(options.quote) if options.quote else None
    wanted = Columns(key, names, required)
    refuse_misnamed(stream, format)
    match format:
        case Format.CSV:
            yield from read_delimited(stream, ",", wanted, quote)
        case Format.TSV:
            yield from read_delimited(stream, "\t", wanted, quote)
        case Format.JSON:
            yield from read_json(stream, key)
        case Format.JSONL:
            yield from read_json_lines(stream, key)
        case Format.XLSX:
            from surefoot.formats.xlsx_reading import read_xlsx  # openpyxl is slow to import

            yield from read_xlsx(stream, wanted)
