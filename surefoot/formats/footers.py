"""Leaves out the rows at the end of a table that are not records."""

from collections import deque
from collections.abc import Callable, Iterator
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


def footer_advice(rest: Iterator[T], skipped: int, is_record: Callable[[T], bool]) -> str:
    """A sentence for the refusal of the first of these rows. There is none if following it would lose a record."""
    with suppress(FormatError):
        rows = list(islice(rest, _USUAL_ROWS + 1))
        if len(rows) <= _USUAL_ROWS and not any(map(is_record, rows)):
            return f". If the row begins a footer, set {setting('skip_footer', str(skipped + len(rows)))}"
    return ""
