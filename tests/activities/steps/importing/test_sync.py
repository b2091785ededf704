"""An import of a request's pages, its cursor, and the deletion of what is missing."""

import pytest
from sqlalchemy import func, select

from surefoot.activities.steps.importing import intake
from surefoot.store import cursors, import_progress, staging
from surefoot.store.tables.of_imports import import_keys
from surefoot.store.tables.of_staging import staged_batches
from tests.support.api import Gate, reply
from tests.support.waiting import until

PAGED = """
steps:
  pull:
    type: import
    collection: orders
    request:
      url: API/rows
      query: {since: "{{ cursor | default(none) }}"}
      retry: false
      paginate: {items: data, next_token: next, param: after, total: total, ignore_errors: true}
    %s
"""
SINCE = PAGED.replace("total: total, ", "") % "cursor: {field: at, initial: 0}"
WHOLE = PAGED.replace("total: total, ", "") % "missing: delete\n    max_deleted: 50%"


def page(*rows, next=None, **more):
    return {"data": [{"id": key, "at": at} for key, at in rows], "next": next, **more}


def asked_since(api):
    return [request.query["since"] for request in api.log if "after" not in request.query]


@pytest.fixture
def stored(client):
    async def stored():
        return {key: record.get("at") for key, record in (await client.records.page("orders")).items()}

    return stored


@pytest.fixture
def small_slices(monkeypatch):
    monkeypatch.setattr(intake, "RECORDS_AT_ONCE", 1)
    monkeypatch.setattr(import_progress, "RECORDS_AT_ONCE", 1)
    monkeypatch.setattr(import_progress, "KEYS_AT_ONCE", 2)


def rows_left(connection):
    return sum(connection.scalar(select(func.count()).select_from(table)) for table in (import_keys, staged_batches))


@pytest.mark.both_engines
async def test_a_record_on_two_pages_is_merged_and_counted_once(run, api, stored, database, small_slices):
    api.script("/rows", page(("a", 1), ("b", 9), next="2"), page(("a", 10), ("c", 2)))
    output = (await run(SINCE)).steps["pull"].output
    assert output == {"created": 3, "updated": 0, "pages": 2, "partial": False, "cursor": 10, "deleted": 0}
    assert await stored() == {"a": 10, "b": 9, "c": 2}
    assert await database.read(rows_left) == 0


async def test_the_cursor_moves_only_forward_and_only_after_a_whole_import(run, api):
    api.script("/rows", page(("a", 5), next="2"), 500, page(("a", 5)), page(("b", 3)), page())
    reports = [await run(SINCE) for _ in range(4)]
    assert asked_since(api) == ["0", "0", "5", "5"]
    assert [report.steps["pull"].output["partial"] for report in reports] == [True, False, False, False]


async def test_a_misspelt_token_does_not_move_the_cursor(run, api):
    api.script("/rows", page(("a", 5), next="2"))
    output = (await run(SINCE.replace("next_token: next", "next_token: nxt"))).steps["pull"].output
    assert "no token at `nxt`, but its `next`" in output["reason"]
    assert output["cursor"] == 0


async def test_a_bad_record_fails_its_page_and_a_resume_keeps_the_cursor(run, client, api, stored):
    api.script("/rows", page(("a", 1), next="2"), page(("b", 2), ("c", None)), page(("d", 7)), page(("b", 2)))
    failed = await run(SINCE)
    assert failed.error["message"].startswith("Page 2, item 2: the cursor's field `at` is null")
    assert "keeps the 1 record that came before" in failed.error["hint"]
    assert await stored() == {"a": 1}
    await run(SINCE)
    resumed = await client.wait(await client.resume(failed.run_id))
    assert asked_since(api) == ["0", "0", "0"]
    assert resumed.steps["pull"].output["cursor"] == 7


@pytest.mark.both_engines
async def test_a_slow_run_undoes_neither_the_records_nor_the_cursor_of_a_quicker_one(start, run, client, api, stored):
    api.script("/rows", gate := Gate(page(("a", 1), ("b", 2))), page(("a", 3)))
    slow = await start(SINCE)
    await until(lambda: api.log)
    await run(SINCE)
    gate.open()
    assert (await client.wait(slow)).steps["pull"].output["cursor"] == 3
    assert await stored() == {"a": 3, "b": 2}


async def test_a_cursor_that_is_forgotten_during_an_import_stays_forgotten(start, run, client, api, database):
    api.script("/rows", page(("a", 1)), gate := Gate(page(("a", 2))))
    flow = (await run(SINCE)).flow
    running = await start(SINCE)
    await until(lambda: len(api.log) == 2)
    await database.write(cursors.forget, flow, "pull")
    gate.open()
    await client.wait(running)
    assert await database.read(cursors.of_step, flow, "pull") == []


