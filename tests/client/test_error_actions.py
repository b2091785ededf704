"""What a person is told before and after acting on an error, and the actions on many."""

import asyncio

import pytest

import surefoot
from surefoot.client.error_queue.models import Change
from surefoot.starter.engine import Engine
from surefoot.store import records
from tests.support.api import DROP, Gate, reply
from tests.support.exports import by_id, counts, export, orders, queued, sent
from tests.support.waiting import until

SYNC = """
    steps:
      push:
        type: export
        collection: orders
        only_changed: true
        remote_id: "{{ response.body.id }}"
        request: {url: API/orders, json: "{{ record }}"}
        update: {url: "API/orders/{{ remote_id }}", json: "{{ record }}"}
        delete: {url: "API/orders/{{ remote_id }}"}
    """
LOOP = """
    name: loop
    steps:
      each:
        type: loop
        items: [{id: a}, {id: b}]
        on_item_error: queue
        steps:
          pay: {type: http, method: POST, url: API/pay, json: "{{ item }}"}
          tell: {type: http, method: POST, url: API/tell, json: "{{ item }}"}
    """
NESTED = """
    steps:
      each:
        type: loop
        items: [{id: a, zip: "1"}]
        on_item_error: queue
        steps:
          open: {type: http, method: POST, url: API/open}
          first: {type: loop, items: [1], needs: [open], steps: {n: {type: set, value: "{{ steps.open.output.body.n }}"}}}
          lines:
            type: loop
            items: [x, y]
            as: line
            steps:
              pay:
                type: http
                method: POST
                url: "API/pay/{{ line }}"
                json: {n: "{{ steps.first.output.results[0] }}", zip: "{{ item.zip }}"}
          never: {type: http, method: POST, url: API/never, when: "{{ item.zip == '1' }}", needs: [lines]}
          tell: {type: http, method: POST, url: API/tell, json: "{{ item }}", needs: [lines]}
          file: {type: http, method: POST, url: API/file, json: "{{ steps.lines.output }}", needs: [tell]}
    """


@pytest.fixture
def plugins():
    @surefoot.step(effect="read")
    def tidy(record: dict) -> dict:
        return {"id": record["id"].upper()}

    @surefoot.step(effect="write")
    def stamp(record: dict) -> dict:
        return record

    return [tidy, stamp]


@pytest.fixture
def fail(load, run, api, client):
    """Returns the errors by trace key."""

    async def fail(rows, *answers, flow=None):
        await load(rows)
        api.script("/orders", *answers)
        await run(flow or export())
        return {error.trace_key: error for error in await client.errors.list()}

    return fail


@pytest.fixture
def bulk(client):
    async def bulk(*arguments, **options):
        return await client.jobs.wait((await client.errors.bulk.start(*arguments, **options)).id)

    return bulk


@pytest.mark.both_engines
async def test_a_preview_is_what_the_retry_then_sends(fail, load, client, api):
    error = (await fail(orders("a", zip="1"), 400, 200))["a"]
    await client.errors.set_fields(error.id, {"zip": "2"})
    assert (await client.errors.preview(error.id)).next_run_sends is True
    await load([{"id": "a", "status": "cancelled"}])
    preview = await client.errors.preview(error.id)
    assert [(one.field, one.after) for one in preview.request_changes] == [
        ("body.status", '"cancelled"'),
        ("body.zip", '"2"'),
    ]
    assert preview.matches_search is False
    assert preview.next_run_sends is False
    assert (await client.errors.get(error.id)).data == preview.request["body"]
    assert (await client.errors.retry([error.id], versions={error.id: preview.version})).succeeded == 1
    assert preview.request == {"method": "POST", "url": f"{api.url}/orders", "body": api.log[-1].json}
    assert len(api.log) == 2


