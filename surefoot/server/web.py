"""What all routes share: the client, size-limited bodies, exact JSON, and the HTTP status of each error."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeAlias

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from surefoot import exceptions
from surefoot.client.client import Client
from surefoot.flow import limits, values
from surefoot.flow.values import Json
from surefoot.logs import get_logger
from surefoot.server.oversized import DrainingResponse

log = get_logger(__name__)
BAD_BODY = "The body cannot be used"
_STATUSES: dict[type[Exception], int] = {
    exceptions.BadInputError: 400,
    exceptions.UnauthorizedError: 401,
    exceptions.NotFoundError: 404,
    exceptions.RefusedError: 409,
    exceptions.PausedError: 503,
    exceptions.SurefootError: 503,
    ClientDisconnect: 400,
}
EXPECTED: tuple[type[Exception], ...] = (*_STATUSES, HTTPException, RequestValidationError)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "30"}}


async def client_of(request: Request) -> Client:
    client: Client = request.app.state.client
    return client


TheClient: TypeAlias = Annotated[Client, Depends(client_of)]


def json_response(value: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    headers = {"X-Content-Type-Options": "nosniff", **(headers or {})}
    kind = DrainingResponse if status == 413 else Response
    return kind(values.dump(value), status, headers, "application/json")


async def read_body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"The body is larger than the limit of {limit // limits.MB} MB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def _format_problems(problems: Sequence[Mapping[str, Any]]) -> str:
    """Names every bad parameter, or else the first fault of the body."""
    problem = problems[0]
    if problem["loc"][0] != "body":
        return "; ".join(f"{one['loc'][-1]}: {one['msg']}" for one in problems if one["loc"][0] != "body")
    wrong_choice = f", not {problem['input']!r}" if problem["type"] == "enum" else ""  # other input may be a secret
    message = problem["msg"].removeprefix("Value error, ") + wrong_choice
    return ": ".join(filter(None, [BAD_BODY, values.format_path(problem["loc"][1:]), message]))


def status_and_message(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        return 400, _format_problems(error.errors())
    if isinstance(error, exceptions.UnavailableError):  # its message names hosts, and the caller may be anyone
        log.warning("a request was turned away", cause=str(error))
        return 503, "Surefoot cannot take this now, and its log says why. Try again"
    return next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), str(error)


async def error_response(_: Request, error: Exception) -> Response:
    status, message = status_and_message(error)
    body: dict[str, Json] = {"error": message}
    if isinstance(error, exceptions.FlowError):
        body["problems"] = error.problems
    if isinstance(error, exceptions.NameTakenError):
        body["taken"] = error.names
    return json_response(body, status, getattr(error, "headers", None) or _HEADERS.get(status))
