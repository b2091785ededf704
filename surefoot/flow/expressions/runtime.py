"""The lookups, operators and output that a rewritten template calls. Each counts against a work budget."""

import math
import operator
from collections.abc import Callable, Hashable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from decimal import Context, Decimal, Inexact
from typing import Any, NamedTuple, Self

from jinja2 import StrictUndefined, Undefined
from jinja2.runtime import LoopContext

from surefoot.flow import limits
from surefoot.flow.expressions.nulls import Null
from surefoot.flow.files import FileReader, has_file_shape
from surefoot.flow.stored_json import StoredList
from surefoot.flow.values import ExactFloat, Json, as_text, format_path, kind_of

_LOOP_FIELDS = ("index", "index0", "revindex", "revindex0", "first", "last", "length", "previtem", "nextitem")


class UndefinedValueError(Exception):
    """The message is the path that is missing."""


class Escaped(str):
    """Text that a filter has already escaped for `target`: json, url, xml, or any."""

    __slots__ = ("target",)
    target: str

    def __new__(cls, text: str, target: str) -> Self:
        escaped = super().__new__(cls, text)
        escaped.target = target
        return escaped


class NoOutput(dict[str, Json]):
    """The output of a step that gave none. It is empty, and `default` and `is defined` treat it as undefined.

    If it has a `path`, passing it on raises an error that names the path.
    """

    def __init__(self, path: str = "") -> None:
        self.path = path


def is_undefined(value: Any) -> bool:
    return isinstance(value, Undefined | NoOutput)


def require_output(value: Any) -> Any:
    if isinstance(value, NoOutput) and value.path:
        raise UndefinedValueError(value.path)
    return value


class Piece(NamedTuple):
    """One part of a rendered field: literal text, or an expression's value."""

    value: Json
    literal: bool
    secret: bool
    null: Null | None = None  # set if the value is null, or is text in which a null became "null"

    def text(self) -> str:
        """Returns the value as text, and reports it if it is null."""
        if self.value is None and self.null:
            self.null.report()
        return as_text(self.value)


@dataclass
class Evaluation:
    source: str
    files: FileReader | None = None
    pieces: list[Piece] = field(default_factory=list)
    items_left: int = limits.EXPRESSION_ITEMS
    characters_left: int = limits.EXPRESSION_CHARACTERS
    null: Null | None = None  # the most recent null that was turned into text


evaluation: ContextVar[Evaluation] = ContextVar("evaluation")


def spend(items: int = 0, characters: int = 0) -> None:
    """Called before the work is done, so that a runaway expression stops before it takes the time or memory."""
    budget = evaluation.get()
    budget.items_left -= max(items, 0)
    budget.characters_left -= max(characters, 0)
    if budget.items_left < 0:
        raise OverflowError(f"it handles more than the limit of {limits.EXPRESSION_ITEMS:,} items")
    if budget.characters_left < 0:
        raise OverflowError(f"it handles more than the limit of {limits.EXPRESSION_CHARACTERS // limits.MB} MB of text")


def metered(value: Any) -> Any:
    """Counts the value's size against the budget, and returns the value."""
    if isinstance(value, str):
        spend(1, len(value))
    else:
        spend(len(require_output(value)) if isinstance(value, list | tuple | dict) else 1)
    return value


def iterate(value: Any) -> Any:
    spend(len(require_output(value)))
    return value


def member(value: Any, key: Any) -> Any:
    """Looks up a field or an element, but never a Python attribute. Raises LookupError."""
    if isinstance(value, dict) and isinstance(key, str | int):
        return value[key] if key in value else value[str(key)]
    if isinstance(value, list | tuple | str | StoredList) and isinstance(key, int | slice):
        return metered(value[key]) if isinstance(key, slice) else value[key]
    if isinstance(value, LoopContext) and key in _LOOP_FIELDS:
        return getattr(value, key)
    if isinstance(value, tuple) and key in getattr(value, "_fields", ()):  # a group from `groupby`
        return getattr(value, key)
    raise LookupError(key)


def dig(value: Json, path: Iterable[str | int]) -> Json:
    for key in path:
        value = member(value, key)
    return value


