"""Turns a file's bytes into text, in the encoding that was stated."""

import codecs
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from surefoot.flow.limits import MB
from surefoot.formats import limits
from surefoot.formats.errors import NOT_UTF8, FormatError, setting

# Each byte-order mark, with the encodings that it agrees with. UTF-32's begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: ("utf-32", "utf-32-le"),
    codecs.BOM_UTF32_BE: ("utf-32", "utf-32-be"),
    codecs.BOM_UTF16_LE: ("utf-16", "utf-16-le"),
    codecs.BOM_UTF16_BE: ("utf-16", "utf-16-be"),
    codecs.BOM_UTF8: ("utf-8", "utf-8-sig"),
}


def read_text(stream: BinaryIO, encoding: str | None) -> str:
    with as_utf8(stream, encoding) as utf8:
        try:
            return utf8.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            advice = "For other text set `encoding`, such as cp1252"
            raise FormatError(
                f"it is not UTF-8 text. Add `format: file`, or for a workbook `format: xlsx`. {advice}"
            ) from None


@contextmanager
def as_utf8(stream: BinaryIO, encoding: str | None) -> Iterator[BinaryIO]:
    """Yields the stream, or a copy in UTF-8 if it has another encoding, so that the readers know only one."""
    name = codecs.lookup(encoding or "utf-8").name
    stream.seek(0)
    start = stream.read(4)
    stream.seek(0)
    marked = next((names for mark, names in _MARKS.items() if start.startswith(mark)), None)
    if marked and name not in marked:
        cause = f"the file is not {encoding or 'UTF-8'}: it starts with the byte-order mark of {marked[0].upper()}"
        raise FormatError(f"{cause}. Save it as {encoding or 'UTF-8'}, or set {setting('encoding', marked[0])}")
    if start and not marked and name in ("utf-16", "utf-32"):
        raise FormatError(f"the file has no byte-order mark. Set {setting('encoding', f'{name}-le')}, or {name}-be")
    if name in _MARKS[codecs.BOM_UTF8]:
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        copy.writelines(_transcoded(stream, encoding or name))
        copy.seek(0)
        yield copy


def _transcoded(stream: BinaryIO, encoding: str) -> Iterator[bytes]:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    while True:
        block, state = stream.read(MB), decoder.getstate()
        try:
            text = decoder.decode(block, final=not block)
            yield text.encode()
        except UnicodeError as error:
            decoder.setstate(state)
            decoder.errors = "ignore"
            unread = len(error.object) - error.start if isinstance(error, UnicodeDecodeError) else len(block)
            line += decoder.decode(block[: max(len(block) - unread, 0)]).count("\n")
            raise FormatError(f"line {line}: the file is not {encoding}. Check {setting('encoding')}") from None
        if not block:
            return
        line += text.count("\n")


def refuse_wide_text(stream: BinaryIO, encoding: str | None) -> None:
    """NUL is valid in most encodings, so decoding alone would let UTF-16 without a byte-order mark through."""
    stream.seek(0)
    if b"\0" in (start := stream.read(8)):
        likely, stated = "utf-16-le" if start[0] else "utf-16-be", encoding or "UTF-8"
        raise FormatError(f"the file is not {stated}. Save it as {stated}, or try {setting('encoding', likely)}")


@contextmanager
def open_lines(stream: BinaryIO) -> Iterator[Iterator[str]]:
    """Yields lines from the start of the file, with their endings. An oversized line is cut just past the limit."""
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    try:
        yield _lines(text)
    finally:
        if not stream.closed:
            text.detach()  # or it would close the caller's stream


def _lines(text: io.TextIOBase) -> Iterator[str]:
    number = 1
    try:
        while line := text.readline(limits.RECORD_BYTES + 1):
            yield line
            number += 1
    except UnicodeDecodeError as error:
        number += len(error.object[: error.start + 1].splitlines()) - 1  # decoding runs a block ahead
        raise FormatError(f"line {number}: {NOT_UTF8}") from None
