"""A reverse proxy that ends TLS. Like nginx by default, it sends the upstream's own name as `Host`."""

import contextlib

import aiohttp
from aiohttp import web
from yarl import URL

from tests.support.tls import server_context

_HOP_BY_HOP = {"host", "connection", "keep-alive", "transfer-encoding", "content-length"}


def _passed_on(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]


@contextlib.asynccontextmanager
async def https_proxy(upstream):
    """Gives its own address. `upstream` is called for the address behind it, which may be known only later."""
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar(), auto_decompress=False) as session:

        async def forward(request):
            url, body = URL(upstream() + request.raw_path, encoded=True), await request.read() or None
            how = {"headers": _passed_on(request.headers), "data": body, "allow_redirects": False}
            async with session.request(request.method, url, **how) as answer:
                return web.Response(status=answer.status, headers=_passed_on(answer.headers), body=await answer.read())

        runner = web.ServerRunner(web.Server(forward), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=server_context()).start()
        try:
            yield f"https://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()
