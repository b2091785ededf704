"""Applies the write protocol to a **call** of a `once` activity, whose code Surefoot can neither see nor stop.

So a deadline alone does not prove that an attempt has ended. A running attempt keeps showing that it is alive.
Nor does silence prove it, since a frozen worker is silent too. That takes both, or the death of its process.
"""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

from surefoot.flow.write_protocol import Abilities, Action, StoredWrite, WriteState, absence_is_proof_from, next_action

ALIVE_EVERY_SECONDS = 1.0
LOST_AFTER_SECONDS = 4.0
WORKFLOW_PREFIX = "workflow:"  # before a workflow's type where an error names its flow. No flow's name has a colon


class Process(Enum):
    """What can be told of the process that runs an attempt."""

    ALIVE = auto()
    DEAD = auto()
    UNSEEN = auto()  # it has another home folder, or its attempt has ended


@dataclass(frozen=True)
class CallState:
    """Of the call's latest attempt."""

    state: WriteState
    deadline: float  # when its `start_to_close_timeout` ends, or when it was known to have stopped
    seen_at: float
    ended_at: float | None = None  # when it ended, or was found to be lost

    def is_running(self, now: float) -> bool:
        return self.ended_at is None and now < self.seen_at + LOST_AFTER_SECONDS

    def is_awaited(self, now: float) -> bool:
        """Whether it is under way and in time, so that its outcome is worth waiting for."""
        return self.state is WriteState.SENDING and self.is_running(now) and now < self.deadline

    def met(self, now: float, process: Process) -> "CallState":
        """What is known once a later attempt has come to it."""
        if self.is_running(now):
            return self
        if process is Process.ALIVE:
            return replace(self, seen_at=now, ended_at=None)
        deadline = min(self.deadline, now) if process is Process.DEAD else self.deadline
        return replace(self, deadline=deadline, ended_at=self.ended_at or now)

    @property
    def has_overrun(self) -> bool:
        """Whether it has been seen alive since its deadline, and has not ended."""
        return self.ended_at is None and self.seen_at > self.deadline

    def shown_by(self, verify_after: float) -> float:
        """When a write that left before the attempt ended can be found."""
        return (self.ended_at or math.inf) + verify_after

    def proof_from(self, verify_after: float) -> float:
        """When "not found" begins to mean "not applied". Until the attempt has ended, the earliest that it could."""
        ended_at = self.ended_at or self.seen_at + LOST_AFTER_SECONDS
        return absence_is_proof_from(max(self.deadline, ended_at), verify_after)

    def is_absence_proof(self, asked_at: float, verify_after: float) -> bool:
        return self.state.in_doubt and self.ended_at is not None and asked_at >= self.proof_from(verify_after)


def action_for(
    call: CallState, now: float, *, can_verify: bool, has_attempt: bool, is_own_retry: bool = False
) -> Action | None:
    """None is to wait for the attempt that is under way. Its own retry shows that Temporal has given it up."""
    abilities = Abilities(can_verify=can_verify, has_attempt=has_attempt)
    is_awaited = call.is_awaited(now) and not is_own_retry
    return None if is_awaited else next_action(StoredWrite(call.state), abilities, now)
