"""Steps that wait for a connection in its queue, and hold no worker's slot."""

import asyncio
import time
from collections import Counter

import pytest
from sqlalchemy import select
from temporalio.api.enums.v1 import EventType
from temporalio.client import Client

import surefoot
from surefoot.activities.runtime import queue_keeper
from surefoot.store import runs
from surefoot.store.tables.of_waits import queued_steps
from tests.support.api import Gate, reply
from tests.support.exports import counts
from tests.support.flows import flow_data
from tests.support.waiting import GROWING_LIMITS, until

ONE_AT_A_TIME = "connections: {shop: {base_url: API, concurrency: 1}}\n"
HOLD = ONE_AT_A_TIME + "steps: {a: {type: http, connection: shop, url: /hold, timeout: 5m}}"
POST = "{type: http, connection: shop, method: POST, retry: false, url: /%s}"
KINDS = {
    "write": "a: " + POST % "write",
    "pages": "a: {type: http, connection: shop, url: /pages, paginate: {link_header: true}}",
    "item": "a: {type: loop, range: [1, 1], steps: {b: %s}}" % (POST % "item"),
    "export": "a: {type: export, items: [1], request: {connection: shop, url: /export}}",
    "child": "a: {type: flow, flow: child}",
    "undo": """
  a: {type: http, method: POST, url: API/done, undo: %s}
  b: {type: http, url: API/refused}"""
    % (POST % "undo"),
}


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(queue_keeper, "PATIENCE_SECONDS", 0.2)


@pytest.fixture
def queued(database):
    """The ids of the runs whose steps are in a queue, or have been called from it."""
    query = select(queued_steps.c.run_id).order_by(queued_steps.c.since)
    return lambda: database.read(lambda connection: connection.scalars(query).all())


@pytest.fixture
def until_queued(queued):
    async def has(count):
        return len(await queued()) == count

    return lambda count: until(lambda: has(count))


async def events_of(temporal, run_id):
    history = await temporal.client.get_workflow_handle(run_id).fetch_history()
    return Counter(event.event_type for event in history.events)


@pytest.mark.both_engines
async def test_the_clock_of_any_work_stands_while_it_is_queued(start, deploy, client, api, database, until_queued):
    api.script("/hold", gate := Gate())
    api.script("/pages", [1])
    api.script("/refused", 400)
    await deploy(f"name: child\n{ONE_AT_A_TIME}steps: {{a: {POST % 'child'}}}")
    await start(HOLD)
    await until(lambda: api.log)
    ids = {kind: await start(f"{ONE_AT_A_TIME}steps:\n  {steps}") for kind, steps in KINDS.items()}
    await until_queued(len(KINDS))
    stands = {kind: (await database.read(runs.require, one)).queued_until > time.time() for kind, one in ids.items()}
    gate.open()
    reports = {kind: await client.wait(run_id) for kind, run_id in ids.items()}
    assert stands == dict.fromkeys(KINDS, True)
    assert {kind for kind, report in reports.items() if report.status != "completed"} == {"undo"}
    assert {kind: api.hits(f"/{kind}") for kind in KINDS} == dict.fromkeys(KINDS, 1)
    assert {reports[kind].steps["a"].attempts for kind in ("write", "pages", "export")} == {1}
    assert [entry["attempt"] for entry in await client.logs(ids["write"]) if "attempt" in entry] == [1]
    await until_queued(0)


async def test_queued_steps_hold_no_slot_and_go_in_order_after_one_call_each(
    start, client, temporal, api, until_queued
):
    api.script("/hold", gate := Gate())
    await start(HOLD)
    await until(lambda: api.log)
    ids = []
    for number in range(5):
        ids.append(await start(f"{ONE_AT_A_TIME}steps: {{a: {POST % number}}}"))
        await until_queued(number + 1)
    await client.cancel(ids.pop(2))
    await until_queued(4)
    last = temporal.client.get_workflow_handle(ids[-1])

    async def has_no_activity():
        return not (await last.describe()).raw_description.pending_activities

    await until(has_no_activity)
    gate.open()
    await asyncio.gather(*map(client.wait, ids))
    events = await events_of(temporal, ids[-1])
    assert {request.path for request in api.log[1:]} == {"/0", "/1", "/3", "/4"}
    assert api.log[1].path == "/0"
    assert events[EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED] == 2
    assert events[EventType.EVENT_TYPE_ACTIVITY_TASK_FAILED] == 0


async def test_two_workers_keep_the_rate_of_a_burst(start, client, temporal, settings, api):
    flow = f"connections: {{shop: {{base_url: API, rate: 10/s}}}}\nsteps: {{a: {POST % 'a'}}}"
    apart = await Client.connect(temporal.address)
    async with surefoot.Client(apart, settings=settings) as other, other.worker(sweep=False):
        began = asyncio.get_running_loop().time()
        await asyncio.gather(*(client.run(flow_data(flow, api.url)) for _ in range(12)))
    assert len(api.log) == 12
    assert api.log[-1].at - began >= 1


async def test_a_run_that_is_slow_by_its_own_rate_times_out(run, api):
    steps = "{a: {type: loop, range: [1, 3], concurrency: 3, steps: {b: %s}}}" % (POST % "a")
    report = await run(f"timeout: 1s\nconnections: {{shop: {{base_url: API, rate: 1/h}}}}\nsteps: {steps}")
    assert report.error["errorCode"] == "RUN_TIMEOUT"


async def test_a_run_outlives_its_timer_in_a_queue_and_still_has_a_limit(start, client, temporal, api):
    steps = "{a: {type: loop, range: [1, 1], steps: {b: %s}}, c: {type: wait, duration: 1h}}" % (POST % "a")

    async def has_timer_fired():
        return (await events_of(temporal, run_id))[EventType.EVENT_TYPE_TIMER_FIRED]

    for tries, limit in enumerate(GROWING_LIMITS):
        api.script("/hold", gate := Gate())
        await start(HOLD)
        await until(lambda tries=tries: api.hits("/hold") > tries)
        run_id = await start(f"timeout: {limit}s\n{ONE_AT_A_TIME}steps: {steps}")
        await until(has_timer_fired)
        gate.open()
        report = await client.wait(run_id)
        if api.hits("/a"):
            break
    assert api.hits("/a") == 1
    assert report.error["errorCode"] == "RUN_TIMEOUT"


async def test_a_pause_is_waited_out_in_the_queue_and_a_reset_ends_it(start, client, api, until_queued):
    api.script("/export", 200, reply(429, headers={"Retry-After": "300"}), 200)
    export = "steps: {a: {type: export, items: [1, 2, 3], request: {connection: shop, url: /export}}}"
    first = await start(ONE_AT_A_TIME + export)
    await until_queued(1)
    second = await start(f"{ONE_AT_A_TIME}steps: {{a: {POST % 'a'}}}")
    await until_queued(2)
    hurried = await client.wait(await start(f"timeout: 1m\n{ONE_AT_A_TIME}steps: {{a: {POST % 'a'}}}"))
    await client.connections.reset("shop")
    assert "connections reset" in hurried.error["hint"]
    assert counts(await client.wait(first), "a") == {"sent": 3}
    assert (await client.wait(second)).status == "completed"
    assert api.hits("/export") == 4
