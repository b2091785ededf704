"""Changes one key of a flow's YAML, and leaves every other character as it was.

Loading a file and dumping it again would re-indent it, and move or drop comments. So the parser's marks say where an
entry is, and only that stretch is replaced. The result counts only if it reads back as the data that was meant.
A comment that was inside the stretch is put back above it.
"""

import contextlib
import functools
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ruamel.yaml import events

from surefoot.exceptions import BadInputError, FlowError
from surefoot.flow.authoring.comments import Comment, comments_in, find_comments
from surefoot.flow.document import Document, decode_document, parse_document
from surefoot.flow.values import Json, KeyPath, dump, dump_text, format_path
from surefoot.flow.yaml_output import format_yaml

_ABSENT = object()
_TRAILING_COMMENT = re.compile(r"[ \t]+#.*")


@dataclass
class _Span:
    """An entry's position in the text. It has `entries` if its value is a mapping and not an alias."""

    start: int
    key_end: int
    end: int
    column: int
    is_inline: bool = False
    entries: "dict[str | int, _Span]" = field(default_factory=dict)


class _Parsed(NamedTuple):
    document: Document
    root: _Span
    comments: list[Comment]


def read(text: str) -> Document:
    """The document is cached and shared, so the caller must not change it."""
    return _parsed(text).document


@functools.lru_cache(maxsize=8)
def _parsed(text: str) -> _Parsed:
    """Cached, because parsing is most of an edit's cost and each edit starts from the previous edit's result."""
    seen: list[events.Event] = []
    document, stream = decode_document(text.encode(), "flow", seen), iter(seen)
    root = next((event for event in stream if isinstance(event, events.NodeEvent)), None)
    span = _read(text, root, stream, None) if root else _Span(0, 0, 0, 0)
    return _Parsed(document, span, list(find_comments(text, seen)))


def _format_value(value: Json) -> str:
    text = textwrap.dedent(format_yaml(value)).removesuffix("...\n").rstrip("\n")
    return text if _reads_as(text, value) else dump_text(value)


def value_at(data: Json, path: KeyPath, default: Json = None) -> Json:
    for key in path:
        if not isinstance(data, dict) or key not in data:
            return default
        data = data[key]
    return data


def snippet(text: str, path: KeyPath) -> str:
    """Returns the YAML of the value at `path`, with its comments if that text parses on its own."""
    value, (mapping, depth) = value_at(read(text).data, path), _deepest(text, path)
    entry = mapping.entries.get(path[-1]) if depth == len(path) - 1 else None
    first, _, rest = (text[entry.key_end : entry.end] if entry else "").lstrip(" :").partition("\n")
    written = f"{first}\n{textwrap.dedent(rest)}".strip("\n")
    return written if written and _reads_as(written, value) else _format_value(value)


def put(text: str, path: KeyPath, value: Json, *, written: str | None = None, after: str | None = None) -> str:
    """Sets a key. A new key goes `after` another, or else last.

    `written` is the value's `snippet` as the author has changed it, so its comments take the place of the snippet's.
    """
    expected = _with(read(text).data, path, value, after)
    mapping, depth = _deepest(text, path)
    key, new = str(path[depth]), value_at(expected, path[: depth + 1])
    kept = _counted(_parsed(text).comments)
    if written is not None:
        was_shown = isinstance(value_at(read(text).data, path), dict | list)  # a scalar's field has only its value
        kept = kept - _counted(comments_in(snippet(text, path) if was_shown else "")) + _counted(comments_in(written))
    if new is not value:
        written = after = None
    spellings = [*([] if written is None else [written.strip("\n")]), _format_value(new), dump_text(new)]
    entries = (entry for spelling in spellings for entry in _entries(key, spelling, mapping))
    changed = _first_that_reads_as((_spliced(text, mapping, key, entry, after) for entry in entries), expected, path)
    return _with_comments(changed, kept, mapping.entries.get(key, mapping).start, path)


def remove(text: str, path: KeyPath, *, with_comments: bool = False) -> str:
    """Removes a key. `with_comments` also removes its own: those in it, and those directly above it."""
    data = read(text).data
    if value_at(data, path, _ABSENT) is _ABSENT:
        return text
    expected = _with(data, path, _ABSENT, None)
    mapping, depth = _deepest(text, path)
    if depth < len(path) - 1 or path[-1] not in mapping.entries:
        return put(text, path[:-1], value_at(expected, path[:-1]))
    entry, siblings, comments = mapping.entries[path[-1]], list(mapping.entries.values()), _parsed(text).comments
    if not mapping.is_inline:
        start, end = _own_lines(text, entry, with_above=with_comments)
    elif (place := siblings.index(entry)) + 1 < len(siblings):
        start, end = entry.start, siblings[place + 1].start
    else:
        start, end = siblings[place - 1].end if place else entry.start, entry.end
    texts = [text[:start] + text[end:]]
    if len(siblings) == 1 and depth:  # without `{}`, what is left would be null
        colon = text.index(":", mapping.key_end) + 1
        texts += [f"{text[:colon]} {{}}{text[colon:start]}{text[end:]}", f"{text[:colon]} {{}}{text[mapping.end :]}"]
    own = range(entry.start, entry.end) if mapping.is_inline else range(start, end)
    kept = _counted(comment for comment in comments if not (with_comments and comment.start in own))
    position = mapping.start if len(siblings) == 1 else start
    return _with_comments(_first_that_reads_as(texts, expected, path), kept, position, path)


