"""No record is sent twice and none is lost, with two workers and on both databases."""

import asyncio
import signal

import pytest

from surefoot.store.database import Database
from tests.support.exports import counts, export, orders, sent, stored
from tests.support.flows import flow_data
from tests.support.waiting import until

pytestmark = [pytest.mark.both_engines, pytest.mark.slow]
IDS = [f"o{n}" for n in range(300)]
VERIFY = """timeout: 3s, verify: {url: /find, query: {id: "{{ record.id }}"}, found: "{{ response.body.has }}", after: 50ms},"""


@pytest.fixture
async def cluster(cluster, api):
    async def accept(_):
        api.held += not api.flowing.is_set()
        await api.flowing.wait()
        await asyncio.sleep(0.01)
        return 200

    api.flowing, api.held = asyncio.Event(), 0
    api.flowing.set()
    api.script("/orders", accept)
    api.script("/find", lambda request: {"has": request.query["id"] in sent(api)})
    await cluster.client.records.load("orders", orders(*IDS))
    return cluster


async def start(cluster, api, **keys):
    return await cluster.client.start(flow_data(export(connection="concurrency: 4,", **keys), api.url))


async def midway(api):
    """Holds the API's replies, with requests in flight."""
    await until(lambda: len(api.log) > 50)
    api.flowing.clear()
    await until(lambda: api.held == 4)


async def account(client, api):
    """The unknown records, once it is sure that every other was sent once."""
    unknown = {error.trace_key for error in await client.errors.list(outcome="unknown")}
    done = {key for key, status in (await stored(client)).items() if status == "sent"}
    assert max(sent(api).values()) == 1
    assert done | unknown == set(IDS)
    assert done - set(sent(api)) == set()
    assert done & unknown == set()
    return unknown


@pytest.mark.parametrize("request_keys", ["", VERIFY], ids=["plain", "verify"])
async def test_each_record_is_sent_once_or_queued_as_unknown_after_kill_9(cluster, api, request_keys):
    run_id = await start(cluster, api, request=request_keys)
    await midway(api)
    await asyncio.gather(*(worker.kill() for worker in cluster.workers))
    api.flowing.set()
    cluster.start_worker(), cluster.start_worker()
    await until(cluster.is_idle)
    unknown = await account(cluster.client, api)
    assert len(unknown) in ([0] if request_keys else range(4, 9))
    assert counts(await cluster.client.get(run_id))["sent"] == len(IDS) - len(unknown)


async def test_frozen_workers_that_wake_after_a_takeover_repeat_nothing(cluster, api):
    await start(cluster, api, request=VERIFY)
    await midway(api)
    # A worker that froze with SQLite's one write lock would keep it, so here the test has it.
    database = await Database.open(cluster.settings)
    await database.write(lambda _: [worker.signal(signal.SIGSTOP) for worker in cluster.workers])
    await database.close()
    api.flowing.set()
    cluster.start_worker()
    await until(lambda: len(sent(api)) > 150)
    for worker in cluster.workers:
        worker.signal(signal.SIGCONT)
    await until(cluster.is_idle)
    assert await account(cluster.client, api) == set()


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
async def test_overlapping_runs_and_a_retry_finish_an_interrupted_export_without_a_repeat(cluster, api, ending):
    client = cluster.client
    run_id = await start(cluster, api, request="timeout: 1m,", flow="timeout: 20s" if ending == "failed" else "")
    await midway(api)
    if ending == "cancelled":
        await client.cancel(run_id)
    report = await client.wait(run_id)
    assert report.status == ending
    assert counts(report)["failed"] == 4
    assert counts(report)["unsent"] > 0
    api.flowing.set()

    async def late_replies_have_settled_them():
        return not await client.errors.list()

    await until(late_replies_have_settled_them)
    api.script("/orders", 400)
    before = len(api.log)
    await client.wait(await start(cluster, api, keys="max_failed: 15,"))
    del api.log[before:]  # those were refused
    api.script("/orders", 200)
    racing = [await start(cluster, api), await start(cluster, api)]
    await asyncio.gather(client.errors.retry(await client.errors.ids()), *map(client.wait, racing))
    assert await account(client, api) == set()
