"""Finds the header among the rows of a sheet or of delimited text, and makes records of the rows below it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, islice, zip_longest
from typing import NamedTuple, TypeAlias

from surefoot.flow.errors import format_count, suggest
from surefoot.flow.tables import ReadOptions
from surefoot.flow.values import Json, as_text
from surefoot.formats import limits
from surefoot.formats.cell_types import Converter, converters_of
from surefoot.formats.errors import FormatError, TooLargeError, listed, setting
from surefoot.formats.footers import footer_advice, without_footer

PlacedRecord: TypeAlias = tuple[str, dict[str, Json]]

_TOTAL_LABELS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "gesamtsumme")


class Columns(NamedTuple):
    """The columns to look for. A column that matches in any letter case takes the spelling given here."""

    key: str | None = None
    known: Collection[str] = ()
    required: Collection[str] = ()


class Row(NamedTuple):
    number: int
    cells: list[Json]

    @property
    def place(self) -> str:
        return f"row {self.number}"

    def is_empty(self) -> bool:
        return all(map(_is_blank, self.cells))

    def names(self) -> list[str]:
        """The cells as column names, without the blank ones at the end."""
        if (width := len(self.cells)) > limits.COLUMNS:
            raise TooLargeError(f"{self.place}: it has {width:,} columns, more than the limit of {limits.COLUMNS:,}")
        names = [as_text(cell).lstrip("\ufeff").strip() for cell in self.cells]
        while names and not names[-1]:
            names.pop()
        return names


@dataclass
class HeaderSearch:
    header: Row | None
    widest_above: Row  # what the header would be if `key` were not asked for


def same_name(name: str, key: str) -> bool:
    return name.strip().casefold() == key.strip().casefold()


def find_header(rows: Iterator[Row], key: str | None) -> HeaderSearch:
    """Consumes rows up to and including the header, and leaves the rest in the iterator."""
    widest, width = Row(0, []), 0
    for row in islice(rows, limits.TITLE_ROWS + 1):
        names = row.names()
        if key is None or any(same_name(name, key) for name in names):
            return HeaderSearch(row, widest)
        if _filled(row) > width:
            widest, width = row, _filled(row)
    return HeaderSearch(None, widest)


def missing_header(search: HeaderSearch, key: str) -> FormatError:
    if not (names := [name for name in search.widest_above.names() if name]):
        return FormatError(f"the file is empty: it needs a header with the column `{key}`")
    nearest = "".join(f", of which `{name}` is the nearest" for name in get_close_matches(key, names, n=1))
    columns = f"The columns in {search.widest_above.place} are {listed(names)}{nearest}"
    return FormatError(f"there is no column `{key}`. {columns}")


def _delimiter_advice(names: list[str], key: str) -> str:
    """With the wrong delimiter, the whole header is one name that has the key in it."""
    sign, name = r"[^\w\s\"]|\t", f'"?{re.escape(key)}"?'
    found = re.search(rf"^{name} ?({sign})|({sign}) ?{name} ?(?:\2|$)", " ".join(names), re.IGNORECASE)
    if not found or len(names) > 2:
        return ""
    return f". If that is several columns, set {setting('delimiter', found[1] or found[2])}"


def table_records(
    rows: Iterator[Row], wanted: Columns, options: ReadOptions, *, is_text: bool
) -> Iterator[PlacedRecord]:
    """`rows` must have no empty rows. In text, unlike in a sheet, a row normally has its trailing empty cells."""
    key, skipped = wanted.key, options.skip_footer or 0
    if (header := _require_header(find_header(rows, key), key, is_text=is_text)) is None:
        return
    written, columns = header.names(), _columns(header, wanted)
    converters = _converters(header, columns, options)
    rows = without_footer(rows, skipped) if skipped else rows
    last: PlacedRecord | None = None
    for row in rows:
        if key is not None and len(written) > 1 and _repeats_header(row, written):
            continue
        try:
            record = _record(row, columns, is_text=is_text)
            if key is not None and _is_blank(record[key]):
                raise FormatError(f"{row.place}: the key `{key}` is missing")
            _convert(row, record, converters)
        except FormatError as error:
            advice = footer_advice(chain([row], rows), skipped, lambda one: _looks_like_a_record(one, len(columns)))
            raise type(error)(f"{error}{advice}") from None
        yield (last := (row.place, record))
    if key is not None and last is not None:
        _refuse_totals(*last, key, skipped)


def _require_header(search: HeaderSearch, key: str | None, *, is_text: bool) -> Row | None:
    if key is None:
        return search.header
    if search.header is None:
        advice = _delimiter_advice(search.widest_above.names(), key) if is_text else ""
        raise FormatError(f"{missing_header(search, key)}{advice}")
    if _is_data_below(search.header, search.widest_above):
        doubt = f"If {search.header.place} is the header, remove the rows above it"
        raise FormatError(f"{missing_header(search, key)}. {doubt}")
    return search.header


def _converters(header: Row, columns: list[str | None], options: ReadOptions) -> dict[str, Converter]:
    """By the name that each column has in the records."""
    converters, names = {}, [name for name in columns if name]
    for name, convert in converters_of(options).items():
        found = [name] if name in names else [column for column in names if same_name(column, name)]
        if not found:
            cause = f"the header has no column {listed([name])}, which {setting('types')} names"
            raise FormatError(f"{header.place}: {cause}. {suggest(name, names)}")
        if len(found) > 1 or found[0] in converters:
            raise FormatError(f"{header.place}: spell {listed(found)} in {setting('types')} once, as the header does")
        converters[found[0]] = convert
    return converters


def _convert(row: Row, record: dict[str, Json], converters: dict[str, Converter]) -> None:
    for name, convert in converters.items():
        try:
            record[name] = convert(record[name])
        except FormatError as error:
            raise FormatError(f"{row.place}, column {listed([name])}: {error}") from None


def _respell(columns: list[str], names: Collection[str]) -> list[str]:
    """Renames a column that matches one of `names` except in letter case, so that it is not a second field."""
    known = {name.casefold(): name for name in sorted(set(names) - set(columns))}
    return [one if one in names else known.pop(one.casefold(), one) for one in columns]


def _looks_like_a_record(row: Row, width: int) -> bool:
    return width / 2 < _filled(row) <= width and not _is_blank(row.cells[0]) and not _is_total_label(row.cells[0])


def _is_total_label(cell: Json) -> bool:
    return as_text(cell).strip(" :").lower() in _TOTAL_LABELS


def _refuse_totals(place: str, record: dict[str, Json], key: str, skipped: int) -> None:
    if _is_total_label(label := record[key]) and any(cell is None or _is_blank(cell) for cell in record.values()):
        advice = f"Set {setting('skip_footer', str(skipped + 1))}, or move it up if it is a record"
        raise FormatError(f"{place}: `{label}` looks like a row of totals. {advice}")


def _is_data_below(row: Row, above: Row) -> bool:
    """Detects a data row mistaken for the header, as when Idaho's `ID` matches the key. A title above is narrower."""
    title_width = 1 if row.number == above.number + 1 else 2
    return _filled(above) >= max(_filled(row), title_width + 1)


