"""The route `/api/audit`."""

from surefoot.client.audit import AuditEntry
from surefoot.server.access import Right
from surefoot.server.rest.routing import Cursor, Limit, Page, page_of, route
from surefoot.server.web import TheClient


@route("GET", "/audit", Right.MANAGE)
async def list_audit_entries(
    client: TheClient,
    by: str | None = None,
    action: str | None = None,
    target: str | None = None,
    flow: str | None = None,
    since: str | None = None,
    until: str | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[AuditEntry]:
    """Lists who did what, newest first."""
    found = await client.audit.list(
        by=by, action=action, target=target, flow=flow, since=since, until=until, limit=limit + 1, before=cursor
    )
    return page_of(found, limit, lambda entry: entry.id)
