"""The requests alone: nothing is stored, and a crash loses everything."""

import asyncio
import functools

import uvloop

from benchmarks.peers.work import SHAPES, call, in_lanes, serve

started = set()


async def run(shape, api, order):
    return await SHAPES[shape](call, api, order)


async def run_for_each(shape, api, orders):
    await in_lanes(functools.partial(run, shape, api), orders)


async def start(shape, api, order):
    started.add(task := asyncio.create_task(run(shape, api, order)))
    task.add_done_callback(started.discard)


if __name__ == "__main__":
    uvloop.run(serve(run, run_for_each, start))
