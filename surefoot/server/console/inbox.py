"""The console's front page."""

from fastapi import Request, Response

from surefoot.server.console.pages import page, render
from surefoot.server.web import TheClient


@page("/")
async def inbox(client: TheClient, request: Request) -> Response:
    contents = await client.inbox.get()
    is_new = not (contents.items or await client.overview.flow_names())
    return render(request, "inbox.html", inbox=contents, is_new=is_new)
