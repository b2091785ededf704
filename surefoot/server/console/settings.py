"""The pages for connections, secrets and users."""

from fastapi import Request, Response

from surefoot.client.authorizations import CALLBACK_PATH
from surefoot.server.access import Right
from surefoot.server.console.pages import page, render
from surefoot.server.web import TheClient


@page("/connections", Right.MANAGE)
async def list_connections(client: TheClient, request: Request) -> Response:
    return render(request, "connections.html", connections=await client.connections.all())


@page(CALLBACK_PATH, None)
async def finish_authorization(client: TheClient, request: Request) -> Response:
    """Whoever gives consent need not be a user. The `state` proves that a user asked for it."""
    ended = await client.authorizations.finish(request.query_params)
    ended.require_no_error()
    return render(request, "authorized.html", ended=ended)


@page("/secrets", Right.MANAGE)
async def list_secrets(client: TheClient, request: Request) -> Response:
    return render(request, "secrets.html", secrets=await client.secrets.list())


@page("/users", Right.ADMINISTER)
async def list_users(client: TheClient, request: Request) -> Response:
    return render(request, "users.html", users=await client.users.list())
