"""The routes under `/api/jobs`."""

from surefoot.client.jobs import Job
from surefoot.server.access import Right
from surefoot.server.rest.routing import Limit, Page, route
from surefoot.server.web import TheClient


@route("GET", "/jobs", Right.VIEW)
async def list_jobs(client: TheClient, kind: str | None = None, limit: Limit = 100) -> Page[Job]:
    """Lists the bulk actions that are under way, and then the last that have ended."""
    return Page(await client.jobs.list(kind, limit=limit), None)


@route("GET", "/jobs/{job_id}", Right.VIEW)
async def get_job(client: TheClient, job_id: str) -> Job:
    return await client.jobs.get(job_id)


@route("POST", "/jobs/{job_id}/stop", Right.MANAGE)
async def stop_job(client: TheClient, job_id: str) -> Job:
    """Stops a bulk action after the slice that is under way."""
    return await client.jobs.stop(job_id)
