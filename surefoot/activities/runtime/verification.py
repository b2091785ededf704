"""Asks a flow's `verify` request whether a write in doubt was applied, for steps and exports alike."""

import time
from dataclasses import replace

from surefoot.activities.runtime.operation import Operation
from surefoot.flow.errors import Code, Failure, Recourse, StepError
from surefoot.flow.values import Json
from surefoot.flow.write_protocol import (
    Abilities,
    Action,
    StoredWrite,
    WriteState,
    absence_is_proof_from,
    next_action,
    state_after,
)

LOST_WORKER = "The worker was lost during the attempt"


def earlier_error(error: Failure | None) -> StepError:
    return error.to_error() if error else StepError(Code.TIMEOUT, LOST_WORKER)


async def verify_earlier(operation: Operation, doubt: StepError, deadline: float) -> Json | None:
    """Returns an earlier attempt's output, or None if it did not arrive. Raises `doubt` if that cannot be told."""
    assert operation.verify_after is not None
    await operation.clock.sleep(operation.verify_after)
    asked_at = time.time()
    found = await _ask(operation, doubt)
    proof_from = absence_is_proof_from(deadline, operation.verify_after)
    if found is not None or asked_at >= proof_from:
        return found
    await operation.clock.sleep(proof_from - time.time())
    return await _ask(operation, doubt)


def needs_verifying(operation: Operation, error: StepError) -> bool:
    """For a send that has just failed. While the API says that it is still working, absence proves nothing."""
    is_working = error.code is Code.NOT_READY or error.is_in_progress
    abilities = Abilities(can_verify=operation.verify_after is not None and not is_working, has_attempt=False)
    return next_action(StoredWrite(state_after(error, WriteState.NOT_APPLIED)), abilities, time.time()) is Action.VERIFY


async def verify_own(operation: Operation, error: StepError) -> Json | StepError:
    """Returns the output of a send that has just failed, or its error marked as not applied. Raises if unsure."""
    await operation.clock.sleep(operation.verify_after or 0)
    if (found := await _ask(operation, error)) is not None:
        return found
    was_answered = (operation.status_code or 500) < 500 and error.recourse is None  # and would be again, the same way
    return replace(error, recourse=None if was_answered else Recourse.NOT_APPLIED, maybe_applied=False)


async def _ask(operation: Operation, doubt: StepError) -> Json | None:
    try:
        found = await operation.verify()
    except StepError as error:
        raise replace(doubt, message=f"{doubt.message}, and `verify` failed too: {error.message}") from None
    if found is not None and operation.is_redo:
        raise replace(doubt, message=f"{doubt.message}, and what `verify` found may be the write from before the undo")
    return found
