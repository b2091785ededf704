"""Carries out one slice of a bulk action. What is done to its items is up to the client that runs the worker."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeAlias

from temporalio import activity

from surefoot.activities.runtime.attempt import with_heartbeats
from surefoot.activities.runtime.failures import describe_fault
from surefoot.activities.runtime.services import Services
from surefoot.exceptions import UnavailableError
from surefoot.protocol import Bookkeeping
from surefoot.store import jobs
from surefoot.store.jobs import Item, ItemResult, JobRow

CarryOut: TypeAlias = Callable[[JobRow, list[Item]], Awaitable[Mapping[str, ItemResult]]]


def job_activity(services: Services, carry_out: CarryOut) -> Callable[..., Awaitable[Any]]:
    async def do_slice(job_id: str) -> bool:
        job, items = await services.database.write(jobs.next_slice, job_id)
        if not items:
            return False
        try:
            results = await carry_out(job, items)
        except UnavailableError:
            raise
        except Exception as error:  # another attempt would meet it again, and the job would never end
            results = dict.fromkeys((one.id for one in items), ItemResult("not finished", describe_fault(error)))
        await services.database.write(jobs.finish, job_id, results)
        return True

    @activity.defn(name=Bookkeeping.JOB_SLICE.value)
    async def run(job_id: str) -> bool:
        return await with_heartbeats(do_slice(job_id), services)

    return run
