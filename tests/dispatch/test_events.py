"""Alert flows: which changes raise events, and that each event starts one run."""

import json

import pytest

from surefoot.flow.errors import OVERDUE_RUN
from surefoot.starter.deliveries import Delivery
from surefoot.store import endings, runs
from surefoot.store.events import alerts
from surefoot.store.tables.of_events import last_alerts, pending_events
from tests.support.exports import orders
from tests.support.flows import flow_data
from tests.support.waiting import until

pytestmark = pytest.mark.both_engines
ALERT = """
    name: alert
    trigger: %s
    steps: {tell: {type: http, method: POST, url: API/tell, json: "{{ trigger }}"}}
    """
EVERYTHING = "{events: [run_failed, run_warned, flow_paused, errors_queued, connection_down]}"
FAILS = "steps: {end: {type: stop, fail: broken}}"


@pytest.fixture
def told(api):
    async def told(count):
        await until(lambda: api.hits("/tell") >= count)
        return [request.json for request in api.received("/tell")]

    return told


@pytest.fixture
def pending(database):
    return lambda: database.read(lambda connection: connection.execute(pending_events.select()).all())


@pytest.fixture
def listen(deploy, client):
    """The alert flow is paused, so that its events stay to be counted."""

    async def listen(trigger=EVERYTHING):
        await deploy(ALERT % trigger)
        await client.flows.pause("alert")

    return listen


@pytest.fixture
def lose(database):
    """Ends a run as the sweeper would, in a process that does not live to wake anybody."""

    async def lose(flow="test", trigger="manual", **fields):
        run_id = runs.new_id()
        run = runs.Run(
            run_id, run_id, fields.pop("lineage", run_id), flow, "", trigger, runs.own_queue(run_id), 0, 0, **fields
        )
        await database.write(runs.create, run, {})
        for _ in range(2):
            await database.write(endings.end_lost, run, OVERDUE_RUN)
        return run_id

    return lose


async def test_a_failure_starts_one_alert_with_its_secrets_masked(deploy, run, client, api, told, settings):
    await client.secrets.set("KEY", "k3y-that-nobody-may-see")
    api.script("/a", {"note": "k3y-that-nobody-may-see"})
    await deploy(ALERT % "{events: run_failed}")
    flow = 'steps: {a: {type: http, url: API/a}, end: {type: stop, fail: "no {{ steps.a.output.body.note }}"}}'
    report = await run(flow)
    (trigger,) = await told(1)
    assert trigger["event"] == "run_failed"
    assert trigger["flow"] == "test"
    assert trigger["url"] == settings.run_url(report.run_id)
    assert trigger["count"] == 1
    assert trigger["error"] == report.error
    assert "k3y" not in str(trigger)
    assert [one.flow for one in await client.list(trigger="event")] == ["alert"]


@pytest.mark.parametrize(
    ("trigger", "fields", "expected"),
    [
        ("{events: run_failed}", {}, 1),
        ("{events: run_failed, flows: [test, other]}", {}, 1),
        ("{events: run_failed, flows: other}", {}, 0),
        ("{events: run_warned}", {}, 0),
        ("{webhook: {public: true}}", {}, 0),
        ("{events: run_failed}", {"trigger": "dry_run"}, 0),
        ("{events: run_failed}", {"trigger": "event"}, 0),
        ("{events: run_failed}", {"cancel_requested": True}, 0),
        ("{events: run_failed}", {"follow_up": "retry"}, 0),
    ],
)
async def test_a_lost_run_is_stored_once_for_those_who_listen(listen, lose, pending, trigger, fields, expected):
    await listen(trigger)
    await lose(**fields)
    assert len(await pending()) == expected


async def test_the_resume_of_an_alert_raises_nothing(listen, lose, pending):
    await listen()
    await lose(lineage=await lose(trigger="event"))
    assert await pending() == []


@pytest.mark.parametrize(
    ("trigger", "started_by", "expected"),
    [
        ("{events: run_failed}", "manual", ["parent"]),
        ("{events: run_failed, flows: [parent, child]}", "manual", ["parent"]),
        ("{events: run_failed, flows: child}", "manual", ["child"]),
        ("{events: run_failed, flows: child}", "event", []),
    ],
)
async def test_a_subflows_failure_is_heard_once(listen, lose, pending, trigger, started_by, expected):
    await listen(trigger)
    await lose("child", "flow", caller=await lose("parent", started_by))
    assert [event.flow for event in await pending()] == expected


