"""An API that answers at once, or after `?ms=`."""

import asyncio
import sys

import uvloop
from aiohttp import web


async def answer(request):
    await request.read()
    if delay := request.query.get("ms"):
        await asyncio.sleep(int(delay) / 1000)
    return web.Response(body=b'{"id": 1}', content_type="application/json")


async def serve(port):
    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
    await asyncio.Event().wait()


uvloop.run(serve(int(sys.argv[1])))
