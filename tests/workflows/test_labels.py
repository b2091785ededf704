import json
import uuid
from datetime import timedelta

import pytest
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client

import surefoot
from surefoot.dispatch import schedules, search_attributes
from tests.support.flows import flow_data
from tests.support.waiting import until

FLOW = """
name: orders
steps:
  each:
    type: loop
    items: [1]
    steps:
      note: {type: set, value: 1}
      nap: {type: wait, duration: 1ms}
      ship: {type: http, method: POST, url: API/ship}
      bill: {type: flow, flow: billing}
"""


async def test_temporal_names_each_flow_and_step(run, deploy, temporal):
    await deploy("name: billing\nsteps: {total: {type: set, value: 1}}")
    report = await run(FLOW)
    ids = [report.run_id, f"{report.run_id}/each", report.steps["bill"].child_run_id]
    described = [await temporal.client.get_workflow_handle(one).describe() for one in ids]
    assert [await one.static_summary() for one in described] == ["orders", "orders / each", "billing"]
    assert "- Parent step: each[0]/bill" in await described[2].static_details()
    assert [one.search_attributes["SurefootFlow"] for one in described] == [["orders"], ["orders"], ["billing"]]
    assert described[1].search_attributes["SurefootStep"] == ["each"]
    events = (await temporal.client.get_workflow_handle(ids[1]).fetch_history()).events
    named = {(one.WhichOneof("attributes"), json.loads(one.user_metadata.summary.data or "0")) for one in events}
    assert ("marker_recorded_event_attributes", "each[0]/note") in named
    assert ("timer_started_event_attributes", "each[0]/nap") in named
    assert ("activity_task_scheduled_event_attributes", "each[0]/ship") in named


async def test_a_schedule_is_named_and_then_left_alone(deploy, client, temporal, database, settings):
    await deploy("name: nightly\ntrigger: {every: 24h}\nsteps: {a: {type: set, value: 1}}")
    await schedules.reconcile(temporal.client, database, settings.task_queue, "nightly")
    handle = temporal.client.get_schedule_handle(schedules.schedule_id(settings.task_queue, "nightly"))
    described = await handle.describe()
    await handle.delete()
    assert [pair.value for pair in described.schedule.action.typed_search_attributes] == ["nightly"]
    assert described.info.last_updated_at is None


@pytest.fixture
async def bare(temporal):
    """A client of a namespace without search attributes."""
    request = RegisterNamespaceRequest(namespace=uuid.uuid4().hex)
    request.workflow_execution_retention_period.FromTimedelta(timedelta(days=1))
    await temporal.client.workflow_service.register_namespace(request, retry=True)
    return Client(**temporal.client.config() | {"namespace": request.namespace})


async def test_a_loop_runs_in_a_namespace_without_the_attributes(bare, settings, schema):
    flow = flow_data("steps: {each: {type: loop, items: [1], steps: {a: {type: set, value: 1}}}}", "")
    async with surefoot.Client(bare, settings=settings) as client, client.worker(sweep=False):
        assert (await client.run(flow)).status == "completed"


async def test_attributes_are_used_only_once_they_are_registered(bare, monkeypatch):
    monkeypatch.setattr(search_attributes, "_ASK_EVERY_SECONDS", 0)
    assert not await search_attributes.of_flow(bare, "orders")
    await search_attributes.register(bare)
    await until(lambda: search_attributes.of_flow(bare, "orders"))
