"""PostgreSQL expects one row for an id that came after its last ANALYZE, and may then compare each row with every other."""

from types import SimpleNamespace

import pytest
from sqlalchemy import Boolean, Integer, Numeric, String, Text, event, func, literal, select, text

from surefoot.store import import_progress, once_calls, pages, staging
from surefoot.store.exports import backlog, renames
from surefoot.store.places import Place
from surefoot.store.tables import metadata

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
ROWS = 500
NUMBERED = ("key", "record_key", "subject", "identity", "work", "id")
NEW = SimpleNamespace(id="new", flow="new", step="new", collection="new", change=ROWS, after="")
WORK = {
    "staged keys": lambda connection: staging.delete_some_keys(connection, "new"),
    "pages": lambda connection: pages.delete_some(connection, Place("new", "new", 0, "new")),
    "count missing": lambda connection: import_progress.count_missing(connection, NEW),
    "next missing": lambda connection: import_progress.next_missing(connection, NEW),
    "seen keys": lambda connection: import_progress.clear_some(connection, "new"),
    "defer": lambda connection: backlog.defer(connection, NEW, 0),
    "due": lambda connection: backlog.due(connection, "new", ROWS),
    "rename": lambda connection: renames._move(connection, "new", "new", "renamed"),
    "once": lambda connection: once_calls.delete_some(connection, ROWS + 1),
}
TABLES = (
    *("staged_keys", "pages", "records", "import_keys", "parcels", "manifests"),
    *("claims", "backlog", "synced", "errors", "once_calls"),
)


def fill(connection, name):
    """Each table gets rows that all belong to one import, manifest, flow or step of that name."""
    n = func.generate_series(1, ROWS).column_valued()

    def value(column):
        kind = getattr(column.type, "impl", column.type)
        if column.name in NUMBERED:
            return name + n.cast(Text)
        if isinstance(kind, String):
            return literal({"fate": "unsent", "state": "applied"}.get(column.name, name))
        if isinstance(kind, Boolean):
            return literal(False)
        if isinstance(kind, Integer | Numeric) or kind.python_type is float:
            return literal(0) if column.name == "position" else n
        return literal(b"")

    for table in (metadata.tables[one] for one in TABLES):
        columns = [one for one in table.c if not one.nullable or one.name in NUMBERED]
        connection.execute(table.insert().from_select(columns, select(*map(value, columns))))


def rows_handled(plan):
    own = plan["Actual Rows"] + sum(count for name, count in plan.items() if name.startswith("Rows Removed"))
    return own * plan["Actual Loops"] + sum(map(rows_handled, plan.get("Plans", [])))


@pytest.mark.parametrize("work", WORK)
async def test_work_on_new_rows_grows_no_faster_than_their_number(database, work):
    def measure(connection):
        fill(connection, "old")
        connection.execute(text(f"ANALYZE {', '.join(TABLES)}"))
        fill(connection, "new")
        handled = {}

        @event.listens_for(connection, "before_cursor_execute")
        def explain(_connection, cursor, statement, parameters, *_):
            with cursor.connection.transaction(force_rollback=True):
                ((found,),) = cursor.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", parameters).fetchone()
            handled[statement] = rows_handled(found["Plan"])

        WORK[work](connection)
        return handled

    handled = await database.write(measure)
    assert max(handled.values()) >= ROWS
    assert [statement for statement, rows in handled.items() if rows > 20 * ROWS] == []