async def test_a_preview_knows_an_update_from_a_delete_and_a_record_that_has_left(
    fail, run, load, client, api, database
):
    await fail(orders("a", "b", "c"), by_id(a={"id": 1}, b={"id": 2}, c=400), flow=SYNC)
    for remote_id in "12":
        api.script(f"/orders/{remote_id}", 422)
    await load(orders("a", zip="1"))
    await database.write(records.delete, "orders", ["b", "c"])
    await run(SYNC)
    found = {error.trace_key: await client.errors.preview(error.id) for error in await client.errors.list()}
    assert {key: (one.action, one.request and one.request["method"]) for key, one in found.items()} == {
        "a": ("update", "PUT"),
        "b": ("delete", "DELETE"),
        "c": (None, None),
    }
    assert found["c"].warnings == ["The record has left orders"]
    assert {one.next_run_sends for one in found.values()} == {False}


async def test_a_preview_masks_secrets(fail, client):
    await client.secrets.set("KEY", "a-very-secret-key")
    keyed = 'query: {key: "{{ secrets.KEY }}"},'
    error = (await fail(orders("a"), 400, flow=export(request=keyed)))["a"]
    assert (await client.errors.preview(error.id)).request["url"].endswith("key=***")


async def test_a_preview_makes_the_lookup_unless_a_monitor_asks(fail, client, api, web, as_role):
    api.script("/find", {"n": 1}, {"n": 2}, 404)
    flow = export("lookup: {url: API/find},").replace("{{ record }}", "{{ lookup.body }}")
    error = (await fail(orders("a"), 400, flow=flow))["a"]
    assert (await web.get(f"/api/errors/{error.id}/preview", headers=await as_role("monitor"))).json()["sends"] is None
    assert (await client.errors.preview(error.id)).request_changes == [Change("body.n", "1", "2")]
    assert "The lookup failed just now" in (await client.errors.preview(error.id)).warnings[0]
    assert api.hits("/find") == 3
    assert api.hits("/orders") == 1


async def test_a_preview_calls_a_hook_only_if_that_changes_nothing(fail, deploy, client):
    error = (await fail(orders("a"), 400, flow=export("hook: tidy,")))["a"]
    assert (await client.errors.preview(error.id)).request["body"] == {"id": "A"}
    await deploy(export("hook: stamp,"))
    assert (await client.errors.preview(error.id)).sends is None


@pytest.mark.both_engines
async def test_a_preview_of_an_iteration_has_each_request_that_needs_no_later_reply(run, client, api):
    api.script("/open", {"n": 7})
    api.script("/pay/y", 400, {"receipt": "r"})
    await run(NESTED)
    (error,) = await client.errors.list()
    await client.errors.set_fields(error.id, {"zip": "2"})
    preview, before = await client.errors.preview(error.id), len(api.log)
    assert preview.step == "lines[1]/pay"
    assert preview.request_changes == [Change("body.zip", '"1"', '"2"')]
    assert {one.step: one.needs for one in preview.later} == {"tell": None, "file": "pay"}
    assert (await client.errors.retry([error.id], versions={error.id: preview.version})).succeeded == 1
    made = [{"method": one.method, "url": api.url + one.path, "body": one.json} for one in api.log[before:]]
    assert made[:2] == [preview.request, preview.later[0].request]
    assert len(made) == 3


async def test_a_retry_is_refused_if_more_than_the_record_has_changed_since_its_preview(fail, deploy, client, api):
    await client.secrets.set("KEY", "a-very-secret-key")
    flow = export(request='query: {key: "{{ secrets.KEY }}"},')
    error = (await fail(orders("a"), 400, flow=flow))["a"]
    changes = {
        "its flow, or a connection that it uses, has changed": lambda: deploy(flow.replace("/orders", "/other")),
        "a secret that its flow reads has changed": lambda: client.secrets.set("KEY", "another-secret-key"),
    }
    for news, change in changes.items():
        versions = {error.id: (await client.errors.preview(error.id)).version}
        await change()
        assert (await client.errors.retry([error.id], versions=versions)).remarks == {
            error.id: f"Since you looked, {news}"
        }
    assert len(api.log) == 1


