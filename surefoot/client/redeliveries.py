"""A delivery that is repeated after its run has timed out resumes that run, which sends only what is left."""

import contextlib
from collections.abc import Awaitable, Callable

from sqlalchemy import Connection

from surefoot.exceptions import BadInputError, RefusedError
from surefoot.flow.errors import Code
from surefoot.store import flows, runs
from surefoot.store.database import Database
from surefoot.store.runs import Run


async def run_to_share(database: Database, first: Run, resume: Callable[[str], Awaitable[str]]) -> Run:
    """Any other failure needs a person, and so does a write of unknown outcome, which the resume refuses."""
    if not _has_timed_out(first):
        return first
    last = await database.read(_last_of_chain, first)
    if _has_timed_out(last) and not (await database.read(flows.require, last.flow)).is_paused:
        with contextlib.suppress(RefusedError, BadInputError):
            await resume(last.id)
    return await database.read(_last_of_chain, last)


def _has_timed_out(run: Run) -> bool:
    return not run.is_running and run.error is not None and run.error.code is Code.RUN_TIMEOUT


def _last_of_chain(connection: Connection, run: Run) -> Run:
    while successor := runs.successor(connection, run.id):
        run = runs.require(connection, successor)
    return run
