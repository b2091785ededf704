"""MySQL and MariaDB, through PyMySQL."""

import contextlib
import re
import socket
import ssl
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar

import pymysql
from pymysql.constants import CLIENT, FIELD_TYPE
from pymysql.converters import conversions, convert_datetime
from sqlalchemy import Connection, CursorResult
from sqlalchemy.exc import DBAPIError

from surefoot.activities.net.databases.driver import CONNECT_SECONDS, Cause, Driver, shut_down
from surefoot.activities.net.databases.query import Query, read_time
from surefoot.activities.net.tls import with_own_rules
from surefoot.flow import values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.sql.statements import Statement, Use

_BAD_TIME, _INCOMPLETE_ROLLBACK = 1292, 1196
_CAUSES = dict.fromkeys((1062, 1586), Cause.DUPLICATE) | dict.fromkeys((1044, 1045, 1698), Cause.LOGIN)
_CAUSES |= dict.fromkeys((1020, 1205, 1213, 3572), Cause.BUSY) | dict.fromkeys((1317, 1969, 3024), Cause.TIMEOUT)
_CAUSES |= dict.fromkeys((0, 1040, 1047, 1053, 1180, 1203, 1927, 4031, *range(1152, 1162)), Cause.LOST)
_CAUSES |= dict.fromkeys(range(2000, 3000), Cause.LOST) | {1153: Cause.REFUSED}  # the client's own, and "too large"
_CAUSES |= dict.fromkeys((1046, 1054, 1064, 1136, 1142, 1143, 1146, 1290, 1305, 1792), Cause.INVALID)
_ZONED_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)")
# Without a strict mode, a value that does not fit is cut silently.
_SESSION = (
    "SET time_zone = '+00:00', "
    "sql_mode = CONCAT(REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', 'STRICT_ALL_TABLES'), ',STRICT_ALL_TABLES')"
)
_TABLES_WITHOUT_ROLLBACK = (
    "SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine) "
    "WHERE transactions <> 'YES' AND table_schema = %s LIMIT 1"
)


def _utc_time(text: str) -> object:
    moment = convert_datetime(text)
    return moment.replace(tzinfo=UTC) if isinstance(moment, datetime) else moment


_CONVERSIONS: dict[Any, Any] = conversions | {
    FIELD_TYPE.TIME: str,
    FIELD_TYPE.TIMESTAMP: _utc_time,
    FIELD_TYPE.JSON: values.parse,
    FIELD_TYPE.BIT: int.from_bytes,
}