async def test_a_preview_of_a_write_in_doubt_is_the_request_that_its_key_repeats(fail, load, client):
    error = (await fail(orders("a"), DROP, flow=export(request="idempotency_key: true, retry: false,")))["a"]
    await load(orders("a", zip="1"))
    assert (await client.errors.preview(error.id)).request["body"] == orders("a")[0]


async def test_a_retry_names_the_rule_that_handled_it(fail, client):
    rules = "failure_updates: [{status: 404}, {status: 409, update: {status: twice}}],"
    error = (await fail(orders("a"), 400, 409, flow=export(rules)))["a"]
    done = await client.errors.retry([error.id])
    assert done.handled == 1
    assert done.remarks == {error.id: "It was refused with 409, and handled by failure rule 2 (status: 409)"}


@pytest.mark.both_engines
async def test_a_held_record_is_sent_only_once_it_changes_or_is_released(fail, run, load, client, api):
    found = await fail(orders("a", "b", "c"), 400)
    await client.errors.resolve([error.id for error in found.values()], hold=True)
    api.script("/orders", 200)
    await load(orders("a", zip="1") + orders("b"))
    assert await queued(client, "held", status="held") == {"a": (False,), "b": (True,), "c": (True,)}
    assert await client.errors.release([found["c"].id]) == 1
    assert counts(await run(export())) == {"sent": 2, "held": 1}
    assert sent(api) == {"a": 2, "b": 1, "c": 2}


@pytest.mark.both_engines
async def test_a_stale_action_is_refused_with_what_changed(fail, load, client, api):
    found = await fail(orders("a", "b", "c"), DROP)
    await client.errors.set_fields(found["a"].id, {"zip": "1"}, by="ops", version=found["a"].version)
    with pytest.raises(surefoot.RefusedError, match="since you looked, it was edited by ops"):
        await client.errors.set_fields(found["a"].id, {"zip": "2"}, version=found["a"].version)
    await client.errors.retry([found["b"].id], resend=True, by="lead")
    await load(orders("c", zip="1"))
    versions = {error.id: error.version for error in found.values()}
    done = await client.errors.retry(versions, resend=True, versions=versions)
    assert {key: done.reasons[error.id] for key, error in found.items()} == {
        "a": "Since you looked, it was edited by ops",
        "b": "Since you looked, it was retried by lead",
        "c": "Since you looked, its record has changed in orders",
    }
    assert (await client.errors.resolve(versions, delivered=True, versions=versions)).refused == 3
    assert len(api.log) == 4


@pytest.mark.parametrize("answer", [400, DROP])
async def test_a_record_that_changes_before_its_retry_has_its_turn_is_not_sent(
    fail, load, client, api, monkeypatch, answer
):
    found, join = await fail(orders("a", "b"), answer), Engine.join

    async def change_and_join(*arguments):
        await load([{"id": "a", "status": "cancelled"}])
        return await join(*arguments)

    monkeypatch.setattr(Engine, "join", change_and_join)
    api.script("/orders", DROP)
    versions = {error.id: error.version for error in found.values()}
    done = await client.errors.retry(versions, resend=True, versions=versions)
    assert {key: done.remarks[error.id] for key, error in found.items()} == {
        "a": "Since you looked, its record has changed",
        "b": "It is not known whether it arrived",
    }
    assert sent(api) == {"a": 1, "b": 2}


async def test_a_preview_knows_a_loop_that_has_been_renamed(run, client, api):
    api.script("/pay", DROP)
    await run(LOOP)
    await run(LOOP.replace("each:", "every:\n        renamed_from: each"))
    error, _ = await client.errors.list()
    assert error.step == "every"
    assert (await client.errors.preview(error.id)).in_loop


@pytest.mark.both_engines
async def test_errors_are_grouped_by_the_reason_that_the_api_gave(fail, client):
    def refuse(request):
        key = request.json["id"]
        return reply(422, {"message": f"{key} has no {'zip' if key < 'A-3' else 'name'}"})

    await fail(orders("A-1", "A-2", "A-3"), refuse)
    groups = await client.errors.groups()
    assert [(one.reason.partition(": ")[2], one.count) for one in groups] == [("… has no zip", 2), ("… has no name", 1)]
    assert len(await client.errors.ids(reason=groups[0].reason)) == 2


