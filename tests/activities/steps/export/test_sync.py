"""`only_changed`, `remote_id`, `update` and `delete`."""

import pytest

import surefoot
from surefoot.store import records
from surefoot.store.exports import listings, manifests, synced
from tests.support.api import DROP, Gate, reply
from tests.support.exports import counts, queued, stored
from tests.support.waiting import until

BODY = "json: {v: '{{ record.v }}'}"
DELETE = "delete: {url: 'API/c/{{ remote_id }}'},"
ITEMS = "items: '{{ input.items }}'"


def sync(keys="", request="", update="", source="collection: orders", step="push", body=BODY):
    return f"""
        name: sync
        steps:
          {step}: {{{keys} type: export, {source}, only_changed: true, remote_id: "{{{{ response.body.id }}}}",
                 request: {{{request} url: API/c, retry: false, json: {{new: '{{{{ record.v }}}}'}}}},
                 update: {{{update} url: "API/c/{{{{ remote_id }}}}", retry: false, {body}}}}}
        """


def writes(api):
    """The requests since the last call."""
    found = [" ".join([one.method, one.raw_url, *map(str, one.json.values() if one.body else ())]) for one in api.log]
    api.log.clear()
    return sorted(found)


@pytest.fixture(autouse=True)
def creates(api):
    api.script("/c", lambda request: {"id": f"r{request.json['new']}"})


@pytest.fixture
def put(load):
    return lambda **values: load([{"id": key, "v": value} for key, value in values.items()])


@pytest.fixture
def remove(database):
    return lambda *keys: database.write(records.delete, "orders", keys)


@pytest.mark.both_engines
async def test_only_changes_are_listed_and_sent(run, api, put, load, remove, database, monkeypatch):
    monkeypatch.setattr(listings, "SLICE", 2)
    await put(a=1, b=2, c=3, d=4, e=5)
    assert counts(await run(sync(DELETE))) == {"sent": 5}
    writes(api)
    await put(a=1, b=9, f=6)
    await load([{"id": "c", "note": "is not sent"}])
    await remove("d")
    report = await run(sync(DELETE))
    assert counts(report) == {"sent": 3, "unchanged": 3}
    assert writes(api) == ["DELETE /c/r4", "POST /c 6", "PUT /c/r2 9"]
    (manifest,) = await database.read(manifests.of_run, report.run_id)
    assert len(await database.read(manifests.logged, manifest)) == 4
    await put(b=2, d=4)
    await run(sync(DELETE))
    assert writes(api) == ["POST /c 4", "PUT /c/r2 2"]


async def test_another_input_compares_every_record_but_another_secret_changes_nothing(run, api, put, client):
    flow = sync(update="query: {key: '{{ secrets.KEY }}'},", body="json: {v: '{{ record.v * input.rate }}'}")
    await put(a=1, b=0)
    await client.secrets.set("KEY", "first-secret-value")
    await run(flow, rate=1)
    await client.secrets.set("KEY", "second-secret-value")
    assert counts(await run(flow, rate=2)) == {"sent": 1, "unchanged": 1}


async def test_a_field_that_a_secret_lets_through_counts_as_a_change(run, api, put, client):
    flow = sync(body="json: {v: \"{{ record.v if secrets.MODE == 'live-mode' else 0 }}\"}")
    await client.secrets.set("MODE", "live-mode")
    await put(a=1)
    await run(flow)
    await put(a=2)
    await run(flow)
    assert writes(api) == ["POST /c 1", "PUT /c/r1 2"]


async def test_a_refusal_is_not_repeated_but_a_passing_failure_is(run, api, put, client):
    api.script("/c", lambda request: {1: 400, 2: 403}.get(request.json["new"], {"id": 1}))
    await put(a=1, b=2)
    await run(sync())
    writes(api)
    report = await run(sync())
    assert writes(api) == ["POST /c 2"]
    assert "RECORDS_STILL_QUEUED" in {warning.code for warning in report.warnings}
    await client.errors.retry([one.id for one in await client.errors.list() if one.trace_key == "a"])
    assert writes(api) == ["POST /c 1"]
    await put(a=3)
    await run(sync())
    assert set(await queued(client)) == {"b"}