def _columns(header: Row, wanted: Columns) -> list[str | None]:
    """The name of each column in the records. None stands for a column that is left out."""
    names, key = header.names(), wanted.key
    if key is not None and key not in names:
        names = [key if same_name(name, key) else name for name in names]
    repeated = {name: None for name, count in Counter(names).items() if name and count > 1}
    columns = _respell(names, {*wanted.known, *wanted.required})
    used = [old for old, new in zip(names, columns, strict=True) if new == key or new in wanted.required]
    if refused := [name for name in repeated if name in used or not wanted.required]:
        advice = "" if key is None or key in refused else ", or import with a `field_map` that does not use it"
        raise FormatError(
            f"{header.place}: the header repeats {listed(refused)}. Give each column its own name{advice}"
        )
    if lacking := [name for name in dict.fromkeys(wanted.required) if name not in columns]:
        advice = suggest(lacking[0], filter(None, columns))
        raise FormatError(f"{header.place}: the header has no column {listed(lacking)}. {advice}")
    return [None if old in repeated else new for old, new in zip(names, columns, strict=True)]


def _repeats_header(row: Row, names: list[str]) -> bool:
    """Concatenated files repeat the header."""
    last = row.cells[len(names) - 1 : len(names)]  # checked first for speed, since this runs for every row
    return [as_text(cell).strip() for cell in last] == names[-1:] and row.names() == names


def _record(row: Row, columns: list[str | None], *, is_text: bool) -> dict[str, Json]:
    if (is_text and len(row.cells) == 1 < len(columns)) or not all(map(_is_blank, row.cells[len(columns) :])):
        cause = f"it has {format_count(len(row.names()), 'cell')}, and the header has {len(columns)}"
        advice = f". Check its separators against {setting('delimiter')}" if is_text else ""
        raise FormatError(f"{row.place}: {cause}{advice}")
    record = {}
    for number, (name, cell) in enumerate(zip_longest(columns, row.cells[: len(columns)], fillvalue=""), 1):
        if name:
            record[name] = cell
        elif name is not None and not _is_blank(cell):
            raise FormatError(f"{row.place}: column {number} has a value, but no name in the header")
    return record


def _filled(row: Row) -> int:
    return sum(not _is_blank(cell) for cell in row.cells)


def _is_blank(cell: Json) -> bool:
    return isinstance(cell, str) and (not cell or cell.isspace())
