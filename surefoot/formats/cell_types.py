"""Converts a cell to the type that was stated for its column. What could be read in two ways is refused."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, time
from functools import lru_cache, partial
from typing import TypeAlias

from surefoot.flow.tables import ReadOptions, directives_in
from surefoot.flow.values import Json, as_text, dump_excerpt, read_float
from surefoot.formats.errors import FormatError, setting

Converter: TypeAlias = Callable[[Json], Json]

_TRUE = ("true", "yes", "1", "t", "y", "ja", "wahr", "oui", "vrai")
_FALSE = ("false", "no", "0", "f", "n", "nein", "falsch", "non", "faux")
_BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
_NUMBERS = {
    mark: re.compile(
        rf"""(?P<sign>[-+\u2212]?) (?=[{mark}]?[0-9])
        (?P<whole>[1-9][0-9]{{0,2}} (?P<group>[{other}\ '\u2019\u00a0\u2009\u202f]) [0-9]{{3}} ((?P=group)[0-9]{{3}})*
          | [0-9]*)
        ([{mark}](?P<fraction>[0-9]+))? ((?P<exponent>[eE][-+]?[0-9]+) | (?P<minus>-))?""",
        re.VERBOSE,
    )
    for mark, other in (".,", ",.")
}
# A search compares numbers up to this size.
_MOST_DIGITS, _LARGEST_EXPONENT = 40, 99
_UNSEPARATED_PARTS = re.compile(r"(?:%[YymdHIMS]){2,}")


class DateCell(str):
    """A workbook's date or time, in ISO 8601. Unlike text, it is not read with its column's format."""

    __slots__ = ()


def converters_of(options: ReadOptions) -> dict[str, Converter]:
    """A converter raises FormatError, to which the caller adds the place."""
    named: dict[str, Converter] = {"number": partial(_number, options.decimal), "boolean": _boolean}
    return {
        name: _text if kind == "text" else partial(_unless_empty, named.get(kind) or partial(_moment, kind))
        for name, kind in options.types.items()
    }


def _unless_empty(convert: Converter, cell: Json) -> Json:
    return None if cell is None or (isinstance(cell, str) and not cell.strip()) else convert(cell)


def _misfit(cell: Json, cause: str) -> FormatError:
    return FormatError(f"{dump_excerpt(cell, 60)} {cause}")


def _text(cell: Json) -> Json:
    if isinstance(cell, dict | list):
        raise _misfit(cell, "is not text")
    return None if cell is None else as_text(cell)


def _boolean(cell: Json) -> bool:
    if (truth := _BOOLEANS.get(as_text(cell).strip().lower())) is None:
        raise _misfit(cell, "is not a boolean, such as true, false, yes, no, 1 or 0")
    return truth


def _number(decimal: str | None, cell: Json) -> Json:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return cell
    text = as_text(cell).strip()
    found = _NUMBERS[decimal or "."].fullmatch(text)
    if not found or (found["sign"] and found["minus"]):
        example, mark, name = ("1.234,5", ".", "point") if decimal == "," else ("1234.5", ",", "comma")
        advice = f". If its decimal mark is the {name}, set {setting('decimal', mark)}"
        raise _misfit(cell, f"is not a number such as {example}{advice if _NUMBERS[mark].fullmatch(text) else ''}")
    if decimal is None and found["group"] == "," and _NUMBERS[","].fullmatch(text):
        advice = f"Set {setting('decimal', ',')} if the comma is the decimal mark, or else {setting('decimal', '.')}"
        raise _misfit(cell, f"could be two numbers. {advice}")
    whole = (found["whole"].replace(found["group"], "") if found["group"] else found["whole"]).lstrip("0") or "0"
    fraction, exponent = found["fraction"] or "", found["exponent"] or ""
    power = float(exponent[1:] or 0)
    if max(len(whole), len(fraction)) > _MOST_DIGITS or abs(power) > _LARGEST_EXPONENT:
        limit = f"{_MOST_DIGITS} digits on each side of the mark, and an exponent of {_LARGEST_EXPONENT}"
        raise _misfit(cell, f"is past the limit for a number: {limit}")
    sign = "-" if found["minus"] or found["sign"] not in ("", "+") else ""
    if not fraction and not exponent:
        return int(sign + whole)
    return read_float(f"{sign}{whole}{fraction and '.'}{fraction}{exponent and f'e{int(power)}'}")


def _moment(format: str, cell: Json) -> str:
    if isinstance(cell, DateCell):
        return _workbook_moment(format, cell)
    try:
        return _parse_moment(format, as_text(cell).strip())
    except (ValueError, OverflowError):
        raise _misfit(cell, f'is not a date or time in the format "{format}"') from None


@lru_cache(maxsize=4_096)  # `strptime` is slow, and a table's dates repeat
def _parse_moment(format: str, text: str) -> str:
    """A time with an offset becomes UTC, so that the order of the texts is the order of the times."""
    moment, used = datetime.strptime(text, format), directives_in(format)  # noqa: DTZ007
    if any(moment.strftime(parts) not in text for parts in _UNSEPARATED_PARTS.findall(format)):
        raise ValueError("a digit is left out, so that 2026111 could be in January or in November")
    precision = "microseconds" if "f" in used else "seconds"
    if "d" not in used:
        return moment.time().isoformat(precision)
    if "z" in used:
        return moment.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")
    return moment.isoformat(timespec=precision) if used & {"H", "I"} else moment.date().isoformat()


def _workbook_moment(format: str, cell: DateCell) -> str:
    used, has_date = directives_in(format), cell[4:5] == "-"
    if "z" in used or has_date != ("d" in used):
        lacking = "zone" if "z" in used else "date"
        cause = "has a date" if has_date and "d" not in used else f"has no {lacking}"
        raise _misfit(cell, f'{cause}, unlike the format "{format}"')
    if not has_date:
        return str(cell)
    moment = datetime.fromisoformat(cell)
    return moment.isoformat() if used & {"H", "I"} or moment.time() != time() else moment.date().isoformat()
