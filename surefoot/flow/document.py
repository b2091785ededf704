"""Reads a flow file's YAML into JSON values, and remembers the line of each.

It works from the parser's events, so that the limits stop a file before it is built, and so that only what YAML 1.2
calls a number or a boolean becomes one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from surefoot.exceptions import FlowError, Problem
from surefoot.flow import limits
from surefoot.flow.values import Json, KeyPath, format_path, read_float, whole_characters

T = TypeVar("T")
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,999})")
_DECIMAL = re.compile(r"(-?)(0|[1-9][0-9]*|(?=\.))(\.[0-9]+|(?=[eE]))([eE][-+]?[0-9]+)?")
_TEXT_TAGS = ("tag:yaml.org,2002:str", "!")
_QUOTE_IT = 'Put a value that holds an expression in quotes: "{{ … }}"'


@dataclass
class Document:
    """A flow as plain data. If it was given in Python, it has no file and no line numbers."""

    data: Json
    file: str | None = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    text: str | None = None
    warnings: list[Problem] = field(default_factory=list)  # from converting an automation file
    starts_paused: bool = False
    origins: dict[KeyPath, KeyPath] = field(default_factory=dict)  # each part's path in the automation file
    folder: Path | None = None  # where the files that it names are. None unless it comes from this machine

    def problem(self, path: KeyPath, message: str) -> Problem:
        written = format_path(self._written_at(path))
        if self.file is None:
            return Problem(written or "flow", message)
        return Problem(f"{self.file}:{self.line_of(path)}", f"{written}: {message}" if written else message)

    def line_of(self, path: KeyPath) -> int:
        return _nearest(self.lines, self._written_at(path), 1)

    def _written_at(self, path: KeyPath) -> KeyPath:
        return _nearest(self.origins, path, path)


def _nearest(table: dict[KeyPath, T], path: KeyPath, default: T) -> T:
    return next((table[path[:end]] for end in range(len(path), -1, -1) if path[:end] in table), default)


def read_document(file: Path) -> Document:
    try:
        with file.open("rb") as stream:
            content = stream.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise FlowError([Problem(str(file), f"cannot be read: {error.strerror}")]) from None
    return replace(decode_document(content, str(file)), folder=file.parent)


def decode_document(content: bytes, file: str, seen: list[events.Event] | None = None) -> Document:
    if len(content) > limits.FILE_BYTES:
        raise _refusal(file, 1, f"the file is larger than the limit of {limits.FILE_BYTES // limits.MB} MB")
    try:
        return parse_document(content.decode("utf-8-sig"), file, seen)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _refusal(file, line, "the file is not UTF-8. Save it as UTF-8") from None


def parse_document(text: str, file: str, seen: list[events.Event] | None = None) -> Document:
    """`seen` collects the parser's events, for a caller that needs their positions."""
    try:
        return replace(_Builder(_events_of(text, seen), file).build(), text=text)
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise _refusal(file, line, f"the character U+{error.character:04X} cannot be in a UTF-8 YAML file") from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        is_json = file.lower().endswith(".json")
        cause = f"this is not valid {'JSON' if is_json else 'YAML'}: {error.problem}"
        if error.context_mark and error.context_mark.line + 1 != line:
            cause += f" ({error.context}, from line {error.context_mark.line + 1})"
        if is_json:
            cause += ". Look here and just above for a missing comma, a comment, or a quote that needs a \\"
        elif text.startswith("\t", error.problem_mark.index):
            cause += ". Indent with spaces, not tabs"
        elif "{{" in "".join(text.split("\n")[line - 1 : line]):
            cause += f". {_QUOTE_IT}"
        raise _refusal(file, line, cause) from None
    except (AssertionError, OverflowError, ValueError) as error:  # a bad %YAML directive or \U escape
        raise _refusal(file, 1, f"this is not valid YAML: {error}") from None


def _events_of(text: str, seen: list[events.Event] | None) -> Iterator[events.Event]:
    for event in YAML().parse(text):
        if seen is not None:
            seen.append(event)
        yield event


def _refusal(file: str, line: int, message: str) -> FlowError:
    return FlowError([Problem(f"{file}:{line}", message)])


