import pytest

from surefoot.flow.once_rule import CallState, Process, action_for
from surefoot.flow.write_protocol import Action, WriteState

SENDING, UNKNOWN = WriteState.SENDING, WriteState.UNKNOWN
ALIVE, DEAD, UNSEEN = Process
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


def test_its_own_retry_does_not_wait_for_an_attempt():
    call = CallState(SENDING, deadline=200, seen_at=99)
    assert action_for(call, NOW, can_verify=False, has_attempt=True, is_own_retry=True) is Action.GIVE_UP


@pytest.mark.parametrize(
    ("call", "process", "asked_at", "is_proof"),
    [
        (CallState(SENDING, deadline=50, seen_at=99), UNSEEN, 999, False),  # it timed out, and still runs
        (CallState(SENDING, deadline=50, seen_at=40), UNSEEN, 101, False),  # a live one may yet show itself
        (CallState(SENDING, deadline=50, seen_at=40), UNSEEN, 102, True),
        (CallState(SENDING, deadline=500, seen_at=40), DEAD, 102, True),
        (CallState(SENDING, deadline=500, seen_at=40), UNSEEN, 102, False),  # it may only be frozen
        (CallState(SENDING, deadline=500, seen_at=40), UNSEEN, 502, True),
        (CallState(SENDING, deadline=50, seen_at=40), ALIVE, 999, False),
        (CallState(SENDING, deadline=50, seen_at=40, ended_at=60), ALIVE, 999, False),  # another machine missed it
        (CallState(UNKNOWN, deadline=40, seen_at=40, ended_at=40), UNSEEN, 100, True),
        (CallState(WriteState.APPLIED, deadline=40, seen_at=40, ended_at=40), UNSEEN, 100, False),
    ],
)
def test_absence_proves_something_only_after_the_attempt_has_ended(call, process, asked_at, is_proof):
    assert call.met(NOW, process).is_absence_proof(asked_at, verify_after=2) is is_proof