class Mysql(Driver):
    engine_url = "mysql+pymysql://"
    errors = pymysql.Error
    empty_list: ClassVar = {
        Use.IN: "IN (SELECT NULL FROM DUAL WHERE FALSE)",
        Use.NOT_IN: "NOT IN (SELECT NULL FROM DUAL WHERE FALSE)",
    }

    def connect(self, timeout: float = CONNECT_SECONDS) -> Any:
        url, options = self.url, dict(self.url.options)
        raw: Any = pymysql.Connection(
            host=url.host,
            unix_socket=url.host if url.host.startswith("/") else None,
            user=url.user,
            password=url.password.encode(),
            database=url.name or None,
            charset="utf8mb4",
            conv=_CONVERSIONS,
            client_flag=CLIENT.FOUND_ROWS,  # so that `rowCount` means what it does elsewhere
            init_command=_SESSION,
            ssl=_tls(options),
            ssl_disabled=options.get("ssl_disabled") == "true",
            read_timeout=timeout,
            defer_connect=True,
        )
        raw.connect(None if raw.unix_socket else self._open_socket(timeout))
        raw._read_timeout = None  # it was for the login, and there is no public way to change it
        return raw

    def _open_socket(self, timeout: float) -> socket.socket:
        for address in self.addresses():
            try:
                opened = socket.create_connection((address, self.url.port), timeout)
            except OSError as error:
                failure = error
                continue
            opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            return opened
        raise failure

    def begin(self, connection: Connection, query: Query, seconds: float, is_stopped: Callable[[], bool]) -> None:
        """The server keeps the limit too, so that a worker that dies or freezes leaves no locks behind."""
        limit = min(int(seconds) + 2, 2_000_000)
        waits = f"wait_timeout = {max(limit, 30)}, net_write_timeout = {max(limit, 60)}"
        connection.exec_driver_sql(f"SET {waits} /*M!100101 , max_statement_time = {limit} */")
        connection.exec_driver_sql(f"SET SESSION TRANSACTION READ {'ONLY' if query.is_read else 'WRITE'}")

    def can_roll_back(self, connection: Connection, statement: Statement) -> bool:
        """A view or a trigger can reach a MyISAM table, so any in a database that the statement may use counts."""
        known: dict[Statement, bool] = connection.info.setdefault("can_roll_back", {})
        if statement.is_plain and statement not in known:
            schemas = connection.exec_driver_sql("SHOW DATABASES").scalars().all()
            used = [name for name in schemas if name == self.url.name or name.lower() in statement.words]
            found = (connection.exec_driver_sql(_TABLES_WITHOUT_ROLLBACK, (name,)).first() for name in used)
            known[statement] = not any(found)
        return known.get(statement, False)

    def roll_back(self, connection: Connection) -> bool:
        connection.exec_driver_sql("ROLLBACK")
        return all(code != _INCOMPLETE_ROLLBACK for _, code, _ in connection.exec_driver_sql("SHOW WARNINGS").all())

    def execute(self, connection: Connection, statement: Statement, params: Mapping[str, object]) -> CursorResult[Any]:
        """A time with a zone is text until the server says that it wants a time there, which it takes only in UTC."""
        while True:
            try:
                return super().execute(connection, statement, params)
            except DBAPIError as error:
                code, message = _code_and_message(error.orig)
                times = _zoned_times_in(message, params) if code == _BAD_TIME else {}
                if not (times and self.can_roll_back(connection, statement)):
                    raise
                params = {**params, **times}

    def finish(self, connection: Connection, params: Mapping[str, object]) -> None:
        """MariaDB compares a time as if it had no zone, and only warns."""
        shifted = {name: text for name, text in params.items() if _is_zoned(text) and not _is_utc(str(text))}
        for _, code, message in connection.exec_driver_sql("SHOW WARNINGS").all() if shifted else ():
            for name in _zoned_times_in(message, shifted) if code == _BAD_TIME else ():
                hint = f"Add `param_types: {{{name}: time}}`."
                raise StepError(Code.CONFIG_ERROR, f"The database ignores the time zone in `{name}`", hint)

    def interrupt(self, raw: Any) -> None:
        with contextlib.suppress(pymysql.Error, OSError, StepError), self.connect(timeout=2) as other:
            other.query(f"KILL {raw.thread_id():d}")
        if opened := raw._sock:
            shut_down(opened.fileno())

    def discard(self, connection: Connection) -> None:
        if not connection.invalidated:
            raw: Any = connection.connection.driver_connection
            if raw._result:  # the driver would first read every row that is left
                raw._result.unbuffered_active = False
        super().discard(connection)

    def explain(self, error: BaseException) -> tuple[Cause, str]:
        code, message = _code_and_message(error)
        return _CAUSES.get(code, Cause.REFUSED), message


def _code_and_message(error: BaseException | None) -> tuple[int, str]:
    match error and error.args:
        case (int(code), message):
            return code, str(message) or "the connection was lost"
    return 0, str(error)


def _is_zoned(value: object) -> bool:
    return isinstance(value, str) and _ZONED_TIME.fullmatch(value) is not None


def _is_utc(text: str) -> bool:
    return text.endswith(("Z", "+00:00"))


def _zoned_times_in(message: str, params: Mapping[str, object]) -> dict[str, datetime]:
    return {name: read_time(str(text)) for name, text in params.items() if _is_zoned(text) and f"'{text}'" in message}


def _tls(options: Mapping[str, str]) -> ssl.SSLContext | None:
    """Any option for TLS demands it, and has the certificate checked unless another turns that off."""
    if not any(name.startswith("ssl_") for name in options) or options.get("ssl_disabled") == "true":
        return None
    try:
        context = with_own_rules(ssl.create_default_context(cafile=options.get("ssl_ca")))
        if "ssl_cert" in options:
            context.load_cert_chain(options["ssl_cert"], options.get("ssl_key"), password="")
    except OSError as error:
        message = f"The file in `ssl_ca`, `ssl_cert` or `ssl_key` cannot be used: {error.strerror}"
        raise StepError(Code.CONFIG_ERROR, message) from None
    context.check_hostname = "false" not in (options.get("ssl_verify_identity"), options.get("ssl_verify_cert"))
    if options.get("ssl_verify_cert") == "false":
        context.verify_mode = ssl.CERT_NONE
    return context
