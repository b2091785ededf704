"""a page of 100 out of 100,000 stored, median of 20"""

import time

import surefoot
from benchmarks.rig import medians, show
from surefoot.store import tables
from surefoot.store.database import Database
from tests.support.servers import PostgresServer

COUNT = 100_000


def fill(connection):
    now = time.time()
    same = {"definition": "", "trigger": "webhook", "task_queue": "q", "has_begun": True, "cancel_requested": False}
    runs = [
        {"id": f"r{n}", "key": f"k{n}", "lineage": f"k{n}", "flow": f"flow{n % 20}", **same}
        | {"status": "completed" if n % 7 else "failed", "started_at": now - n * 20, "deadline": now, "ended_at": now}
        for n in range(COUNT)
    ]
    connection.execute(tables.runs.insert(), runs)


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
    }
