"""What differs between kinds of database. Every method blocks, and is called on a thread."""

import contextlib
import os
import socket
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from enum import Enum, auto
from typing import Any, ClassVar

from sqlalchemy import Connection, CursorResult, create_engine

from surefoot.activities.net.address_guard import AllowList, blocked
from surefoot.activities.net.databases.query import Query, SqlDatabase
from surefoot.flow.errors import Code, StepError
from surefoot.flow.sql.statements import Statement, Use
from surefoot.flow.values import dump_text
from surefoot.settings import Settings

CONNECT_SECONDS = 10
# These tables mark a database as Surefoot's or Temporal's, under whatever name it is reached.
_OWN_TABLES = ({"parcels", "throttles", "encryption_keys"}, {"history_node", "history_tree", "current_executions"})
OWN_TABLES_SQL = ", ".join(f"'{name}'" for names in _OWN_TABLES for name in sorted(names))


class Cause(Enum):
    LOST = auto()  # the database gave no answer, or one that says nothing of the statement
    TIMEOUT = auto()
    BUSY = auto()  # a lock, a deadlock or a serialization failure
    LOGIN = auto()
    DUPLICATE = auto()
    INVALID = auto()  # the statement, whatever its values
    NO_ROW = auto()
    REFUSED = auto()


def own_database() -> StepError:
    hint = "Use `import`, `export` and `get_value` for Surefoot's data, and keep your tables in another database."
    return StepError(Code.CONFIG_ERROR, "A flow cannot open Surefoot's own database", hint)


def refuse_own_tables(tables: Collection[str]) -> None:
    if any(names.issubset(tables) for names in _OWN_TABLES):
        raise own_database()


class Driver:
    """Has the pool of connections to one database."""

    engine_url: ClassVar[str]
    engine_options: ClassVar[dict[str, Any]] = {"pool_size": 0, "pool_pre_ping": True}  # the limiter bounds the pool
    errors: ClassVar[type[Exception]]
    marker = "%s"
    empty_list: ClassVar[dict[Use, str]]
    has_one_writer = False

    def __init__(self, database: SqlDatabase, settings: Settings) -> None:
        self.database, self.url, self.settings = database, database.url, settings
        self.engine = create_engine(self.engine_url, creator=self.connect, hide_parameters=True, **self.engine_options)

    def connect(self) -> Any:
        """Returns the driver's own connection."""
        raise NotImplementedError

    def begin(self, connection: Connection, query: Query, seconds: float, is_stopped: Callable[[], bool]) -> None:
        raise NotImplementedError

    def interrupt(self, raw: Any) -> None:
        """Stops the statement and frees the thread that waits for it. It is called from another thread."""

    def explain(self, error: BaseException) -> tuple[Cause, str]:
        raise NotImplementedError

    def can_roll_back(self, connection: Connection, statement: Statement) -> bool:
        """Whether losing the connection is sure to undo the statement."""
        return True

    def leaves_session_alone(self, statement: Statement) -> bool:
        """If not, the connection is closed after its transaction."""
        return statement.is_plain

    def commit(self, connection: Connection, *, is_last: bool) -> None:
        connection.commit()

    def roll_back(self, connection: Connection) -> bool:
        """Returns whether every change to rows was undone."""
        connection.rollback()
        return True

    def execute(self, connection: Connection, statement: Statement, params: Mapping[str, object]) -> CursorResult[Any]:
        sql, values = self.bind(statement, params)
        return connection.exec_driver_sql(sql, values, {"stream_results": statement.is_query})

    def finish(self, connection: Connection, params: Mapping[str, object]) -> None:
        """Is called once a statement's rows have all been read."""

    def row_count(self, connection: Connection, statement: Statement, result: CursorResult[Any]) -> int:
        """Of a statement that gives no rows."""
        return max(result.rowcount, 0)

    def discard(self, connection: Connection) -> None:
        connection.invalidate()

    def bind(self, statement: Statement, params: Mapping[str, object]) -> tuple[str, tuple[object, ...]]:
        """Returns the statement in the driver's style, and its values in order."""
        sql, values = [], list[object]()
        for part in statement.parts:
            if isinstance(part, str):
                sql.append(part.replace("%", "%%") if self.marker == "%s" else part)
                continue
            value = params[part.name]
            if part.use in (Use.IN, Use.NOT_IN):
                members = value if isinstance(value, list) else [value]
                word, markers = "IN" if part.use is Use.IN else "NOT IN", ", ".join([self.marker] * len(members))
                sql.append(f" {word} ({markers})" if members else f" {self.empty_list[part.use]}")
                values += map(self.adapt, members)
            else:
                sql.append(self.marker)
                values.append(self._array(value) if part.use is Use.ARRAY else self.adapt(value))
        return "".join(sql), tuple(values)

    def adapt(self, value: object) -> object:
        if isinstance(value, float):
            return Decimal(repr(value))
        if isinstance(value, str):
            return str.__str__(value)  # drivers know no subclass of it
        return dump_text(value) if isinstance(value, dict | list) else value

    def _array(self, value: object) -> object:
        if not isinstance(value, list):
            return self.adapt(value)
        has_fraction = any(isinstance(one, float) for one in value)  # an array's members have one type
        return [Decimal(one) if has_fraction and type(one) is int else self._array(one) for one in value]

    def addresses(self) -> list[str]:
        """Those that pass the address guard. Connecting to these keeps the name from resolving to another."""
        host, port, allowed = self.url.host, self.url.port, AllowList(self.settings.allow_hosts)
        found = list(dict.fromkeys(str(one[4][0]) for one in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)))
        if self.database.is_trusted or allowed.has_host(host, port):
            return found
        if permitted := list(filter(allowed.permits_address, found)):
            return permitted
        raise blocked(f"{host}:{port}", found[0])


def shut_down(descriptor: int) -> None:
    """Wakes a thread that waits on this socket. That thread closes it."""
    with contextlib.suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as copy:
        copy.shutdown(socket.SHUT_RDWR)