@pytest.mark.both_engines
async def test_a_bulk_retry_is_joined_by_its_repeat_and_takes_only_what_was_chosen(fail, client, api, monkeypatch):
    monkeypatch.setattr("surefoot.store.jobs.SLICE", 1)
    await fail(orders("a", "b", "c"), 400)
    api.script("/orders", gate := Gate(400))
    first, second = await asyncio.gather(*(client.errors.bulk.start("retry", flow="test") for _ in range(2)))
    assert first.id == second.id
    await until(lambda: len(api.log) == 4)
    await client.errors.set_fields((await client.errors.ids())[-1], {"zip": "1"}, by="ops")
    gate.open()
    job = await client.jobs.wait(first.id)
    assert job.summary == "2 failed, 1 left open"
    assert job.reasons == {"Since you looked, it was edited by ops": 1}
    assert len(api.log) == 5


async def test_a_stopped_job_finishes_only_what_it_has_begun(fail, client, api, monkeypatch):
    monkeypatch.setattr("surefoot.store.jobs.SLICE", 1)
    await fail(orders("a", "b"), 400)
    api.script("/orders", gate := Gate())
    job = await client.errors.bulk.start("retry")
    await until(lambda: len(api.log) == 3)
    await client.jobs.stop(job.id)
    gate.open()
    assert (await client.jobs.wait(job.id)).summary == "1 succeeded, 1 not begun"


async def test_a_slice_that_is_repeated_sends_nothing_again(fail, client, api, bulk):
    await fail(orders("a"), DROP)
    carry_out, attempts = client.jobs.handlers["errors"], []

    async def lose_the_first(job, items):
        attempts.append(await carry_out(job, items))
        if len(attempts) == 1:
            raise surefoot.UnavailableError("The worker has stopped")
        return attempts[-1]

    client.jobs.handlers["errors"] = lose_the_first
    assert (await bulk("retry", arrived=False)).counts == {"failed": 1}
    assert len(api.log) == 2


async def test_saying_in_bulk_that_they_arrived_goes_on_with_iterations(fail, run, api, bulk):
    await fail(orders("c"), DROP, flow=SYNC)
    api.script("/pay", DROP)
    await run(LOOP)
    job = await bulk("resolve", arrived=True)
    assert job.counts == {"succeeded": 2, "left open": 1}
    assert job.reasons == {"It is a create, so the id that it got is needed": 1}
    assert api.hits("/pay") == 2
    assert api.hits("/tell") == 2


async def test_a_monitor_gets_no_body_of_a_preview_or_a_dry_run(fail, client, api, web, as_role):
    flow = export().replace('"{{ record }}"', "{password: written-in-the-flow}")
    error, dry = (await fail(orders("a"), 400, flow=flow))["a"], await client.run("test", dry_run=True)
    for role in ("monitor", "manage"):
        headers = await as_role(role)
        for address in (f"/api/errors/{error.id}/preview", f"/errors/{error.id}/preview", f"/runs/{dry.run_id}"):
            assert ("written-in-the-flow" in (await web.get(address, headers=headers)).text) == (role == "manage")
        report = await web.get(f"/api/runs/{dry.run_id}", headers=headers)
        assert ("written-in-the-flow" in report.text) == (role == "manage")


async def test_rest_refuses_a_stale_version(fail, web, as_role):
    error, headers = (await fail(orders("a"), 400))["a"], await as_role("manage")
    address = f"/api/errors/{error.id}/data?version={error.version}"
    assert (await web.put(address, json={"id": "a"}, headers=headers)).status_code == 200
    assert (await web.put(address, json={"id": "a"}, headers=headers)).status_code == 409
    stale = {"ids": [error.id], "versions": {error.id: error.version}}
    assert (await web.post("/api/errors/retry", json=stale, headers=headers)).json()["refused"] == 1
