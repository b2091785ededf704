"""A dry run's **scratch copy**: tables of its own that take the place of the real ones in its transactions.

It is a file beside the database on SQLite, and a schema on PostgreSQL. Both look for a table there first, so no query
has to know of it. Every table is in it unless it is named in `SHARED`, so a new one is safe from dry runs by default.
"""

import functools
import glob
import sqlite3
import uuid
from collections.abc import Collection
from pathlib import Path

from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    MetaData,
    NullPool,
    Table,
    create_engine,
    event,
    select,
    text,
    true,
)
from sqlalchemy.exc import ProgrammingError

from surefoot.flow.errors import Code, StepError
from surefoot.store.engines import begin_transaction
from surefoot.store.tables import metadata

SHARED = frozenset(
    {"runs", "run_values", "steps", "attempts", "iterations", "pages", "warnings", "renamed_steps", "definitions"}
    | {"child_runs", "files", "file_chunks"}  # the run's own record, above, its children and its files
    | {"users", "sessions", "secrets", "oauth_tokens", "authorizations", "encryption_keys", "connections", "throttles"}
    | {"audit_entries", "audit_targets"}  # who started it
    | {"queued_steps", "workers"}
)
# These hold only the work of other runs.
_LEFT_EMPTY = frozenset(
    {"ledger", "parcels", "listings", "events", "url_versions", "held_deliveries", "staged_keys"}
    | {"imports", "import_keys", "folder_leases", "turns", "waits", "listeners", "pending_events", "last_alerts"}
    | {"undos", "retired_work", "jobs", "job_items", "notices", "once_calls"}
)
_OPTION = "surefoot_scratch"
_SCHEMA, _SUFFIX, _KEY_LENGTH = "surefoot_dry_", "-dry-", 32
_REAL = "real"  # SQLite's name for the attached database
_PUT_FIRST = text("SELECT set_config('search_path', :schema || ',' || current_setting('search_path'), true)")
_SCHEMAS = text(
    "SELECT nspname FROM pg_namespace WHERE starts_with(nspname, :prefix)"
    " AND obj_description(oid, 'pg_namespace') = current_schema()"
)


def is_used_by(connection: Connection) -> bool:
    return _OPTION in connection.get_execution_options()


def engine_for(real: Engine, key: str) -> Engine:
    engine = _sqlite_engine(_file(real, key), _real_file(real)) if _is_sqlite(real) else real
    return engine.execution_options(**{_OPTION: key})


def enter(connection: Connection) -> None:
    """Begins each transaction. Without the copy a query would reach the real table, so its absence is an error."""
    if (key := connection.get_execution_options().get(_OPTION)) and not _is_sqlite(connection.engine):
        try:
            connection.exec_driver_sql(f"LOCK TABLE {_SCHEMA}{key}.flows IN ACCESS SHARE MODE")  # holds off `drop`
        except ProgrammingError:
            raise _gone() from None
        connection.execute(_PUT_FIRST, {"schema": _SCHEMA + key})


def create(real: Engine, key: str, flows: Collection[str], collections: Collection[str]) -> None:
    """Copies what the flows can touch, as of one moment, unless that is done. No row passes through this process."""
    if _is_sqlite(real):
        _create_file(real, key, flows, collections)
        return
    with real.begin() as connection:
        begin_transaction(connection, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        if key in keys(connection):
            return
        source = connection.exec_driver_sql("SELECT current_schema()").scalar_one()
        try:
            connection.exec_driver_sql(f"CREATE SCHEMA {_SCHEMA}{key}")
        except ProgrammingError as error:
            hint = "A dry run works on a copy, in a schema of its own. Grant CREATE on the database to Surefoot's role."
            raise StepError(Code.CONFIG_ERROR, str(error.orig), hint) from None
        # Several installations may share a database, and each must drop only its own copies.
        comment = text("SELECT format('COMMENT ON SCHEMA %I IS %L', CAST(:name AS text), current_schema())")
        connection.execute(text(connection.execute(comment, {"name": _SCHEMA + key}).scalar_one()))
        connection.execute(_PUT_FIRST, {"schema": _SCHEMA + key})
        for table in _fill(connection, source, flows, collections):
            connection.exec_driver_sql(f"ANALYZE {table.name}")


def keys(connection: Connection) -> set[str]:
    """The keys of the runs that have a copy, or a part of one."""
    if not _is_sqlite(connection.engine):
        return {name.removeprefix(_SCHEMA) for name in connection.scalars(_SCHEMAS, {"prefix": _SCHEMA})}
    start = len(_file(connection.engine, "").name)
    return {file.name[start : start + _KEY_LENGTH] for file in _files(connection.engine, "")}


def drop(connection: Connection, key: str) -> None:
    if not _is_sqlite(connection.engine):
        connection.exec_driver_sql(f"DROP SCHEMA IF EXISTS {_SCHEMA}{key} CASCADE")
        return
    for file in _files(connection.engine, key):
        file.unlink(missing_ok=True)
    _sqlite_engine(_file(connection.engine, key), _real_file(connection.engine)).dispose()


def _fill(connection: Connection, source: str, flows: Collection[str], collections: Collection[str]) -> list[Table]:
    tables = [table for table in metadata.sorted_tables if table.name not in SHARED]
    for table in tables:
        table.create(connection, checkfirst=False)
        if table.name not in _LEFT_EMPTY:
            real = table.to_metadata(MetaData(), schema=source)
            rows = select(real).where(_is_touched(real, flows, collections))
            connection.execute(table.insert().from_select(list(table.c), rows))
    return tables


def _is_touched(table: Table, flows: Collection[str], collections: Collection[str]) -> ColumnElement[bool]:
    if "flow" in table.c:
        return table.c.flow.in_(flows)
    return table.c.collection.in_(collections) if "collection" in table.c else true()


def _create_file(real: Engine, key: str, flows: Collection[str], collections: Collection[str]) -> None:
    """The file gets its name only when it is whole. The real database is only read, so other work goes on."""
    if (file := _file(real, key)).exists():
        return
    draft = file.with_name(f"{file.name}.{uuid.uuid4().hex}")
    draft.touch(mode=0o600)
    engine = create_engine("sqlite://", creator=lambda: _connect(draft, _real_file(real)), poolclass=NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA main.journal_mode=OFF")
        connection.exec_driver_sql("BEGIN")
        _fill(connection, _REAL, flows, collections)
    draft.rename(file)


@functools.lru_cache(16)
def _sqlite_engine(file: Path, real: Path) -> Engine:
    engine = create_engine(f"sqlite:///{file}", creator=lambda: _connect(file, real), hide_parameters=True)
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA main.journal_mode=WAL"))
    return engine


def _connect(file: Path, real: Path) -> sqlite3.Connection:
    if not file.exists():
        raise _gone()
    # With `mode=rw`, a file that has just been dropped is not made anew and empty.
    connection = sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA main.synchronous=OFF")
    connection.execute(f"ATTACH ? AS {_REAL}", [real.as_uri()])
    return connection


def _is_sqlite(engine: Engine) -> bool:
    return engine.dialect.name == "sqlite"


def _real_file(real: Engine) -> Path:
    return Path(real.url.database or "").absolute()


def _file(real: Engine, key: str) -> Path:
    return Path(f"{_real_file(real)}{_SUFFIX}{key}")


def _files(real: Engine, key: str) -> list[Path]:
    file = _file(real, key)
    return list(file.parent.glob(f"{glob.escape(file.name)}*"))


def _gone() -> StepError:
    return StepError(Code.RUN_LOST, "The dry run's copy of the data is gone", "Start another dry run.")
