"""Reads CSV and TSV."""

import csv
import re
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import BinaryIO

from surefoot.formats import limits
from surefoot.formats.errors import FormatError, record_too_large
from surefoot.formats.table import PlacedRecord, Row, find_header, table_records
from surefoot.formats.text import open_lines

_SEPARATORS = ",;\t"
_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_UNCLOSED = "a quote opens a cell and is never closed"
_STRAY_QUOTE = 'text follows the quote that ends a cell. Close each quoted cell, and write a quote inside it as ""'


@dataclass(frozen=True)
class _Dialect:
    separator: str
    declared: bool = False  # by Excel's `sep=;` line, which a spreadsheet does not count as a row
    spaced: bool = False  # typed with a space after each separator


@dataclass(frozen=True, order=True)
class _Fit:
    """How well a separator explains the top of a file. Earlier fields count for more."""

    has_header: bool = False
    header_earliness: int = 0
    splits_header: bool = False
    next_row_agrees: bool = False
    width: int = 0


def read_delimited(stream: BinaryIO, usual_separator: str, key: str | None) -> Iterator[PlacedRecord]:
    # This limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))
    with closing(_rows(stream, _dialect(stream, usual_separator, key))) as rows:
        yield from table_records(rows, key, padded=True)


def _dialect(stream: BinaryIO, usual: str, key: str | None) -> _Dialect:
    with open_lines(stream) as lines:
        if declaration := _DECLARATION.fullmatch(next(lines, "")[:100]):
            return _Dialect(declaration[1], declared=True)
    fits = {separator: _fit(stream, separator, key) for separator in dict.fromkeys(usual + _SEPARATORS)}
    best, second, *_ = sorted(fits, key=fits.__getitem__, reverse=True)
    if fits[best] == fits[second] and fits[best].splits_header and best != "\t":
        cause = f"both {best!r} and {second!r} could separate the header's columns"
        raise FormatError(f"{cause}. Put the names in quotes, or add a first line such as sep=;")
    return _Dialect(best, spaced=_is_spaced(stream, best, key))


def _fit(stream: BinaryIO, separator: str, key: str | None) -> _Fit:
    fit = _Fit()
    # The wrong separator makes good quoting look broken. A real fault comes up again when the file is read.
    with suppress(FormatError), closing(_rows(stream, _Dialect(separator, spaced=True))) as rows:
        search = find_header(rows, key)
        if search.header is None:
            return _Fit(width=len(search.widest_above.cells))
        width = len(search.header.cells)
        fit = _Fit(True, -search.header.number, width > 1, False, width)
        if (below := next(rows, None)) and len(below.cells) == width:
            return replace(fit, next_row_agrees=True)
    return fit


def _is_spaced(stream: BinaryIO, separator: str, key: str | None) -> bool:
    with closing(_rows(stream, _Dialect(separator))) as rows:
        header = find_header(rows, key).header
    if header is None:
        return True  # the key may be quoted behind a space
    return {name[0] for name in header.cells[1:] if name} == {" "}


def _rows(stream: BinaryIO, dialect: _Dialect) -> Generator[Row, None, None]:
    number, size = 1, 0

    def measured(lines: Iterator[str]) -> Iterator[str]:
        nonlocal size
        for line in lines:
            if size + len(line) > limits.RECORD_BYTES:
                raise record_too_large(f"row {number}", ". Check for a quote that is never closed" if size else "")
            size += len(line)
            yield line

    with open_lines(stream) as lines:
        if dialect.declared:
            next(lines)
        reader = csv.reader(measured(lines), delimiter=dialect.separator, skipinitialspace=dialect.spaced, strict=True)
        try:
            for cells in reader:
                if not (row := Row(number, cells)).is_empty():
                    yield row
                number, size = number + 1, 0
        except csv.Error as error:
            raise FormatError(f"row {number}: {_UNCLOSED if 'end of data' in str(error) else _STRAY_QUOTE}") from None
