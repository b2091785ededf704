"""PostgreSQL, through psycopg."""

import contextlib
import math
import os
from collections.abc import Callable
from datetime import datetime
from typing import Any, ClassVar

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader
from sqlalchemy import Connection

from surefoot.activities.net.databases.driver import (
    CONNECT_SECONDS,
    OWN_TABLES_SQL,
    Cause,
    Driver,
    refuse_own_tables,
    shut_down,
)
from surefoot.activities.net.databases.query import Query
from surefoot.flow import values
from surefoot.flow.sql.statements import Statement, Use

_RANGES = [f"{kind}{many}range" for kind in ("int4", "int8", "num", "date", "ts", "tstz") for many in ("", "multi")]
# Python's types would lose an interval's months, and cannot hold `infinity` or 24:00.
_AS_TEXT = ("interval", "date", "time", "timetz", *_RANGES)
# By SQLSTATE or its class.
_CAUSES = {"23505": Cause.DUPLICATE, "57014": Cause.TIMEOUT, "28": Cause.LOGIN}
_CAUSES |= dict.fromkeys(("40001", "40P01", "55P03", "55006"), Cause.BUSY)
_CAUSES |= dict.fromkeys(("", "08", "53", "57", "58", "XX", "40003", "25P03"), Cause.LOST)
_CAUSES |= dict.fromkeys(("08P01", "0A", "25", "3F", "42"), Cause.INVALID)
# While it connects, the driver gives no SQLSTATE.
_LOGIN_FAILURES = ("authentication failed", "no password supplied", "pg_hba.conf", "FATAL:  role ", "no such user")
_NO_DATABASE = ("does not exist", "no such database")
# What a query does with these outlasts its transaction.
_SESSION_WORDS = {"set_config", "temp", "temporary", "pg_temp"}
_SESSION_WORDS |= {f"pg_{attempt}advisory_lock{kind}" for attempt in ("", "try_") for kind in ("", "_shared")}


class _TimeLoader(Loader):
    def load(self, data: Buffer) -> datetime | str:
        text = bytes(data).decode()
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return text


class Postgresql(Driver):
    engine_url = "postgresql+psycopg://"
    engine_options: ClassVar = Driver.engine_options | {"use_native_hstore": False}
    errors = psycopg.Error
    empty_list: ClassVar = {Use.IN: "= ANY('{}')", Use.NOT_IN: "<> ALL('{}')"}

    def connect(self) -> psycopg.Connection[Any]:
        url = self.url
        options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, "application_name": "surefoot flow"}
        options |= dict(url.options) | {"host": url.host, "port": url.port, "dbname": url.name, "user": url.user}
        if not url.host.startswith("/"):
            addresses = self.addresses()
            options |= {"host": ",".join([url.host] * len(addresses)), "hostaddr": ",".join(addresses)}
        # The worker's own PGPASSWORD and .pgpass are not for flows. A pooler may not keep prepared statements.
        options |= {"password": url.password, "passfile": f"{os.devnull}/none", "prepare_threshold": None}
        with contextlib.ExitStack() as unless_usable:
            raw = psycopg.connect(client_encoding="utf8", tcp_user_timeout=60_000, **options)
            unless_usable.callback(raw.close)
            tables = raw.execute(f"SELECT relname FROM pg_catalog.pg_class WHERE relname IN ({OWN_TABLES_SQL})")
            refuse_own_tables([name for (name,) in tables])
            raw.rollback()
            unless_usable.pop_all()
        set_json_loads(_load_json, raw)
        for name in _AS_TEXT:
            raw.adapters.register_loader(name, TextLoader)
        for name in ("timestamp", "timestamptz"):
            raw.adapters.register_loader(name, _TimeLoader)
        return raw

    def begin(self, connection: Connection, query: Query, seconds: float, is_stopped: Callable[[], bool]) -> None:
        """The server keeps the limit too, so that a worker that dies or freezes leaves no locks behind."""
        limit = min(math.ceil(seconds * 1000), 2**31 - 1)
        settings = {"statement_timeout": limit, "idle_in_transaction_session_timeout": limit, "extra_float_digits": 3}
        styles = {"datestyle": "iso", "intervalstyle": "iso_8601", "standard_conforming_strings": "on"}
        commands = [f"SET LOCAL {name} = {value}" for name, value in (settings | styles).items()]
        connection.exec_driver_sql("; ".join(["SET TRANSACTION READ ONLY"] * query.is_read + commands))

    def leaves_session_alone(self, statement: Statement) -> bool:
        return statement.is_plain and statement.words.isdisjoint(_SESSION_WORDS)

    def commit(self, connection: Connection, *, is_last: bool) -> None:
        if is_last:  # a pooler passes a session on to others, unless its client leaves within a transaction
            connection.exec_driver_sql("COMMIT; BEGIN")
        else:
            connection.commit()

    def interrupt(self, raw: psycopg.Connection[Any]) -> None:
        with contextlib.suppress(psycopg.Error):
            raw.cancel_safe(timeout=2)
        with contextlib.suppress(psycopg.Error):
            shut_down(raw.fileno())

    def explain(self, error: BaseException) -> tuple[Cause, str]:
        assert isinstance(error, psycopg.Error)
        state, said = error.sqlstate or "", (error.diag.message_primary, error.diag.message_detail)
        message = ". ".join(filter(None, said)) or str(error).partition("\n")[0]
        if not state and any(words in message for words in _LOGIN_FAILURES):
            return Cause.LOGIN, message
        is_missing = any(words in message for words in _NO_DATABASE)
        if not state and (is_missing or not isinstance(error, psycopg.OperationalError)):
            return Cause.REFUSED, message
        if state == "08P01" and error.diag.severity != "ERROR":  # a pooler's word for any loss, even of a commit
            return Cause.LOST, message
        return _CAUSES.get(state) or _CAUSES.get(state[:2], Cause.REFUSED), message


def _load_json(data: str | bytes) -> values.Json:
    return values.parse(data if isinstance(data, str) else data.decode())
