"""Applies the write protocol to a **call** of a `once` activity, whose code Surefoot can neither see nor stop.

So a deadline alone does not prove that an attempt has ended. A running attempt keeps showing that it is alive.
"""

from dataclasses import dataclass, replace

from surefoot.flow.write_protocol import Abilities, Action, StoredWrite, WriteState, absence_is_proof_from, next_action

ALIVE_EVERY_SECONDS = 1.0
LOST_AFTER_SECONDS = 4.0
WORKFLOW_PREFIX = "workflow:"  # before a workflow's type where an error names its flow. No flow's name has a colon


@dataclass(frozen=True)
class CallState:
    """Of the call's latest attempt."""

    state: WriteState
    deadline: float  # when Temporal stops waiting for it
    seen_at: float
    ended_at: float | None = None  # when it ended, or was found to be lost

    def is_running(self, now: float) -> bool:
        return self.ended_at is None and now < self.seen_at + LOST_AFTER_SECONDS

    def is_awaited(self, now: float) -> bool:
        """Whether it is under way and in time, so that its outcome is worth waiting for."""
        return self.state is WriteState.SENDING and self.is_running(now) and now < self.deadline

    def met(self, now: float, *, is_own_retry: bool) -> "CallState":
        """What is known once a later attempt has come to it. Its own retry shows that Temporal has given it up."""
        ended_at = self.ended_at or (None if self.is_running(now) else now)
        return replace(self, deadline=min(self.deadline, now) if is_own_retry else self.deadline, ended_at=ended_at)

    @property
    def has_overrun(self) -> bool:
        """Whether it has been seen alive since Temporal gave it up, and has not ended."""
        return self.ended_at is None and self.seen_at > self.deadline

    def proof_from(self, verify_after: float) -> float:
        """When "not found" begins to mean "not applied". Until the attempt has ended, the earliest that it could."""
        ended_at = self.ended_at or self.seen_at + LOST_AFTER_SECONDS
        return absence_is_proof_from(max(self.deadline, ended_at), verify_after)

    def is_absence_proof(self, asked_at: float, verify_after: float) -> bool:
        return self.state.in_doubt and self.ended_at is not None and asked_at >= self.proof_from(verify_after)


def action_for(call: CallState, now: float, *, can_verify: bool, has_attempt: bool) -> Action | None:
    """None is to wait for the attempt that is under way."""
    abilities = Abilities(can_verify=can_verify, has_attempt=has_attempt)
    return None if call.is_awaited(now) else next_action(StoredWrite(call.state), abilities, now)
