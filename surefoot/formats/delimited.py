"""Reads CSV and TSV."""

import csv
import re
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import BinaryIO

from surefoot.flow.tables import ReadOptions
from surefoot.formats import limits
from surefoot.formats.errors import FormatError, record_too_large, setting
from surefoot.formats.kinds import Quote
from surefoot.formats.quoting import find_ambiguous_cell, quotes_every_text
from surefoot.formats.table import Columns, PlacedRecord, Row, find_header, table_records
from surefoot.formats.text import open_lines

_SEPARATORS = ",;\t"
_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_UNCLOSED = "a quote opens a cell and is never closed"
_STRAY_QUOTE = 'text follows the quote that ends a cell. Close each quoted cell, and write a quote inside it as ""'
_IF_DATA = f"If quotes are data in this file, as inch marks are, set {setting('quote', 'none')}"


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quote: Quote | None
    declared: bool = False  # set by Excel's `sep=;` line, which does not count as a row
    spaced: bool = False  # typed with a space after each separator


@dataclass(frozen=True, order=True)
class _SeparatorScore:
    """How well a separator fits the first rows of a file. The fields are compared in order."""

    has_header: bool = False
    header_earliness: int = 0
    splits_header: bool = False
    next_row_agrees: bool = False
    width: int = 0


def read_delimited(
    stream: BinaryIO, usual_separator: str, wanted: Columns, options: ReadOptions
) -> Iterator[PlacedRecord]:
    # This limit is global to the process, so never lower it.
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))
    dialect = _dialect(stream, usual_separator, wanted.key, options)
    header = _header(stream, dialect, wanted.key) if options.quote is None else None
    with closing(_rows(stream, dialect, check_quotes_from=header)) as rows:
        yield from table_records(rows, wanted, options, is_text=True)


def _dialect(stream: BinaryIO, usual: str, key: str | None, options: ReadOptions) -> _Dialect:
    quote = Quote(options.quote) if options.quote else None
    with open_lines(stream) as lines:
        if declaration := _DECLARATION.fullmatch(next(lines, "")[:100]):
            if options.delimiter not in (None, declared := declaration[1]):
                cause = f"line 1 declares the delimiter {declared!r}, not {options.delimiter!r}"
                raise FormatError(f"{cause}. Set {setting('delimiter', declared)}, or leave it out")
            return _Dialect(declared, quote, declared=True)
    separator = options.delimiter or _best_separator(stream, usual, key, quote)
    return _Dialect(separator, quote, spaced=_is_spaced(_header(stream, _Dialect(separator, quote), key)))


def _best_separator(stream: BinaryIO, usual: str, key: str | None, quote: Quote | None) -> str:
    scores = {one: _score(stream, _Dialect(one, quote, spaced=True), key) for one in dict.fromkeys(usual + _SEPARATORS)}
    best, second, *_ = sorted(scores, key=scores.__getitem__, reverse=True)
    if scores[best] == scores[second] and scores[best].splits_header and best != "\t":
        cause = f"both {best!r} and {second!r} could separate the header's columns"
        raise FormatError(f"{cause}. State which, as in {setting('delimiter', best)}")
    return best


def _score(stream: BinaryIO, dialect: _Dialect, key: str | None) -> _SeparatorScore:
    score = _SeparatorScore()
    # The wrong separator makes good quoting look broken. A real fault comes up again when the file is read.
    with suppress(FormatError), closing(_rows(stream, dialect)) as rows:
        # Too many columns must not count against a separator, or the file would be read with another.
        search = find_header((Row(row.number, row.cells[: limits.COLUMNS]) for row in rows), key)
        if search.header is None:
            return _SeparatorScore(width=len(search.widest_above.cells))
        width = len(search.header.cells)
        score = _SeparatorScore(True, -search.header.number, width > 1, False, width)
        if (below := next(rows, None)) and len(below.cells) == width:
            return replace(score, next_row_agrees=True)
    return score


def _header(stream: BinaryIO, dialect: _Dialect, key: str | None) -> Row | None:
    with closing(_rows(stream, dialect)) as rows:
        return find_header(rows, key).header


def _is_spaced(header: Row | None) -> bool:
    if header is None:
        return True  # the key may be quoted behind a space
    return {name[0] for name in header.cells[1:] if name} == {" "}


def _rows(stream: BinaryIO, dialect: _Dialect, check_quotes_from: Row | None = None) -> Generator[Row, None, None]:
    """`check_quotes_from` is the header. From there on, quotes that could as well be data are refused."""
    number, size, first_line, is_at_end = 1, 0, 1 + dialect.declared, False
    written: list[str] = []  # the lines of the row that is being read
    header, width = check_quotes_from, len(check_quotes_from.names()) if check_quotes_from else 0

    def measured(lines: Iterator[str]) -> Iterator[str]:
        nonlocal size, is_at_end
        for line in lines:
            if size + len(line) > limits.RECORD_BYTES:
                advice = f". Check for a quote that is never closed. {_IF_DATA}"
                raise record_too_large(f"row {number}", advice if size else "")
            written.append(line)
            size += len(line)
            yield line
        is_at_end = True

    with open_lines(stream) as lines:
        if dialect.declared:
            next(lines)
        reader = csv.reader(
            measured(lines),
            delimiter=dialect.separator,
            quoting=csv.QUOTE_NONE if dialect.quote == Quote.NONE else csv.QUOTE_MINIMAL,
            skipinitialspace=dialect.spaced,
            strict=True,
        )
        try:
            for cells in reader:
                if header and number >= header.number and '"' in written[0]:
                    _require_plain_quoting(cells, written, first_line, width, dialect)
                if not (row := Row(number, cells)).is_empty():
                    yield row
                number, size, first_line = number + 1, 0, first_line + len(written)
                written.clear()
        except csv.Error:
            place = f"row {number}" if number == first_line else f"row {number} (line {first_line})"
            raise FormatError(f"{place}: {_UNCLOSED if is_at_end else _STRAY_QUOTE}. {_IF_DATA}") from None


def _require_plain_quoting(cells: list[str], written: list[str], first: int, width: int, dialect: _Dialect) -> None:
    last = first + len(written) - 1
    if first == last and len(cells) >= width:
        return
    if first < last and any(cell.strip() for cell in cells[width:]):
        cause = f"quotes join it with line {last} into a row of {len(cells)} cells, and the header has {width}"
        raise FormatError(f"line {first}: {cause}. {_IF_DATA}")
    if (index := find_ambiguous_cell(cells, width, dialect.separator, spaced=dialect.spaced)) is None:
        return
    other_is_quoted = written[0].startswith('"') if index else written[-1].rstrip("\r\n").endswith('"')
    is_needless = other_is_quoted and len(cells) >= width > 1 and dialect.separator not in cells[0 if index else -1]
    if is_needless and quotes_every_text(cells, "".join(written), spaced=dialect.spaced):
        return
    closes, parts = ("later in the line", "cells") if first == last else (f"in line {last}", "rows")
    cause = f"a quote opens a cell that closes {closes}, but what is between could be several {parts}"
    raise FormatError(f"line {first}: {cause}. {_IF_DATA}. If it is one cell, set {setting('quote', 'double')}")
