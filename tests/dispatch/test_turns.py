"""Runs with the same `concurrency.key` take turns."""

import time

import pytest

from surefoot.dispatch import executions
from surefoot.flow.concurrency import Concurrency
from surefoot.flow.errors import StepError
from surefoot.store import runs
from tests.support.api import Gate
from tests.support.flows import flow_data
from tests.support.waiting import GROWING_LIMITS, until

FLOW = """
    trigger: {webhook: {public: true, while_paused: hold}}
    concurrency: {key: "{{ trigger.body.order }}", limit: 1}
    steps: {save: {type: http, method: POST, url: API/a, json: "{{ trigger.body.n }}"}}
    """


@pytest.fixture
async def gate(deploy, api):
    """Holds the first request."""
    api.script("/a", gate := Gate(), 200)
    await deploy(FLOW)
    return gate


@pytest.fixture
def deliver(web, client, api):
    async def deliver(*orders):
        """Returns once the first run is under way, and the last one waits."""
        ids = [
            (await web.post("/hooks/test", json={"order": one, "n": n})).json()["runId"] for n, one in enumerate(orders)
        ]

        async def is_waiting():
            return api.log and (await client.get(ids[-1])).held

        await until(is_waiting)
        return ids

    return deliver


def sent(api):
    return [request.json for request in api.log]


@pytest.mark.parametrize(("one", "other"), [(7, "7"), ([7, "a"], ["7", "a"]), ({"a": 1, "b": 2}, {"b": 2, "a": 1})])
def test_values_that_read_the_same_are_one_key(one, other):
    rule = Concurrency(key="{{ input }}")
    assert rule.key_for({"input": one}) == rule.key_for({"input": other})


@pytest.mark.parametrize("key", ["{{ input.a }}", "x-{{ input.a }}", "{{ [input.a] }}", "{{ input.b }}", "{{ '' }}"])
def test_a_null_or_missing_value_is_no_key(key):
    with pytest.raises(StepError):
        Concurrency(key=key).key_for({"input": {"a": None}})


@pytest.mark.both_engines
async def test_runs_go_in_order_and_a_waiting_one_can_be_cancelled(gate, deliver, client, api, web):
    ids = await deliver(7, "7", 7, 7)
    await web.post("/hooks/test?wait=true", json={"order": 8, "n": "other"})
    await client.cancel(ids[2])
    assert (await client.wait(ids[2])).status == "cancelled"
    gate.open()
    await client.wait(ids[3])
    assert sent(api) == [0, "other", 1, 3]


async def test_runs_without_a_key_take_turns_and_warn(gate, deliver, client):
    ids = await deliver(None, "")
    gate.open()
    assert [warning.code for warning in (await client.wait(ids[1])).warnings] == ["NO_CONCURRENCY_KEY"]


async def test_a_higher_limit_applies_to_the_runs_that_wait(gate, deliver, deploy, client):
    ids = await deliver(7, 7)
    await deploy(FLOW.replace("limit: 1", "limit: 2"))
    assert (await client.wait(ids[1])).status == "completed"
    gate.open()


async def test_a_run_whose_workflow_has_gone_frees_its_turn(gate, deliver, client, api):
    ids = await deliver(7, 7, 7)

    async def waiting_run():
        run = await client._database.read(runs.require, ids[1])
        return run.awaits_turn and run

    temporal = await client._context.engine.temporal()
    await executions.terminate(temporal, await until(waiting_run), "by hand")
    gate.open()
    await client.wait(ids[2])
    assert sent(api) == [0, 2]
    assert (await client.get(ids[1])).error["errorCode"] == "RUN_LOST"


async def test_the_wait_counts_toward_no_timeout_of_a_calling_flow(deploy, client, database, api):
    await deploy('concurrency: {limit: 1}\nsteps: {ask: {type: approval, when: "{{ input.asks }}"}}')
    parent = "timeout: %ds\nsteps: {call: {type: flow, flow: test, input: {asks: false}}}"
    for limit in GROWING_LIMITS:
        ahead = await client.start("test", {"asks": True})
        run_id = await client.start(flow_data(parent % limit, api.url) | {"name": "parent"})
        overdue_at = (await database.read(runs.require, run_id)).started_at + limit + 0.2
        await until(lambda overdue_at=overdue_at: time.time() > overdue_at)
        await client.cancel(ahead)
        if (status := (await client.wait(run_id)).status) == "completed":
            break
    assert status == "completed"


async def test_a_held_delivery_that_awaits_its_turn_holds_up_no_other_key(deploy, client, web):
    await deploy(FLOW.replace("steps: {", 'steps: {ask: {type: approval, when: "{{ trigger.body.order == 7 }}"}, '))
    await client.flows.pause("test")
    ids = [(await web.post("/hooks/test", json={"order": order, "n": 0})).json()["runId"] for order in (7, 7, 8)]
    await client.flows.enable("test")

    async def has_completed():
        return (await client.get(ids[2])).status == "completed"

    await until(has_completed)
