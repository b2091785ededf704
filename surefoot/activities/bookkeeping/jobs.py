"""Carries out one slice of a bulk action. What is done to its items is up to the client that runs the worker."""

import asyncio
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
        # The runs that it waits for cannot end on a worker that is stopping, so it must not use up the grace period.
        work, stopping = asyncio.create_task(do_slice(job_id)), asyncio.create_task(activity.wait_for_worker_shutdown())
        stopping.add_done_callback(lambda _: work.cancel())
        try:
            return await with_heartbeats(work, services)
        finally:
            stopping.cancel()

    return run
