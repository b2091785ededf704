"""Reads records from a file of any of the formats."""

from collections.abc import Collection, Iterator
from typing import BinaryIO

from surefoot.flow.tables import ReadOptions, find_misfit
from surefoot.formats.delimited import read_delimited
from surefoot.formats.errors import FormatError, setting
from surefoot.formats.json_files import read_json, read_json_lines
from surefoot.formats.json_types import with_types
from surefoot.formats.kinds import Format, refuse_misnamed
from surefoot.formats.table import Columns, PlacedRecord
from surefoot.formats.text import as_utf8, refuse_wide_text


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
    table that lacks a `required` column is refused. With `required`, other columns may share a name, and are then left
    out. A FormatError may be raised after some records have been yielded.
    """
    options, wanted = options or ReadOptions(), Columns(key, names, required)
    refuse_misnamed(stream, format)
    if misfit := find_misfit(options.binding_options(), format):
        raise FormatError(f"{misfit[1]}. Leave out {setting(misfit[0])}")
    if format == Format.XLSX:
        from surefoot.formats.xlsx_reading import read_xlsx  # openpyxl is slow to import

        yield from read_xlsx(stream, wanted, options)
        return
    with as_utf8(stream, options.encoding) as text:
        refuse_wide_text(text, options.encoding)
        if format in (Format.CSV, Format.TSV):
            yield from read_delimited(text, "\t" if format == Format.TSV else ",", wanted, options)
        else:
            records = read_json(text, key) if format == Format.JSON else read_json_lines(text, key)
            yield from with_types(records, options) if options.types else records
