import pytest

from surefoot.flow import mailboxes
from surefoot.flow.expressions import compile_template


def read(field, value=None):
    return [tuple(one) for one in mailboxes.of_text(compile_template(field).pieces({"v": value}))]


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("a@x.test, B <b@X.test>", None, [("", "a@x.test"), ("B", "b@x.test")]),
        ('"Doe, Jo" <a@x.test>', None, [("Doe, Jo", "a@x.test")]),
        ("{{ v }} <a@x.test>", "Doe, Jo", [("Doe, Jo", "a@x.test")]),
        ("{{ v }} <a@x.test>", "E <e@y.test>, F", [("E <e@y.test>, F", "a@x.test")]),
        ('"{{ v }}" <a@x.test>', "Doe, Jo", [("Doe, Jo", "a@x.test")]),
        ("{{ v }} <a@x.test>", "Jo\r\nBcc: e@y.test", [("Jo Bcc: e@y.test", "a@x.test")]),
        ("{{ v }}", "Doe, Jo <a@x.test>", [("Doe, Jo", "a@x.test")]),
        ("{{ v }}", "a@straße.test", [("", "a@xn--strae-oqa.test")]),
        ("{% for one in v %}{{ one }},{% endfor %}", ["a@x.test", "b@x.test"], [("", "a@x.test"), ("", "b@x.test")]),
    ],
)
def test_only_the_author_separates_recipients(field, value, expected):
    assert read(field, value) == expected


@pytest.mark.parametrize("field", ["{{ v }}", "Jo <{{ v }}>"])
@pytest.mark.parametrize(
    "value",
    [
        "a@x.test, b@x.test",
        "a@x.test, B <b@x.test>",
        "A <a@x.test> <b@x.test>",
        "a@x.test\nBcc: b@x.test",
        "a",
        "a@",
        "@x",
    ],
)
def test_a_value_that_is_not_one_address_is_refused(field, value):
    with pytest.raises(ValueError, match="address"):
        read(field, value)
