import pytest

from surefoot.server.console.inputs import fields_of


@pytest.mark.parametrize(
    ("written", "control"),
    [
        (None, "text"),
        ({"type": ["not", "valid"], "choices": 3}, "text"),
        ({"type": "Number"}, "number"),
        ({"type": "date"}, "date"),
        ({"type": "object"}, "json"),
        ({"type": "boolean"}, "select"),
        ({"type": "boolean", "default": False}, "checkbox"),
        ({"type": "integer", "choices": [1, 2]}, "select"),
        ({"type": "list", "choices": ["a"]}, "checkboxes"),
    ],
)
def test_an_input_gets_the_control_for_its_type(written, control):
    assert fields_of({"a": written})[0].control == control
