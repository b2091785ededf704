"""PostgreSQL expects one row for an id that came after its last ANALYZE. That must not make the work on it quadratic."""

from types import SimpleNamespace

import psycopg
import pytest
from sqlalchemy import Boolean, Integer, Numeric, String, Text, func, literal, select, text

from surefoot.store import errors, import_progress, jobs, logs, once_calls, pages, records, staging
from surefoot.store.bulk_queries import with_keys
from surefoot.store.exports import backlog, claims, listings, manifests, renames, synced
from surefoot.store.places import Place
from surefoot.store.tables import metadata

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
ROWS = 1_000
NUMBERED = ("key", "record_key", "subject", "identity", "work", "id", "item")
NEW = SimpleNamespace(id="new", manifest="new", flow="new", step="new", collection="new", change=ROWS, after="")
LISTING = SimpleNamespace(after_key="", since=ROWS)
RENAMING = ("new", "new", "renamed")
FEW = ["none", "nothing", "nobody"]
# The tables that each reads, and the work
ON_ALL_ROWS = [
    ("staged_keys", lambda connection: staging.delete_some_keys(connection, "new")),
    ("pages", lambda connection: pages.delete_some(connection, Place("new", "new", 0, "new"))),
    ("records import_keys", lambda connection: import_progress.count_missing(connection, NEW)),
    ("records import_keys", lambda connection: import_progress.next_missing(connection, NEW)),
    ("import_keys", lambda connection: import_progress.clear_some(connection, "new")),
    ("rechecks records", lambda connection: listings._next_rechecked(connection, NEW, LISTING)),
    ("parcels claims backlog", lambda connection: backlog.defer(connection, NEW, 0)),
    ("backlog claims", lambda connection: backlog.due(connection, "new", ROWS)),
    ("claims backlog synced errors parcels manifests", lambda connection: renames._move(connection, *RENAMING)),
    ("manifests steps", lambda connection: logs.ended_manifests(connection, "new", 0)),
    ("once_calls", lambda connection: once_calls.delete_some(connection, ROWS + 1)),
]
ON_A_FEW_ROWS = [
    ("records", lambda connection: records.get_many(connection, "new", FEW)),
    ("records", lambda connection: records.delete(connection, "new", FEW)),
    ("import_keys", lambda connection: import_progress.note_seen(connection, "new", ["new1", "new2"])),
    ("staged_keys", lambda connection: with_keys(connection, staging._PLACES, FEW, id="new")),
    ("parcels", lambda connection: manifests.unsent_among(connection, NEW, [1, 2, 3])),
    ("claims", lambda connection: claims.get_many(connection, "new", "new", FEW)),
    ("claims", lambda connection: claims.delete(connection, "new", "new", FEW)),
    ("backlog", lambda connection: backlog.among(connection, NEW, FEW)),
    ("synced", lambda connection: synced.get_many(connection, "new", "new", FEW)),
    ("synced", lambda connection: synced.of_records(connection, "new", "new", "new", FEW)),
    ("errors", lambda connection: errors.open_for(connection, "new", "new", FEW)),
    ("job_items", lambda connection: with_keys(connection, jobs._FINISH, FEW, of="new")),
]


def fill(connection, table, name, **constants):
    """With rows that all belong to one import, manifest, flow or step of that name."""
    n = func.generate_series(1, ROWS).column_valued()

    def value(column):
        kind = getattr(column.type, "impl", column.type)
        if isinstance(kind, String) and column.name in NUMBERED:
            return name + n.cast(Text)
        if isinstance(kind, String):
            return literal(({"fate": "unsent", "state": "applied"} | constants).get(column.name, name))
        if isinstance(kind, Boolean):
            return literal(False)
        if isinstance(kind, Integer | Numeric) or kind.python_type is float:
            return literal(0) if table.name == "pages" and column.name == "position" else n
        return literal(b"")

    columns = [one for one in table.c if not one.nullable or one.name in (*NUMBERED, "ended_at")]
    connection.execute(table.insert().from_select(columns, select(*map(value, columns))))


def rows_handled(plan):
    own = plan["Actual Rows"] + sum(count for name, count in plan.items() if name.startswith("Rows Removed"))
    return own * plan["Actual Loops"] + sum(map(rows_handled, plan.get("Plans", [])))


def measure(connection, names, work):
    """How many rows each of the work's statements handles."""
    for table in (metadata.tables[name] for name in names.split()):
        fill(connection, table, "old")
        connection.execute(text(f"ANALYZE {table.name}"))
        fill(connection, table, "new")
        if "step" in table.c:
            fill(connection, table, "renamed", flow="new")
    handled, driver = {}, connection.connection.dbapi_connection

    class Explaining(psycopg.Cursor):
        def execute(self, statement, parameters=None):
            with driver.transaction(force_rollback=True):
                ((found,),) = super().execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", parameters).fetchone()
            handled[statement] = rows_handled(found["Plan"])
            return super().execute(statement, parameters)

    driver.cursor_factory = Explaining
    work(connection)
    assert handled
    return handled


@pytest.mark.parametrize(("tables", "work"), ON_ALL_ROWS, ids=[tables for tables, _ in ON_ALL_ROWS])
async def test_work_on_all_new_rows_handles_each_a_few_times(database, tables, work):
    handled = await database.write(measure, tables, work)
    assert [statement for statement, rows in handled.items() if rows > 20 * ROWS] == []


@pytest.mark.parametrize(("table", "work"), ON_A_FEW_ROWS, ids=[table for table, _ in ON_A_FEW_ROWS])
async def test_a_lookup_by_keys_does_not_read_the_other_new_rows(database, table, work):
    handled = await database.write(measure, table, work)
    assert [statement for statement, rows in handled.items() if rows >= ROWS] == []


async def test_entries_come_in_their_order_so_that_a_repeated_batch_is_the_same(database):
    def read(connection):
        for name in ("new", *"abcdefghij"):
            fill(connection, metadata.tables["parcels"], name)
        connection.execute(text("ANALYZE parcels"))
        manifest = SimpleNamespace(id="new", collection="new", retries_errors=False)
        return [entry.n for entry in manifests.some(connection, manifest, range(12, 0, -1))]

    assert await database.write(read) == list(range(1, 13))
