"""The changes that the editor makes to a flow's text."""

from msgspec import Struct

from surefoot.exceptions import BadInputError, FlowError
from surefoot.flow.authoring import yaml_patch
from surefoot.flow.authoring.comments import comments_in
from surefoot.flow.authoring.forms import ONE_ATTEMPT, Field, Form, Schema, step_types
from surefoot.flow.authoring.typed import Reading, read_typed
from surefoot.flow.outline import Entry, has_outline, outline
from surefoot.flow.values import Json

_INITIAL_KEYS: dict[str, Json] = {
    "http": {"url": ""},
    "set": {"value": None},
    "flow": {"flow": ""},
    "wait": {"duration": "1s"},
    "import": {"collection": None, "request": {"url": ""}},
    "export": {"collection": None, "request": {"url": "", "json": "{{ record }}"}},
    "path": {"branches": {"matches": {"when": "{{ true }}", "steps": {}}, "otherwise": {"steps": {}}}},
    "loop": {"range": [1, 3], "steps": {}},
}


class _OfKey(Struct, kw_only=True):
    step: str | None = None  # None for a key of the flow itself
    path: list[str]


class SetKey(_OfKey, tag="set", kw_only=True):
    """Empty text leaves the key out."""

    text: str
    reading: Reading | None = None


class AddKey(_OfKey, tag="addKey", kw_only=True):
    """Adds the group at `path`, or with `name`, one of its entries."""

    name: str | None = None


class RemoveKey(_OfKey, tag="removeKey", kw_only=True):
    pass


class AddStep(Struct, tag="add", rename="camel"):
    name: str
    step_type: str
    block: list[str]
    after: str | None = None


class RemoveStep(Struct, tag="remove"):
    step: str


Change = SetKey | AddKey | RemoveKey | AddStep | RemoveStep


def apply_change(schema: Schema, text: str, change: Change) -> str:
    """Raises BadInputError if the change is refused."""
    if not has_outline(data := yaml_patch.read(text).data):
        raise BadInputError("The steps cannot be read. Fix the YAML first")
    entries = {entry.id: entry for entry in outline(data)}
    if isinstance(change, AddStep):
        if change.name in entries:
            raise BadInputError(f"There is already a step `{change.name}`. Choose another name")
        return _add_step(schema, text, change)
    if change.step is not None and change.step not in entries:
        raise BadInputError(f"There is no step `{change.step}`")
    if isinstance(change, RemoveStep):
        return _remove_step(text, entries[change.step])
    form = Form(schema, text, None if change.step is None else entries[change.step])
    if (field := form.find(change.path)) is None:
        raise BadInputError(f"There is no key `{'.'.join(change.path)}` here")
    if isinstance(change, AddKey):
        return _add_key(field, change.name)
    return _set_key(field, change.text, change.reading) if isinstance(change, SetKey) else _remove_key(field)


def _add_step(schema: Schema, text: str, change: AddStep) -> str:
    """Adds a step with its required keys, for the author to fill in."""
    if (step := step_types(schema).get(kind := change.step_type)) is None:
        raise BadInputError(f"There is no step type `{kind}`")
    keys = {"type": kind} | dict.fromkeys(step["required"][1:]) | _INITIAL_KEYS.get(kind, {})
    return yaml_patch.put(text, (*change.block, change.name), keys, after=change.after)


def _remove_step(text: str, step: Entry) -> str:
    if step.path[:-1] == ("steps",) and len(yaml_patch.read(text).data["steps"]) == 1:
        raise BadInputError("A flow needs a step. Add another before you remove this one")
    return yaml_patch.remove(text, step.path, with_comments=True)


def _add_key(field: Field, name: str | None) -> str:
    text, path = field.form.text, (*field.form.at, *field.path)
    if field.kind != ("group" if name is None else "entries"):
        raise BadInputError(f"Nothing can be added to `{field.name}`")
    if name is None:
        return text if field.is_set else yaml_patch.put(text, path, field.initial)
    if name in (field.value or ()):
        raise BadInputError(f"`{field.name}` already has `{name}`. Choose another name")
    conditional = [one.path[-1] for one in field.fields if field.path == ("branches",) and "when" in one.value]
    return yaml_patch.put(text, (*path, name), field.initial, after=next(reversed(conditional), None))


def _remove_key(field: Field) -> str:
    text, path = field.form.text, (*field.form.at, *field.path)
    is_last_of_retry = field.retry and [one for one in field.retry.fields if one.is_set] == [field]
    return yaml_patch.remove(text, path[:-1] if is_last_of_retry else path)


def _set_key(field: Field, typed: str, reading: Reading | None) -> str:
    text, path = field.form.text, (*field.form.at, *field.path)
    reading = reading if reading and field.is_ambiguous else field.reading
    is_text = field.types[0] == "string" and field.kind != "choice"
    may_be_empty = is_text and (field.is_entry or (field.is_ambiguous and reading == "text"))
    if not (typed if is_text else typed.strip()):
        return yaml_patch.put(text, path, "") if may_be_empty else _remove_key(field)
    if field.retry and field.retry.value is False:
        text = yaml_patch.put(text, path[:-1], ONE_ATTEMPT)
    try:
        value = read_typed(typed, field.types, reading)
    except FlowError as error:
        (problem,) = error.problems
        remedy = "Choose Text to keep it as it is" if field.is_ambiguous else "Put text in quotes to keep it as it is"
        raise BadInputError(f"Line {problem.place.rpartition(':')[2]}: {problem.message}. {remedy}") from None
    if not isinstance(value, dict | list):
        return yaml_patch.put(text, path, value)
    _refuse_cut_text(field, typed)
    return yaml_patch.put(text, path, value, written=typed)


def _refuse_cut_text(field: Field, typed: str) -> None:
    """In `note: order #5`, nobody can tell whether `#5` is meant as a comment."""
    known = {one.text for one in comments_in(field.text)} if isinstance(field.value, dict | list) else set()
    for comment in comments_in(typed):
        if comment.follows_bare_text and comment.text not in known:
            raise BadInputError(f"`{comment.text}` would be a comment. Put the value in quotes, with or without it")
