import pytest

from surefoot.exceptions import BadInputError
from surefoot.flow.authoring import yaml_patch
from surefoot.flow.authoring.changes import AddKey, RemoveKey, SetKey, apply_change
from surefoot.flow.authoring.forms import Form
from surefoot.flow.authoring.schema import flow_schema
from surefoot.flow.outline import outline

SCHEMA = flow_schema()
TEXT = """\
name: test
inputs: {retry: {type: text}}
steps:
  get:
    type: http
    url: /a  # the old address
    retry: false
    headers: {X-Note: a}
    json:
      - 1  # one
      - 2
  keep: {type: set, value: 1}
  mail: {type: email, to: a}
  fork: {type: path, branches: {big: {when: true}, other: {}}}
"""
AWKWARD = [
    *("Order #5", "# first", "note: urgent", "*star", "&and", "!not", "no", "~", "007", "- a", "[a] b", "[a] #b", "{a"),
    *(
        "'quoted'",
        '"q" #',
        " padded ",
        " ",
        "\t",
        "a: 1\nb: 2",
        "two\n\n",
        "| x",
        "%",
        "@a",
        "---",
        "True",
        "{{ a }} #",
    ),
]


def typed(step, name, text, reading=None):
    return apply_change(SCHEMA, TEXT, SetKey(step=step, path=name.split("."), text=text, reading=reading))


def value(text, step, name):
    return yaml_patch.value_at(yaml_patch.read(text).data, ("steps", step, *name.split(".")), "absent")


def field(text, step, name):
    entry = next(entry for entry in outline(yaml_patch.read(text).data) if entry.id == step)
    return Form(SCHEMA, text, entry).find(name.split("."))


@pytest.mark.parametrize(
    ("step", "name"), [("keep", "value"), ("get", "url"), ("get", "headers.X-Note"), ("mail", "to")]
)
def test_text_arrives_and_is_shown_exactly(step, name):
    for text in AWKWARD:
        changed = typed(step, name, text)
        assert value(changed, step, name) == text
        assert field(changed, step, name).text == text
        assert "# the old address" in changed


@pytest.mark.parametrize(
    ("text", "reading", "meant"),
    [
        ("42", "auto", 42),
        ("false", "auto", False),
        ("[1, a]", "auto", [1, "a"]),
        ("{a: 1}", "auto", {"a": 1}),
        ("42", "text", "42"),
        ("[1]", "text", "[1]"),
        ("", "text", ""),
        ("a: 1\nb: [2]", "yaml", {"a": 1, "b": [2]}),
    ],
)
def test_other_values_can_be_given_and_are_shown_with_their_reading(text, reading, meant):
    changed = typed("keep", "value", text, reading)
    assert value(changed, "keep", "value") == meant
    shown = field(changed, "keep", "value")
    assert value(typed("keep", "value", shown.text, shown.reading), "keep", "value") == meant


@pytest.mark.parametrize(
    ("text", "reason"), [("{a: ", "Line 1: this is not valid YAML"), ("a: order #5", "`#5` would be")]
)
def test_yaml_that_is_broken_or_would_cut_text_is_refused(text, reason):
    with pytest.raises(BadInputError, match=reason):
        typed("get", "headers", text)


def test_a_structure_keeps_the_comments_that_its_field_shows():
    assert "- 1  # one\n      - 3" in typed("get", "json", field(TEXT, "get", "json").text.replace("2", "3"))


def test_emptying_a_field_keeps_its_comments():
    assert "# one" in typed("get", "json", "")


def test_a_key_is_added_to_what_no_retry_stands_for():
    assert value(typed("get", "retry.backoff", "fixed"), "get", "retry") == {"max_attempts": 1, "backoff": "fixed"}


def test_emptying_the_last_key_of_a_retry_removes_it_but_not_an_input_of_that_name():
    assert value(typed("get", "retry.max_attempts", ""), "get", "retry") == "absent"
    assert "inputs: {retry: {}}" in apply_change(SCHEMA, TEXT, RemoveKey(path=["inputs", "retry", "type"]))


def test_a_new_branch_goes_before_the_one_without_a_condition():
    changed = apply_change(SCHEMA, TEXT, AddKey(step="fork", path=["branches"], name="small"))
    assert list(value(changed, "fork", "branches")) == ["big", "small", "other"]


def test_a_name_that_is_taken_is_refused():
    with pytest.raises(BadInputError, match="already has `X-Note`"):
        apply_change(SCHEMA, TEXT, AddKey(step="get", path=["headers"], name="X-Note"))
