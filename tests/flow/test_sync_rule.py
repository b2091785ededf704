from dataclasses import replace

import pytest

from surefoot.flow.errors import Code, Failure, Recourse
from surefoot.flow.sync_rule import DELETION, Synced, SyncRule, is_refusal, is_remote_id

SYNC = SyncRule(only_changed=True, keeps_ids=True, can_update=True, can_delete=True)
RETRY = replace(SYNC, is_retry=True)


def known(status=None, digest="A", remote_id=7, **more):
    return Synced("identity", remote_id=remote_id, status=status, digest=digest, **more)


@pytest.mark.parametrize(
    ("rule", "stored", "expected"),
    [
        (SYNC, Synced("identity"), "create"),
        (SYNC, known("accepted"), "unchanged"),
        (SYNC, known("accepted", "B"), "update"),
        (SYNC, known("accepted", "B", updated_digest="A"), "unchanged"),
        (SYNC, known("accepted", None), "update"),
        (SYNC, known("accepted", "B", remote_id=0), "update"),
        (SYNC, known("unconfirmed"), "update"),
        (SYNC, known("unconfirmed", remote_id=None), "create"),
        (SYNC, known("refused"), "refused_before"),
        (SYNC, known("refused", "B"), "update"),
        (RETRY, known("refused"), "update"),
        (RETRY, known("accepted"), "unchanged"),
        (replace(RETRY, is_resend=True), known("accepted"), "update"),
        (replace(SYNC, only_changed=False), known("accepted"), "update"),
        (replace(SYNC, can_update=False), known("accepted", "B"), "unchanged"),
        (replace(RETRY, can_update=False, is_resend=True), known("unconfirmed"), "unchanged"),
        (SyncRule(only_changed=True), known("accepted", "B"), "create"),
        (RETRY, known("accepted", "B", listed_at=6), "superseded"),
        (RETRY, known("accepted", "B", listed_at=5, position=2), "superseded"),
        (RETRY, known("unconfirmed", listed_at=6), "update"),
        (replace(RETRY, is_resend=True), known("accepted", "B", listed_at=6), "update"),
    ],
)
def test_what_a_record_needs(rule, stored, expected):
    assert rule.for_record(stored, "A", (5, 1)) == expected


@pytest.mark.parametrize(
    ("rule", "stored", "is_back", "expected"),
    [
        (SYNC, known("accepted"), False, "delete"),
        (SYNC, known("accepted"), True, "unchanged"),
        (SYNC, known("refused"), False, "delete"),
        (SYNC, known("refused", remote_id=None), False, "unchanged"),
        (SYNC, known("refused", DELETION), False, "refused_before"),
        (SYNC, known("unconfirmed", DELETION), False, "delete"),
        (RETRY, known("refused", DELETION), False, "delete"),
        (replace(RETRY, can_delete=False), known("refused", DELETION), False, "unchanged"),
    ],
)
def test_what_a_removed_record_needs(rule, stored, is_back, expected):
    assert rule.for_removed(stored, is_back=is_back) == expected


def test_what_can_be_a_remote_id():
    candidates = [0, 2**70, "a/b", None, "", " ", True, {}, [1], "x" * 5_000]
    assert [one for one in candidates if is_remote_id(one)] == [0, 2**70, "a/b"]


def test_only_a_final_answer_about_the_data_is_a_refusal():
    failure = Failure(Code.HTTP_ERROR, "No")
    statuses = (400, 401, 402, 403, 404, 408, 409, 422, 423, 429, 503)
    assert [status for status in statuses if is_refusal(failure, None, status)] == [400, 404, 409, 422]
    assert not is_refusal(failure, Recourse.NOT_APPLIED, 409)
