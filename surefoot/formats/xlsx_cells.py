"""Reads the values of xlsx cells."""

import math
import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import IO
from xml.etree.ElementTree import Element

from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.datetime import from_excel

from surefoot.flow.values import Json, whole_characters
from surefoot.formats.cell_types import DateCell
from surefoot.formats.errors import FormatError

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(T[\d:.]+Z?)?")
_LEADING_ZEROS = re.compile(r"0{2,}")


def rich_text(element: Element) -> str:
    """Joins the text runs, and drops the phonetic guides of Japanese text."""
    runs = [child if child.tag == "t" else child.find("t") for child in element if child.tag in ("t", "r")]
    return _unescape("".join(run.text or "" for run in runs if run is not None))


def _unescape(text: str) -> str:
    return whole_characters(_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)) if "_x" in text else text


class SharedTexts:
    """The texts that cells refer to by number. They grow with the rows, so they are kept in a file."""

    def __init__(self, entries: Iterable[Element], file: IO[bytes]) -> None:
        self._file, self._offsets = file, array("Q", [0])
        for entry in entries:
            self._offsets.append(self._offsets[-1] + file.write(rich_text(entry).encode()))

    def __getitem__(self, number: int) -> str:
        self._file.seek(self._offsets[number])
        return self._file.read(self._offsets[number + 1] - self._offsets[number]).decode()


@dataclass
class CellReader:
    texts: SharedTexts
    number_formats: dict[int, str]  # by style
    epoch: datetime

    def value(self, cell: Element) -> Json:
        kind, stored = cell.get("t", "n"), cell.findtext("v")
        if (inline := cell.find("is")) is not None:
            return rich_text(inline)
        if not stored:
            if cell.find("f") is not None and (kind != "str" or stored is None):
                raise FormatError("its formula has no saved result. Open the file in a spreadsheet and save it again")
            return ""
        match kind:
            case "s":
                return self.texts[int(stored)]
            case "b":
                return stored in ("1", "true")
            case "d" if _ISO_DATE.fullmatch(stored):
                return DateCell(stored)
            case "n":
                return self._number(stored, self.number_formats.get(int(cell.get("s") or 0), ""))
        return _unescape(stored)

    def _number(self, stored: str, number_format: str) -> Json:
        number = float(stored)
        if not math.isfinite(number):
            raise FormatError("its number is not finite")
        if _shows_time(number_format):
            return DateCell(self._moment(number, number_format))
        if not number.is_integer():
            return number
        whole = int(stored) if stored.removeprefix("-").isdigit() else int(Decimal(repr(number)))
        # Postcodes and article numbers get their leading zeros from a format such as 00000.
        return str(whole).zfill(len(number_format)) if _LEADING_ZEROS.fullmatch(number_format) else whole

    def _moment(self, days: float, number_format: str) -> str:
        try:
            moment: datetime | time | timedelta = from_excel(days, self.epoch, is_timedelta_format(number_format))
        except (OverflowError, ValueError):
            raise FormatError(f"it is formatted as a date, but {days:g} is not one. Format it as a number") from None
        if isinstance(moment, timedelta):
            minutes, seconds = divmod(round(abs(moment.total_seconds())), 60)
            return f"{'-' if days < 0 else ''}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        if isinstance(moment, datetime) and moment.time() == time() and "h" not in number_format.lower():
            return moment.date().isoformat()
        return moment.isoformat()


_shows_time = lru_cache(maxsize=256)(is_date_format)
