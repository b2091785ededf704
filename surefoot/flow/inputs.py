"""A flow's declared inputs, and how a given value is checked and converted."""

import math
import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from surefoot.flow import values
from surefoot.flow.expressions import identity_of, read_boolean
from surefoot.flow.fields import AnyCase, Model, PlainText, refusal
from surefoot.flow.values import Json


def _number(text: str) -> Json:
    if not re.fullmatch(r"[-+]?(\d+(\.\d+)?|\.\d+)([eE][-+]?\d{1,3})?", text := text.strip(), re.ASCII):
        raise ValueError
    try:
        number = values.parse(text)
    except ValueError:  # JSON has no +5, .5 or 05
        number = values.parse(f"{Decimal(text):f}")
    if isinstance(number, float) and not math.isfinite(number):
        raise ValueError
    return number


def _date(text: str) -> str:
    if not re.fullmatch(r"\d{4}-\d\d-\d\d([T ].+)?", text := text.strip(), re.ASCII):
        raise ValueError
    datetime.fromisoformat(text)
    return text


class _Type(NamedTuple):
    wanted: str
    from_text: Callable[[str], Json]
    classes: tuple[type, ...]


_TYPES = {
    "text": _Type("text", str, (str,)),
    "number": _Type("a number such as 19.99", _number, (int, float, values.ExactFloat)),
    "integer": _Type("a whole number", _number, (int,)),
    "boolean": _Type("true or false", read_boolean, (bool,)),
    "date": _Type("a date such as 2026-01-31 or 2026-01-31T09:30:00Z", _date, (str,)),
    "list": _Type('a list such as ["a", "b"]', values.parse, (list,)),
    "object": _Type('an object such as {"a": 1}', values.parse, (dict,)),
}


class Input(Model):
    type: AnyCase[Literal["text", "number", "integer", "boolean", "date", "list", "object"]] | None = None
    """Text is converted to this type. A value of any other type is refused before the run."""
    choices: list[Any] | None = Field(None, min_length=1)
    """The allowed values. For a list, these are the allowed items."""
    required: bool = False
    """A run is refused unless it has a value for this."""
    default: Any = None
    """The value that a run gets if it is given none."""
    description: PlainText | None = None
    """Shown to the person who starts a run."""

    @property
    def has_default(self) -> bool:
        return "default" in self.model_fields_set

    @model_validator(mode="after")
    def _require_own_values_to_fit(self) -> Self:
        at: tuple[str, ...] = ("choices",)
        try:
            self._allowed()
            at = ("default",)
            self.read(self.default)
        except ValueError as error:
            raise refusal(str(error), *at) from None
        return self

    def read(self, given: Json) -> Json:
        """Returns the value that the run gets, or None if none was given. Raises ValueError."""
        if given is None:
            return None
        value = self._typed(given)
        if self.choices is None:
            return value
        return [self._chosen(item) for item in value] if self.type == "list" else self._chosen(value)

    def _typed(self, given: Json) -> Json:
        if self.type is None or given is None:
            return given
        kind = _TYPES[self.type]
        try:
            value = kind.from_text(given) if isinstance(given, str) else given
        except ValueError:
            value = None
        if type(value) not in kind.classes:
            advice = ". Put it in quotes" if self.type == "text" and isinstance(given, int | float) else ""
            raise ValueError(f"must be {kind.wanted}, not {values.dump_excerpt(given)}{advice}")
        return value

    def _allowed(self) -> list[Json]:
        return [choice if self.type == "list" else self._typed(choice) for choice in self.choices or ()]

    def _chosen(self, value: Json) -> Json:
        allowed = self._allowed()
        if identity_of(value) in map(identity_of, allowed):
            return value
        for choice in allowed:  # without a `type`, the text "1" matches the choice 1
            if values.as_text(choice) == value:
                return choice
        listed = ", ".join(map(values.dump_excerpt, allowed))
        raise ValueError(f"must be one of {listed}, not {values.dump_excerpt(value)}")