@dataclass
class _Anchor:
    value: Json
    values: int
    characters: int
    depth: int


class _Builder:
    def __init__(self, stream: Iterator[events.Event], file: str) -> None:
        self._events, self._file = stream, file
        self._lines: dict[KeyPath, int] = {}
        self._anchors: dict[str, _Anchor] = {}
        self._values = self._characters = self._deepest = 0

    def build(self) -> Document:
        data = None
        for event in self._events:
            if isinstance(event, events.NodeEvent):
                value = self._node(event, ())
                if data is not None and value is not None:
                    raise self._refuse(event, "a second YAML document starts here. A file holds one flow")
                data = data if value is None else value
        return Document(data, self._file, self._lines)

    def _node(self, event: events.NodeEvent, path: KeyPath) -> Json:
        self._lines.setdefault(path, event.start_mark.line + 1)
        if isinstance(event, events.AliasEvent):
            if (anchor := self._anchors.get(event.anchor)) is None:
                raise self._refuse(event, f"the alias *{event.anchor} has no finished anchor above it")
            self._count(event, anchor.values, anchor.characters, len(path) + anchor.depth)
            return anchor.value
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._count(event, 1, len(getattr(event, "value", "")), len(path))
        value = self._content(event, path)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - len(path))
            self._anchors[event.anchor] = _Anchor(value, *size)
        self._deepest = max(self._deepest, deepest)
        return value

    def _count(self, event: events.Event, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > limits.FILE_DEPTH:
            raise self._refuse(event, f"the file is nested deeper than the limit of {limits.FILE_DEPTH} levels")
        if self._values > limits.FILE_VALUES or self._characters > limits.EXPANDED_FILE_BYTES:
            limit = f"{limits.FILE_VALUES:,} values or {limits.EXPANDED_FILE_BYTES // limits.MB} MB"
            raise self._refuse(event, f"with its aliases expanded, the file is past the limit of {limit}")

    def _content(self, event: events.NodeEvent, path: KeyPath) -> Json:
        tag = getattr(event, "tag", None)
        if tag and tag not in _TEXT_TAGS:
            raise self._refuse(event, f"the tag {tag} is not supported. Put text that starts with ! in quotes")
        if isinstance(event, events.ScalarEvent):
            return self._text(event) if event.style or tag else read_plain(event.value)
        if isinstance(event, events.SequenceStartEvent):
            return [self._node(member, (*path, index)) for index, member in enumerate(self._members())]
        return self._mapping(path)

    def _members(self) -> Iterator[events.NodeEvent]:
        while isinstance(event := next(self._events), events.NodeEvent):
            yield event

    def _mapping(self, path: KeyPath) -> dict[str, Json]:
        own: dict[str, Json] = {}
        merged: dict[str, Json] = {}
        for event in self._members():
            if not isinstance(event, events.ScalarEvent):
                raise self._refuse(event, f"a key must be text. {_QUOTE_IT}")
            key = self._text(event)
            if key in own:
                raise self._refuse(event, f"the key `{key}` is repeated. It is also on line {self._lines[*path, key]}")
            self._lines[*path, key] = event.start_mark.line + 1
            value = self._node(next(self._members()), (*path, key))
            if key != "<<" or event.style:
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self._refuse(event, "`<<` merges mappings only")
                merged |= {name: inner for name, inner in source.items() if name not in merged}
        return merged | own

    def _text(self, event: events.ScalarEvent) -> str:
        try:
            # The parser marks each fold of a `>` block with U+0007, which a file cannot hold itself.
            return whole_characters(event.value.replace("\a", "") if event.style == ">" else event.value)
        except UnicodeDecodeError:
            raise self._refuse(event, "a \\u escape is only half of a character") from None

    def _refuse(self, event: events.Event, message: str) -> FlowError:
        return _refusal(self._file, event.start_mark.line + 1, message)


def read_plain(text: str) -> Json:
    """Reads an unquoted scalar. Only JSON's number syntax counts, so `01234`, `+4930123` and `0x1F` stay text."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if (parts := _DECIMAL.fullmatch(text)) and (parts[3] or parts[4]):
        return read_float(f"{parts[1]}{parts[2] or 0}{parts[3]}{parts[4] or ''}")
    return _WORDS.get(text, text)
