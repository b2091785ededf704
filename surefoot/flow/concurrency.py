"""A flow's `concurrency`: which runs take turns, and how many go at once."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from surefoot.flow import limits
from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import compile_template, noting_nulls
from surefoot.flow.fields import Count, Model, Text, require
from surefoot.flow.values import Json, as_text, digest, dump

WHOLE_FLOW = ""
NO_KEY = "none"  # shared by the runs whose key cannot be told


def _names_read(key: str) -> set[str]:
    template = compile_template(key)
    return {str(read.path[0]) for read in template.reads} - set(template.own_names)


_KnownAtStart = require(
    lambda key: _names_read(key) <= {"trigger", "input", "vars"},
    "is evaluated before the run begins, so it can read only `trigger`, `input` and `vars`",
)


class Concurrency(Model):
    """Runs with the same key take turns, in the order in which they were accepted."""

    key: Annotated[Text, _KnownAtStart, require(str.strip, "must not be empty")] | None = None
    """Such as `{{ trigger.body.order_id }}`. Without it, all of the flow's runs take turns."""
    limit: Count = Field(1, ge=1, le=limits.RUNS_PER_KEY)
    """How many runs with one key may be under way at once."""

    @property
    def names_read(self) -> set[str]:
        return _names_read(self.key or "")

    def key_for(self, names: Mapping[str, Json]) -> str:
        """Returns a digest. Raises StepError if the key cannot be evaluated, is empty, or has a null in it."""
        if self.key is None:
            return WHOLE_FLOW
        nulls: list[str] = []
        with noting_nulls(nulls.append):
            value = compile_template(self.key).evaluate(names)
        if nulls or value == "":
            raise StepError(Code.EXPRESSION_ERROR, "The key is null or empty")
        return digest(dump(_as_texts(value), sort_keys=True))


def _as_texts(value: Json) -> Json:
    """A webhook's 7 and a command line's "7" are the same order."""
    if value is None:
        raise StepError(Code.EXPRESSION_ERROR, "The key is null")
    if isinstance(value, dict):
        return {name: _as_texts(inner) for name, inner in value.items()}
    return [_as_texts(inner) for inner in value] if isinstance(value, list) else as_text(value)
