import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.exceptions import BadInputError
from surefoot.flow.authoring import yaml_patch
from surefoot.flow.authoring.comments import comments_in
from surefoot.flow.document import parse_document

TEXT = """\
# Sends orders. 🙂
name:   orders
steps:
    # About a.
    a:
        type: http   # about the type
        url: 'http://x/'
        json: {zip: 01234, rate: 1.10, on: 2026-01-31}
        body: |
            # not a comment
            two

        description:
        query:
        - 1  # one
        - 2

    b: {type: http, url: "http://y/", retry: false,
        headers: {}}
    c:
        type: set
        value: 1"""
COMMENTS = ["# About a.", "# Sends orders. 🙂", "# about the type", "# one"]


def data(text):
    return parse_document(text, "flow").data


def comments(text):
    return sorted(comment.text for comment in comments_in(text))


def paths(value, at=()):
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield from [(*at, key), *paths(inner, (*at, key))]


@pytest.mark.parametrize(
    ("path", "value", "old", "new"),
    [
        (("a", "type"), "set", "http   #", "set   #"),
        (("a", "json", "zip"), "true", "01234", '"true"'),
        (("a", "description"), "x", "description:", "description: x"),
        (("a", "on_error"), "skip", "- 2\n", "- 2\n        on_error: skip\n"),
        (("b", "disabled"), True, "{}}", "{}, disabled: true}"),
        (("b", "headers", "A"), "1, 2", "{}}", '{"A":"1, 2"}}'),
        (("c", "retry", "max_attempts"), 2, "value: 1", "value: 1\n        retry:\n          max_attempts: 2"),
    ],
)
def test_a_change_touches_nothing_else(path, value, old, new):
    assert yaml_patch.put(TEXT, ("steps", *path), value) == TEXT.replace(old, new)


@settings(max_examples=60)
@given(
    st.sampled_from(list(paths(data(TEXT)))),
    st.sampled_from([(), ("new",)]),
    st.recursive(
        st.sampled_from([None, 1, "", "no", "01", "a: b", "# x", "x\ny\n", " x", "{{ a }}", "'\"", "é, ]"]),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["k", "<<", "1"]), inner),
        max_leaves=4,
    ),
)
def test_any_value_can_be_put_anywhere(path, deeper, value):
    changed = yaml_patch.put(TEXT, path + deeper, value)
    assert yaml_patch.value_at(data(changed), path + deeper, "absent") == value
    assert changed.startswith("# Sends orders. 🙂\n")
    assert comments(changed) == COMMENTS


def test_any_key_can_be_removed_and_leaves_every_comment():
    for path in paths(data(TEXT)):
        changed = yaml_patch.remove(TEXT, path)
        assert set(paths(data(changed))) == {other for other in paths(data(TEXT)) if other[: len(path)] != path}
        assert comments(changed) == COMMENTS


def test_a_step_takes_only_its_own_comments():
    assert comments(yaml_patch.remove(TEXT, ("steps", "a"), with_comments=True)) == ["# Sends orders. 🙂"]
    assert yaml_patch.remove(TEXT, ("steps", "b"), with_comments=True) == re.sub(r"    b: .*\n.*\n", "", TEXT)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "in:  # a\n  # b\n\n  # own\n  x:  # own\n    k: 1\n    # own\n  # c\nz: 1",
            "in: {}  # a\n  # b\n\n  # c\nz: 1",
        ),
        ("in:\n# a\n  x: 1", "in: {}\n# a\n"),
        ("in:\n  w: |\n    # text\n  x: 1\n", "in:\n  w: |\n    # text\n"),
        ("in:\n  w: 1 # a\n  x: 1\n", "in:\n  w: 1 # a\n"),
        ("in: {x: 1} # a\n", "in: {} # a\n"),
        ("in: {x: 1,\n  # a\n  y: 2}\n", "# a\nin: {y: 2}\n"),
    ],
)
def test_the_comments_around_a_removed_step_stay(before, after):
    assert yaml_patch.remove(before, ("in", "x"), with_comments=True) == after


def test_a_comment_stays_by_a_key_whose_value_grows():
    assert yaml_patch.put("in: {}  # a\n", ("in", "x"), 1) == "in:  # a\n  x: 1\n"


def test_an_alias_is_written_out_but_what_others_share_is_not_changed():
    text = "steps:\n  a: &a {type: stop}\n  b: *a\n"
    assert data(yaml_patch.put(text, ("steps", "b", "fail"), "x"))["steps"] == {
        "a": {"type": "stop"},
        "b": {"type": "stop", "fail": "x"},
    }
    with pytest.raises(BadInputError, match="anchor"):
        yaml_patch.put(text, ("steps", "a", "fail"), "x")
