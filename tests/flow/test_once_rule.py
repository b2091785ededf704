import pytest

from surefoot.flow.once_rule import CallState, action_for
from surefoot.flow.write_protocol import Action, WriteState

SENDING, UNKNOWN = WriteState.SENDING, WriteState.UNKNOWN
NOW = 100


@pytest.mark.parametrize(
    ("call", "can_verify", "action"),
    [
        (CallState(WriteState.APPLIED, 0, 0), True, Action.REUSE),
        (CallState(WriteState.NOT_APPLIED, 200, 100), True, Action.SEND),
        (CallState(SENDING, deadline=200, seen_at=99), True, None),
        (CallState(SENDING, deadline=200, seen_at=90), False, Action.GIVE_UP),
        (CallState(SENDING, deadline=99, seen_at=100), False, Action.GIVE_UP),
        (CallState(SENDING, deadline=200, seen_at=99, ended_at=99), True, Action.VERIFY),
        (CallState(UNKNOWN, deadline=200, seen_at=100), False, Action.GIVE_UP),
        (CallState(UNKNOWN, deadline=0, seen_at=0), True, Action.VERIFY),
    ],
)
def test_only_a_call_that_was_not_applied_is_run(call, can_verify, action):
    assert action_for(call, NOW, can_verify=can_verify, has_attempt=True) is action


@pytest.mark.parametrize(
    ("call", "is_own_retry", "asked_at", "is_proof"),
    [
        (CallState(SENDING, deadline=50, seen_at=99), True, 999, False),  # it timed out, and still runs
        (CallState(SENDING, deadline=50, seen_at=40), True, 101, False),  # a live one may yet show itself
        (CallState(SENDING, deadline=50, seen_at=40), True, 102, True),
        (CallState(SENDING, deadline=500, seen_at=40), True, 102, True),
        (CallState(SENDING, deadline=500, seen_at=40), False, 102, False),  # Temporal may still count on it
        (CallState(SENDING, deadline=500, seen_at=40), False, 502, True),
        (CallState(UNKNOWN, deadline=40, seen_at=40, ended_at=40), False, 100, True),
        (CallState(WriteState.APPLIED, deadline=40, seen_at=40, ended_at=40), False, 100, False),
    ],
)
def test_absence_proves_something_only_after_the_attempt_has_ended(call, is_own_retry, asked_at, is_proof):
    assert call.met(NOW, is_own_retry=is_own_retry).is_absence_proof(asked_at, verify_after=2) is is_proof
