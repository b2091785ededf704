"""The routes that list what waits, and decide on approvals."""

from surefoot.client.reports import Wait
from surefoot.server.access import Caller, Right
from surefoot.server.bodies import Body
from surefoot.server.rest.routing import Cursor, Limit, Page, page_of, route
from surefoot.server.web import TheClient


class Decision(Body):
    step: str
    comment: str = ""


@route("GET", "/runs/waiting", Right.VIEW)
async def list_waits(
    client: TheClient,
    caller: Caller,
    flow: str | None = None,
    run: str | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Wait]:
    """Lists the approvals and callbacks that wait, oldest first. A monitor gets no callback's `url`."""
    may_call = Right.MANAGE.is_held_by(caller)
    found = await client.waits.list(flow=flow, run_id=run, limit=limit + 1, after=cursor, callback_urls=may_call)
    return page_of(found, limit, lambda wait: wait.id)


@route("POST", "/runs/{run_id}/approve", Right.MANAGE)
async def approve(client: TheClient, caller: Caller, run_id: str, body: Decision) -> Wait:
    """Approves `step`, which is `each[3]/step` in a loop. Any decision after the first gets 409."""
    return await client.waits.approve(run_id, body.step, comment=body.comment, by=caller.name)


@route("POST", "/runs/{run_id}/reject", Right.MANAGE)
async def reject(client: TheClient, caller: Caller, run_id: str, body: Decision) -> Wait:
    """Rejects `step`, which then fails with REJECTED. Any decision after the first gets 409."""
    return await client.waits.reject(run_id, body.step, comment=body.comment, by=caller.name)
