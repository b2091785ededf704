"""Writes records as a file of any of the formats."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from tempfile import SpooledTemporaryFile

from surefoot.flow.limits import MB
from surefoot.flow.tables import WriteOptions
from surefoot.flow.values import Json, as_text, dump, dump_text, load
from surefoot.formats.errors import FormatError, listed
from surefoot.formats.kinds import Format
from surefoot.formats.quoting import find_ambiguous_cell

_BLOCK_BYTES = 64 * 1024
_FORMULA_START = re.compile(r"[\t\r]|\s*[-+=@]")
_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]+)*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def write_records(
    records: Iterable[dict[str, Json]],
    format: Format,
    columns: Sequence[str] | None = None,
    options: WriteOptions | None = None,
) -> Iterator[bytes]:
    """Yields the file in chunks. `columns` picks and orders the fields. The default is all, in first-seen order."""
    options = options or WriteOptions()
    if format in (Format.JSON, Format.JSONL):
        if columns is not None:
            records = ({name: record[name] for name in columns if name in record} for record in records)
        texts = _json_texts(records, options.encoding)
        return _blocks(
            _json_list(texts) if format == Format.JSON else (f"{text}\n" for text in texts), options.encoding
        )
    if columns is None:
        return _table_of_all_fields(records, format, options)
    return _table(records, format, columns, options)


def write_text(text: str, encoding: str | None) -> bytes:
    if character := _find_unwritable(text, encoding or "utf-8"):
        line = 1 + text.count("\n", 0, text.index(character))
        raise _unwritable(f"line {line}", character, encoding or "utf-8")
    return text.encode(encoding or "utf-8")


def _json_texts(records: Iterable[dict[str, Json]], encoding: str | None) -> Iterator[str]:
    for number, text in enumerate(map(dump_text, records), 1):
        if encoding and (character := _find_unwritable(text, encoding)):
            raise _unwritable(f"item {number}", character, encoding)
        yield text


def _json_list(texts: Iterable[str]) -> Iterator[str]:
    yield "["
    for number, text in enumerate(texts):
        yield (",\n" if number else "\n") + text
    yield "\n]\n"


def _table_of_all_fields(records: Iterable[dict[str, Json]], format: Format, options: WriteOptions) -> Iterator[bytes]:
    """The header is known only after the last record, so the records are spooled first."""
    columns: dict[str, None] = {}
    with SpooledTemporaryFile(8 * MB) as waiting:
        for record in records:
            columns |= dict.fromkeys(record)
            waiting.write(dump(record) + b"\n")
        waiting.seek(0)
        yield from _table(map(load, waiting), format, list(columns), options)


def _table(
    records: Iterable[dict[str, Json]], format: Format, columns: Sequence[str], options: WriteOptions
) -> Iterator[bytes]:
    rows = chain([columns], ([record.get(name) for name in columns] for record in records)) if columns else ()
    if format == Format.XLSX:
        from surefoot.formats.xlsx_writing import write_xlsx  # openpyxl is slow to import

        return write_xlsx(rows, columns)
    separator = options.delimiter or ("\t" if format == Format.TSV else ",")
    return _blocks(_delimited(rows, columns, separator, options), options.encoding)


def _delimited(
    rows: Iterable[Sequence[Json]], columns: Sequence[str], separator: str, options: WriteOptions
) -> Iterator[str]:
    line = io.StringIO()
    writer = csv.writer(line, delimiter=separator)
    # Makes clear that the quotes are not data.
    quoting_all = csv.writer(line, delimiter=separator, quoting=csv.QUOTE_ALL)
    for number, row in enumerate(rows, 1):
        cells = list(map(escape_formula if options.escape_formulas else _cell_text, row))
        is_plain = find_ambiguous_cell(cells, len(cells), separator, spaced=False) is None
        (writer if is_plain else quoting_all).writerow(cells)
        text = line.getvalue()
        if options.encoding and (character := _find_unwritable(text, options.encoding)):
            holders = [name for name, cell in zip(columns, cells, strict=True) if character in cell]
            place = f"row {number}, column {listed(holders[:1])}" if holders else "`delimiter`"
            raise _unwritable(place, character, options.encoding)
        yield text
        line.seek(0)
        line.truncate()


def escape_formula(value: Json) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    text = _cell_text(value)
    return f"'{text}" if _FORMULA_START.match(text) and not _NUMBER.fullmatch(text) else text


def _cell_text(value: Json) -> str:
    return "" if value is None else as_text(value)


def _find_unwritable(text: str, encoding: str) -> str | None:
    """Reads the bytes back, because some encodings write a look-alike, as Shift JIS writes a backslash for ¥."""
    written = text.encode(encoding, "replace").decode(encoding, "replace")
    if written == text:
        return None
    return next((own for own, read in zip(text, written, strict=False) if own != read), text[-1])


def _unwritable(place: str, character: str, encoding: str) -> FormatError:
    shown = f"{character!r} (U+{ord(character):04X})"
    return FormatError(f"{place}: {shown} cannot be written in {encoding}. Replace it, or choose another `encoding`")


def _blocks(pieces: Iterable[str], encoding: str | None) -> Iterator[bytes]:
    block, encoder = bytearray(), codecs.getincrementalencoder(encoding or "utf-8")()
    for piece in pieces:
        block += encoder.encode(piece)
        if len(block) >= _BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    if block := block + encoder.encode("", final=True):
        yield bytes(block)
