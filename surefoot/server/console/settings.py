"""The pages for connections, secrets and users."""

from fastapi import Request, Response

from surefoot.client.authorizations import CALLBACK_PATH
from surefoot.server.access import Right
from surefoot.server.console.pages import page, render
from surefoot.server.web import TheClient


@page("/connections", Right.MANAGE)
async def list_connections(client: TheClient, request: Request) -> Response:
    found, is_given = await client.connections.all(), client.authorizations.is_given
    consents = {(one.flow, one.name): await is_given(one.name, flow=one.flow) for one in found if one.needs_consent}
    return render(request, "connections.html", connections=found, consents=consents)


@page(CALLBACK_PATH, None)
async def finish_authorization(client: TheClient, request: Request) -> Response:
    """Whoever gives consent need not be a user. The `state` proves that a user asked for it."""
    ended = await client.authorizations.finish(request.query_params)
    return render(request, "authorized.html", 409 if ended.error else 200, ended=ended)


@page("/secrets", Right.MANAGE)
async def list_secrets(client: TheClient, request: Request) -> Response:
    return render(request, "secrets.html", secrets=await client.secrets.list())


@page("/users", Right.ADMINISTER)
async def list_users(client: TheClient, request: Request) -> Response:
    return render(request, "users.html", users=await client.users.list())
