"""A team's worker, with the real plugin, is killed in the middle of its charges."""

from pathlib import Path

import pytest

import surefoot
from tests.support.api import Gate
from tests.support.once import Order, Shop, failure_of
from tests.support.waiting import until

WORKER = """
import asyncio, os, sys
sys.path.append(sys.argv[2])
from datetime import timedelta
import httpx, surefoot
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker
from tests.support.once import Checkout, Order, Receipt

async def post(order: Order) -> Receipt:
    async with httpx.AsyncClient(trust_env=False, verify=False, timeout=None) as http:
        await http.post(f"{sys.argv[1]}/{order.id}")
    return Receipt(1)

def find(order):
    return Receipt(2) if order.id == "arrived" else None

charge = activity.defn(surefoot.once(key=lambda order: order.id)(post), name="charge")
checked = activity.defn(surefoot.once(verify=find, verify_after=timedelta())(post), name="checked")

async def main():
    temporal = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    options = {"plugins": [surefoot.WorkerPlugin(sweep=False)], "max_cached_workflows": 0}
    queue, activities = os.environ["SUREFOOT_TASK_QUEUE"], [charge, checked]
    await Worker(temporal, task_queue=queue, workflows=[Checkout], activities=activities, **options).run()

asyncio.run(main())
"""


@pytest.mark.slow
async def test_no_charge_is_repeated_without_proof(shared_shell, temporal, settings, schema, api):
    shell, shop = shared_shell, Shop(temporal.client, settings.task_queue)
    plans = {
        "unknown": {},
        "unretried": {"attempts": 1},
        "arrived": {"activity": "checked"},
        "lost": {"activity": "checked"},
    }
    for name in plans:
        api.script(f"/{name}", Gate(), 200)
    words, program = (api.url, Path(__file__).parents[3]), [shell.write("worker.py", WORKER)]
    worker = shell.start(*words, program=program)
    handles = {name: await shop.start(order=Order(name), heartbeat=3, **plan) for name, plan in plans.items()}
    await until(lambda: all(api.hits(f"/{name}") for name in plans))
    await worker.kill()
    shell.start(*words, program=program)

    assert (await failure_of(handles["unknown"])).type == "OUTCOME_UNKNOWN"
    assert await handles["arrived"].result() == {"number": 2}
    assert await handles["lost"].result() == {"number": 1}

    async def open_errors():
        found = {error.trace_key: error.id for error in await client.errors.list()}
        return found if found.keys() == {"unknown", "unretried"} else None

    async with surefoot.Client(settings=settings) as client:
        ids = await until(open_errors)
    await shell.run("errors", "resolve", ids["unknown"], "--delivered", "--result", '{"number": 3}')
    assert await shop.run(order=Order("unknown")) == {"number": 3}
    assert {name: api.hits(f"/{name}") for name in plans} == {"unknown": 1, "unretried": 1, "arrived": 1, "lost": 2}
