"""Surefoot's own database behind PgBouncer in transaction mode. `make test ARGS=--pgbouncer` runs every test so."""

import asyncio

import psycopg
import pytest
from sqlalchemy import text

from surefoot.store import migrations
from surefoot.store.database import Database

TIMEOUTS = text("SELECT current_setting('lock_timeout'), current_setting('idle_in_transaction_session_timeout')")
LEFT_IN_SESSION = """
    SELECT name FROM pg_prepared_statements
    UNION ALL SELECT name FROM pg_settings WHERE source = 'session' AND name !~ '^(application|transaction)_'
    UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
"""
FLOW = """
    steps:
      pull: {type: import, collection: orders, items: "{{ input.orders }}"}
      push: {type: export, collection: orders, request: {method: POST, url: API/orders, json: "{{ record }}"}}
"""


def on(*engines):
    return pytest.mark.parametrize("database_url", engines, indirect=True)


def left_in_sessions(url):
    """Open transactions each hold another of the pooler's sessions."""
    connections = [psycopg.connect(url) for _ in range(12)]
    try:
        return [name for connection in connections for (name,) in connection.execute(LEFT_IN_SESSION)]
    finally:
        for connection in connections:
            connection.close()


@on("postgresql", "pgbouncer")
@pytest.mark.parametrize("kind", ["read", "write"])
async def test_every_transaction_has_the_timeouts(database, kind):
    assert await getattr(database, kind)(lambda connection: connection.execute(TIMEOUTS).one()) == ("2s", "5s")


@on("postgresql", "pgbouncer")
@pytest.mark.parametrize("kind", ["read", "write"])
async def test_a_transaction_that_was_ended_in_a_pause_is_repeated_with_more_time(database, database_url, kind):
    def pause_once(connection):
        timeouts.append(connection.execute(TIMEOUTS).one())
        if len(timeouts) == 1:
            own = connection.scalar(text("SELECT pg_backend_pid()"))
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 1"))
            with psycopg.connect(database_url, autocommit=True, prepare_threshold=None) as other:
                while other.execute("SELECT FROM pg_stat_activity WHERE pid = %s", [own]).rowcount:
                    pass

    timeouts = []
    await getattr(database, kind)(pause_once)
    assert timeouts == [("2s", "5s"), ("2s", "30s")]


@on("postgresql")
async def test_a_direct_connection_keeps_its_prepared_statements(database):
    def repeat(connection):
        for _ in range(10):
            connection.execute(TIMEOUTS)
        return connection.scalar(text("SELECT count(*) FROM pg_prepared_statements"))

    assert await database.read(repeat) == 1


@on("pgbouncer")
async def test_processes_that_start_together_create_the_tables_once(settings, database_url):
    databases = await asyncio.gather(*(Database.open(settings) for _ in range(3)))
    try:
        assert await databases[0].read(migrations.is_current)
    finally:
        await asyncio.gather(*(database.close() for database in databases))
    assert left_in_sessions(database_url) == []


@on("pgbouncer")
async def test_a_dry_run_and_a_real_one_share_sessions_and_leave_nothing_in_them(client, deploy, api, database_url):
    await deploy(FLOW)
    real, dry = await asyncio.gather(
        client.run("test", {"orders": [{"id": f"real-{n}"} for n in range(10)]}),
        client.run("test", {"orders": [{"id": f"dry-{n}"} for n in range(10)]}, dry_run=True),
    )
    assert real.status == "completed"
    assert dry.status == "completed"
    assert sorted(request.json["id"] for request in api.log) == [f"real-{n}" for n in range(10)]
    assert left_in_sessions(database_url) == []
