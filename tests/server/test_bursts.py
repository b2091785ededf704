"""The deliveries of a burst are answered once they are stored, and their workflows start afterwards."""

import asyncio

import pytest

from surefoot.dispatch.schedules import schedule_sweeper
from surefoot.starter.launch_queue import LaunchQueue
from surefoot.store import runs
from surefoot.store.runs import Run
from tests.support.waiting import until

FLOW = """
    trigger: {webhook: {public: true}}
    steps: {post: {type: http, method: POST, url: API/post, json: "{{ trigger.body }}"}}
    """


@pytest.fixture
def in_a_burst(monkeypatch):
    monkeypatch.setattr(LaunchQueue, "takes", lambda self, flow: True)


async def all_completed(client, count):
    return await client.count_runs() == [("test", "completed", count)]


async def sweeps(sweeper):
    return (await sweeper.describe()).info.recent_actions


@pytest.mark.both_engines
async def test_each_delivery_of_a_burst_runs_once(deploy, web, client, api):
    await deploy(FLOW)
    answers = await asyncio.gather(*(web.post("/hooks/test", json=n) for n in range(12)))
    assert {answer.status_code for answer in answers} == {202}
    await until(lambda: all_completed(client, 12))
    assert sorted(request.json for request in api.log) == list(range(12))


async def test_a_delivery_whose_process_died_before_its_start_is_run_by_the_sweeper(
    deploy, web, client, api, in_a_burst, sweep, monkeypatch
):
    monkeypatch.setattr(LaunchQueue, "add", lambda self, run: None)
    await deploy(FLOW)
    assert (await web.post("/hooks/test", json=1)).status_code == 202
    await sweep()
    await until(lambda: all_completed(client, 1))
    assert api.hits("/post") == 1


async def test_a_server_that_starts_has_the_deliveries_run_that_the_last_one_left(
    deploy, web, client, api, in_a_burst, monkeypatch, shared_shell, temporal, settings
):
    monkeypatch.setattr(LaunchQueue, "add", lambda self, run: None)
    await deploy(FLOW)
    sweeper = temporal.client.get_schedule_handle(f"surefoot/{settings.task_queue}/sweeper")
    await schedule_sweeper(temporal.client, settings.task_queue, 365 * 86_400)
    try:
        first = await until(lambda: sweeps(sweeper))
        await temporal.client.get_workflow_handle(first[0].action.workflow_id).result()
        assert (await web.post("/hooks/test", json=1)).status_code == 202
        shared_shell.start("serve", "--no-worker", "--port", 0)
        await until(lambda: all_completed(client, 1))
    finally:
        await sweeper.delete()
    assert api.hits("/post") == 1


async def test_two_deliveries_that_draw_the_same_id_get_a_run_each(deploy, web, client, api, monkeypatch):
    await deploy(FLOW)
    draws = iter(["same", "same", "other"])
    monkeypatch.setattr(runs, "new_id", lambda: next(draws))
    ids = [(await web.post("/hooks/test", json=n)).json()["runId"] for n in range(2)]
    assert ids == ["same", "other"]
    await until(lambda: all_completed(client, 2))
    assert api.hits("/post") == 2


async def test_another_flow_does_not_wait_behind_a_burst(database):
    started = []

    async def start(run):
        started.append(run.flow)

    queue = LaunchQueue(database, start)
    for flow in ["busy"] * 20 + ["other"]:
        queue.add(Run(runs.new_id(), "key", "key", flow, "definition", "webhook", "queue", 0, 0))
    await queue.close()
    assert started == ["busy", "other"] + ["busy"] * 19
