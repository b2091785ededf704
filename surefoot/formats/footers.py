"""Leaves out the rows at the end of a table that are not records."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from surefoot.flow.errors import format_count
from surefoot.formats.errors import FormatError, setting

T = TypeVar("T")
_USUAL_ROWS = 10


def without_footer(rows: Iterator[T], count: int) -> Iterator[T]:
    held = deque(islice(rows, count))
    if len(held) < count:
        cause = f"the header has {format_count(len(held), 'row')} below it, so the footer is missing"
        raise FormatError(f"{cause}. The file may be cut off. If it is whole, lower {setting('skip_footer')}")
    for row in rows:
        held.append(row)
        yield held.popleft()


def footer_advice(following: Iterator[object], skipped: int) -> str:
    """A sentence to add to the refusal of a row, if so few rows follow that it could begin a footer."""
    with suppress(FormatError):
        if (count := 1 + sum(1 for _ in islice(following, _USUAL_ROWS))) <= _USUAL_ROWS:
            return f". If the row begins a footer, set {setting('skip_footer', str(skipped + count))}"
    return ""
