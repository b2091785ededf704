"""Finds the comments in YAML, which the parser's events leave out."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ruamel.yaml import events

from surefoot.flow.document import parse_document

_COMMENT = re.compile(r"#.*")


class Comment(NamedTuple):
    start: int
    text: str
    follows_bare_text: bool  # so its author may have meant it as more of that text


def find_comments(text: str, seen: Iterable[events.Event]) -> Iterator[Comment]:
    """`seen` holds the parser's events for the text. Any `#` outside its scalars begins a comment."""
    position, is_bare = 0, False
    for event in (*seen, None):
        if event is not None and not (isinstance(event, events.ScalarEvent) and (event.value or event.style)):
            continue
        start = event.start_mark.index if event else len(text)
        if event and event.style in ("|", ">"):  # the line that opens a block of text may end in a comment
            start = f"{text}\n".index("\n", start)
        for found in _COMMENT.finditer(text, position, start):
            yield Comment(found.start(), found[0].rstrip(), is_bare and not text[position : found.start()].strip(" \t"))
        position, is_bare = (event.end_mark.index, not event.style) if event else (start, False)


def comments_in(text: str) -> list[Comment]:
    """Raises FlowError unless the text is YAML."""
    seen: list[events.Event] = []
    parse_document(text, "line", seen)
    return list(find_comments(text, seen))
