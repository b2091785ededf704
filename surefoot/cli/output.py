"""Prints a command's result to standard output, and everything else to standard error."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
as_json = False  # whether this process's command was given `--json`


def printable(text: object) -> str:
    """Escapes control characters, so that a reply or an input cannot send commands to the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", str(text))


def result(value: Any, describe: Callable[[], RenderableType] | str | None = None) -> None:
    """Prints the value as JSON under `--json`, and otherwise prints its description."""
    if as_json or describe is None:
        import msgspec

        from surefoot.flow.values import dump

        sys.stdout.buffer.writelines([msgspec.json.format(dump(value), indent=2), b"\n"])
        sys.stdout.flush()
    elif isinstance(describe, str):
        print(printable(describe), flush=True)
    else:
        new_console(stderr=False).print(describe())


def decode_output(data: bytes) -> Any:
    """As much of a step's output as `result` needs. JSON is passed on as it is, and the tree shows nothing large."""
    import msgspec

    from surefoot.flow.stored_json import StoredJson

    return msgspec.Raw(data) if as_json else StoredJson(data).read([])


def note(text: object) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def warn(problem: object) -> None:
    note(f"warning: {problem}")


def note_masking(shown: Any) -> None:
    """Warns if the output has a masked secret, so that nobody mistakes it for an exact copy."""
    from surefoot.flow.masking import MASK
    from surefoot.flow.values import dump_text

    if MASK in dump_text(shown):
        warn(f"a secret is shown as {MASK}. For an exact copy, add --reveal")


def new_console(*, stderr: bool) -> Console:
    from rich.console import Console

    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:  # ignore COLUMNS in a pipe, where it would wrap ids
        console.width = 200
    return console


def line(text: str, style: str = "") -> Text:
    from rich.text import Text

    return Text(printable(text), style)


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], when_empty: str) -> RenderableType:
    from rich.table import Column, Table
    from rich.text import Text

    if not rows:
        return when_empty
    grid = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else printable("" if cell is None else cell) for cell in row))
    return grid


@contextlib.contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Sends whatever a plugin prints to standard error, so that standard output holds the result alone."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
