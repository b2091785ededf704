import asyncio
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

import surefoot
from surefoot.store import migrations, tables
from surefoot.store.database import Database
from surefoot.store.engines import create_engine_for

pytestmark = pytest.mark.both_engines


def test_head_is_the_newest_revision():
    assert ScriptDirectory(str(Path(migrations.__file__).parent)).get_heads() == [migrations.HEAD]


def test_the_revisions_build_the_schema_that_the_code_uses(settings):
    with create_engine_for(settings).begin() as connection:
        migrations.run_revisions(connection, migrations.HEAD)
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


async def test_many_may_open_a_new_database_at_once(settings):
    for database in await asyncio.gather(*(Database.open(settings) for _ in range(8))):
        assert await database.read(migrations.is_current)
        await database.close()


async def test_a_database_from_a_newer_version_is_refused(settings):
    database = await Database.open(settings)
    await database.write(lambda connection: connection.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    await database.close()
    with pytest.raises(surefoot.RefusedError, match="newer Surefoot"):
        await Database.open(settings)


async def test_a_run_that_the_first_schema_stored_is_still_read(settings):
    with create_engine_for(settings).begin() as connection:
        migrations.run_revisions(connection, "0001")
        connection.execute(text("""INSERT INTO definitions VALUES ('d', '{"steps":{"a":{"type":"stop"}}}')"""))
        connection.execute(text("INSERT INTO flows VALUES ('old', 'd', 1)"))
        connection.execute(
            text("""
                INSERT INTO runs (id, key, lineage, flow, definition, trigger, task_queue, status, has_begun,
                                  cancel_requested, started_at, deadline, ended_at)
                VALUES ('r', 'k', 'k', 'old', 'd', 'manual', 'q', 'completed', true, false, 1, 2, 2)""")
        )
    async with surefoot.Client(settings=settings) as client:
        assert (await client.get("r")).steps["a"].status == "not_run"
        assert [(flow.name, flow.failure_streak) for flow in await client.flows.list()] == [("old", 0)]
