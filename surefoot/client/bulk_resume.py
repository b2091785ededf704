"""The job that resumes many failed runs. It never settles a write: a run that needs a person is left as it is."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from sqlalchemy import Connection

from surefoot.client.context import Context, Service
from surefoot.exceptions import SurefootError, UnavailableError
from surefoot.starter import admission, settling
from surefoot.store import runs, undos
from surefoot.store.jobs import Item, ItemResult, JobRow

KIND = "resume"
_RESUMED, _REFUSED = "resumed", "refused"
_MOST_AT_ONCE = 20  # a resumed run's limit counts from its start, so the workers must be able to take it up
_LONGEST_PAUSE_SECONDS = 5  # runs that take longer are waiting for something other than a worker
_POLL_SECONDS = 0.1


class BulkResume(Service):
    def __init__(self, context: Context, resume: Callable[[str], Awaitable[str]]) -> None:
        super().__init__(context)
        self._resume = resume

    async def carry_out(self, job: JobRow, items: list[Item]) -> dict[str, ItemResult]:
        results, working = {}, dict[str, float]()
        for item in items:
            while len(working) >= _MOST_AT_ONCE:
                await asyncio.sleep(_POLL_SECONDS)
                working = await self._database.read(_still_working, working)
            results[item.id] = await self._resume_one(job, item.id, working)
        return results

    async def _resume_one(self, job: JobRow, run_id: str, working: dict[str, float]) -> ItemResult:
        try:
            working[await self._resume(run_id)] = time.time()
        except UnavailableError:  # the job tries again
            raise
        except SurefootError as error:
            return await self._database.read(_explain, job, run_id, str(error))
        return ItemResult(_RESUMED)


def _still_working(connection: Connection, started: dict[str, float]) -> dict[str, float]:
    """A run counts until it has ended, or until a worker has had it for a while."""
    found = filter(None, (runs.get(connection, run_id) for run_id in started))
    since = time.time() - _LONGEST_PAUSE_SECONDS
    return {
        run.id: started[run.id] for run in found if run.is_running and (started[run.id] > since or not run.has_begun)
    }


def _explain(connection: Connection, job: JobRow, run_id: str, refusal: str) -> ItemResult:
    if successor := runs.successor(connection, run_id):
        is_new = runs.require(connection, successor).started_at >= job.created_at  # as by this job, before a crash
        return ItemResult(_RESUMED) if is_new else ItemResult("resumed before")
    run = runs.get(connection, run_id)
    if run and undos.under_way(connection, run):
        return ItemResult(_REFUSED, f"{run_id}: It is being undone")
    if run and not run.is_running and any(map(admission.needs_decision, settling.doubts_of(connection, run))):
        return ItemResult(_REFUSED, f"{run_id}: Open the run, and say what became of its writes")
    return ItemResult(_REFUSED, f"{run_id}: {refusal}")
