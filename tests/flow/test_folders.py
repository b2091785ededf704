import pytest
from pydantic import ValidationError

from surefoot.flow.expressions import Piece
from surefoot.flow.folders import Entry, Pattern, unchanged_start, was_moved
from surefoot.flow.steps import ImportStep
from surefoot.flow.steps.connection import Connection

A, B, C = Entry("a", 1, 10), Entry("b", 2, 10), Entry("c", 3, 10)


@pytest.mark.parametrize(
    ("written", "data", "name", "matches"),
    [
        ("in/*.csv", "", "a.csv", True),
        ("in/*.csv", "", "a.CSV", False),
        ("in/[0-9]?.csv", "", "1a.csv", True),
        ("in/", "", "a", True),
        ("*", "", ".a", False),
        (".*", "", ".a", True),
        (".*", "", ".surefoot-1234.part", False),
        ("*-", "[1]", "a-[1]", True),
        ("*-", "[1]", "a-1", False),
        ("in/", "*", "a", False),
    ],
)
def test_what_a_pattern_matches(written, data, name, matches):
    assert Pattern.of([Piece(written, True, False), Piece(data, False, False)]).matches(name) is matches


@pytest.mark.parametrize(
    ("before", "now", "ready"),
    [([A, B], [A, B], [A, B]), ([A, B, C], [A, B._replace(size=9), C], [A]), ([B], [A, B], []), ([A, B], [B], [B])],
)
def test_no_file_overtakes_one_that_is_growing(before, now, ready):
    assert unchanged_start(before, now) == ready


@pytest.mark.parametrize(
    ("source", "target", "answer"),
    [
        (A, None, False),
        (None, A, True),
        (B, A, True),
        (None, None, None),
        (B, None, None),
        (None, B, None),
        (A, A, None),
    ],
)
def test_whether_a_file_was_moved(source, target, answer):
    assert was_moved(A.size, A.stamp, source, target) is answer


@pytest.mark.parametrize(
    ("file", "reads_folder"),
    [("in/*.csv", True), ("a[1].csv", False), ("{{ 2 * 3 }}.csv", False), ("why?/a.csv", False)],
)
def test_only_a_written_wildcard_in_the_name_makes_a_pattern(file, reads_folder):
    assert ImportStep(collection="c", file=file).reads_folder is reads_folder


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"file": "*.csv", "missing": "delete"}, "only some of the files"),
        ({"file": "*.csv", "cursor": {"field": "at", "initial": 0}}, "Remove the cursor"),
        ({"file": "*/*.csv"}, "not its folder"),
        ({"file": "a.csv", "stable_for": "1s"}, "goes with a pattern"),
        ({"content": "id", "move_to": "done"}, "goes with `file`"),
    ],
)
def test_keys_that_do_not_fit_a_folder_are_refused(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        ImportStep(collection="c", **keys)


def test_a_bucket_needs_keys_of_its_own():
    with pytest.raises(ValidationError, match="`secret_key` are required"):
        Connection(type="s3", bucket="b")
