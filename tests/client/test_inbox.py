import pytest

from surefoot.exceptions import BadInputError
from surefoot.flow.connection_health import Setback
from surefoot.store import limiters
from surefoot.store.limiters import Limits, Report
from tests.support.api import DROP
from tests.support.exports import by_id, export, orders
from tests.support.flows import flow_data
from tests.support.waiting import until

WARNS = "steps: {a: {type: http, url: API/bad, retry: false, on_error: continue}}"
PAYS = "steps: {pay: {type: http, method: POST, url: API/pay}}"


@pytest.fixture
def listed(client):
    async def listed(field="kind"):
        return [getattr(item, field) for item in (await client.inbox.get()).items]

    return listed


@pytest.mark.both_engines
async def test_a_flows_warnings_are_one_line_and_only_those_that_were_seen_are_dismissed(client, run, api, listed):
    api.script("/bad", 400)
    await run(WARNS)
    await run(WARNS)
    (seen,) = (await client.inbox.get()).items
    assert [(notice.code, notice.runs) for notice in seen.notices] == [("STEP_FAILED", 2)]
    later = await run(WARNS)
    assert await client.inbox.dismiss("test", "failures") == 0
    assert await client.inbox.dismiss("test", through=seen.run_id) == 2
    assert await client.inbox.dismiss("test", through=seen.run_id) == 0
    assert await listed("run_id") == [later.run_id]
    await client.inbox.dismiss("test")
    assert await listed() == []
    with pytest.raises(BadInputError):
        await client.inbox.dismiss("test", "approval")


async def test_a_failed_run_stays_after_a_good_one_until_it_is_resumed(client, run, api, listed, sweep):
    api.script("/pay", 400, 200, 200, 400)
    failed = await run(PAYS)
    await run(PAYS)
    await client.run(flow_data("steps: {a: {type: stop, fail: no}}", api.url), dry_run=True)
    assert await listed("title") == ["1 run of test failed"]
    await run(PAYS.replace("/pay", "/other"))
    await client.wait(await client.resume(failed.run_id))
    assert await listed() == []
    await run("steps: {a: {type: stop, fail: no}}")
    await sweep(keep=0)
    assert await listed() == []


@pytest.mark.both_engines
async def test_an_unknown_write_in_a_child_leads_to_the_run_that_can_be_resumed(client, deploy, run, api, listed):
    api.script("/pay", DROP)
    await deploy(f"name: child\n{PAYS}")
    report = await run("steps: {call: {type: flow, flow: child}}")
    (item,) = (await client.inbox.get()).items
    assert item.run_id == report.run_id
    assert "call/pay" in item.detail
    await client.wait(await client.resume(report.run_id, assume_done=True))
    assert await listed() == []


@pytest.mark.both_engines
async def test_a_run_that_is_not_to_go_on_is_dismissed_and_its_write_stays_in_doubt(client, run, api, listed):
    api.script("/pay", DROP)
    report = await run(PAYS)
    await client.inbox.dismiss_run(report.run_id)
    await client.inbox.dismiss("test")
    assert await listed() == []
    assert [doubt.name for doubt in (await client.doubts(report.run_id)).resume.items] == ["pay"]


async def test_queued_records_leave_when_they_are_settled(client, run, load, api, listed):
    await load(orders("a", "b"))
    api.script("/orders", by_id(a=DROP, b=400))
    await run(export())
    assert await listed() == ["unknown_records", "errors"]
    await client.errors.resolve(await client.errors.ids(), delivered=True)
    assert await listed() == []


async def test_a_failed_undo_leaves_when_it_is_done(client, run, api, listed):
    api.script("/refund", 400, 400, 200)
    undo = "undo: {type: http, method: POST, url: API/refund}"
    report = await run(
        f"steps: {{pay: {{type: http, method: POST, url: API/pay, {undo}}}, b: {{type: stop, fail: no}}}}"
    )
    assert await listed("detail") == ["The undo failed for pay."]
    await client.inbox.dismiss_run(report.run_id)
    assert await listed() == []
    for left in (["undo"], []):
        await client.undo(report.run_id)
        await client.wait(report.run_id)
        assert await listed() == left


async def test_only_approvals_wait_for_a_person_and_a_rejection_is_no_failure(client, start, listed):
    calling = await start("name: other\nsteps: {hear: {type: callback}}")
    run_id = await start("steps: {ask: {type: approval, message: Pay?}}")

    async def both_wait():
        return len(await client.waits.list()) == 2

    await until(both_wait)
    assert await listed("detail") == ["Pay?"]
    await client.reject(run_id, "ask")
    await client.wait(run_id)
    await client.cancel(calling)
    assert await listed() == []


async def test_a_pause_counts_once_it_holds_a_delivery(client, deploy, web, listed):
    await deploy("trigger: {webhook: {public: true, while_paused: hold}}\nsteps: {a: {type: stop}}")
    await client.flows.pause("test")
    assert await listed() == []
    await web.post("/hooks/test", json={})
    assert await listed("title") == ["test is paused, and holds 1 delivery"]
    await client.flows.enable("test")
    assert await listed() == []


async def test_a_connection_is_listed_until_it_is_reset(client, run, api, web, as_role, listed):
    api.script("/a", 500)
    step = "{type: http, connection: vendor, url: /a, retry: false}"
    await run(f"connections: {{vendor: {{base_url: API, down_after: 1}}}}\nsteps: {{a: {step}}}")
    monitor, body = await as_role("monitor"), {"flow": "test", "kind": "failures"}
    assert [one["kind"] for one in (await web.get("/api/inbox", headers=monitor)).json()["items"]] == [
        "down",
        "failures",
    ]
    assert (await web.post("/api/inbox/dismiss", json=body, headers=monitor)).status_code == 403
    await web.post("/api/inbox/dismiss", json=body, headers=await as_role("manage"))
    await client.connections.reset("vendor", origin=(await listed("origin"))[0])
    assert await listed() == []


async def test_each_origin_of_one_name_has_its_own_line(client, database, listed):
    origins, report = ["http://127.0.0.1:1", "http://127.0.0.1:2"], Report("worker", [Limits(8, None)], 0, 0, 0, {}, 0)
    for origin in origins:
        await database.write(limiters.record, "api", origin, report, Setback(False, 60, 1), 0)
    assert await listed("origin") == origins


async def test_an_alert_that_fails_after_its_run_has_ended_is_listed(client, deploy, web, api, listed):
    api.script("/tell", DROP)
    alert = "on_pause: {tell: {type: http, method: POST, url: API/tell}}"
    await deploy(f"trigger: {{webhook: {{public: true}}}}\npause_after: 1\n{PAYS}\n{alert}")
    api.script("/pay", 400)
    await web.post("/hooks/test", json={})

    async def is_listed():
        return "warnings" in await listed()

    await until(is_listed)
    detail = (await listed("detail"))[-1]
    assert detail.startswith("In `on_pause`, at tell: ")
    assert detail.endswith("It may or may not have arrived")
