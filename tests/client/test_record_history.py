import pytest

from surefoot.exceptions import BadInputError
from surefoot.store import records
from tests.support.api import DROP, reply
from tests.support.exports import by_id, export, orders

SYNC = """
steps:
  push:
    {type: export, collection: orders, trace_key: "{{ record.email }}", only_changed: true,
     remote_id: "{{ response.body.id }}", request: {url: API/orders, json: "{{ record }}"},
     update: {url: API/one, json: "{{ record }}"}, delete: {url: API/one}}
"""


@pytest.fixture
def titles(client):
    async def titles(key, **how):
        (found,) = (await client.records.find(key, **how)).records
        return [event.title for event in found.events]

    return titles


@pytest.mark.both_engines
async def test_sends_errors_and_edits_are_in_order_and_errors_outlast_runs(client, run, load, api, titles, sweep):
    await load(orders("a", "b", "c"))
    api.script("/orders", by_id(a=reply(400, {"message": "No zip"}), b=DROP))
    await run(export())
    assert await client.records.error_states("orders", "abc") == {"a": "failed", "b": "unknown"}
    ids = {error.trace_key: error.id for error in await client.errors.list()}
    await client.errors.set_fields(ids["a"], {"zip": "02134"}, by="ops")
    api.script("/orders", 200)
    await client.errors.retry([ids["a"]], by="ops")
    await client.errors.resolve([ids["b"]], delivered=True)
    (found,) = (await client.records.find(" a ")).records
    assert [(event.kind, event.by) for event in found.events] == [("failed", None), ("edited", "ops"), ("sent", "ops")]
    assert found.events[0].reply == {"message": "No zip"}
    assert found.events[1].detail == 'zip = "02134"'
    assert await titles("b") == ["May or may not have arrived", "Resolved as delivered"]
    (latest,) = (await client.records.find("a", limit=1)).records
    assert await titles("a", before=latest.earlier) == ["Failed", "Edited"]
    await sweep(keep=0)
    assert await titles("a") == ["Failed", "Edited", "Retried"]


@pytest.mark.both_engines
async def test_a_record_is_found_by_either_key_also_once_it_has_left(client, run, load, api, titles, database):
    api.script("/orders", {"id": 77})
    for total in (1, 1, 2):
        await load([{"id": "a/1", "email": "a@example.com", "total": total}])
        await run(SYNC)
    (found,) = (await client.records.find("a@example.com")).records
    assert [remote.remote_id for remote in found.remote_ids] == [77]
    await database.write(records.delete, "orders", ["a/1"])
    await run(SYNC)
    for key in ("a/1", "a@example.com"):
        assert await titles(key) == ["Sent", "Sent as an update", "Sent as a delete"]


async def test_one_search_finds_items_and_every_collection(client, run, load, web, as_role):
    await load(orders("17"))
    await client.records.load("refunds", [{"id": 17}, {"id": 170}])
    await run("steps: {push: {type: export, items: [{id: 17}, {id: 18}], request: {url: API/orders, json: 1}}}")
    found = (await web.get("/api/records?key=17", headers=await as_role("monitor"))).json()["records"]
    assert {one["collection"]: len(one["events"]) for one in found} == {"orders": 0, "refunds": 0, None: 1}
    assert (await client.records.find("1")).records == []


@pytest.mark.parametrize(("key", "others"), [("id", []), ("sku", [{"sku": 2, "id": 5, "qty": 1}])])
async def test_an_edit_cannot_change_the_key_but_can_change_a_field_that_equals_it(client, run, api, key, others):
    await client.records.load("orders", [{"id": 1, key: 1, "qty": 1, "status": "new"}, *others], key=key)
    api.script("/orders", 400)
    await run(export())
    (error_id,) = await client.errors.ids()
    with pytest.raises(BadInputError, match=f"`{key}` is the record's key"):
        await client.errors.set_fields(error_id, {key: 3})
    with pytest.raises(BadInputError, match="second record"):
        await client.errors.edit(error_id, {"qty": 1})
    assert (await client.errors.set_fields(error_id, {"qty": 3, key: "1"})).data["qty"] == 3
