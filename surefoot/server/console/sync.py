"""The page of a flow's cursors and remote ids."""

from fastapi import Request, Response

from surefoot.server.console.pages import PAGE_SIZE, page, render
from surefoot.server.web import TheClient


@page("/flows/{name}/sync")
async def sync_state(client: TheClient, request: Request, name: str) -> Response:
    return render(request, "sync.html", name=name, states=await client.sync.summarise(name), shown=PAGE_SIZE)
