"""Walks the JSON Schema, so that a new key or type of step cannot be left without a control."""

import json

import pytest

from surefoot.flow.authoring import yaml_patch
from surefoot.flow.authoring.changes import AddKey, RemoveKey, SetKey, apply_change
from surefoot.flow.authoring.forms import Form, step_types
from surefoot.flow.authoring.schema import flow_schema
from surefoot.flow.outline import outline
from surefoot.flow.steps.base import NOT_IN_UNDO

SCHEMA = flow_schema()
FLOW = "steps: {a: {type: stop}}\n"
STARTS = [
    ("a", "steps: {a: {type: loop, steps: {}}}"),
    ("a", "steps: {a: {type: path, branches: {}}}"),
    *(("a", f"steps: {{a: {{type: {name}}}}}") for name in step_types(SCHEMA) if name not in ("loop", "path")),
    ("a", "steps: {a: {type: export, sql: {}}}"),
    (None, FLOW),
    *((None, f"{FLOW}connections: {{c: {{type: {name}}}}}") for name in ("sql", "smtp", "sftp", "s3")),
]
SAMPLES = {"string": ("a #b", "a #b"), "number": ("7", 7), "array": ("- 1", [1]), "object": ("a: 1", {"a": 1})}


def form_of(step, text):
    return Form(SCHEMA, text, step and outline(yaml_patch.read(text).data)[0])


def models_in(definition):
    if "$ref" in definition:
        model = SCHEMA["$defs"][definition["$ref"].rpartition("/")[2]]
        return [model] if "properties" in model else []
    inner = [*definition.get("anyOf", ()), definition.get("additionalProperties")]
    return [model for one in inner if isinstance(one, dict) for model in models_in(one)]


def walk(step, text, model, path, found):
    """Notes a field for each key of the model, and adds its groups and entries to go on inside them."""
    form = form_of(step, text)
    for key, definition in model["properties"].items():
        if (field := form.find((*path, key))) is None:
            continue
        found.setdefault((model["title"], key), (field, definition))
        models = models_in(definition) if field.kind in ("group", "entries") else []
        inner = models[-1 if "sql: {}" in text else 0] if models else None
        if inner and any((inner["title"], one) not in found for one in keys_of(inner)):
            name = None if field.kind == "group" else "c"
            change = AddKey(step=step, path=[*path, key], name=name)
            opened = text if name and field.fields else apply_change(SCHEMA, text, change)
            walk(step, opened, inner, (*path, key, name) if name else (*path, key), found)


def keys_of(model):
    """The keys that need a control. A step's model that is a part of another step refuses those of a whole step."""
    if model in step_types(SCHEMA).values():
        return model["properties"].keys() - {"type"}
    if "needs" in model["properties"]:
        return model["properties"].keys() - {"type", "description", *NOT_IN_UNDO}
    return model["properties"].keys() - ({"steps", "flow_files"} if model is SCHEMA else set())


@pytest.fixture(scope="module")
def fields():
    found = {}
    for step, text in STARTS:
        walk(step, text, step_types(SCHEMA)[form_of(step, text).step.type] if step else SCHEMA, (), found)
    return found


def test_every_key_of_the_schema_has_a_field(fields):
    models = [model for model in (SCHEMA, *SCHEMA["$defs"].values()) if "properties" in model]
    keys = {(model["title"], key) for model in models for key in keys_of(model)}
    assert {title for title, _ in keys - fields.keys()} == {"FailureRule"}  # a list of these is one field of YAML


def test_every_field_has_help(fields):
    assert [key for key, (field, _) in fields.items() if not field.description] == []


def test_every_field_sets_and_clears_its_key(fields):
    alike = {json.dumps([one.get(part) for part in ("type", "anyOf", "$ref", "enum")]): f for f, one in fields.values()}
    for field in (field for field in alike.values() if field.kind != "steps"):
        key = {"step": field.form.step and field.form.step.id, "path": list(field.path)}
        if field.kind == "group":
            meant, change, clearing = field.value or field.initial, AddKey(**key), RemoveKey(**key)
        else:
            text, meant = sample_for(field)
            change, clearing = SetKey(**key, text=text), SetKey(**key, text="")
        changed, path = apply_change(SCHEMA, field.form.text, change), (*field.form.at, *field.path)
        assert yaml_patch.value_at(yaml_patch.read(changed).data, path) == meant, field.name
        cleared = apply_change(SCHEMA, changed, clearing)
        assert yaml_patch.value_at(yaml_patch.read(cleared).data, path, "absent") == "absent", field.name


def sample_for(field):
    if not field.choices:
        return SAMPLES[field.types[0]]
    word = field.choices[0]
    return (f"[{word}]", [word]) if field.kind == "choices" else (word, word == "true" or word)


def test_no_new_step_shows_a_wall_of_fields():
    assert max(sum(field.is_prominent for field in form_of(*start).fields) for start in STARTS) <= 8


def test_an_undo_has_the_keys_of_its_type():
    form = form_of("a", "steps: {a: {type: http, undo: {type: sql, url: x}}}")
    assert form.find(["undo", "query"]).is_required
    assert "does not belong" in form.find(["undo", "url"]).description
    assert form.find(["undo", "when"]) is None
