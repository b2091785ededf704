"""Builds a step's form from the JSON Schema, and applies a change of a form field to the flow's YAML."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from surefoot.exceptions import BadInputError, FlowError
from surefoot.flow.authoring import yaml_patch
from surefoot.flow.document import parse_document
from surefoot.flow.expressions import has_expression
from surefoot.flow.outline import Entry
from surefoot.flow.times import format_duration
from surefoot.flow.values import Json, KeyPath, as_text

Schema: TypeAlias = dict[str, Any]
_HIDDEN = ("type", "steps", "retry")  # `type` is fixed, `steps` is in the graph, and `retry` has its own form
_PROMINENT = ("url", "method", "connection", "collection", "search", "items", "flow", "input", "message", "fail")
_SENDERS = ("upload", "sql", "request")
_ONE_ATTEMPT = {"max_attempts": 1}
_INITIAL_KEYS: dict[str, Json] = {
    "http": {"url": ""},
    "set": {"value": None},
    "flow": {"flow": ""},
    "wait": {"duration": "1s"},
    "export": {"collection": "", "request": {"url": "", "json": "{{ record }}"}},
    "path": {"branches": {"matches": {"when": "{{ true }}", "steps": {}}, "otherwise": {"steps": {}}}},
    "loop": {"range": [1, 3], "steps": {}},
}


@dataclass(frozen=True)
class Field:
    path: tuple[str, ...]  # within the step
    kind: Literal["choice", "text", "scalar", "yaml"]
    description: str
    choices: list[str]
    default: str
    is_required: bool
    text: str  # empty when the key is left out

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def is_retry_field(self) -> bool:
        return "retry" in self.path

    @property
    def is_prominent(self) -> bool:
        return bool(self.text) or self.is_required or self.path[-1] in _PROMINENT


def step_types(schema: Schema) -> dict[str, Schema]:
    steps = (_resolved(schema, one) for one in schema["$defs"]["Step"]["oneOf"])
    return {step["properties"]["type"].get("const") or step["properties"]["type"]["default"]: step for step in steps}


def fields_of(schema: Schema, text: str, entry: Entry) -> list[Field]:
    """Returns fields for the step's own keys, for an export's request, and for `retry`."""
    if (step := step_types(schema).get(entry.type)) is None:
        return []
    found, within = _fields(schema, step, text, entry, ()), tuple[str, ...]()
    if entry.type == "export":
        within = (next((key for key in _SENDERS if key in entry.written), "request"),)
        step = _alternatives(schema, step["properties"][within[0]])[0]
        found = [one for one in found if one.name not in _SENDERS]
        inner = _fields(schema, step, text, entry, within)
        of_whole_step = ("description", "needs", "on_error", "when", "disabled", "undo")
        found += (one for one in inner if one.path[1] not in of_whole_step)
    if retry := step["properties"].get("retry"):
        found += _fields(schema, _alternatives(schema, retry)[0], text, entry, (*within, "retry"))
    return found


def _fields(schema: Schema, model: Schema, text: str, entry: Entry, within: tuple[str, ...]) -> list[Field]:
    written = yaml_patch.value_at(entry.written, within)
    written = _ONE_ATTEMPT if written is False else written if isinstance(written, dict) else {}
    spelled, found = yaml_patch.snippets(text, (*entry.path, *within), written), []
    for key, definition in model["properties"].items():
        if key in _HIDDEN:
            continue
        alternatives, value, default = _alternatives(schema, definition), written.get(key), definition.get("default")
        types = {
            kind
            for one in alternatives
            for kind in (one["type"] if isinstance(one.get("type"), list) else [one.get("type")])
        }
        choices = list({word.lower(): word for word in reversed(alternatives[0].get("enum", []))}.values())[::-1]
        choices = ["true", "false"] if types == {"boolean"} else choices
        choices = [] if has_expression(value) else choices  # a menu could neither show nor edit it
        kind: Literal["choice", "text", "scalar", "yaml"] = "yaml"
        if not types & {"object", "array", None}:
            kind = "choice" if choices else "text" if "string" in types and "boolean" not in types else "scalar"
        is_bare = kind != "yaml" or (isinstance(value, str) and value.startswith("{{"))
        shown = "" if value is None else as_text(value) if is_bare else spelled[key]
        if kind == "text" and isinstance(default, float):  # only a duration is text with a numeric default
            default = format_duration(default)
        found.append(
            Field(
                path=(*within, key),
                kind=kind,
                description=definition.get("description") or alternatives[0].get("description", ""),
                choices=choices,
                default="" if default is None else as_text(default),
                is_required=key in model.get("required", ()),
                text=next((word for word in choices if word.lower() == shown.lower()), shown),
            )
        )
    return found


def _resolved(schema: Schema, shape: Schema) -> Schema:
    found: Schema = schema["$defs"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
    return found


def _alternatives(schema: Schema, definition: Schema) -> list[Schema]:
    shapes = definition.get("anyOf", [definition])
    return [_resolved(schema, one) for one in shapes if one.get("type") != "null"] or [{}]


def fill(text: str, entry: Entry, field: Field, entered: str) -> str:
    """Writes a form field's text into the YAML. An empty field removes its key."""
    path, around = (*entry.path, *field.path), yaml_patch.value_at(entry.written, field.path[:-1])
    if around is False:
        text, around = yaml_patch.put(text, path[:-1], _ONE_ATTEMPT), _ONE_ATTEMPT
    if not entered.strip():
        is_last = len(field.path) > 1 and isinstance(around, dict) and list(around) == [path[-1]]
        return yaml_patch.remove(text, path[:-1] if is_last else path)
    if field.kind == "text" or entered.startswith("{{"):
        return yaml_patch.put(text, path, entered)
    try:
        return yaml_patch.put(text, path, parse_document(entered, "line").data, written=entered)
    except FlowError as error:
        raise BadInputError(f"{field.name}: {error}") from None


def add_step(schema: Schema, text: str, block: KeyPath, name: str, step_type: str, after: str | None) -> str:
    """Adds a step with its required keys, for the author to fill in."""
    if (step := step_types(schema).get(step_type)) is None:
        raise BadInputError(f"There is no step type `{step_type}`")
    keys = {"type": step_type} | dict.fromkeys(step["required"][1:]) | _INITIAL_KEYS.get(step_type, {})
    return yaml_patch.put(text, (*block, name), keys, after=after)
