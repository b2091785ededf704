"""Turns the values that a driver gives into JSON, without losing a digit."""

import base64
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal

from surefoot.flow.errors import Code, StepError
from surefoot.flow.values import ExactFloat, Json, read_float


def records_of(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> list[dict[str, Json]]:
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        message = f"The query gives more than one column named `{repeated[0]}`"
        raise StepError(Code.CONFIG_ERROR, message, "Give each a name of its own with AS.")
    return [dict(zip(columns, map(to_json, row), strict=True)) for row in rows]


def to_json(value: object) -> Json:
    match value:
        case None | str() | int() | dict() | ExactFloat():
            return value
        case float():
            return value if math.isfinite(value) else str(Decimal(value))
        case Decimal() if value.is_finite():
            return read_float(text) if "." in (text := format(value, "f")) else int(value)
        case datetime() if value.tzinfo:
            return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
        case date() | time():
            return value.isoformat()
        case bytes() | memoryview():
            return base64.b64encode(value).decode()
        case list() | tuple():
            return list(map(to_json, value))
    return str(value)
