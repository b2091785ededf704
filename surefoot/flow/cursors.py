"""Compares the values of a cursor's field as numbers, times or text, and steps one back in its own spelling."""

import math
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime, parsedate_to_datetime
from typing import Literal, NamedTuple, TypeAlias

from surefoot.flow import values
from surefoot.flow.values import Json

Kind: TypeAlias = Literal["number", "time", "text"]

_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
_ISO_TIME = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)"
    r"(?:(?P<gap>[Tt ])(?P<clock>\d\d:\d\d(?::\d\d)?)(?:(?P<point>[.,])(?P<fraction>\d+))?"
    r"(?P<zone> ?(?:[Zz]|UTC|[+-]\d\d(?::?\d\d)?))?)?",
    re.ASCII,
)
_HTTP_TIME = re.compile(r"[A-Z][a-z]{2}, \d\d? [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d (GMT|[+-]\d{4})", re.ASCII)
# Such as 31.01.2026, 1/31/26 and Jan 31, 2026, whose order as text is not their order in time.
_OTHER_DATE = re.compile(
    r"\d\d?[./-]\d\d?[./-]\d\d|(\w+,? |\d\d?-)?(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*[ .-]+\d",
    re.IGNORECASE,
)
_KIND_NAMES = {"number": "a number", "time": "a time", "text": "text"}


class Position(NamedTuple):
    """A value of the field, and where it stands among the others of its kind."""

    kind: Kind
    rank: Decimal | str  # for a time, seconds since 1970
    value: Json

    def is_after(self, other: "Position") -> bool:
        """Raises ValueError if they cannot be compared."""
        if self.kind != other.kind:
            raise ValueError(
                f"is {self}, which cannot be compared with {other}. To compare all as text, add `compare: text`"
            )
        return self.rank > other.rank  # type: ignore[operator]

    def __str__(self) -> str:
        return f"{values.dump_excerpt(self.value)} ({_KIND_NAMES[self.kind]})"


def position_of(value: Json, kind: Kind | None = None) -> Position:
    """A time without an offset counts as UTC. Raises ValueError with words that can follow the field's name."""
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
        raise ValueError(f"is {values.dump_excerpt(value)}, and must be a number, a time or text")
    text = values.as_text(value)
    if kind in (None, "number") and (not isinstance(value, str) or _NUMBER.fullmatch(text)):
        return Position("number", Decimal(text), value)
    if kind in (None, "time") and (seconds := _seconds_of(text)) is not None:
        return Position("time", seconds, value)
    if kind not in (None, "text"):
        raise ValueError(f"is {values.dump_excerpt(value)}, not {_KIND_NAMES[kind]}")
    if kind is None and _OTHER_DATE.match(text):
        raise ValueError(
            f"is {values.dump_excerpt(value)}, which looks like a date but is not in ISO 8601. "
            "If its order as text is right, add `compare: text`"
        )
    return Position("text", text, value)


def _seconds_of(text: str) -> Decimal | None:
    try:
        if parts := _ISO_TIME.fullmatch(text):
            zone = (parts["zone"] or "Z").strip().upper().replace("UTC", "Z")
            moment = datetime.fromisoformat(f"{parts['day']}T{parts['clock'] or '00:00'}{zone}")
            return int(moment.timestamp()) + Decimal(f"0.{parts['fraction'] or 0}")  # `datetime` drops nanoseconds
        if _HTTP_TIME.fullmatch(text):
            moment = parsedate_to_datetime(text)
            return Decimal(int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()))
    except ValueError:
        raise ValueError(f"is {values.dump_excerpt(text)}, which is no time in the calendar") from None
    return None


def step_back(position: Position, seconds: float) -> Json:
    """Goes back by at least `seconds`, rounded up to whole ones. Raises ValueError for text."""
    if position.kind == "text":
        raise ValueError(f"is {position}, and `overlap` needs a time or a number")
    if position.kind == "number":
        return _number_before(position, math.ceil(seconds))
    back = timedelta(seconds=math.ceil(seconds))
    if not (parts := _ISO_TIME.fullmatch(position.value)):
        return format_datetime(parsedate_to_datetime(position.value) - back, usegmt=position.value.endswith("GMT"))
    moment = datetime.fromisoformat(f"{parts['day']}T{parts['clock'] or '00:00'}")
    day, _, clock = (moment - min(back, moment - datetime.min)).isoformat().partition("T")  # noqa: DTZ901
    if not parts["clock"]:
        return day
    return f"{day}{parts['gap']}{clock[: len(parts['clock'])]}{position.value[parts.end('clock') :]}"


def _number_before(position: Position, seconds: int) -> Json:
    """The number's size tells seconds since 1970 from milliseconds, microseconds and nanoseconds."""
    number = Decimal(position.rank)
    per_second = next((1000**power for power in range(3) if number < 10**11 * 1000**power), 10**9)
    text = f"{max(number - seconds * per_second, min(number, Decimal(0))):f}"
    return text if isinstance(position.value, str) else values.load(text)