async def test_a_create_without_an_id_is_held_until_a_person_gives_one(run, api, put, remove, client):
    api.script("/c", {"id": None})
    await put(a=1, b=2)
    await run(sync(DELETE))
    await remove("b")
    assert counts(await run(sync(DELETE))) == {"held": 2}
    writes(api)
    for error in await client.errors.list():
        assert (await client.errors.resolve([error.id], delivered=True)).refused == 1
        await client.errors.resolve([error.id], delivered=True, remote_id=f"{error.trace_key}/1")
    assert counts(await run(sync(DELETE))) == {"sent": 1, "unchanged": 1}
    assert writes(api) == ["DELETE /c/b%2F1"]


async def test_verify_supplies_the_id(run, api, put):
    verify = "verify: {url: API/find, after: 0, found: '{{ response.body }}', remote_id: '{{ response.body[0].id }}'},"
    api.script("/c", DROP)
    api.script("/find", [{"id": 2**70}])
    await put(a=1)
    await run(sync(request=verify))
    await put(a=2)
    await run(sync(request=verify))
    assert writes(api) == ["GET /find", "POST /c 1", f"PUT /c/{2**70} 2"]


async def test_a_missing_record_is_queued_or_created_and_needs_no_delete(run, api, put, remove, client):
    api.script("/c/r1", 404)
    api.script("/c/r3", 410)
    await put(a=1)
    await run(sync())
    await put(a=2)
    await run(sync())
    assert await queued(client, "classification") == {"a": ("missing",)}
    await put(a=3)
    assert counts(await run(sync("on_missing: create,"))) == {"sent": 1}
    await remove("a")
    assert counts(await run(sync(DELETE))) == {"sent": 1}
    assert writes(api) == ["DELETE /c/r3", "POST /c 1", "POST /c 3", "PUT /c/r1 2", "PUT /c/r1 3"]


async def test_a_404_after_a_redirect_does_not_create_the_record_again(run, api, put):
    api.script("/c/r1", lambda _: reply(303, headers={"location": "/receipt"}))
    api.script("/receipt", 404)
    await put(a=1)
    await run(sync("on_missing: create,"))
    await put(a=2)
    await run(sync("on_missing: create,"))
    assert writes(api) == ["GET /receipt", "POST /c 1", "PUT /c/r1 2"]


async def test_two_runs_at_once_create_once(run, start, api, put, client):
    api.script("/c", gate := Gate({"id": 1}))
    await put(a=1)
    first = await start(sync())
    await until(lambda: api.log)
    await put(a=2)
    assert counts(await run(sync())) == {"held": 1}
    gate.open()
    await client.wait(first)
    await run(sync())
    assert writes(api) == ["POST /c 1", "PUT /c/1 2"]


async def test_the_steps_own_update_is_no_change(run, put, client):
    flow = sync("success_update: {at: '{{ now }}', theirs: '{{ remote_id }}'},", body="json: '{{ record }}'")
    await put(a=1)
    await run(flow)
    assert await stored(client, "theirs") == {"a": "r1"}
    assert counts(await run(flow)) == {"unchanged": 1}


async def test_versions_of_an_item_go_in_order_with_fresh_keys(run, api):
    items = [{"id": "a", "v": value} for value in (1, 2, 2, 1, 2)]
    assert counts(await run(sync(update="idempotency_key: true,", source=ITEMS), items=items))["unchanged"] == 1
    assert [(one.method, *one.json.values()) for one in api.log] == [("POST", 1), ("PUT", 2), ("PUT", 1), ("PUT", 2)]
    assert len({one.headers["idempotency-key"] for one in api.log[1:]}) == 3


