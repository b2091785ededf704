"""Sends one HTTP request at most once, within limits of time and size. A failure says whether the request left."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import httpx

from surefoot import tracing
from surefoot.activities.net.route import DIRECT, Route
from surefoot.activities.net.sessions import Sessions
from surefoot.activities.net.streams import Stream, read_body, start_sending

LARGE_BODY = "large_body"  # the extension of a response whose body is in a temporary file, and not beside it
_NO_STREAM = httpx.ByteStream(b"")
Origin: TypeAlias = tuple[str, str, int]
RawReply: TypeAlias = tuple[httpx.Response, bytes]  # the status and headers, and the decompressed body


class RawRequest(NamedTuple):
    method: str
    url: httpx.URL
    headers: dict[str, str]
    content: bytes | None
    role: str = "request"  # what its step sends it for, such as `verify`, `lookup`, `update` or `token`
    route: Route = DIRECT
    stream: Stream | None = None  # if set it is what is sent, and `content` only describes it
    may_be_large: Callable[[httpx.Response], bool] = lambda response: False  # whether the reply may be a `LARGE_BODY`


def origin_of(url: httpx.URL) -> Origin:
    return url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80)


class Network:
    def __init__(self, allow_hosts: Iterable[str]) -> None:
        self._sessions = Sessions(allow_hosts)

    async def close(self) -> None:
        await self._sessions.close()

    async def send(self, request: RawRequest, deadline: float, *, is_trusted: bool) -> RawReply:
        """Raises StepError, whose `maybe_applied` says whether the request left."""
        stream, headers = request.stream, request.headers
        # They are added last, so that no key, signature or recording has them. A flow's own are left alone.
        if (traced := tracing.outgoing_headers()) and traced.keys().isdisjoint(map(str.lower, headers)):
            headers = {**headers, **traced}
        async with self._sessions.request(
            request.method,
            request.url,
            headers | {"content-length": str(stream.size)} if stream else headers,
            await start_sending(stream, deadline) if stream else request.content,
            route=request.route,
            deadline=deadline,
            is_trusted=is_trusted,
        ) as reply:
            response = httpx.Response(reply.status, headers=reply.raw_headers, stream=_NO_STREAM)
            body = await read_body(reply, may_be_large=lambda: request.may_be_large(response))
            if isinstance(body, bytes):
                return response, body
            response.extensions[LARGE_BODY] = body
            return response, b""
