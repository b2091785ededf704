"""The rules of an export's `failure_updates`, which update a record according to the reply that it got."""

import functools
import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from surefoot.flow.body_paths import find_in_body
from surefoot.flow.expressions.patterns import compile_pattern
from surefoot.flow.fields import BodyPath, Count, Fields, Model, PlainText, parsed_by
from surefoot.flow.values import Json, as_text

_OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


@functools.lru_cache(maxsize=1024)
def _compile(written: str) -> Any:
    slashed = re.fullmatch(r"/(.+)/([gimsu]*)", written, re.DOTALL)
    flags = re.sub("[gu]", "", slashed[2]) if slashed else ""
    return compile_pattern((f"(?{flags})" if flags else "") + (slashed[1] if slashed else written))


class FailureRule(Model):
    """A rule matches when all of its conditions hold."""

    status: Annotated[
        list[Annotated[Count, Field(ge=100, le=599)]], _OneOrMany, WithJsonSchema({"type": ["array", "integer"]})
    ] = Field(default_factory=list)
    """The statuses that match."""
    contains: Annotated[list[PlainText], _OneOrMany, WithJsonSchema({"type": ["array", "string"]})] = Field(
        default_factory=list
    )
    """Text to look for in the reply."""
    regex: Annotated[PlainText, parsed_by(_compile)] | None = None
    """Overrides `contains`. `/…/i` sets flags."""
    path: BodyPath | None = None
    """The reply must have a value at this path. The other conditions then test that value."""
    position: tuple[Count, Count] | None = None
    """`[start, end]` limits the test to that part of the text."""
    update: Fields = Field(default_factory=dict)
    """The fields to set on the record."""

    def matches(self, status: int, body: Json) -> bool:
        if (self.status and status not in self.status) or (self.path is None and status < 300):
            return False
        if self.path:
            try:
                body = find_in_body(body, self.path)
            except LookupError:
                return False
            if body is False or body in (None, "", [], {}):
                return False
        text = "" if body is None else as_text(body)
        text = text[slice(*self.position)] if self.position else text
        if self.regex is not None:
            return _compile(self.regex).search(text) is not None
        return not self.contains or any(part in text for part in self.contains)


def first_match(rules: Sequence[FailureRule], status: int, body: Json, raw: str | None = None) -> int | None:
    """Returns the matching rule's position, from 1. A rule without a `path` tests both the `raw` and parsed reply."""
    for position, rule in enumerate(rules, 1):
        texts = [body] if rule.path or raw is None else [raw] if rule.position else [raw, body]
        if any(rule.matches(status, text) for text in texts):
            return position
    return None
