"""a page of 100 out of 100,000 stored, median of 20"""

import time

import surefoot
from benchmarks.rig import medians, show
from surefoot.store import errors, flows
from surefoot.store.database import Database
from surefoot.store.tables import of_records, of_runs
from tests.support.servers import PostgresServer

COUNT = 100_000


def fill(connection):
    now = time.time()
    same = {"trigger": "webhook", "task_queue": "q", "has_begun": True, "cancel_requested": False}
    same["definition"] = flows.save_definition(connection, {"steps": {"push": {"type": "export"}}})
    runs = [
        {"id": f"r{n}", "key": f"k{n}", "lineage": f"k{n}", "flow": f"flow{n % 20}", **same}
        | {"status": "completed" if n % 7 else "failed", "started_at": now - n * 20, "deadline": now, "ended_at": now}
        for n in range(COUNT)
    ]
    connection.execute(of_runs.runs.insert(), runs)
    same = {"step": "push", "origin": "r0", "manifest": "m", "n": 0, "work": "", "subject": "", "source": "send"}
    same |= {"code": "HTTP_ERROR", "hint": "", "outcome": "not_applied", "edited": False, "expired": False}
    same |= {
        "retry_count": 0,
        "auto_retries": 0,
        "response": {"error": "x" * 100},
        "data": b'{"id": "%b"}' % (b"x" * 300),
    }
    queued = [
        {"id": errors.new_id(now - n), "flow": f"flow{n % 20}", "identity": str(n), "trace_key": str(n), **same}
        | {"state": "open" if n % 10 else "user", "classification": "value" if n % 999 else "missing"}
        | {"message": f"Bad Request ({400 + n % 7})", "created_at": now - n}
        for n in range(COUNT)
    ]
    connection.execute(of_records.errors.insert(), queued)


async def measure(folder):
    async with PostgresServer.serve() as postgres:
        for engine, url in (("SQLite", None), ("PostgreSQL", postgres.new_database())):
            settings = surefoot.Settings(home=folder, database_url=url)
            database = await Database.open(settings)
            await database.write(fill)
            await database.close()
            async with surefoot.Client(settings=settings) as client:
                for name, taken in (await medians(listings(client), rounds=20)).items():
                    show(f"{engine}: {name}", f"{taken * 1000:.0f} ms", "under 100 ms")


def listings(client):
    return {
        "runs": client.list,
        "runs of one flow that failed": lambda: client.list(flow="flow3", status="failed"),
        "runs, a late page": lambda: client.list(before="r90000"),
        "errors": lambda: client.errors.list(limit=100),
        "errors of one flow": lambda: client.errors.list(limit=100, flow="flow3"),
        "errors of a rare kind": lambda: client.errors.list(limit=100, classification="missing"),
        "resolved errors": lambda: client.errors.list(limit=100, status="resolved"),
    }
