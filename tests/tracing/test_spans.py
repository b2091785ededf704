import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from temporalio.client import Client
from temporalio.contrib.opentelemetry import TracingInterceptor
from temporalio.worker import Worker

import surefoot
from surefoot.dispatch import executions, sweeper
from tests.support.api import reply
from tests.support.flows import flow_data
from tests.support.team import Checkout, Order

TRACE = "0af7651916cd43dd8448eb211c80319c"
INCOMING = {"traceparent": f"00-{TRACE}-b7ad6b7169203331-01", "tracestate": "shop=1", "baggage": "user=7"}
SECRET = "sk-live-0123456789"
POST = "steps: {a: {type: http, method: POST, url: API/a}}"
ORDERS = """
name: orders
trigger: {webhook: {public: true, while_paused: hold}}
steps:
  each:
    type: loop
    items: [1]
    steps:
      bill: {type: flow, flow: billing}
      ship: {type: http, method: POST, url: API/ship}
  push: {type: export, items: [{id: 1}], request: {url: API/push, json: "{{ record }}"}}
"""
LEAKY = """
steps:
  a: {type: http, url: "API/a/{{ secrets.KEY }}?key={{ secrets.KEY }}", retry: false, on_error: continue}
  b: {type: http, url: "{{ secrets.HOOK }}"}
  c: {type: http, url: "API/{{ secrets.KEY | from_json }}"}
"""


@pytest.mark.both_engines
async def test_a_held_delivery_is_one_trace_down_to_each_request(collector, client, deploy, web, api):
    await deploy("name: billing\nsteps: {charge: {type: http, method: POST, url: API/charge}}")
    await deploy(ORDERS)
    await client.flows.pause("orders")
    run_id = (await web.post("/hooks/orders", json={}, headers=INCOMING)).json()["runId"]
    await client.flows.enable("orders")
    await client.wait(run_id)
    await collector.flush()
    sent = {one.path: one.headers for one in api.log}
    start = ["POST /hooks/{flow}", "start orders"]
    assert {span.trace for span in collector.spans} == {TRACE}
    assert collector.ancestry(sent["/ship"]["traceparent"]) == [*start, "orders/ship", "POST"]
    assert collector.ancestry(sent["/push"]["traceparent"]) == [*start, "orders/push", "POST"]
    child = ["orders/bill", "start billing", "billing/charge", "POST"]
    assert collector.ancestry(sent["/charge"]["traceparent"]) == [*start, *child]
    assert sent["/ship"]["tracestate"] == "shop=1"
    assert "baggage" not in sent["/ship"]
    assert collector.named("orders/ship")[0].attributes["surefoot.step"] == "each[0]/ship"
    assert collector.named("orders")[0].attributes["surefoot.run.status"] == "completed"


async def test_a_run_that_the_sweeper_starts_stays_in_its_callers_trace(
    collector, client, deploy, web, as_role, api, sweep, monkeypatch
):
    async def die_first(*_):
        return True

    await deploy(POST)
    with monkeypatch.context() as patch:
        patch.setattr(executions, "start", die_first)
        started = await web.post("/api/flows/test/runs", json={}, headers=INCOMING | await as_role("admin"))
    monkeypatch.setattr(sweeper, "_SECONDS_TO_LAUNCH", 0)
    await sweep()
    await client.wait(started.json()["runId"])
    await collector.flush()
    ancestry = collector.ancestry(api.log[0].headers["traceparent"])
    assert ancestry == ["POST /api/flows/{name}/runs", "start test", "test/a", "POST"]


async def test_a_span_has_codes_and_no_secret(collector, client, run, web, api, other_api):
    await client.secrets.set("KEY", SECRET)
    await client.secrets.set("HOOK", f"{other_api.url}/hook")
    api.script(f"/a/{SECRET}", reply(400, {"error": f"Bad key {SECRET}"}))
    report = await run(LEAKY)
    await web.post(f"/callbacks/{SECRET}?token={SECRET}")
    await collector.flush()
    sent = b"".join(one.body for one in collector.requests)
    assert other_api.hits("/hook") == 1
    assert SECRET.encode() not in sent
    assert b"127.0.0.2" not in sent
    assert collector.named("test/a")[0].error == report.steps["a"].error["errorCode"]
    assert collector.named("test/c")[0].error == "EXPRESSION_ERROR"
    assert collector.named("test")[0].error == "EXPRESSION_ERROR"


async def test_each_attempt_has_its_own_traceparent_and_the_same_idempotency_key(collector, run, api):
    api.script("/a", 503, 200)
    await run(
        "steps: {a: {type: http, method: POST, url: API/a, idempotency_key: true, retry: {initial_interval: 10ms}}}"
    )
    assert len({one.headers["traceparent"] for one in api.log}) == 2
    assert len({one.headers["idempotency-key"] for one in api.log}) == 1


async def test_a_flows_own_traceparent_is_left_alone(collector, run, api):
    await run("steps: {a: {type: http, url: API/a, headers: {TraceParent: mine}}}")
    assert api.log[0].headers["traceparent"] == "mine"


async def test_with_tracing_off_a_request_has_no_traceparent(deploy, web, api):
    await deploy("trigger: {webhook: {public: true}}\n" + POST)
    await web.post("/hooks/test?wait=true", json={}, headers=INCOMING)
    assert "traceparent" not in api.log[0].headers


async def test_a_teams_provider_gets_the_spans_beside_those_of_its_interceptor(
    temporal, settings, schema, api, monkeypatch
):
    (provider := TracerProvider()).add_span_processor(SimpleSpanProcessor(memory := InMemorySpanExporter()))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # `set_tracer_provider` works once in a process
    theirs = Client(**temporal.client.config() | {"interceptors": [TracingInterceptor()]})
    plugin = surefoot.WorkerPlugin(settings=settings, sweep=False)
    api.script("/a", reply(400, {"error": f"Bad key {SECRET}"}))
    async with (
        surefoot.Client(theirs, settings=settings) as client,
        Worker(theirs, task_queue=settings.task_queue, workflows=[Checkout], plugins=[plugin]),
    ):
        await client.secrets.set("KEY", SECRET)
        await client.flows.deploy(flow_data('steps: {a: {type: http, url: "API/a?key={{ secrets.KEY }}"}}', api.url))
        with trace.get_tracer("shop").start_as_current_span("checkout") as checkout:
            await theirs.execute_workflow(Checkout.run, Order("test"), id="traced", task_queue=settings.task_queue)
    spans = {span.name: span for span in memory.get_finished_spans()}
    assert spans["GET"].context.trace_id == checkout.context.trace_id
    assert spans["test/a"].links[0].context.span_id == spans["RunActivity:http"].context.span_id
    assert SECRET not in "".join(span.to_json() for span in memory.get_finished_spans())
