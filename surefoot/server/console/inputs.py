"""Chooses a control for each input that a flow declares. The flow may be a draft, so nothing is taken to be valid."""

from typing import NamedTuple

from surefoot.flow import values
from surefoot.flow.values import Json

_CONTROLS = {"number": "number", "integer": "integer", "date": "date", "list": "json", "object": "json"}
_EXAMPLES = {"list": '["a", "b"]', "object": '{"a": 1}'}


class Option(NamedTuple):
    label: str
    json: str
    is_default: bool


class Field(NamedTuple):
    name: str
    control: str
    options: list[Option]
    default: Json
    placeholder: str
    is_required: bool
    description: str


def fields_of(inputs: dict[str, Json]) -> list[Field]:
    return [_field(name, written if isinstance(written, dict) else {}) for name, written in inputs.items()]


def _field(name: str, written: dict[str, Json]) -> Field:
    kind, default, choices = str(written.get("type")).lower(), written.get("default"), written.get("choices")
    if isinstance(choices, list):
        control = "checkboxes" if kind == "list" else "select"
    elif kind == "boolean":  # a checkbox cannot be left open, so it needs a default
        control, choices = "checkbox" if isinstance(default, bool) else "select", [True, False]
    else:
        control, choices = _CONTROLS.get(kind, "text"), []
    ticked = default if control == "checkboxes" and isinstance(default, list) else []
    return Field(
        name=name,
        control=control,
        options=[Option(values.as_text(one), values.dump_text(one), one in ticked) for one in choices],
        default=default,
        placeholder=_EXAMPLES.get(kind, "") if default is None else values.as_text(values.excerpt(default, 120)),
        is_required=bool(written.get("required")) and default is None,
        description=str(written.get("description") or ""),
    )
