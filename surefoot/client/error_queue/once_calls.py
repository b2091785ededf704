"""Stores a person's verdict on a call of a `once` activity."""

import asyncio
import time

from sqlalchemy import Connection

from surefoot.exceptions import BadInputError, RefusedError
from surefoot.flow import limits, values
from surefoot.flow.once_rule import LOST_AFTER_SECONDS
from surefoot.flow.queueing import Reason
from surefoot.flow.values import Json
from surefoot.flow.write_protocol import WriteState
from surefoot.settings import Settings
from surefoot.store import errors, once_calls, once_locks
from surefoot.store.database import Database
from surefoot.store.errors import ErrorRow, State

NOT_RETRIED = Reason(
    "Only a workflow can run its activity again",
    "Resolve it with --not-delivered, and then reset the workflow or start another",
)


def pack_given(result: Json) -> bytes:
    try:
        packed = values.dump({"json": values.from_python(result)})
    except ValueError as error:
        raise BadInputError(f"The result is not JSON: {error}") from None
    if len(packed) > limits.ACTIVITY_RESULT_BYTES:
        raise BadInputError(f"The result is larger than the limit of {limits.ACTIVITY_RESULT_BYTES // limits.MB} MB")
    return packed


async def wait_for_lost(database: Database, error_ids: list[str]) -> None:
    """An attempt whose worker has just died looks alive for a few seconds, which would refuse the verdict."""
    seconds = await database.read(once_calls.lost_by, error_ids) - time.time()
    await asyncio.sleep(min(seconds, LOST_AFTER_SECONDS))


def settle(
    connection: Connection, error: ErrorRow, settings: Settings, *, delivered: bool, result: bytes | None
) -> None:
    """Raises RefusedError."""
    call = once_calls.lock(connection, error.work)
    if any(one.state != State.OPEN for one in errors.get_many(connection, [error.id])):
        raise RefusedError("Its activity has settled it meanwhile")
    if call is None or call.error_id != error.id:  # the error only reports a repeat
        if result is not None:
            raise RefusedError("It only reports a duplicate, so it takes no result")
        return
    if not delivered and call.status.state is WriteState.APPLIED:
        raise RefusedError(Reason("It is known to have arrived", "Give its result, with --delivered and --result"))
    now = time.time()
    if not delivered and call.status.met(now, once_locks.process_of(settings, call.claim)).is_running(now):
        raise RefusedError("Its activity is still running, so it may yet arrive")
    once_calls.settle(connection, call, WriteState.APPLIED if delivered else WriteState.NOT_APPLIED, result, State.USER)