def look_up(value: Any, name: str, lenient: bool, *keys: Any) -> Any:
    try:
        if isinstance(value, Undefined):
            raise LookupError(name)
        found = dig(value, keys)
        if lenient and isinstance(found, NoOutput):
            raise LookupError(name)
        if name == "steps" and isinstance(found, dict) and isinstance(found.get("output"), NoOutput):
            return found | {"output": NoOutput()}  # a whole step may be passed on, as it includes its status
        return found
    except LookupError:
        path = format_path((name, *keys))
    if lenient:
        return StrictUndefined(hint=path, exc=UndefinedValueError)  # type: ignore[arg-type]
    raise UndefinedValueError(path)


def to_json(value: Any) -> Json:
    """Converts a computed value to plain JSON."""
    metered(value)
    if isinstance(value, dict):
        return {str(text_of(key)): to_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(inner) for inner in value]
    if type(value) is float and not math.isfinite(value):
        raise ValueError("the result is not a finite number")
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    raise TypeError("the result is not data")


def identity_of(value: Json) -> Hashable:
    """Returns a key that is equal only for equal JSON. Python treats true as 1, and rounds long numbers."""
    if isinstance(value, dict):
        return frozenset((key, identity_of(inner)) for key, inner in value.items())
    if isinstance(value, list):
        return tuple(map(identity_of, value))
    return kind_of(value), to_decimal(value) if isinstance(value, int | float) else value


def display_text(value: Any) -> str:
    """Converts to text that is inspected but not output, so a null is not reported."""
    if has_file_shape(value) and (files := evaluation.get().files) and (file := files.find(value)):
        # Its description would pass for its content.
        raise ValueError(f"{file.name} is a file, not text. Use `| base64`, or read the reply with `parse: text`")
    return as_text(to_json(value))


def text_of(value: Any, path: str = "") -> str:
    """Converts to text that becomes part of the result, and reports a null."""
    if value is None:
        state = evaluation.get()
        state.null = Null(state.source, path)
        state.null.report()
    return display_text(value)


def emit(value: Any, literal: bool, secret: bool, path: str = "") -> None:
    state, null = evaluation.get(), None
    if value is None:
        null = Null(state.source, path)
    elif state.null and isinstance(value, str) and not literal and "null" in value.lower():
        null = state.null
    state.pieces.append(Piece(metered(value), literal, secret, null))


def concatenate(parts: list[Any], *paths: str) -> str:
    return "".join(map(text_of, parts, paths))


_EXACT: dict[str, Callable[[Context, Decimal, Decimal], Decimal]] = {
    "+": Context.add,
    "-": Context.subtract,
    "*": Context.multiply,
    "/": Context.divide,
}
_NATIVE: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}


def calculate(left: Any, symbol: str, right: Any) -> Any:
    if isinstance(left, int | float) and isinstance(right, int | float):
        return _arithmetic(left, symbol, right)
    if symbol == "+" and any(isinstance(left, kind) and isinstance(right, kind) for kind in (str, list)):
        return metered(left) + metered(right)
    if symbol == "*" and isinstance(left, str | list) and isinstance(right, int):
        spend(len(left) * right if isinstance(left, list) else 0, len(display_text(left)) * right)
        return left * right
    raise TypeError(
        f"`{symbol}` does not take {kind_of(to_json(left))} and {kind_of(to_json(right))}. "
        "`| int` and `| float` read a number from text, and `~` joins text"
    )


def _arithmetic(left: float, symbol: str, right: float) -> Any:
    if symbol in ("/", "//", "%") and not right:
        raise ZeroDivisionError("division by zero")
    if isinstance(left, int) and isinstance(right, int) and symbol != "/":
        bits = (abs(left).bit_length() - 1) * right if symbol == "**" else left.bit_length() + right.bit_length()
        if bits > limits.NUMBER_BITS:
            raise OverflowError("the number is too large")
    elif symbol in _EXACT:  # in decimal, so that 19.99 * 100 is 1999
        context = Context(prec=100)
        result = _EXACT[symbol](context, to_decimal(left), to_decimal(right))
        return float(result) if context.flags[Inexact] else from_decimal(result)
    return _NATIVE[symbol](left, right)


def to_decimal(number: float) -> Decimal:
    return Decimal(number if isinstance(number, int) else repr(number))


def from_decimal(number: Decimal) -> float:
    near = float(number)
    return near if Decimal(repr(near)) == number else ExactFloat(str(number))
