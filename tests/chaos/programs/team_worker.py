"""A team's own worker, with an activity that `surefoot.once` guards. Its argument is the API's address."""

import asyncio
import os
import signal
import sys

import aiohttp
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

import surefoot
from tests.support.once import Checkout, Order, Receipt


async def call(method, path, order, **options):
    headers = {"X-Flow": "once", "X-Run": order.id, "X-Worker": os.environ["SUREFOOT_SECRET_WORKER"]}
    async with aiohttp.request(method, sys.argv[1] + path, headers=headers, **options) as response:
        return await response.json()


async def find_charge(order: Order) -> Receipt | None:
    return Receipt(1) if (await call("GET", "/find", order, params={"id": order.id}))["has"] else None


@activity.defn
@surefoot.once(key=lambda order: order.id, verify=find_charge)
async def charge(order: Order) -> Receipt:
    await call("POST", "/write", order, json=[{"id": order.id}])
    return Receipt(1)


async def main():
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    client = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    parts = {"workflows": [Checkout], "activities": [charge], "plugins": [surefoot.WorkerPlugin()]}
    async with Worker(client, task_queue="team", build_id="team", **parts):
        print("worker started", file=sys.stderr, flush=True)
        await stopping.wait()


if __name__ == "__main__":
    asyncio.run(main())
