"""One worker serves these tests. It has pydantic's converter and a codec that refuses plain payloads, and the
client that stands for Surefoot's commands has neither."""

import asyncio
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from temporalio import activity
from temporalio.client import WorkflowFailureError
from temporalio.worker import Interceptor, Replayer, Worker

import surefoot
from surefoot.flow import limits
from surefoot.starter.data_converters import with_converter
from tests.support import team
from tests.support.api import Gate
from tests.support.codecs import STRICT
from tests.support.flows import flow_data
from tests.support.team import Checkout, Decline, Impatient, Order
from tests.support.waiting import until

SHIP = """
    inputs: {order_id: {type: integer, required: true}}
    steps:
      ship: {type: http, method: POST, url: API/ship, json: {order: "{{ input.order_id }}"}}
    output: "{{ steps.ship.output.body }}"
"""
UNDOABLE = """
    steps:
      pay: {type: http, method: POST, url: API/pay, undo: {type: http, method: POST, url: API/refund}}
      ask: {type: approval, message: Ship it, needs: [pay]}
"""


@activity.defn
def decline() -> None:
    raise LookupError("No such card")


class Watcher(Interceptor):
    def __init__(self):
        self.activities = []

    def intercept_activity(self, next):
        self.activities.append(activity.info().activity_type)
        return next


class Team:
    def __init__(self, temporal, client, queue, watcher):
        self.temporal, self.client, self.queue, self.watcher = temporal, client, queue, watcher

    async def start(self, *arguments, workflow=Checkout):
        return await self.temporal.start_workflow(
            workflow.run, args=arguments, id=uuid.uuid4().hex, task_queue=self.queue
        )

    async def run(self, *arguments, workflow=Checkout):
        return await asyncio.wait_for((await self.start(*arguments, workflow=workflow)).result(), 60)

    async def start_waiting(self, flow, workflow=Checkout):
        """Returns the team's workflow and the run's id, once that run waits for its approval."""
        handle = await self.start(Order(flow, run_id=(run_id := uuid.uuid4().hex)), workflow=workflow)
        await until(lambda: self.client.waits.list(flow=flow))
        return handle, run_id


@pytest.fixture(scope="module")
async def shop(temporal, tmp_path_factory):
    settings = surefoot.Settings(home=tmp_path_factory.mktemp("shop"), shutdown_grace=0, task_queue="nobody")
    theirs, queue, watcher = with_converter(temporal.client, STRICT), uuid.uuid4().hex, Watcher()
    with ThreadPoolExecutor(1) as threads:
        worker = Worker(
            theirs,
            task_queue=queue,
            workflows=team.WORKFLOWS,
            activities=[decline],
            activity_executor=threads,
            interceptors=[watcher],
            plugins=[surefoot.WorkerPlugin(settings=settings, sweep=False)],
        )
        async with surefoot.Client(temporal.client, settings=settings) as client, worker:
            yield Team(theirs, client, queue, watcher)


@pytest.fixture
def deploy(shop, api):
    async def deploy(text):
        return (await shop.client.flows.deploy(flow_data(text, api.url) | {"name": uuid.uuid4().hex})).name

    return deploy


async def test_a_flow_runs_once_as_an_encrypted_child_that_replays(shop, deploy, api):
    api.script("/ship", {"parcel": "parcel no. 1"})  # Base64 ciphertext cannot spell this by chance
    handle = await shop.start(Order(await deploy(SHIP), {"order_id": 7}))
    report = await handle.result()
    assert report.output == {"parcel": "parcel no. 1"}
    assert report.trigger == "workflow"
    assert [one.json for one in api.received("/ship")] == [{"order": 7}]
    assert "http" in shop.watcher.activities
    child = shop.temporal.get_workflow_handle(report.run_id)
    assert (await child.describe()).parent_id == handle.id
    assert (await child.describe()).search_attributes["SurefootFlow"] == [report.flow]
    replayer = Replayer(workflows=team.WORKFLOWS, data_converter=STRICT, plugins=[surefoot.WorkerPlugin()])
    for history in [await handle.fetch_history(), await child.fetch_history()]:
        assert b"parcel no. 1" not in b"".join(event.SerializeToString() for event in history.events)
        await replayer.replay_workflow(history)
    await Replayer(workflows=team.WORKFLOWS, data_converter=STRICT).replay_workflow(await handle.fetch_history())


async def test_the_teams_own_activity_fails_with_its_own_error(shop):
    assert await shop.run(workflow=Decline) == "LookupError: No such card"


async def test_a_failed_run_is_a_report(shop, deploy, api):
    api.script("/ship", 400)
    report = await shop.run(Order(await deploy(SHIP), {"order_id": 7}))
    assert report.error["step"] == "ship"


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ({"flow": "nothing"}, "There is no flow nothing"),
        ({"flow": ""}, "takes the name of a flow"),
        ({"input": {}}, "this input is required"),
        ({"input": {"order_id": 7, "oder": 1}}, "has no input `oder`"),
        ({"input": [7]}, "must be a mapping"),
        ({"input": {"order_id": "7" * limits.PAYLOAD_BYTES}}, "larger than the limit"),
        ({"run_id": "a b"}, "cannot be a run id"),
    ],
)
async def test_a_bad_call_fails_the_workflow_and_starts_nothing(shop, deploy, order, cause):
    flow = await deploy(SHIP)
    with pytest.raises(WorkflowFailureError) as raised:
        await shop.run(replace(Order(flow), **order))
    assert raised.value.cause.type == "NOT_STARTED"
    assert cause in raised.value.cause.message
    assert await shop.client.list(flow=flow) == []


