"""The work that every peer does, with the same HTTP client, behind the same small server."""

import asyncio
import functools
import sys

import httpx
from aiohttp import web
from httpx_aiohttp import AiohttpTransport

GETS = 10
AT_ONCE = 16
KEY = {"authorization": "Bearer a-token-for-the-benchmark"}


def orders(count):
    return [{"id": f"o{n:07}", "status": "new", "total": n, "to": {"name": "A", "zip": "02134"}} for n in range(count)]


async def in_lanes(work, things, lanes=AT_ONCE):
    waiting = iter(things)

    async def lane():
        for thing in waiting:
            await work(thing)

    await asyncio.gather(*(lane() for _ in range(lanes)))


@functools.cache
def _http():
    return httpx.AsyncClient(transport=AiohttpTransport(), trust_env=False)


async def call(url, record=None, method=None, headers=None):
    """A GET, or a POST of the record."""
    method = method or ("POST" if record else "GET")
    return (await _http().request(method, url, json=record, headers=headers)).raise_for_status().json()


async def write(step, api, order):
    if (await step(api))["id"]:
        await step(api, {"charge": 1})
        await step(api, {"notify": 1})


async def read(step, api, order):
    return [await step(api) for _ in range(GETS)]


async def relay(step, api, order):
    await step(api, order)


async def fulfil(step, api, order):
    summary = {"order": order["id"], "zip": order["to"]["zip"]}
    shipment = await step(f"{api}/shipments", summary, "POST", KEY)
    if order["total"] > 1_000_000:
        await step(f"{api}/reviews", summary, "POST", KEY)
    await step(f"{api}/orders/{order['id']}", {"shipment": shipment["id"]}, "PUT", KEY)
    await step(f"{api}/shipments/{shipment['id']}", None, "GET", KEY)


async def look_up_and_send(step, api, order):
    found = await step(f"{api}/{order['id']}")
    await step(api, {"order": order["id"], "found": found["id"]})


# What a peer does with one order. `step` is its way to make one request.
SHAPES = {shape.__name__: shape for shape in (write, read, relay, fulfil, look_up_and_send)}


async def serve(run, run_for_each, start):
    """`run` takes a shape's name, the API and an order, and `start` takes the same but does not wait for the end.

    The program's arguments are the port and the API's address.
    """
    port, api = sys.argv[1:]

    async def answer(request):
        shape, query = request.path.strip("/"), request.query
        if "count" in query:
            return web.json_response(await run_for_each(shape, api, orders(int(query["count"]))))
        if "wait" in query:
            return web.json_response(await run(shape, api, await request.json()))
        await start(shape, api, await request.json())
        return web.json_response({}, status=202)

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(port), backlog=2048).start()
    await asyncio.Event().wait()
