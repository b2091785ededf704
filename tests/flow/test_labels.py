import json

import pytest
from markdown_it import MarkdownIt

from surefoot.flow.labels import details, summary


@pytest.mark.parametrize("name", ["order-sync v1.2", "ship_order", "each[3]/ship", "Bestellungen prüfen"])
def test_a_usual_name_is_left_as_it_is(name):
    assert summary(name) == name


@pytest.mark.parametrize(
    "name",
    ["__init__", "_a_ b", "1. first", "- a", "# a", "[a](b)", "![a](b)", "<b>", "`a`", "&amp;", "~~a~~", "a\\*b*"],
)
def test_a_name_is_shown_as_text(name):
    (inline,) = MarkdownIt().enable("strikethrough").parse(summary(name))[1:-1]
    assert [(token.type, token.content) for token in inline.children] == [("text", name)]


@pytest.mark.parametrize("letter", "a_注𠀀")
def test_a_long_summary_fits_temporals_limit_and_keeps_its_end(letter):
    shown = summary(letter * 300, "ship")
    assert len(json.dumps(shown)) <= 200
    assert shown.endswith(" / ship")


def test_details_leave_out_what_is_unknown():
    assert details(flow="_a", parent_run="7", step=None) == "- Flow: \\_a\n- Parent run: 7"
