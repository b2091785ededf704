"""The routes under `/api/flows`."""

from typing import Annotated

from fastapi import Query, Request

from surefoot.client.editor import FlowText
from surefoot.client.flows import FlowSummary
from surefoot.client.reviews import Review
from surefoot.exceptions import FlowError
from surefoot.flow import limits
from surefoot.flow.document import decode_document
from surefoot.server.access import Caller, Right
from surefoot.server.rest.routing import Cursor, Limit, Page, page_by_name, route
from surefoot.server.web import TheClient, read_body


@route("GET", "/flows", Right.VIEW)
async def list_flows(client: TheClient, limit: Limit = 100, cursor: Cursor = None) -> Page[FlowSummary]:
    return page_by_name(await client.flows.list(), limit, cursor)


@route("POST", "/flows", Right.MANAGE, status=201, document="A flow file.")
async def deploy_flow(
    client: TheClient,
    caller: Caller,
    request: Request,
    over: Annotated[int | None, Query(description="Refuse unless this is still the deployed version.")] = None,
) -> FlowSummary:
    """Stores a new version, and makes its trigger live."""
    document = decode_document(await read_body(request, limits.FILE_BYTES), "flow")
    return await client.flows.deploy(document, by=caller.name, over=over)


@route("POST", "/flows/check", Right.MANAGE, document="A flow file.")
async def check_flow(client: TheClient, request: Request, strict: bool = False, connections: bool = False) -> Review:
    """Stores nothing. `connections` tries each connection and secret from this server, with no write."""
    try:
        document = decode_document(await read_body(request, limits.FILE_BYTES), "flow")
    except FlowError as error:
        return Review.refusing(error)
    return await client.check(document, strict=strict, connections=connections)


@route("GET", "/flows/{name}", Right.VIEW)
async def get_flow(client: TheClient, name: str) -> FlowSummary:
    return await client.flows.get(name)


@route("GET", "/flows/{name}/source", Right.MANAGE)
async def get_source(client: TheClient, name: str) -> FlowText:
    """Returns the deployed version as YAML, with its comments. It may hold credentials written in clear text."""
    return await client.editor.source(name)


@route("POST", "/flows/{name}/pause", Right.MANAGE)
async def pause_flow(client: TheClient, caller: Caller, name: str) -> FlowSummary:
    return await client.flows.pause(name, by=caller.name)


@route("POST", "/flows/{name}/enable", Right.MANAGE)
async def enable_flow(
    client: TheClient, name: str, resend: bool = False, assume_done: Annotated[bool, Query(alias="assumeDone")] = False
) -> FlowSummary:
    """Lifts a pause, and resets the count of consecutive failures. The flags settle a restored backlog."""
    return await client.flows.enable(name, resend=resend, assume_done=assume_done)


@route("DELETE", "/flows/{name}", Right.MANAGE)
async def delete_flow(
    client: TheClient, name: str, cancel_held: Annotated[bool, Query(alias="cancelHeld")] = False
) -> dict[str, str]:
    """Deletes a flow, but not its runs or kept values. A flow with held deliveries needs `cancelHeld`."""
    await client.flows.delete(name, cancel_held=cancel_held)
    return {"name": name}