def _own_lines(text: str, entry: _Span, *, with_above: bool) -> tuple[int, int]:
    """The lines of a block's entry, with the comments that are indented under it."""
    starts = {comment.start for comment in _parsed(text).comments}
    start, end = entry.start - entry.column, _line_end(text, entry.end) + 1
    while with_above and start and (above := _line_start(text, start - 1)) + entry.column in starts:
        if text[above : above + entry.column].strip():
            break
        start = above
    while (margin := _margin(text, end)) > entry.column and end + margin in starts:
        end = _line_end(text, end) + 1
    return start, end + (text[start - 2 : start] == "\n\n" and text[end : end + 1] == "\n")


def _counted(comments: Iterable[Comment]) -> Counter[str]:
    return Counter(comment.text for comment in comments)


def _with_comments(text: str, wanted: Counter[str], position: int, path: KeyPath) -> str:
    """Puts the wanted comments that the text lacks above the line at `position`, or failing that at the end."""
    if not (lost := list((wanted - _counted(_parsed(text).comments)).elements())):
        return text
    start = _line_start(text, position)
    lines = "".join(f"{' ' * _margin(text, start)}{comment}\n" for comment in lost)
    texts = [text[:start] + lines + text[start:], "\n".join([text.removesuffix("\n"), *lost, ""])]
    return _first_that_reads_as(texts, read(text).data, path)


def _with(data: Json, path: KeyPath, value: Json, after: str | None) -> Json:
    if not path:
        return value
    mapping = data if isinstance(data, dict) else {}
    pairs = list((mapping | {path[0]: _with(mapping.get(path[0]), path[1:], value, after)}).items())
    if len(path) == 1 and after in mapping and path[0] not in mapping:
        pairs.insert(list(mapping).index(after) + 1, pairs.pop())
    return {key: inner for key, inner in pairs if inner is not _ABSENT}


def _entries(key: str, spelling: str, mapping: _Span) -> Iterator[str]:
    """Yields the entry with its value on the key's line, and then with the value below the key."""
    margin = "\n" + " " * (2 + next((entry.column for entry in mapping.entries.values()), 0))
    name, indented = _format_value(key), re.sub(r"\n(?=.)", margin, spelling)
    if "\n" not in spelling or spelling[0] in "|>[{":
        yield f"{name}: {indented}"
    yield f"{name}:{margin}{indented}"


def _spliced(text: str, mapping: _Span, key: str, entry: str, after: str | None) -> str:
    if old := mapping.entries.get(key):
        first, newline, rest = entry.partition("\n")
        comment = _TRAILING_COMMENT.match(text, old.end)
        if comment and rest and "#" not in first and "\n" not in text[old.start : old.end]:  # it stays by its key
            return text[: old.start] + first + comment[0] + newline + rest + text[comment.end() :]
        return text[: old.start] + entry + text[old.end :]
    if not mapping.entries:
        return text[: mapping.end - 1] + entry + text[mapping.end - 1 :]
    above = mapping.entries.get(after or "") or list(mapping.entries.values())[-1]
    if mapping.is_inline:
        return f"{text[: above.end]}, {entry}{text[above.end :]}"
    end = _line_end(text, above.end)
    return f"{text[:end]}\n{' ' * above.column}{entry}{text[end:]}"


def _line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def _margin(text: str, line_start: int) -> int:
    line = text[line_start : _line_end(text, min(line_start, len(text)))]
    return len(line) - len(line.lstrip(" "))


def _line_end(text: str, position: int) -> int:
    return f"{text}\n".index("\n", position)


def _deepest(text: str, path: KeyPath) -> tuple[_Span, int]:
    """Returns the innermost mapping on `path` that is in the text, and how many keys lead to it."""
    span = _parsed(text).root
    for depth, key in enumerate(path[:-1]):
        if key not in span.entries or not span.entries[key].entries:
            return span, depth
        span = span.entries[key]
    return span, len(path) - 1


def _read(text: str, event: events.Event, stream: Iterator[events.Event], key: events.Event | None) -> _Span:
    head = key or event
    span = _Span(head.start_mark.index, head.end_mark.index, event.end_mark.index, head.start_mark.column)
    if isinstance(event, events.CollectionStartEvent):
        while isinstance(inner := next(stream), events.NodeEvent):
            if isinstance(event, events.MappingStartEvent) and isinstance(inner, events.ScalarEvent):
                member = span.entries[inner.value] = _read(text, next(stream), stream, inner)
            else:
                member = _read(text, inner, stream, None)
            span.end = member.end
        span.is_inline = bool(event.flow_style)
        span.end = inner.end_mark.index if span.is_inline else span.end
    elif isinstance(event, events.ScalarEvent) and key and not (event.value or event.style):
        span.end = span.key_end + 1  # an empty value's marks may be at the next entry
    else:
        span.end = span.start + len(text[span.start : span.end].rstrip())  # a block of text ends after its line breaks
    return span


def _reads_as(text: str, expected: Json, *, is_whole: bool = False) -> bool:
    with contextlib.suppress(FlowError):
        document = read(text) if is_whole else parse_document(text, "flow")
        return dump(document.data, sort_keys=True) == dump(expected, sort_keys=True)
    return False


def _first_that_reads_as(texts: Iterable[str], expected: Json, path: KeyPath) -> str:
    if found := next((text for text in texts if _reads_as(text, expected, is_whole=True)), None):
        return found
    raise BadInputError(
        f"`{format_path(path)}` cannot be changed by itself, as when an anchor or `<<` shares it. Change it in the YAML"
    )
