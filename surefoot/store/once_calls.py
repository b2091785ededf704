"""The calls of `once` activities: one row for each, which says `sending` before the function runs.

What the user's codec would encrypt is always sealed here. A call in doubt has an error in the queue.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import Connection, bindparam, select

from surefoot.flow.errors import Code, Failure, Outcome
from surefoot.flow.once_rule import LOST_AFTER_SECONDS, WORKFLOW_PREFIX, CallState
from surefoot.flow.queueing import Classification, Source
from surefoot.flow.write_protocol import WriteState
from surefoot.store import errors, sealing
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import lock_name, upsert
from surefoot.store.errors import State
from surefoot.store.events import raising
from surefoot.store.tables.of_once import once_calls
from surefoot.store.tables.of_records import errors as errors_table

_UNKNOWN_HINT = (
    "Check at the other end whether it arrived. If it did, resolve it as delivered, with its result. "
    "If not, resolve it as not delivered, and the next call runs it."
)
_TWICE_HINT = "Look for a duplicate at the other end, and then resolve this."
_AT_ONCE = 500


@dataclass(frozen=True)
class Caller:
    """One scheduling of an activity, which all its attempts share."""

    activity: str
    workflow_type: str
    run_id: str
    activity_id: str
    scheduled_at: float

    def has_place_of(self, other: "Caller") -> bool:
        """A local activity that is run again keeps its place, but not its time."""
        return (self.run_id, self.activity_id) == (other.run_id, other.activity_id)


@dataclass(frozen=True)
class Call:
    id: str
    caller: Caller
    claim: str
    status: CallState
    error_id: str | None = None


_call = once_calls.c
_IS_IT = _call.id == bindparam("at_id")
_CALLER = [_call[field.name] for field in fields(Caller)]
_ONE = select(*_CALLER, *_call["claim", "state", "deadline", "seen_at", "ended_at", "error_id"]).where(_IS_IT)
_UPDATE = once_calls.update().where(_IS_IT)
_HAS_OVERRUN = (_call.seen_at > _call.deadline) & _call.ended_at.is_(None)
_ABANDONED = select(_call.id).where(
    _call.state == WriteState.SENDING,
    (_call.seen_at + LOST_AFTER_SECONDS < bindparam("now")) | _HAS_OVERRUN,
)


def lock(connection: Connection, call_id: str) -> Call | None:
    """Every change to a call begins with this."""
    lock_name(connection, f"once/{call_id}")
    if (row := connection.execute(_ONE, {"at_id": call_id}).first()) is None:
        return None
    status = CallState(WriteState(row.state), row.deadline, row.seen_at, row.ended_at)
    return Call(call_id, Caller(*row[: len(_CALLER)]), row.claim, status, row.error_id)


def arguments_of(connection: Connection, call: Call) -> bytes:
    return bytes(connection.execute(select(_call.arguments).where(_call.id == call.id)).scalar_one())


def result_of(connection: Connection, call: Call) -> bytes | None:
    return connection.scalars(select(_call.result).where(_call.id == call.id)).first()


def claim(connection: Connection, call: Call, trace_key: str, shown: bytes, arguments: bytes) -> None:
    row = {"id": call.id, "claim": call.claim, "error_id": None, "changed_at": time.time(), "result": None}
    row |= vars(call.caller) | vars(call.status)
    with sealing.everything():
        upsert(connection, once_calls, row | {"trace_key": trace_key, "shown": shown, "arguments": arguments})


def update(connection: Connection, call: Call, **changes: Any) -> None:
    with sealing.everything():
        connection.execute(_UPDATE, {"at_id": call.id, "changed_at": time.time(), **changes})


def settle(
    connection: Connection, call: Call, state: WriteState, result: bytes | None = None, by: State = State.AUTO
) -> None:
    """Records that the call was applied, or that it was not, and closes its error."""
    update(connection, call, state=state, result=result, error_id=None)
    errors.resolve(connection, filter(None, [call.error_id]), by)


def give_up(connection: Connection, call: Call, cause: str, detail: str | None = None) -> str:
    """Leaves the outcome to a person, and returns the id of its error. Only `detail` may quote the user's data."""
    failure = Failure.unknown_outcome(f"The activity {call.caller.activity} {cause}")
    error_id = call.error_id or _queue(connection, call, Failure(failure.code, failure.message, _UNKNOWN_HINT))
    update(connection, call, state=WriteState.UNKNOWN, error_id=error_id)
    if detail:
        with sealing.everything():
            errors.update(connection, [error_id], response=detail)
    return error_id