async def test_a_cursor_follows_a_renamed_step_but_not_another_collection(run, api):
    flow = "steps: {%s, type: import, request: {url: 'API/rows?since={{ cursor }}'}, cursor: {%s}}}"
    api.script("/rows", [{"id": 1, "meta": {"at": "2026-03-01T10:00:00+01:00"}}])
    for step in ("a: {collection: c", "b: {collection: c, renamed_from: a", "b: {collection: d"):
        await run(flow % (step, "field: meta.at, initial: '2020-01-01', overlap: 5m"))
    assert asked_since(api) == ["2020-01-01", "2026-03-01T09:55:00+01:00", "2020-01-01"]


async def test_each_item_of_a_loop_has_its_own_cursor(run, database):
    report = await run("""
        steps:
          shops:
            type: loop
            items: [{id: x, rows: [{k: 1, v: 4}]}, {id: y, rows: [{k: 2, v: 3}]}]
            steps:
              pull:
                type: import
                collection: orders
                items: "{{ item.rows }}"
                field_map: {id: k, at: v}
                cursor: {field: at, per: "{{ item.id }}"}
        """)
    found = await database.read(cursors.of_step, report.flow, "pull")
    assert {cursor.per: cursor.value for cursor in found} == {"x": 4, "y": 3}


async def test_a_repeated_record_does_not_make_up_the_total(run, api):
    api.script("/rows", page(("a", 1), ("b", 1), next="2", total=3), page(("b", 1), total=3))
    assert "gave 2 different" in (await run(PAGED % "")).steps["pull"].output["reason"]


@pytest.mark.both_engines
async def test_what_is_missing_is_deleted_unless_written_meanwhile(start, client, load, api, stored, small_slices):
    await load([{"id": key, "at": 0} for key in "abcde"])
    api.script("/rows", page(("a", 1), ("f", 1), next="2"), gate := Gate(page(("d", 1), ("a", 2))))
    running = await start(WHOLE)
    await until(lambda: len(api.log) == 2)
    await load([{"id": "c", "at": 5}, {"id": "g", "at": 5}])
    gate.open()
    output = (await client.wait(running)).steps["pull"].output
    assert output == {"created": 1, "updated": 2, "pages": 2, "partial": False, "cursor": None, "deleted": 2}
    assert await stored() == {"a": 2, "c": 5, "d": 1, "f": 1, "g": 5}


async def test_staged_pages_outlast_a_long_wait_for_the_next(start, client, api, stored, database, monkeypatch):
    monkeypatch.setattr(staging, "_ABANDONED_SECONDS", -1)
    api.script("/rows", page(("a", 1), next="2"), gate := Gate(page(("b", 1))))
    running = await start(WHOLE)
    await until(lambda: len(api.log) == 2)
    await database.write(staging.discard_abandoned, 0)
    gate.open()
    await client.wait(running)
    assert await stored() == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    "flow", [WHOLE, "steps: {pull: {type: import, collection: orders, items: [{id: a, at: 1}], missing: delete}}"]
)
async def test_too_many_deletions_change_nothing(run, load, api, stored, database, sweep, flow):
    await load([{"id": key, "at": 0} for key in "abc"])
    api.script("/rows", page(("a", 1), ("new", 1)))
    error = (await run(flow)).error
    assert error["errorCode"] == "TOO_MANY_DELETED"
    assert "`max_deleted: 2`" in error["hint"]
    assert await stored() == dict.fromkeys("abc", 0)
    await sweep()
    assert await database.read(rows_left) == 0


@pytest.mark.parametrize(
    ("flow", "first"),
    [
        (WHOLE, page(("a", 1), next="2")),
        (
            "steps: {pull: {type: import, collection: orders, request: {url: API/rows, items: data}, missing: delete}}",
            reply(200, page(("a", 1)), {"Link": '</rows?page=2>; rel="next"'}),
        ),
    ],
)
async def test_a_partial_import_deletes_nothing(run, load, api, stored, flow, first):
    await load([{"id": key, "at": 0} for key in "ab"])
    api.script("/rows", first, 500)
    assert (await run(flow)).steps["pull"].output["partial"]
    assert await stored() == {"a": 1, "b": 0}


@pytest.mark.parametrize(("content", "left"), [("id,at\\na,1", {"a": "1"}), ("id,at", {})])
async def test_a_file_deletes_what_it_lacks(run, load, stored, content, left):
    await load([{"id": key, "at": 0} for key in "ab"])
    await run(
        f'steps: {{a: {{type: import, collection: orders, content: "{content}", missing: delete, max_deleted: 2}}}}'
    )
    assert await stored() == left
