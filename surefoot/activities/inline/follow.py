"""Follows a walk: makes each attempt that it begins, and has it go on in the transaction that stores a success."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import partial

from sqlalchemy import Connection
from temporalio.exceptions import ApplicationError

from surefoot.activities.inline.walk import Position, Walk
from surefoot.activities.runtime.attempt import Attempt
from surefoot.exceptions import UnavailableError
from surefoot.protocol import WRITE_GRACE_SECONDS

_CHECK_SECONDS = 0.25


class Allowance:
    """The time in which an activity may begin steps. It ends before Temporal could take the activity for lost."""

    def __init__(self, seconds: float) -> None:
        self._until = time.monotonic() + seconds

    def lasts(self, at_least: float = 0) -> bool:
        return time.monotonic() + at_least < self._until

    def end(self) -> None:
        self._until = 0


async def follow(walk: Walk) -> Position:
    """Returns where the walk has stopped. What went wrong there is for the step's own activity to find and report."""
    position = Position(dict(walk.known))
    try:
        position = await walk.services.database.write(walk.begin)
    except UnavailableError:
        raise
    except Exception:
        return position
    while position.attempt and (following := await _make(position.attempt, partial(walk.go_on, before=position))):
        position = following
    return position


async def _make(attempt: Attempt, go_on: Callable[[Connection], Position]) -> Position | None:
    """A workflow cannot cancel a local activity, so this asks the database whether the run is still going."""
    context = attempt.context
    making = context.services.start_attempt(attempt.make_and_go_on(go_on))
    with contextlib.suppress(ApplicationError):
        while not (await asyncio.wait([making], timeout=_CHECK_SECONDS))[0]:
            await context.database.read(context.look_if_running)
        return None if making.cancelled() else making.result()
    if attempt.is_writing():  # after the grace it is left in flight, and the ledger takes its outcome
        await asyncio.wait([making], timeout=WRITE_GRACE_SECONDS)
    else:
        making.cancel()
    return None
