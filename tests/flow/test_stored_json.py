"""Reading the parts of a large value."""

import pytest

from surefoot.flow import stored_json, values
from surefoot.flow.expressions import compile_template
from surefoot.flow.stored_json import ONE_BY_ONE, StoredJson, StoredList

DATA = b"""{"items":[{"id":1,"price":1.10,"tags":["aaaaaaaaaa","bbbbbbbbbb"]},{"id":2},null],"pages":3,
"by":{"7":{"name":"a name that is rather long"},"x":1},"text":"a text that is rather long too"}"""


@pytest.fixture(autouse=True)
def little_is_large(monkeypatch):
    monkeypatch.setattr(stored_json, "LARGE_BYTES", 20)


@pytest.mark.parametrize(
    "expression",
    [
        "v",
        "v.pages",
        "v.items",
        "v.items[0].price",
        "v.items[n - 1].tags[n]",
        "v.items[-1]",
        "v.items[9] | default('none')",
        "v.items[1:]",
        "v.items[:2][0].tags",
        "v.items | length",
        "[v.items | length, v.items[0] | length, v.items]",
        "v.items[0].tags | count",
        "v.by[7].name",
        "v.by[n + 6]",
        "v.by | length",
        "v['it' ~ 'ems']",
        "v.text[:3]",
        "v.text | length",
        "v.other is defined",
    ],
)
def test_an_expression_gives_the_same_as_on_the_whole_value(expression):
    template = compile_template(f"{{{{ {expression} }}}}")
    paths = [read.path[1:] + (ONE_BY_ONE,) * read.is_counted for read in template.reads if read.path[0] == "v"]
    whole, part = (template.evaluate({"v": v, "n": 1}) for v in (values.load(DATA), StoredJson(DATA).read(paths)))
    assert values.dump(part) == values.dump(whole)


def test_large_members_that_are_not_read_are_not_decoded():
    assert StoredJson(DATA).read([("pages",)]) == {"pages": 3}


def test_a_list_that_is_gone_through_is_decoded_an_item_at_a_time():
    items = StoredJson(DATA).read([("items", ONE_BY_ONE)])["items"]
    assert isinstance(items, StoredList)
    assert list(items) == values.load(DATA)["items"]


def test_reading_the_same_paths_again_decodes_nothing():
    stored = StoredJson(DATA)
    assert stored.read([("items",), ("pages",)]) is stored.read([("pages",), ("items",)])
