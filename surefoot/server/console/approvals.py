"""The page at an approval's `url`. Opening it decides nothing, since chat apps and mail scanners open links."""

from fastapi import Request, Response

from surefoot.exceptions import NotFoundError
from surefoot.server.access import Right
from surefoot.server.console.pages import page, render
from surefoot.server.web import TheClient


@page("/approvals/{wait_id}", Right.MANAGE)
async def approval(client: TheClient, request: Request, wait_id: str) -> Response:
    wait = await client.waits.get(wait_id)
    if wait.type != "approval":
        raise NotFoundError("There is no such approval")
    return render(request, "approval.html", wait=wait)
