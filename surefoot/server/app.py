"""Puts the routes together, and serves them."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Iterator
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI

from surefoot.exceptions import RefusedError
from surefoot.server import hooks, monitoring, rest
from surefoot.server.web import answer_errors
from surefoot.starter.client import Client

_REQUEST_GRACE_SECONDS = 15


def create_app(client: Client) -> FastAPI:
    # FastAPI's own pages for the schema load their scripts from another host.
    app = FastAPI(title="Surefoot", version=version("surefoot"), docs_url=None, redoc_url=None)
    app.state.client, app.state.stopping = client, asyncio.Event()
    for router in (hooks.router, monitoring.router, rest.router):
        app.include_router(router)
    answer_errors(app)
    app.openapi()["components"].setdefault("schemas", {}).update(rest.schemas)
    return app


def bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, UnicodeError) as error:
        raise RefusedError(f"Surefoot cannot listen on {host}:{port}: {error}") from None


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The caller has a worker to stop too, so the signals are its own."""
        yield


@contextlib.asynccontextmanager
async def serving(client: Client, listener: socket.socket) -> AsyncIterator[None]:
    """Answers for as long as the block lasts, and then lets requests finish."""
    app = create_app(client)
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
    answering = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        app.state.stopping.set()
        server.should_exit = True
        await answering