async def test_each_kind_of_request_has_batches_of_its_own(run, api, put, remove):
    flow = """
        steps:
          push: {type: export, collection: orders, only_changed: true, batch: 10, on_missing: create,
                 results: {missing: "{{ result.gone is defined }}"}, remote_id: "{{ response.body.id }}",
                 request: {url: API/c, json: {new: "{{ records | map(attribute='v') | list }}"}},
                 update: {url: API/u, json: {ids: "{{ remote_ids }}", v: "{{ records | map(attribute='v') | list }}"}},
                 delete: {url: API/d, json: {ids: "{{ remote_ids }}"}}}
        """
    api.script("/c", lambda request: [{"id": value * 10} for value in request.json["new"]])
    api.script("/u", [{}, {"gone": True}])
    await put(a=1, b=2, c=3, d=4, e=5)
    await run(flow)
    writes(api)
    await put(a=6, c=7, f=8)
    await remove("d", "e")
    assert counts(await run(flow)) == {"sent": 5, "unchanged": 1}
    assert writes(api) == ["DELETE /d [40, 50]", "POST /c [7]", "POST /c [8]", "PUT /u [10, 30] [6, 7]"]


async def test_a_record_keeps_its_id_when_its_trace_key_or_its_step_is_renamed(run, api, put):
    key = "trace_key: '{{ record.v }}',"
    await put(a=1)
    await run(sync(key))
    assert "trace_key" in (await run(sync())).error["message"]
    assert "no longer in the flow" in (await run(sync(key, step="send"))).error["message"]
    await put(a=2)
    await run(sync(key + "renamed_from: push,", step="send"))
    assert writes(api) == ["POST /c 1", "PUT /c/r1 2"]


async def test_an_update_in_doubt_is_repeated_as_an_update_under_its_key(run, api, put, client):
    flow = sync(update="idempotency_key: true,")
    api.script("/c/r1", DROP, 200)
    await put(a=1)
    await run(flow)
    await put(a=2)
    await run(flow)
    await client.errors.retry(await client.errors.ids())
    assert counts(await run(flow)) == {"unchanged": 1}
    assert len({one.headers["idempotency-key"] for one in api.received("/c/r1")}) == 1
    assert writes(api) == ["POST /c 1", "PUT /c/r1 2", "PUT /c/r1 2"]


async def test_idempotent_updates_and_deletes_in_doubt_settle_themselves(run, api, put, remove, client, sweep):
    delete = "delete: {url: 'API/c/{{ remote_id }}', effect: idempotent, retry: false},"
    flow = sync("auto_retry: [1ms]," + delete, update="effect: idempotent,")
    api.script("/c/r1", DROP, 200)
    api.script("/c/r2", DROP, 404)

    async def is_settled():
        await sweep()
        return not await client.errors.ids()

    await put(a=1, b=2)
    await run(flow)
    await put(a=3)
    await remove("b")
    await run(flow)
    await put(a=4)
    await until(is_settled)
    assert counts(await run(flow)) == {"sent": 1}
    assert api.received("/c/r1")[-1].json == {"v": 4}


async def test_the_stored_digests_do_not_move(run, put, database):
    await put(a=1)
    await run(sync().replace("API/c/", "https://shop.example/c/"))
    assert (await database.read(synced.get, "sync", "push", "a")).updated_digest == "cf43deb0434bfc058d7bebead341446a"


@pytest.mark.parametrize(
    ("flow", "said"),
    [
        (sync(DELETE, source=ITEMS), "needs a `collection`"),
        (sync(DELETE + "trace_key: '{{ input.shop }}{{ record.id }}',"), "reads only `record`"),
        (sync("batch: 2,"), "needs `results`"),
        (sync().replace("remote_id: ", "description: "), "needs the step's `remote_id`"),
        (sync().replace("{{ response.body.id }}", "id"), "must be an expression"),
    ],
)
async def test_a_step_that_could_mix_up_ids_is_refused(run, flow, said):
    with pytest.raises(surefoot.FlowError, match=said):
        await run(flow)
