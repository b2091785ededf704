"""A SQLite file on the worker."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar

from sqlalchemy import Connection, CursorResult, NullPool, make_url

from surefoot.activities.net.databases.driver import OWN_TABLES_SQL, Cause, Driver, own_database, refuse_own_tables
from surefoot.activities.net.databases.query import Query
from surefoot.activities.net.databases.rows import to_json
from surefoot.flow.errors import Code, StepError
from surefoot.flow.sql.statements import Statement, Use
from surefoot.settings import Settings

_BUSY_SECONDS = 5  # a wait for a lock cannot be interrupted
_PROCESS_WIDE_PRAGMAS = ("temp_store_directory", "data_store_directory", "soft_heap_limit", "hard_heap_limit")
_CAUSES = dict.fromkeys((sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY), Cause.DUPLICATE)
_CAUSES |= dict.fromkeys((sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED), Cause.BUSY)
_CAUSES |= dict.fromkeys((sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL), Cause.LOST)
_CAUSES |= dict.fromkeys((sqlite3.SQLITE_ERROR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_AUTH), Cause.INVALID)
_CAUSES |= dict.fromkeys((sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB), Cause.INVALID)
_CAUSES |= {sqlite3.SQLITE_INTERRUPT: Cause.TIMEOUT}


class Sqlite(Driver):
    engine_url = "sqlite://"
    engine_options: ClassVar = {"poolclass": NullPool}  # the file may be replaced between two steps
    errors = sqlite3.Error
    marker = "?"
    empty_list: ClassVar = {Use.IN: "IN ()", Use.NOT_IN: "NOT IN ()"}
    has_one_writer = True

    def connect(self) -> sqlite3.Connection:
        mode = dict(self.url.options).get("mode", "rw")
        uri = f"{self._file(may_create=mode == 'rwc').as_uri()}?mode={mode}"
        return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)

    def _file(self, *, may_create: bool) -> Path:
        folder = self.settings.files_dir.resolve()
        file = Path(folder, self.url.name).resolve()
        for own in _own_files(self.settings):
            with contextlib.suppress(OSError):
                if file == own.resolve() or file.samefile(own):
                    raise own_database()
        if not (self.database.is_trusted or file.is_relative_to(folder)):
            message = f"The path {self.url.name} came from data, and is not under the worker's SUREFOOT_FILES_DIR"
            raise StepError(Code.ADDRESS_BLOCKED, message, "Write the path in the flow or in a secret.")
        if not (file.is_file() or (may_create and not file.exists())):
            hint = "A relative path starts at the worker's SUREFOOT_FILES_DIR. To create the file, add `?mode=rwc`."
            raise StepError(Code.CONFIG_ERROR, f"There is no database file {self.url.name}", hint)
        return file

    def begin(self, connection: Connection, query: Query, seconds: float, is_stopped: Callable[[], bool]) -> None:
        raw: Any = connection.connection.driver_connection
        raw.set_progress_handler(is_stopped, 20_000)
        raw.execute(f"PRAGMA busy_timeout = {round(min(seconds, _BUSY_SECONDS) * 1000)}")
        raw.execute("PRAGMA foreign_keys = ON")
        raw.execute(f"PRAGMA query_only = {query.is_read}")
        tables = raw.execute(f"SELECT name FROM sqlite_master WHERE name IN ({OWN_TABLES_SQL})")
        refuse_own_tables([name for (name,) in tables])
        connection.exec_driver_sql("BEGIN" if query.is_read else "BEGIN IMMEDIATE")
        raw.set_authorizer(_authorize)

    def row_count(self, connection: Connection, statement: Statement, result: CursorResult[Any]) -> int:
        """The driver does not count the changes of a statement that starts with WITH."""
        return connection.exec_driver_sql("SELECT changes()").scalar_one() if statement.is_plain else 0

    def adapt(self, value: object) -> object:
        """SQLite has no decimals, so a number that its own would round is bound as text."""
        if isinstance(value, float):
            return float(value) if Decimal(repr(float(value))) == Decimal(repr(value)) else repr(value)
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            return str(value)
        return to_json(value) if isinstance(value, datetime) else super().adapt(value)

    def explain(self, error: BaseException) -> tuple[Cause, str]:
        code = getattr(error, "sqlite_errorcode", 0)
        message = "a flow cannot attach a file, or set this pragma" if code == sqlite3.SQLITE_AUTH else str(error)
        return _CAUSES.get(code) or _CAUSES.get(code & 0xFF, Cause.REFUSED), message


def _authorize(action: int, name: str | None, *_: object) -> int:
    is_pragma = action == sqlite3.SQLITE_PRAGMA and str(name).lower() in (*_PROCESS_WIDE_PRAGMAS, "query_only")
    return sqlite3.SQLITE_DENY if is_pragma or action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK


def _own_files(settings: Settings) -> Iterator[Path]:
    """These are told by their identity, unopened, since closing a file would drop this process's locks on it."""
    databases = [settings.home / "surefoot.db", settings.home / "temporal" / "temporal.db"]
    if settings.database_url and (url := make_url(settings.database_url.get_secret_value())).drivername == "sqlite":
        databases.append(Path(url.database or ""))
    yield from (Path(f"{file}{suffix}") for file in databases for suffix in ("", "-wal", "-shm", "-journal"))