def ask_for_result(connection: Connection, call: Call) -> str:
    """For a call that was applied, and has no result that fits. Returns the id of its error."""
    message = f"The activity {call.caller.activity} was applied, but has no result of the type that it returns"
    error_id = call.error_id or _queue(connection, call, Failure(Code.RESULT_MISSING, message))
    update(connection, call, error_id=error_id)
    return error_id


def report_repeat(connection: Connection, call: Call) -> None:
    """For an attempt that ends after its claim has been overtaken."""
    message = f"The activity {call.caller.activity} was run again while an attempt that seemed lost was still alive"
    _queue(connection, call, Failure(Code.SUPERSEDED, message, _TWICE_HINT))


def cause_of_doubt(call: Call, now: float) -> str:
    return "timed out or lost its worker" if call.status.is_running(now) else "stopped before it could report"


def lost_by(connection: Connection, error_ids: Iterable[str]) -> float:
    """When it will be plain whether the attempts of these errors are still running. 0 if all have ended."""
    calls = select(errors_table.c.work).where(IsAmongKeys(errors_table.c.id))
    rows = with_keys(connection, select(_call.seen_at).where(_call.id.in_(calls), _call.ended_at.is_(None)), error_ids)
    return max((float(row.seen_at) + LOST_AFTER_SECONDS for row in rows), default=0)


def abandoned(connection: Connection) -> list[str]:
    """The calls whose attempt is lost or late. If Temporal does not try again, nothing else comes to them."""
    return list(connection.scalars(_ABANDONED.order_by(_call.id).limit(_AT_ONCE), {"now": time.time()}))


def give_up_abandoned(connection: Connection) -> None:
    for call_id in abandoned(connection):
        call, now = lock(connection, call_id), time.time()
        if call and call.status.state is WriteState.SENDING and not call.status.is_awaited(now):
            give_up(connection, call, cause_of_doubt(call, now))


def delete_some(connection: Connection, changed_before: float) -> bool:
    """Returns whether any were deleted. A call that is in doubt, or has an open error, stays."""
    is_old = _call.state.in_([WriteState.APPLIED, WriteState.NOT_APPLIED]) & (_call.changed_at < changed_before)
    is_old &= _call.error_id.is_(None)
    some = select(_call.id).where(is_old).limit(_AT_ONCE)
    return connection.execute(once_calls.delete().where(_call.id.in_(some), is_old)).rowcount > 0


def _queue(connection: Connection, call: Call, failure: Failure) -> str:
    now, caller = time.time(), call.caller
    error_id, flow = errors.new_id(now), WORKFLOW_PREFIX + caller.workflow_type
    # Copied as they are stored, so they stay sealed and this needs no key.
    trace_key, data = (select(one).where(_call.id == call.id).scalar_subquery() for one in _call["trace_key", "shown"])
    row: dict[str, Any] = {"id": error_id, "flow": flow, "step": caller.activity, "origin": caller.run_id}
    row |= dict.fromkeys(("identity", "work", "subject"), call.id) | {"manifest": "", "n": 0}
    row |= {"trace_key": trace_key, "data": data, "state": State.OPEN, "outcome": Outcome.UNKNOWN, "created_at": now}
    row |= {"classification": Classification.INTERMITTENT, "source": Source.ACTIVITY, "code": failure.code}
    row |= {"message": failure.message, "reason": failure.message, "hint": failure.hint}
    row |= {"edited": False, "expired": False, "retry_count": 0, "auto_retries": 0}
    connection.execute(errors_table.insert().values(row))
    raising.call_queued(connection, flow, caller.activity, caller.run_id, error_id, failure)
    return error_id
