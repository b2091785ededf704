"""The order of a cursor's values, and the step back."""

import pytest

from surefoot.flow.cursors import position_of, step_back


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (9, 10),
        ("9", "10"),
        (9.5, "10"),
        (2**63, 2**63 + 1),
        ("2026-03-01T12:00:00+02:00", "2026-03-01T11:00:00Z"),
        ("2026-03-01T12:00:00Z", "2026-03-01T12:00:00.5Z"),
        ("2026-03-01T12:00:00.123456788Z", "2026-03-01T12:00:00.123456789Z"),
        ("2026-03-01T00:30:00+0100", "2026-03-01"),
        ("2026-03-01T09:00", "2026-03-01 10:00:00 UTC"),
        ("Wed, 04 Mar 2026 10:00:00 GMT", "Fri, 06 Mar 2026 10:00:00 +0100"),
        ("01HZX9", "01HZXA"),
        ("INV-2026-0009", "INV-2026-0010"),
    ],
)
def test_values_are_ordered_by_what_they_mean(earlier, later):
    assert position_of(later).is_after(position_of(earlier))
    assert not position_of(earlier).is_after(position_of(later))


@pytest.mark.parametrize("value", [None, "", True, [1], {}, "2026-02-30", "31.01.2026", "1/31/26", "Jan 31, 2026"])
def test_a_value_without_a_clear_order_is_refused(value):
    with pytest.raises(ValueError, match=r"^is "):
        position_of(value)


@pytest.mark.parametrize(("one", "other"), [(5, "2026-03-01"), ("12", "1f"), ("2026-03-01", "never")])
def test_different_kinds_are_compared_only_as_stated(one, other):
    with pytest.raises(ValueError, match="compare: text"):
        position_of(other).is_after(position_of(one))
    assert position_of(other, "text").is_after(position_of(one, "text")) == (other > str(one))


@pytest.mark.parametrize(
    ("value", "before"),
    [
        ("2026-03-01T00:02:00Z", "2026-02-28T23:57:00Z"),
        ("2026-03-01T10:00:00.123456789+02:00", "2026-03-01T09:55:00.123456789+02:00"),
        ("2026-03-01 10:00", "2026-03-01 09:55"),
        ("2026-03-01", "2026-02-28"),
        ("0001-01-01T00:00:00Z", "0001-01-01T00:00:00Z"),
        ("Wed, 04 Mar 2026 00:00:00 GMT", "Tue, 03 Mar 2026 23:55:00 GMT"),
        (1_772_000_000, 1_771_999_700),
        (1_772_000_000_000, 1_771_999_700_000),
        ("1772000000.000200", "1771999700.000200"),
        (7, 0),
    ],
)
def test_an_overlap_keeps_the_spelling(value, before):
    assert step_back(position_of(value), 300) == before
