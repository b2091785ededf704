"""Runs a statement that is built once, without the work that SQLAlchemy does anew for each execution.

That work takes several times as long as SQLite does for a row by its key, and a step makes a dozen such statements.
SQLAlchemy still compiles the statement, and its column types still convert the values.
"""

from collections import namedtuple
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Dialect, Executable
from sqlalchemy.exc import DBAPIError

_Parameters: TypeAlias = Mapping[str, Any]
_Conversions: TypeAlias = list[tuple[int, Any]]
_compiled: "WeakKeyDictionary[Executable, dict[tuple[str, ...], _Compiled]]" = WeakKeyDictionary()


class Rows(list[Any]):
    """Named tuples, all in memory."""

    rowcount = 0

    def first(self) -> Any:
        return self[0] if self else None

    def scalar(self) -> Any:
        return self[0][0] if self else None

    def scalar_one(self) -> Any:
        ((value,),) = self
        return value

    def scalars(self) -> list[Any]:
        return [row[0] for row in self]


def execute(connection: Connection, statement: Executable, *parameters: _Parameters) -> Rows:
    """Runs it once for each of `parameters`, which all have the same keys. It is compiled once while it lives."""
    dialect, every = connection.dialect, parameters or ({},)
    forms, key = _compiled.get(statement) or _compiled.setdefault(statement, {}), (dialect.name, *every[0])
    compiled = forms.get(key) or forms.setdefault(key, _Compiled(statement, dialect, list(every[0])))
    driver = connection.connection.dbapi_connection
    assert driver
    try:
        cursor = driver.cursor()
        if len(every) == 1:
            cursor.execute(compiled.sql, compiled.bind(every[0]))
        else:
            cursor.executemany(compiled.sql, [compiled.bind(one) for one in every])
        return compiled.fetch(cursor, dialect)
    except dialect.loaded_dbapi.Error as error:
        if is_lost := dialect.is_disconnect(error, driver, None):
            connection.invalidate()
            connection.engine.dispose()  # the idle connections have almost surely been lost too
        base = dialect.loaded_dbapi.Error
        raise DBAPIError.instance(compiled.sql, None, error, base, True, is_lost, dialect) from None


class _Compiled:
    def __init__(self, statement: Any, dialect: Dialect, keys: list[str]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=keys)
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        # This writes out the constant lists of `in_`. The values of the other parameters are only stand-ins.
        expanded = compiled.construct_expanded_state({key: None for key in keys if key in binds}, escape_names=False)
        self.sql: str = expanded.statement
        self._is_positional, self._constants = compiled.positional, expanded.parameters
        self._names: list[str] = expanded.positiontup if compiled.positional else list(expanded.parameters)
        converts = {name: bind.type.dialect_impl(dialect).bind_processor(dialect) for name, bind in binds.items()}
        self._to_database = _by_position(expanded.processors.get(name) or converts.get(name) for name in self._names)
        columns = getattr(statement, "exported_columns", {})
        self._keys, self._types = columns.keys(), [column.type.dialect_impl(dialect) for column in columns.values()]
        self._reading: tuple[Any, _Conversions] | None = None

    def bind(self, given: _Parameters) -> Any:
        bound = _converted(map({**self._constants, **given}.__getitem__, self._names), self._to_database)
        return bound if self._is_positional else dict(zip(self._names, bound, strict=True))

    def fetch(self, cursor: Any, dialect: Dialect) -> Rows:
        rows = Rows()
        if self._types:
            self._reading = self._reading or self._plan_reading(cursor.description, dialect)
            make_row, conversions = self._reading
            for row in cursor.fetchall():
                rows.append(make_row(_converted(row, conversions)))
        rows.rowcount = cursor.rowcount
        return rows

    def _plan_reading(self, description: Sequence[Any], dialect: Dialect) -> tuple[Any, _Conversions]:
        row = namedtuple("Row", self._keys, rename=True)  # type: ignore[misc]
        converts = (kind.result_processor(dialect, one[1]) for kind, one in zip(self._types, description, strict=True))
        return row._make, _by_position(converts)


def _by_position(converts: Iterable[Any]) -> _Conversions:
    return [(position, convert) for position, convert in enumerate(converts) if convert]


def _converted(values: Iterable[Any], conversions: _Conversions) -> list[Any]:
    """Every column type leaves a null as it is."""
    row = list(values)
    for position, convert in conversions:
        if row[position] is not None:
            row[position] = convert(row[position])
    return row
