"""The flow list."""

import asyncio

from fastapi import Request, Response

from surefoot.server.console.pages import page, render
from surefoot.server.web import TheClient


@page("/flows")
async def list_flows(client: TheClient, request: Request) -> Response:
    flows, details = await asyncio.gather(client.flows.list(), client.overview.flows())
    return render(request, "flows.html", flows=[(one, *details[one.name]) for one in flows if one.name in details])
