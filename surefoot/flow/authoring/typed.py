"""Decides what value the text of a form's field stands for. Text stays exactly as it was typed."""

from collections.abc import Collection
from typing import Literal, TypeAlias

from surefoot.exceptions import FlowError
from surefoot.flow.authoring.comments import comments_in
from surefoot.flow.document import parse_document, read_plain
from surefoot.flow.values import Json, as_text

Reading: TypeAlias = Literal["auto", "text", "yaml"]
ANY_TYPE = ("string", "number", "boolean", "array", "object", "null")
_TYPES: dict[type, str] = {str: "string", bool: "boolean", list: "array", dict: "object", type(None): "null"}


def type_of(value: Json) -> str:
    return _TYPES.get(type(value), "number")


def read_typed(text: str, types: Collection[str], reading: Reading) -> Json:
    """`types` are those of JSON that the key takes. Raises FlowError for `yaml` that does not parse.

    With `auto`, only a number, true, false, null, `[…]` and `{…}` are not text. `yaml` also takes them in lines.
    """
    if reading == "text" or text.lstrip().startswith(("{{", "{%")):
        return text
    bare = text if "string" in types else text.strip()
    scalar = read_plain(bare)
    if not isinstance(scalar, str) and type_of(scalar) in types and as_text(scalar) == bare:
        return scalar
    if reading == "yaml":
        return value if isinstance(value := parse_document(text, "line").data, dict | list) else text
    try:
        if text.startswith(("[", "{")) and not comments_in(text):
            return value if type_of(value := parse_document(text, "line").data) in types else text
    except FlowError:
        return text
    return text
