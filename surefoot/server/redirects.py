"""Keeps the router's redirect from `/runs/` to `/runs` on the address that the caller has used."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


def relative_redirects(app: ASGIApp) -> ASGIApp:
    """The router names the scheme and the host that it sees, which behind a proxy are not the public ones."""

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_relative(message: Message) -> None:
            if message.get("status") == 307:
                headers = MutableHeaders(scope=message)
                headers["location"] = urlsplit(headers["location"])._replace(scheme="", netloc="").geturl()
            await send(message)

        await app(scope, receive, send_relative if scope["path"].endswith("/") else send)

    return call
