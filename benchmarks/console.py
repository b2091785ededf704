"""the console's pages from `serve`, with 100,000 runs and 100,000 errors, median of 10"""

import time
from functools import partial

import httpx
import psycopg

from benchmarks.listing import COUNT, fill
from benchmarks.rig import medians, served, show
from surefoot.flow.document import parse_document
from surefoot.flow.queueing import QueueRules
from surefoot.flow.yaml_output import format_yaml
from surefoot.store.database import Database
from surefoot.store.exports import manifests
from surefoot.store.tables import of_runs
from tests.support.servers import PostgresServer


def forty_steps(name):
    def chain(prefix, length):
        return {f"{prefix}{n}": {"type": "set", "value": {"at": "{{ now }}", "n": n}} for n in range(length)}

    branches = {"yes": {"when": "{{ true }}", "steps": chain("yes", 8)}, "no": {"steps": chain("no", 8)}}
    loop = {"type": "loop", "range": [1, 2], "steps": {"route": {"type": "path", "branches": branches}}}
    text = format_yaml({"name": name, "steps": {**chain("first", 11), "each": loop, **chain("last", 11)}})
    return parse_document(text, name)


async def measure(folder):
    async with PostgresServer.serve() as postgres:
        for engine, database_url in (("SQLite", None), ("PostgreSQL", postgres.new_database())):
            (folder / engine).mkdir()
            async with (
                served(folder / engine, database_url) as (url, client, _),
                httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as web,
            ):
                pages = await prepare(client, web)
                if database_url:  # or autovacuum would do so midway, and the plans would change
                    with psycopg.connect(database_url, autocommit=True) as connection:
                        connection.execute("VACUUM ANALYZE")
                times = await medians({name: partial(fetch, web, path) for name, path in pages.items()}, rounds=10)
                for name, taken in times.items():
                    show(f"{engine}: {name}", f"{taken * 1000:.0f} ms", "under 200 ms")


async def fetch(web, path):
    (await web.get(path)).raise_for_status()


def add_notices_and_sends(connection):
    """Nobody has dismissed any of the runs, and each of 10,000 records has been sent ten times."""
    now, runs = time.time(), range(COUNT)
    failed, warned = [n for n in runs if n % 7 == 0], [n for n in runs if n % 7]
    place = {"loop": "", "position": 0, "step": "push"}
    warning = {"code": "PARTIAL", "at": now, "message": "The list is not complete", **place}
    connection.execute(of_runs.warnings.insert(), [{"run_id": f"r{n}", **warning} for n in warned])
    for code, numbers in (("FAILED", failed), ("PARTIAL", warned)):
        notices = [{"run_id": f"r{n}", "code": code, "flow": f"flow{n % 20}", "at": now - n} for n in numbers]
        connection.execute(of_runs.notices.insert(), notices)
    same = {"flow": "flow0", "purpose": "run", "work_time": now, "collection": "orders", "is_loop": False, **place}
    for run_id in (f"r{n}" for n in range(10)):
        manifest = manifests.Manifest(
            id=run_id, run_id=run_id, origin=run_id, rules=QueueRules(True, [], False), **same
        )
        manifests.create(connection, manifest)
        manifests.add(connection, manifest, (manifests.ManifestEntry(n, n, "", f"orders/{n}") for n in range(10_000)))
        manifests.update_entries(connection, manifest, {n: {"status": "sent", "ended_at": now} for n in range(10_000)})


async def prepare(client, web):
    database = await Database.open(client.settings)
    await database.write(fill)
    await database.write(add_notices_and_sends)
    await database.close()
    for number in range(20):
        await client.flows.deploy(forty_steps(f"flow{number}"))
    await client.records.load("orders", [{"id": number, "total": number % 1000} for number in range(10_000)])
    request = {"url": f"{web.base_url}/nowhere", "json": "{{ record }}"}  # the panel needs an error that can be retried
    push = {"type": "export", "collection": "orders", "search": "id:=1", "request": request}
    await client.run({"name": "refused", "steps": {"push": push}})
    run, (error,) = await client.run("flow0"), await client.errors.list(flow="refused")
    token = (await client.users.add("admin", "admin")).token
    await web.post("/session", json={"token": token}, headers={"X-CSRF-Token": "-"})
    return {
        "inbox": "/",
        "dashboard": "/dashboard",
        "dashboard, 30 days": "/dashboard?period=30d",
        "flows": "/flows",
        "editor, 40 steps": "/flows/flow0?step=last3",
        "runs": "/runs",
        "runs, filters that match none": "/runs?status=completed&trigger=schedule",
        "a run of 40 steps": f"/runs/{run.run_id}?step=yes3",
        "errors, with the panel": f"/errors?error={error.id}",
        "the panel's preview of a retry": f"/errors/{error.id}/preview",
        "errors of one flow": "/errors?flow=flow3",
        "errors of a rare kind": "/errors?classification=missing",
        "errors of the last 12 hours": "/errors?since=12h",
        "resolved errors": "/errors?status=resolved",
        "retried errors": "/errors?status=retried",
        "records, searched": "/records?search=total:>998",
        "a record, by its key": "/record?key=17",
    }
