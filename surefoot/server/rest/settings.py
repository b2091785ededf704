"""The routes under `/api/connections`, `/api/authorizations`, `/api/secrets` and `/api/users`."""

from typing import Any

from fastapi import Request
from pydantic import Field

from surefoot.client.authorizations import Authorization
from surefoot.client.connection_states import ConnectionSummary, ConnectionTest
from surefoot.client.connections import ConnectionText
from surefoot.client.users import NewUser
from surefoot.flow import limits
from surefoot.flow.document import decode_document
from surefoot.server.access import Caller, Right
from surefoot.server.bodies import Body
from surefoot.server.rest.routing import Cursor, Limit, Page, page_by_name, route
from surefoot.server.web import TheClient, read_body
from surefoot.store.users import Role, User


class SecretValue(Body):
    value: str
    replace: bool = True


class AutoRecover(Body):
    enabled: bool
    flow: str | None = None


class EditedConnection(Body):
    text: str
    over: str | None = None


class WhoseConnection(Body):
    flow: str | None = None


class UserToAdd(Body):
    name: str
    role: Role = Field(strict=False)  # strict mode would refuse the text of a role
    can_edit_retry_data: bool = False


class UserChange(Body):
    role: Role | None = Field(None, strict=False)
    can_edit_retry_data: bool | None = None


@route("GET", "/connections", Right.MANAGE)
async def list_connections(client: TheClient, limit: Limit = 100, cursor: Cursor = None) -> Page[ConnectionSummary]:
    """Lists the shared connections and any other that is waiting, without their headers and `auth`."""
    return page_by_name(await client.connections.list(), limit, cursor)


@route("POST", "/connections", Right.MANAGE, status=201, document="Connections by name.")
async def deploy_connections(client: TheClient, request: Request, replace: bool = True) -> Page[ConnectionSummary]:
    """With `replace=false`, a name that exists gets 409, with the names in `taken`."""
    document = decode_document(await read_body(request, limits.FILE_BYTES), "connections")
    return Page(await client.connections.deploy(document, replace=replace), None)


@route("GET", "/connections/{name}/source", Right.MANAGE)
async def get_connection_source(client: TheClient, name: str) -> ConnectionText:
    """Returns a shared connection as YAML, with `***` for each credential that is written in it."""
    return await client.connections.source(name)


@route("PUT", "/connections/{name}", Right.MANAGE)
async def edit_connection(client: TheClient, name: str, body: EditedConnection) -> ConnectionSummary:
    """Stores a changed source, in which a `***` keeps its credential. `over` is the `version` that was edited."""
    return await client.connections.edit(name, body.text, over=body.over)


@route("POST", "/connections/{name}/test", Right.MANAGE)
async def try_connection(client: TheClient, name: str, body: WhoseConnection) -> ConnectionTest:
    """Tries it from this server, with no write. A failure is a 200 too. If a flow defines it, give `flow`."""
    return await client.connections.test(name, flow=await client.flows.stored(body.flow) if body.flow else None)


@route("PUT", "/connections/{name}/auto-recover", Right.MANAGE)
async def set_auto_recover(client: TheClient, caller: Caller, name: str, body: AutoRecover) -> dict[str, str]:
    """Sets `auto_recover`. If a flow defines the connection, give `flow`, and a new version of it is deployed."""
    await client.connections.set_auto_recover(name, body.enabled, flow=body.flow, by=caller.name)
    return {"name": name}


@route("POST", "/connections/{name}/authorize", Right.MANAGE, status=201)
async def authorize_connection(client: TheClient, name: str, body: WhoseConnection) -> Authorization:
    """Returns the `url` at which a person gives consent. If a flow defines the connection, give `flow`."""
    return await client.authorizations.begin(name, flow=await client.flows.stored(body.flow) if body.flow else None)


@route("GET", "/authorizations/{id}", Right.MANAGE)
async def get_authorization(client: TheClient, id: str) -> Authorization:
    """Tells whether the person has given consent yet."""
    return await client.authorizations.get(id)


@route("POST", "/connections/{name:path}/reset", Right.MANAGE)
async def reset_connection(client: TheClient, name: str, origin: str | None = None) -> dict[str, str]:
    """Ends the wait of a connection that is rate limited or down. `origin` picks one of those with this name."""
    await client.connections.reset(name, origin=origin)
    return {"name": name}


@route("DELETE", "/connections/{name}", Right.MANAGE)
async def delete_connection(client: TheClient, name: str) -> dict[str, str]:
    await client.connections.delete(name)
    return {"name": name}


@route("GET", "/secrets", Right.MANAGE)
async def list_secrets(client: TheClient, limit: Limit = 100, cursor: Cursor = None) -> Page[dict[str, Any]]:
    """Lists the names of secrets. No route returns a value."""
    return page_by_name(await client.secrets.list(), limit, cursor)


@route("PUT", "/secrets/{name}", Right.MANAGE)
async def set_secret(client: TheClient, name: str, body: SecretValue) -> dict[str, str]:
    """With `replace: false`, a name that exists gets 409."""
    await client.secrets.set(name, body.value, replace=body.replace)
    return {"name": name}


@route("DELETE", "/secrets/{name}", Right.MANAGE)
async def delete_secret(client: TheClient, name: str) -> dict[str, str]:
    await client.secrets.delete(name)
    return {"name": name}


@route("GET", "/users", Right.ADMINISTER)
async def list_users(client: TheClient, limit: Limit = 100, cursor: Cursor = None) -> Page[User]:
    return page_by_name(await client.users.list(), limit, cursor)


@route("POST", "/users", Right.ADMINISTER, status=201)
async def add_user(client: TheClient, body: UserToAdd) -> NewUser:
    """Adds a user. This response is the only time that the token is shown."""
    return await client.users.add(body.name, body.role, can_edit_retry_data=body.can_edit_retry_data)


@route("PATCH", "/users/{name}", Right.ADMINISTER)
async def update_user(client: TheClient, name: str, body: UserChange) -> User:
    """Changes the role, the grant or both. The last admin stays one."""
    return await client.users.update(name, role=body.role, can_edit_retry_data=body.can_edit_retry_data)


@route("POST", "/users/{name}/token", Right.ADMINISTER, status=201)
async def renew_token(client: TheClient, name: str) -> NewUser:
    """Returns a new token, this once. The old one and the user's sessions end."""
    return await client.users.renew(name)


@route("POST", "/users/{name}/link", Right.ADMINISTER, status=201)
async def make_link(client: TheClient, name: str) -> dict[str, str]:
    """Returns a single-use `link` that signs the user in to the console."""
    return {"name": name, "link": await client.users.link(name)}


@route("DELETE", "/users/{name}", Right.ADMINISTER)
async def delete_user(client: TheClient, name: str) -> dict[str, str]:
    await client.users.delete(name)
    return {"name": name}
