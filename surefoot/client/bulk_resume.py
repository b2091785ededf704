"""The job that resumes many failed runs. It never settles a write: a run that needs a person is left as it is."""

from collections.abc import Awaitable, Callable

from sqlalchemy import Connection

from surefoot.client.context import Context, Service
from surefoot.exceptions import SurefootError, UnavailableError
from surefoot.starter import admission, settling
from surefoot.store import runs, undos
from surefoot.store.jobs import Item, ItemResult, JobRow

KIND = "resume"
_RESUMED, _REFUSED = "resumed", "refused"


class BulkResume(Service):
    def __init__(self, context: Context, resume: Callable[[str], Awaitable[str]]) -> None:
        super().__init__(context)
        self._resume = resume

    async def carry_out(self, job: JobRow, items: list[Item]) -> dict[str, ItemResult]:
        return {item.id: await self._resume_one(job, item.id) for item in items}

    async def _resume_one(self, job: JobRow, run_id: str) -> ItemResult:
        try:
            await self._resume(run_id)
        except UnavailableError:  # the job tries again
            raise
        except SurefootError as error:
            return await self._database.read(_explain, job, run_id, str(error))
        return ItemResult(_RESUMED)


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
