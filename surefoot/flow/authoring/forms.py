"""Builds the form of a step, or of the flow's own keys, from the JSON Schema."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from surefoot.flow.authoring import yaml_patch
from surefoot.flow.authoring.typed import ANY_TYPE, Reading, read_typed, type_of
from surefoot.flow.outline import Entry
from surefoot.flow.steps.base import NOT_IN_UNDO
from surefoot.flow.steps.connection import foreign_keys
from surefoot.flow.times import format_duration
from surefoot.flow.values import Json, KeyPath, as_text, kind_of

Schema: TypeAlias = dict[str, Any]
Kind: TypeAlias = Literal["text", "value", "choice", "choices", "group", "entries", "steps"]
ONE_ATTEMPT = {"max_attempts": 1}  # what `retry: false` stands for
_PROMINENT = {
    *("type", "url", "method", "connection", "collection", "search", "input", "message", "fail", "reject", "notify"),
    *("to", "subject", "text", "where", "max_attempts", "initial_interval", "backoff"),
}
_PROMINENT_OF_TYPE = {
    "import": {"key"},
    "loop": {"items"},
    "upload": {"content", "items"},
    "llm": {"provider", "api_key"},
    **{name: {"webhook_url"} for name in ("slack", "discord")},
}
_PROMINENT_IN = {
    "connections": {"base_url", "host", "bucket", "username", "password"},
    "branches": {"when", "steps"},
    "concurrency": {"key", "limit"},
}
_COMMON = {"description", "effect", "retry", *NOT_IN_UNDO}  # these come after the keys of the step's own type
_UNKNOWN = {"description": "This key does not belong here. Empty it to remove it."}


@dataclass(eq=False)
class Field:
    """A `group` has the keys of a model as its `fields`, and `entries` has keys that the author names."""

    form: "Form" = field(repr=False)
    path: tuple[str, ...]  # within the step, or the flow
    kind: Kind
    types: tuple[str, ...]  # of JSON. The first is the usual one
    description: str
    default: str
    value: Json
    is_set: bool
    is_required: bool = False
    is_entry: bool = False
    choices: list[str] = field(default_factory=list)
    takes_expression: bool = False  # besides its choices
    fields: "list[Field]" = field(default_factory=list)
    initial: Json = None  # what is written when a group is added, or one of the entries

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def is_prominent(self) -> bool:
        of_type = _PROMINENT_OF_TYPE.get(self.form.step.type if self.form.step else "", set())
        usual = _PROMINENT | (_PROMINENT_IN.get(self.path[0], set()) if self.path[1:] else of_type)
        return self.is_set or self.is_required or self.path[-1] in usual or self.path == self.form.retry_path

    @cached_property
    def text(self) -> str:
        if isinstance(self.value, dict | list):
            return yaml_patch.snippet(self.form.text, (*self.form.at, *self.path))
        shown = "" if self.value is None else as_text(self.value)
        return next((word for word in self.choices if word.lower() == shown.lower()), shown)

    @property
    def is_ambiguous(self) -> bool:
        """Whether the same characters could be meant as text or as another value, so that the author may choose."""
        return self.kind == "value" and self.types[0] == "string" and "array" in self.types

    @property
    def reading(self) -> Reading:
        """A reading by which `text` stands for the value."""
        if self.kind == "text":
            return "text"
        if self.types[0] in ("array", "object") or (self.path[-1] == "json" and self.value is None):
            return "yaml"
        if self.value == "":  # an empty field would otherwise leave its key out, unless it is an entry
            return "auto" if self.is_entry else "text"
        if self.value is None or read_typed(self.text, self.types, "auto") == self.value:
            return "auto"
        return "text" if isinstance(self.value, str) else "yaml"

    @property
    def retry(self) -> "Field | None":
        """The `retry` that it is a key of."""
        parent = self.form.find(self.path[:-1])
        return parent if parent and parent.path[-1] == "retry" and not parent.is_entry else None

    @property
    def held(self) -> str:
        """What kind of value it holds, in words."""
        return kind_of(self.value)


class Form:
    """The fields of one step of a draft, or with no step, of the flow itself."""

    def __init__(self, schema: Schema, text: str, step: Entry | None = None) -> None:
        self.schema, self.text, self.step = schema, text, step
        self.at: KeyPath = step.path if step else ()
        self._written = written = step.written if step else yaml_patch.read(text).data
        model = step_types(schema).get(step.type) if step else schema
        self.fields = self._of_model(model, written, (), {"type"} if step else {"steps", "flow_files"}) if model else []

    @cached_property
    def retry_path(self) -> tuple[str, ...]:
        """Where the step's retries are set: an export's are in its sender, and an import's may be in its request."""
        sender = next((key for key in ("upload", "sql", "request") if isinstance(self._written.get(key), dict)), None)
        is_inside = self.step and sender and (self.step.type == "export" or "retry" in self._written[sender])
        return (sender, "retry") if sender and is_inside else ("retry",)

    def find(self, path: Iterable[str]) -> Field | None:
        wanted = tuple(path)
        return next((one for one in _flattened(self.fields) if one.path == wanted), None)

    def _of_model(self, model: Schema, written: Json, at: tuple[str, ...], left_out: Iterable[str] = ()) -> list[Field]:
        """Offers the keys that fit here, and shows any other that is written, so that it can be removed."""
        unfit = foreign_keys(written.get("type")) if model.get("title") == "Connection" else set()
        if at and "needs" in model["properties"]:  # a step's model, as a part of another step
            unfit = {"type", "description", *NOT_IN_UNDO}
        definitions = {key: one for key, one in model["properties"].items() if key in written or key not in unfit}
        definitions |= {key: _UNKNOWN for key in written if key not in definitions}
        fields = [self._field(one, written, (*at, key)) for key, one in definitions.items() if key not in left_out]
        for one in fields:
            one.is_required = one.path[-1] in model.get("required", ())
        return sorted(fields, key=lambda one: "needs" in model["properties"] and one.path[-1] in _COMMON)

    def _field(self, definition: Schema, around: Json, path: tuple[str, ...]) -> Field:
        shapes, value = self._shapes(definition), around.get(path[-1])
        shape = next((one for one in shapes if _goes_with(one, around, value)), shapes[0])
        types = _types(shapes if "properties" not in shape and "enum" not in shape else [shape])
        default, is_text = definition.get("default"), set(types) == {"string"}
        if is_text and isinstance(default, float):  # only a duration is text with a numeric default
            default = format_duration(default)
        one = Field(
            self,
            path,
            kind="text" if is_text else "value",
            types=types,
            description=definition.get("description") or shape.get("description", ""),
            default="" if default is None else as_text(default),
            value=value,
            is_set=path[-1] in around,
        )
        if "properties" in shape or "oneOf" in shape:
            self._make_group(one, shape)
        elif types[0] == "object" and isinstance(value, dict | None):
            self._make_entries(one, shape.get("additionalProperties", {}))
        elif "items" in shape and (words := _words(self._shapes(shape["items"])[0])):
            given = value if isinstance(value, list) else [] if value is None else [value]
            if all(as_text(word).lower() in words for word in given):
                one.kind, one.choices, one.value = "choices", words, [word.lower() for word in given]
        else:
            words = ["true", "false"] if types == ("boolean",) else _words(shape)
            if words and (value is None or as_text(value).lower() in map(str.lower, words)):  # a menu shows no other
                one.kind, one.choices = "choice", words
                one.takes_expression = any("pattern" in other for other in shapes)
        return one

    def _make_group(self, group: Field, shape: Schema) -> None:
        written = {} if group.value is True or group.value is None else group.value
        if written is False:
            written, group.is_set = (ONE_ATTEMPT, True) if group.path[-1] == "retry" else ({}, False)
        if not isinstance(written, dict):
            return
        group.kind, group.initial = "group", {"type": "http"} if "oneOf" in shape else {}
        if "properties" in shape and (group.is_set or group.path[-1] == "retry"):
            group.fields = self._of_model(shape, written, group.path)
        elif group.is_set:  # an undo, whose keys follow from its type
            models = {name: one for name, one in step_types(self.schema).items() if _can_be_undo(name, one)}
            choice = {"type": "string", "enum": list(models), "description": "The kind of call that takes it back."}
            group.fields = [self._field(choice, written, (*group.path, "type"))]
            group.fields[0].is_required = True
            if model := models.get(str(written.get("type")).lower()):
                group.fields += self._of_model(model, written, group.path, {"type"})

    def _make_entries(self, entries: Field, definition: Schema | bool) -> None:
        definition, written = definition if isinstance(definition, dict) else {}, entries.value or {}
        if "oneOf" in (shape := self._shapes(definition)[0]):
            entries.kind = "steps"
            return
        entries.kind, entries.initial = "entries", {} if "properties" in shape else next(iter(_words(shape)), "")
        entries.fields = [self._field(definition, written, (*entries.path, key)) for key in written]
        for one in entries.fields:
            one.is_entry = True

    def _shapes(self, definition: Schema) -> list[Schema]:
        """The alternatives that a key's schema allows, other than null."""
        if "anyOf" not in definition:
            return [_resolved(self.schema, definition)]
        return [shape for one in definition["anyOf"] if one.get("type") != "null" for shape in self._shapes(one)]


