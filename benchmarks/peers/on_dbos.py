"""DBOS as it comes, on SQLite: a step for each request, and a child workflow for each lane of a list."""

import uvloop
from dbos import DBOS

from benchmarks.peers.work import AT_ONCE, SHAPES, call, serve

step = DBOS.step()(call)


@DBOS.workflow()
async def run(shape, api, order):
    return await SHAPES[shape](step, api, order)


@DBOS.workflow()
async def run_lane(shape, api, orders):
    for order in orders:
        await SHAPES[shape](step, api, order)


@DBOS.workflow()
async def run_for_each(shape, api, orders):
    for lane in [await DBOS.start_workflow_async(run_lane, shape, api, orders[n::AT_ONCE]) for n in range(AT_ONCE)]:
        await lane.get_result()


async def start(shape, api, order):
    await DBOS.start_workflow_async(run, shape, api, order)


async def main():
    DBOS(config={"name": "peer", "system_database_url": "sqlite:///dbos.sqlite", "log_level": "WARNING"})
    DBOS.launch()
    await serve(run, run_for_each, start)


uvloop.run(main())
