"""Receives the calls that `callback` steps wait for, at `POST /callbacks/<token>`."""

from fastapi import APIRouter, Request, Response

from surefoot.flow import limits
from surefoot.server.web import TheClient, json_response, read_body

router = APIRouter(tags=["webhooks"])
_RESPONSES = {
    200: "The call is stored, or an earlier one was: `{first}`",
    400: "The body cannot be read",
    404: "No callback has this address",
    413: f"The body is larger than {limits.DELIVERY_BYTES // limits.MB} MB",
}


@router.post("/callbacks/{token}", responses={status: {"description": text} for status, text in _RESPONSES.items()})
async def call_back(client: TheClient, token: str, request: Request) -> Response:
    """Gives a `callback` step its output. The address is the only credential."""
    await client.waits.require_callback(token)
    body = await read_body(request, limits.DELIVERY_BYTES)
    headers = {name: ", ".join(request.headers.getlist(name)) for name in request.headers}
    return json_response({"first": await client.waits.call(token, body, headers, request.url.query)})
