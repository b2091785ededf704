"""Builds the FastAPI application, and serves it with uvicorn."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Iterator
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response

from surefoot.client.client import Client
from surefoot.exceptions import RefusedError
from surefoot.server import callbacks, console, hooks, monitoring, rest
from surefoot.server.redirects import relative_redirects
from surefoot.server.tracing import traced_requests
from surefoot.server.web import EXPECTED, error_response

_REQUEST_GRACE_SECONDS = 15
# FastAPI's own would record the path, the query and exceptions, and a callback's or a webhook's token is in those.
_NO_TELEMETRY: Any = {"tracing": False, "logs": False}


def create_app(client: Client) -> FastAPI:
    # FastAPI's documentation pages are off because they load scripts from another host.
    app = FastAPI(title="Surefoot", version=version("surefoot"), docs_url=None, redoc_url=None, telemetry=_NO_TELEMETRY)
    app.state.client, app.state.stopping, app.state.process = client, asyncio.Event(), None
    for router in (hooks.router, callbacks.router, monitoring.router, rest.router, console.router):
        app.include_router(router)
    app.add_middleware(relative_redirects)
    app.add_middleware(traced_requests)
    app.mount("/static", console.StaticFiles())
    for kind in EXPECTED:
        app.add_exception_handler(kind, _handle_error)
    app.openapi()["components"].setdefault("schemas", {}).update(rest.schemas)
    return app


async def _handle_error(request: Request, error: Exception) -> Response:
    is_for_programs = request.url.path.split("/")[1] in ("api", "hooks", "callbacks", "healthz", "readyz", "metrics")
    return await (error_response if is_for_programs or request.method != "GET" else console.error_page)(request, error)


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise RefusedError(f"Surefoot cannot listen on {host}:{port}: {error}") from None
    # Connections inherit it. Without it, a reply's body waits 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(host: str, listener: socket.socket) -> str:
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    return f"http://{shown}:{listener.getsockname()[1]}"


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves signals to the caller, which also has a worker to stop."""
        yield


@contextlib.asynccontextmanager
async def serving(client: Client, listener: socket.socket, process: int | None = None) -> AsyncIterator[None]:
    """Serves requests while the block runs, and then lets those in progress finish.

    `process` is this one's number, if several share the listener.
    """
    app = create_app(client)
    app.state.process = process
    server = _Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=_REQUEST_GRACE_SECONDS,
        )
    )
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        app.state.stopping.set()
        server.should_exit = True
        await task