def step_types(schema: Schema) -> dict[str, Schema]:
    steps = (_resolved(schema, one) for one in schema["$defs"]["Step"]["oneOf"])
    return {step["properties"]["type"].get("const") or step["properties"]["type"]["default"]: step for step in steps}


def _resolved(schema: Schema, shape: Schema) -> Schema:
    found: Schema = schema["$defs"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape
    return found


def _goes_with(shape: Schema, around: Json, value: Json) -> bool:
    """Beside `sql`, an export's `update` is a statement. For SMTP, a connection's `tls` is a word."""
    if "enum" in shape:
        return type_of(value) == "string" or around.get("type") == "smtp"
    return shape.get("properties", {}).get("type", {}).get("const") == "sql" and "sql" in around


def _types(shapes: list[Schema]) -> tuple[str, ...]:
    listed = [one.get("type", list(ANY_TYPE)) for one in shapes]
    if listed == [["string", "number"]]:  # text, which a file may leave unquoted if it looks like a number
        return ("string",)
    types = (kind for one in listed for kind in (one if isinstance(one, list) else [one]))
    return tuple(dict.fromkeys("number" if kind == "integer" else kind for kind in types))


def _words(shape: Schema) -> list[str]:
    """The schema has each word in several letter cases, of which the first is the usual one."""
    words: dict[str, str] = {}
    for word in shape.get("enum", ()):
        words.setdefault(word.lower(), word)
    return list(words.values())


def _can_be_undo(name: str, model: Schema) -> bool:
    return name == "set_value" or ("effect" in model["properties"] and name != "import")


def _flattened(fields: list[Field]) -> Iterator[Field]:
    for one in fields:
        yield one
        yield from _flattened(one.fields)