async def test_the_sweeper_starts_the_alert_after_a_crash(deploy, lose, sweep, told, pending):
    await deploy(ALERT % EVERYTHING)
    run_id = await lose()
    await sweep()
    assert [one["runId"] for one in await told(1)] == [run_id]
    assert await pending() == []


async def test_events_wait_through_a_pause_and_a_deploy(listen, lose, client, told):
    await listen()
    run_ids = [await lose(), await lose()]
    await listen("{events: run_failed}")
    await client.flows.enable("alert")
    assert sorted(one["runId"] for one in await told(2)) == sorted(run_ids)


async def test_events_go_with_the_flow_that_listened(listen, lose, client, pending):
    await listen()
    await lose()
    await client.flows.delete("alert")
    await lose()
    assert await pending() == []


async def test_a_storm_is_its_first_event_and_one_later_run_for_each_flow(deploy, lose, database, settings):
    async def opened():
        new = await database.write(alerts.open_due, "alert", settings)
        return [await database.read(runs.get_value, run.id, "trigger") for run in new]

    await deploy(ALERT % "{events: run_failed, at_most_every: 10m}")
    storm = [await lose(flow) for flow in ("a", "b", "a", "a", "a")]
    assert [(one["runId"], one["count"]) for one in map(json.loads, await opened())] == [(storm[0], 1), (storm[1], 1)]
    assert await opened() == []
    await database.write(lambda connection: connection.execute(last_alerts.update().values(at=last_alerts.c.at - 600)))
    await database.write(
        lambda connection: connection.execute(pending_events.update().values(at=pending_events.c.at - 600))
    )
    assert [(one["runId"], one["count"]) for one in map(json.loads, await opened())] == [(storm[-1], 3)]
    assert await database.read(alerts.next_due, "alert") is None


async def test_a_steps_errors_are_one_event_even_inside_a_loop(deploy, run, client, api, told):
    await client.records.load("orders", orders("a", "b", "c"))
    api.script("/bad", 400)
    await deploy(ALERT % EVERYTHING)
    await run("""
        steps:
          push: {type: export, collection: orders, request: {url: API/bad, json: "{{ record }}"}}
          outer:
            type: loop
            items: [1, 2]
            steps:
              inner: {type: loop, items: [1, 2], on_item_error: queue, steps: {post: {type: http, method: POST, url: API/bad}}}
        """)
    assert sorted((one["event"], one["error"]["step"], one["count"]) for one in await told(3)) == [
        ("errors_queued", "inner", 4),
        ("errors_queued", "push", 3),
        ("run_warned", "push", 1),
    ]


async def test_a_pause_is_an_event_and_an_alert_that_fails_is_not_paused(deploy, client, api, told, pending):
    api.script("/tell", 400)
    await deploy(ALERT % EVERYTHING)
    await deploy(f"trigger: {{webhook: {{public: true}}}}\npause_after: 3\n{FAILS}")
    for _ in range(3):
        await client.wait((await client.deliveries.accept(Delivery("test", b"", {}, ""))).run.id)
    assert sorted(one["event"] for one in await told(4)) == ["flow_paused", *["run_failed"] * 3]
    for alert in await client.list(flow="alert"):
        await client.wait(alert.run_id)
    assert await pending() == []
    assert not (await client.flows.get("alert")).paused


async def test_a_shared_connections_outage_is_one_event_for_the_flows_that_use_it(
    listen, deploy, run, client, api, pending
):
    api.script("/a", 503)
    await client.connections.deploy({"shop": {"base_url": api.url, "down_after": 2, "recover_after": "10ms"}})
    flow = "steps: {a: {type: http, connection: shop, url: /a, retry: FAST}}"
    await deploy(f"name: idle\n{flow}")
    await listen("{events: connection_down, flows: idle}")
    await client.run(flow_data(flow, api.url), dry_run=True)
    assert await pending() == []
    await run(flow)
    assert [(one.flow, one.details["connection"]) for one in await pending()] == [("test", "shop")]


async def test_a_name_that_no_flow_has_is_warned_of(client):
    loaded = await client.flows.check(flow_data(ALERT % "{events: run_failed, flows: ordrs}", "http://127.0.0.1"))
    (problem,) = await client.flows.unknown_sources(loaded)
    assert "no flow `ordrs`" in str(problem)
