"""What `check` says about an import's request, cursor and deletions."""

import pytest

from surefoot.exceptions import FlowError
from surefoot.flow.checks import describe
from surefoot.flow.loading import check_flow
from tests.support.flows import flow_data

GET = "request: {url: 'https://a.test/{{ cursor }}'}"


def checked(keys, around="%s"):
    step = around % f"{{type: import, collection: c, {keys}}}"
    return describe(check_flow(flow_data(f"steps: {{pull: {step}}}")))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("request: {url: 'https://a.test', method: POST}", "add `effect: read`"),
        (f"{GET}, items: []", "exactly one of"),
        (f"{GET}, effect: write", "must be a read"),
        ("request: {url: /a, connection: nope}", "unknown connection"),
        ("request: {url: 'https://a.test', retry: {max_attempts: 2}}, retry: false", "Keep one"),
        ("items: [], cursor: {field: at}, missing: delete", "every unchanged record would be missing"),
        ("items: [], max_deleted: 5", "goes with `missing: delete`"),
        ("items: [], missing: delete, max_deleted: 0.1", "a share such as 10%"),
        ("items: [], missing: delete, max_deleted: 101%", "a share such as 10%"),
        ("items: [], cursor: {field: at, initial: '{{ now }}'}", "cursor or"),
    ],
)
def test_keys_that_do_not_fit_are_refused(keys, cause):
    with pytest.raises(FlowError, match=cause):
        checked(keys)


def test_the_items_of_a_loop_cannot_share_a_cursor():
    with pytest.raises(FlowError, match="would share one cursor"):
        checked(f"{GET}, cursor: {{field: at}}", "{type: loop, items: [1], steps: {inner: %s}}")


@pytest.mark.parametrize(
    ("keys", "risk"),
    [
        (GET, "`cursor` is not defined"),
        ("request: {url: 'https://a.test'}, cursor: {field: at}", "every run reads all"),
        ("request: {url: 'https://a.test/{{ input.shop }}/{{ cursor }}'}, cursor: {field: at}", "add `per`"),
    ],
)
def test_risks_are_named(keys, risk):
    (warning,) = checked(keys)["warnings"]
    assert risk in warning


@pytest.mark.parametrize(
    "keys", ["request: {url: 'http://a', retry: false}", "request: {url: 'http://a'}, retry: false"]
)
def test_retry_may_be_written_in_either_place(keys):
    assert checked(keys)["steps"]["pull"]["retryWaits"] == []