async def test_callers_with_one_run_id_share_one_run(shop, deploy, api):
    api.script("/ship", gate := Gate({"parcel": "P-1"}))
    order = Order(await deploy(SHIP), {"order_id": 7}, uuid.uuid4().hex)
    together = [await shop.start(order), await shop.start(order)]
    await until(lambda: api.hits("/ship"))
    gate.open()
    reports = [*[await one.result() for one in together], await shop.run(order)]
    assert [one.output for one in reports] == [{"parcel": "P-1"}] * 3
    assert api.hits("/ship") == 1


async def test_a_repeated_admission_finds_its_own_run(shop, deploy, api, monkeypatch):
    write, faults = surefoot.store.database.Database.write, [surefoot.UnavailableError("The commit's reply was lost")]

    async def losing_a_reply(self, work, *arguments, **more):
        result = await write(self, work, *arguments, **more)
        if work is surefoot.client.flow_calls._admit and faults:
            raise faults.pop()
        return result

    monkeypatch.setattr(surefoot.store.database.Database, "write", losing_a_reply)
    report = await shop.run(Order(await deploy(SHIP), {"order_id": 7}))
    assert not faults
    assert [one.run_id for one in await shop.client.list(flow=report.flow)] == [report.run_id]
    assert api.hits("/ship") == 1


async def test_a_cancelled_workflow_ends_after_its_flows_undos(shop, deploy, api):
    handle, run_id = await shop.start_waiting(await deploy(UNDOABLE))
    await handle.cancel()
    with pytest.raises(WorkflowFailureError):
        await handle.result()
    assert (await handle.describe()).status.name == "CANCELED"
    assert (await shop.client.get(run_id)).status == "cancelled"
    assert api.hits("/refund") == 1


async def test_a_run_that_a_command_cancels_is_a_report(shop, deploy, api):
    handle, run_id = await shop.start_waiting(await deploy(UNDOABLE))
    await shop.client.cancel(run_id)
    assert (await handle.result()).steps["pay"].undo.status == "succeeded"
    assert (await shop.client.wait(run_id)).status == "cancelled"
    assert api.hits("/refund") == 1


@pytest.mark.parametrize("way", ["terminate", "continue", "cancel"])
async def test_a_run_whose_caller_has_gone_is_undone(shop, deploy, api, way):
    handle, run_id = await shop.start_waiting(await deploy(UNDOABLE), Impatient)
    await (handle.terminate() if way == "terminate" else handle.signal(Impatient.give_up, way))
    assert (await shop.client.wait(run_id)).status == "cancelled"
    assert api.hits("/refund") == 1


async def test_a_terminated_run_is_reported_as_lost(shop, deploy):
    handle, run_id = await shop.start_waiting(await deploy(UNDOABLE))
    await shop.temporal.get_workflow_handle(run_id).terminate()
    assert (await handle.result()).error["errorCode"] == "RUN_LOST"


async def test_a_command_without_the_codec_answers_and_follows_a_child_flow_in_a_loop(shop, deploy):
    inner = await deploy("steps: {ask: {type: approval, message: Ship it}}")
    outer = await deploy(f"steps: {{each: {{type: loop, items: [1], steps: {{it: {{type: flow, flow: {inner}}}}}}}}}")
    handle = await shop.start(Order(outer))
    (wait,) = await until(lambda: shop.client.waits.list(flow=inner))
    following = asyncio.create_task(shop.client.wait(wait.run_id))
    await shop.client.approve(wait.run_id, "ask")
    assert (await following).status == "completed"
    assert (await handle.result()).status == "completed"


async def test_runs_of_a_paused_flow_take_turns(shop, deploy, api):
    api.script("/ship", gate := Gate())
    flow = await deploy(SHIP + "    concurrency: {limit: 1}")
    await shop.client.flows.pause(flow)
    handles = [await shop.start(Order(flow, {"order_id": number})) for number in range(2)]

    async def one_is_held():
        return any(run.held for run in await shop.client.list(flow=flow))

    await until(one_is_held)
    gate.open()
    assert [(await one.result()).status for one in handles] == ["completed"] * 2
    assert api.busiest == 1


async def test_a_failed_record_is_retried_though_no_worker_polls_the_flows_own_queue(shop, deploy, api):
    api.script("/ship", 503, 200)
    flow = await deploy("""
        steps:
          send:
            type: export
            items: [{id: 1}]
            request: {url: API/ship, idempotency_key: true, retry: false}
            auto_retry: [10ms]
    """)
    await shop.run(Order(flow))
    await until(lambda: api.hits("/ship") == 2)


async def test_an_output_that_no_payload_holds_is_left_out_with_a_warning(shop, deploy, api):
    api.script("/big", {"text": "é" * 1_500_000})
    text = "steps: {big: {type: http, url: API/big}}\noutput: '{{ steps.big.output.body.text | length }}'"
    report = await shop.run(Order(await deploy(text)))
    assert report.output == 1_500_000
    assert report.steps["big"].output is None
    assert [(one.step, one.code) for one in report.warnings] == [("big", "OUTPUT_LEFT_OUT")]


async def test_outside_a_workflow_it_points_to_the_client():
    with pytest.raises(surefoot.BadInputError, match="Client"):
        await surefoot.run_flow("ship")
