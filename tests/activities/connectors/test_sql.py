"""Flows that use a database. tests/activities/net/test_databases.py has what differs between databases."""

import contextlib
import sqlite3

import psycopg
import pytest

from surefoot.flow import values
from tests.support.exports import counts, orders, queued, stored
from tests.support.flows import flow_data
from tests.support.tcp_proxy import losing_answer_to

SHOP = 'connections: {shop: {type: sql, url: "{{ secrets.SHOP }}"}}\n'


@pytest.fixture
async def shop(client, tmp_path):
    await client.secrets.set("SHOP", f"sqlite:///{tmp_path}/shop.db")
    with contextlib.closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as shop:
        shop.execute("create table orders (id text primary key, total real check (total > 0))")
        yield lambda text: shop.execute(text).fetchall()


async def test_a_lost_commit_is_unknown_and_a_lost_statement_is_tried_again(client, run, postgres):
    flow = SHOP + "steps: {add: {type: sql, connection: shop, query: insert into t default values, retry: FAST}}"
    with psycopg.connect(url := postgres.new_database(), autocommit=True) as shop:
        shop.execute("create table t (n int)")
        for lost, outcome, count in [("default values", None, 1), ("COMMIT", "unknown", 2)]:
            async with losing_answer_to(lost, f"{url}?sslmode=disable") as through_proxy:
                await client.secrets.set("SHOP", through_proxy)
                assert ((await run(flow)).error or {}).get("outcome") == outcome
            assert shop.execute("select count(*) from t").fetchone() == (count,)


async def test_a_secret_in_the_login_needs_no_escaping_and_a_host_from_data_is_guarded(client, run, postgres):
    url = postgres.new_database()
    await client.secrets.set("NAME", name := "p@ss:w/rd?#%41")
    with psycopg.connect(url, autocommit=True) as shop:
        shop.execute(f'create role "{name}" login')
    flow = """
        connections: {shop: {type: sql, url: "URL"}}
        steps: {who: {type: sql, connection: shop, effect: read, query: select 1 as n}}
    """
    report = await run(flow.replace("URL", url.replace("surefoot@", "{{ secrets.NAME }}:{{ secrets.NAME }}@")))
    assert report.steps["who"].output == {"rows": [{"n": 1}], "rowCount": 1}
    report = await run(flow.replace("URL", url.replace("127.0.0.1", "{{ input.host }}")), host="127.0.0.1")
    assert report.error["errorCode"] == "ADDRESS_BLOCKED"


async def test_an_import_reads_on_from_its_cursor(run, shop, client):
    flow = SHOP + (
        "steps: {pull: {type: import, collection: orders, connection: shop, cursor: {field: total, initial: 0},"
        " query: 'select * from orders where total > :since', params: {since: '{{ cursor }}'}}}"
    )
    shop("insert into orders values ('a', 1.5), ('b', 2.5)")
    assert (await run(flow)).steps["pull"].output["created"] == 2
    shop("insert into orders values ('late', 2), ('c', 3.25)")
    assert (await run(flow)).steps["pull"].output["cursor"] == 3.25
    assert await stored(client, "total") == {"a": 1.5, "b": 2.5, "c": 3.25}


def export(keys, params="{id: '{{ record.id }}', total: '{{ record.total }}'}"):
    sql = f"{{connection: shop, query: 'insert into orders values (:id, :total)', params: {params}}}"
    return SHOP + f"steps: {{push: {{type: export, collection: orders, sql: {sql}, {keys}}}}}"


async def test_an_export_classifies_what_the_database_refuses(run, shop, client, load):
    shop("insert into orders values ('taken', 1)")
    await load([*orders("a", "taken", total=2), *orders("free", total=0), *orders("bare")])
    report = await run(export("success_update: {status: '{{ response.rowCount }}'}"))
    assert counts(report) == {"sent": 1, "failed": 3}
    assert await queued(client, "classification") == {"taken": ("duplicate",), "free": ("value",), "bare": ("missing",)}
    assert (await stored(client))["a"] == 1


async def test_a_rule_matches_the_databases_message(run, shop, client, load):
    await load(orders("free", total=0))
    await run(export("failure_updates: [{contains: CHECK constraint, update: {status: free}}]"))
    assert await stored(client) == {"free": "free"}


async def test_a_batch_that_reads_records_is_all_or_nothing(run, shop, load):
    await load([*orders("a", "b", "c", total=2), *orders("d", total=0)])
    assert counts(await run(export("batch: 2", "'{{ records }}'"))) == {"sent": 2, "failed": 2}
    assert shop("select id from orders") == [("a",), ("b",)]


@pytest.mark.parametrize("batch", ["null", 10])
async def test_a_table_is_kept_in_step(run, shop, client, batch):
    flow = SHOP + (
        """
steps:
  pull: {type: import, collection: orders, items: "{{ input.orders }}", missing: delete, max_deleted: 9}
  push:
    type: export
    collection: orders
    only_changed: true
    batch: BATCH
    remote_id: "{{ response.rows[0].n }}"
    on_missing: create
    sql: {connection: shop, query: "insert into t (total) values (:total) returning n", params: "{{ record }}"}
    update: {connection: shop, query: "update t set total = :t where n = :n", params: {t: "{{ record.total }}", n: "{{ remote_id }}"}}
    delete: {connection: shop, query: "delete from t where n = :n", params: {n: "{{ remote_id }}"}}
""".replace("BATCH", str(batch))
    )
    shop("create table t (n integer primary key autoincrement, total check (total > 0))")

    async def sync(**totals):
        return counts(await run(flow, orders=[{"id": id, "total": total} for id, total in totals.items()]))

    assert await sync(same=1, changed=2, lost=3, gone=4, bad=0) == {"sent": 4, "failed": 1}
    shop("delete from t where total = 3")
    assert await sync(same=1, changed=20, lost=30, bad=50) == {"sent": 4, "unchanged": 1}
    assert shop("select total, n > 4 from t order by total") == [(1, 0), (20, 0), (30, 1), (50, 1)]


async def test_a_dry_run_shows_the_query_and_its_values(client, shop, load):
    await load(orders("a", total=2))
    report = await client.run(flow_data(export("")), dry_run=True)
    body = {"query": "insert into orders values (:id, :total)", "params": {"id": "a", "total": 2}}
    assert values.dump(body) in values.dump(report.would_send)
    assert shop("select * from orders") == []


async def test_a_shared_connection_is_listed_without_its_login(client):
    (listed,) = await client.connections.deploy({"shop": {"type": "sql", "url": "mysql://ann:a/b?c@db.example/shop"}})
    assert listed.base_url == "mysql://db.example/shop"
