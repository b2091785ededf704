import pytest

from surefoot.flow.tables import ReadOptions
from surefoot.flow.values import dump_text
from surefoot.formats import FormatError
from surefoot.formats.cell_types import DateCell, converters_of


def convert(cell, kind, decimal=None):
    return converters_of(ReadOptions(types={"a": kind}, decimal=decimal))["a"](cell)


@pytest.mark.parametrize(
    ("decimal", "cell", "json"),
    [
        (",", "1.234,50", "1234.50"),
        (",", "1.234", "1234"),
        (",", " -1\u00a0234\u00a0567,5 ", "-1234567.5"),
        (",", "1.234,50-", "-1234.50"),
        (",", "\u2212,5", "-0.5"),
        (",", "1,5E+03", "1.5e3"),
        (",", 1.234, "1.234"),
        (".", "1,234", "1234"),
        (None, "1.234", "1.234"),
        (None, "1,234.5", "1234.5"),
        (None, "1,234,567", "1234567"),
        (None, "+1'234.50", "1234.50"),
        (None, "007", "7"),
        (None, "12345678901234567890123", "12345678901234567890123"),
        (None, "0.12345678901234567890123", "0.12345678901234567890123"),
        (None, " ", "null"),
    ],
)
def test_a_number_keeps_its_digits(decimal, cell, json):
    assert dump_text(convert(cell, "number", decimal)) == json


@pytest.mark.parametrize(
    ("decimal", "cell", "message"),
    [
        (",", "1.23", r'point, set `decimal: "\."`'),
        (",", "0.123", "point"),
        (",", "12.34,5", "not a number such as 1.234,5$"),
        (",", "1.234 567,5", "not a number"),
        (None, "1,5", r'comma, set `decimal: ","` \(--decimal ","\)'),
        (None, "1,234", "could be two numbers"),
        (None, "1e400", "past the limit"),
        (None, "9" * 5_000, "past the limit"),
        *((None, cell, "not a number") for cell in ("NaN", "inf", "1_0", "٣", "-", "-5-", "5.", "€5", "(5)", True)),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_is_not_surely_one_number_is_refused(decimal, cell, message):
    with pytest.raises(FormatError, match=message):
        convert(cell, "number", decimal)


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        ("boolean", " Yes", True),
        ("boolean", "FALSCH", False),
        ("boolean", 1, True),
        ("boolean", "", None),
        ("text", 7, "7"),
        ("text", "", ""),
        ("%d.%m.%Y", "1.2.2026", "2026-02-01"),
        ("%d.%m.%Y", "", None),
        ("%d.%m.%y", "31.01.68", "2068-01-31"),
        ("%d.%m.%y", "31.01.69", "1969-01-31"),
        ("%Y%m%d", 20260131, "2026-01-31"),
        ("%b %d, %Y %I:%M %p", "Jan 31, 2026 9:05 PM", "2026-01-31T21:05:00"),
        ("%Y-%m-%dT%H:%M:%S%z", "2026-02-01T00:30:00+01:00", "2026-01-31T23:30:00Z"),
        ("%H.%M", "9.05", "09:05:00"),
        ("%Y-%d-%m", DateCell("2026-01-02"), "2026-01-02"),
        ("%d.%m.%Y", DateCell("2026-01-02T10:30:00"), "2026-01-02T10:30:00"),
        ("%d.%m.%Y %H:%M", DateCell("2026-01-02"), "2026-01-02T00:00:00"),
    ],
)
def test_a_cell_takes_its_type(kind, cell, value):
    assert dump_text(convert(cell, kind)) == dump_text(value)


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        ("boolean", "maybe"),
        ("boolean", 2),
        ("text", [1]),
        ("%d.%m.%Y", "30.02.2026"),
        ("%d.%m.%Y", "31.01.26"),
        ("%d.%m.%Y", "2026-01-31"),
        ("%d.%m.%Y", "31.01.2026 10:00"),
        ("%d.%m.%Y", 46053),
        ("%d.%m.%Y", DateCell("10:30:00")),
        ("%Y%m%d", "2026111"),
        ("%H:%M", DateCell("2026-01-02")),
        ("%d.%m.%Y %H:%M%z", DateCell("2026-01-02T10:30:00")),
        ("%d.%m.%Y %H:%M%z", "01.01.0001 00:00+01:00"),
    ],
)
def test_a_cell_that_does_not_fit_is_refused(kind, cell):
    with pytest.raises(FormatError):
        convert(cell, kind)
