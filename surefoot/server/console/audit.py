"""The page of the audit list."""

from fastapi import Request, Response

from surefoot.server.access import Right
from surefoot.server.console.formatting import with_zone
from surefoot.server.console.pages import PAGE_SIZE, page, render, zone_of
from surefoot.server.rest.routing import page_of
from surefoot.server.web import TheClient
from surefoot.store.audit import ACTIONS


@page("/audit", Right.MANAGE)
async def list_entries(client: TheClient, request: Request, cursor: str | None = None) -> Response:
    def given(name: str) -> str | None:
        return request.query_params.get(name, "").strip() or None

    found = await client.audit.list(
        by=given("by"),
        action=given("what"),  # a field named `action` would hide its form's property of that name
        target=given("on"),
        flow=given("flow"),
        since=with_zone(given("since"), zone_of(request)),
        until=with_zone(given("until"), zone_of(request)),
        limit=PAGE_SIZE + 1,
        before=cursor,
    )
    entries = page_of(found, PAGE_SIZE, lambda entry: entry.id)
    return render(
        request, "audit.html", entries=entries, actions=ACTIONS, flow_names=await client.overview.flow_names()
    )
