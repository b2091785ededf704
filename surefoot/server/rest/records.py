"""The route that finds a record by its key."""

from surefoot.client.record_history import Findings
from surefoot.server.access import Right
from surefoot.server.rest.routing import Limit, route
from surefoot.server.web import TheClient


@route("GET", "/records", Right.VIEW)
async def find_records(
    client: TheClient, key: str, collection: str | None = None, limit: Limit = 100, before: str | None = None
) -> Findings:
    """Returns the fields, remote ids and history of whatever has, or had, this key or trace key."""
    return await client.records.find(key, collection=collection, limit=limit, before=before)
