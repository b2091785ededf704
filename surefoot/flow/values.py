"""JSON values whose numbers keep every digit."""

import hashlib
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Self, TypeAlias

import msgspec

from surefoot.flow import limits

Json: TypeAlias = Any
KeyPath: TypeAlias = tuple[str | int, ...]


class ExactFloat(float):
    """A float that is written back as it was read, for numbers such as `1.10` that a float alone would change."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.text,)


def read_float(text: str) -> float:
    number = float(text)
    return number if repr(number) == text else ExactFloat(text)


def _encode_other(value: object) -> object:
    if isinstance(value, ExactFloat):
        return msgspec.Raw(value.text)
    if isinstance(value, str):
        return str(value)
    if hasattr(value, "model_dump"):
        return value.model_dump()
    raise TypeError(f"{type(value).__name__} is not JSON")


_encoder = msgspec.json.Encoder(enc_hook=_encode_other, decimal_format="number")
_sorted_encoder = msgspec.json.Encoder(enc_hook=_encode_other, decimal_format="number", order="deterministic")
_decoder = msgspec.json.Decoder(float_hook=read_float)


def dump(value: Json, *, sort_keys: bool = False) -> bytes:
    return (_sorted_encoder if sort_keys else _encoder).encode(value)


def dump_text(value: Json, indent: int | None = None) -> str:
    return (dump(value) if indent is None else msgspec.json.format(dump(value), indent=indent)).decode()


def load(data: bytes | str | memoryview | msgspec.Raw) -> Json:
    """Reads JSON that Surefoot wrote."""
    return _decoder.decode(data)


def parse(text: str) -> Json:
    """Reads JSON from outside. Raises ValueError with the cause."""
    too_deep = ValueError(f"JSON is nested more than {limits.VALUE_DEPTH} levels deep")
    try:
        value = load(text.removeprefix("\ufeff"))
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(limits.VALUE_DEPTH):
        level = [inner for outer in level for inner in _members(outer) if isinstance(inner, dict | list)]
        if not level:
            return value
    raise too_deep


def from_python(value: object) -> Json:
    """A JSON copy of what a caller or a plugin handed over. Raises ValueError with the cause."""
    try:
        copy = parse(dump_text(value))
    except (TypeError, RecursionError, msgspec.EncodeError) as error:
        raise ValueError(str(error)) from None
    # The encoder writes these as null, which would hide a wrong amount.
    if any(type(leaf) in (float, Decimal) and not math.isfinite(leaf) for _, leaf in leaves(value)):
        raise ValueError("NaN and infinity are not JSON")
    return copy


def _members(value: Json) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def leaves(value: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(member, (*path, key))
    else:
        yield path, value


def as_text(value: Json) -> str:
    """Text as it is, and anything else as JSON spells it: `true`, `null`, `[1,2]`."""
    return value if isinstance(value, str) else dump_text(value)


def whole_characters(text: str) -> str:
    """JSON spells a character past U+FFFF as two escapes, which parsers leave apart. Half of one raises ValueError."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16")


def excerpt(value: Json, characters: int = 2_000) -> Json:
    """The value, or the start of its text if that is long."""
    text = as_text(value)
    return value if len(text) <= characters else text[:characters] + "…"


def dump_excerpt(value: Json, characters: int = 100) -> str:
    """The value as JSON, cut short enough to quote in a message."""
    return str(excerpt(dump_text(value), characters))


def digest(*parts: str | bytes) -> str:
    joined = b"\0".join(part.encode() if isinstance(part, str) else part for part in parts)
    return hashlib.sha256(joined).hexdigest()[:32]


def kind_of(value: Json) -> str:
    """A value's type in words, for messages."""
    kinds = {bool: "true or false", str: "text", dict: "a mapping", list: "a list", int: "a number", float: "a number"}
    return next((words for kind, words in kinds.items() if isinstance(value, kind)), "null")


def format_path(path: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")
