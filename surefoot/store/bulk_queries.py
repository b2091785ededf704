"""Queries over many rows, in forms whose cost does not rest on PostgreSQL's statistics.

It expects one row for an import, a manifest or a step that is newer than its last ANALYZE. Left to itself, it would
read all the rows of that id to find a few, and join two such sets by comparing each row with every other.
"""

import json
from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Executable,
    FunctionElement,
    Integer,
    Select,
    bindparam,
    func,
    literal_column,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from surefoot.store.prepared import execute


class IsAmongKeys(FunctionElement[bool]):
    """`column IN keys`, run by `with_keys`. The keys are one parameter, so any number fit one compiled statement.

    `within` has a `column == parameter` for each column that comes before this one in its index.
    """

    inherit_cache = True

    def __init__(self, column: ColumnElement[Any], *within: Any) -> None:
        super().__init__(*(side for one in within for side in (one.left, one.right)), column, bindparam("keys"))


@compiles(IsAmongKeys)
def _compile_among(element: IsAmongKeys, compiler: SQLCompiler, **options: Any) -> str:
    *within, column, keys = (compiler.process(part, **options) for part in element.clauses)
    columns, parameters = within[::2], within[1::2]
    if compiler.dialect.name == "sqlite":
        equalities = "".join(map("{} = {} AND ".format, columns, parameters))
        return f"({equalities}{column} IN (SELECT value FROM json_each({keys})))"
    if not within:
        return f"{column} = ANY({keys})"
    # Inside the subquery, the parameters are hidden from the planner, and it looks each whole key up.
    kind = "bigint" if isinstance(element.clauses.clauses[-2].type, Integer) else "text"
    return f"({', '.join(columns)}, {column}) IN (SELECT {', '.join(parameters)}, unnest({keys}::{kind}[]))"


def with_keys(connection: Connection, statement: Executable, keys: Iterable[Any], **parameters: Any) -> list[Any]:
    if not (every := list(keys)):
        return []
    given = json.dumps(every) if connection.dialect.name == "sqlite" else every
    return execute(connection, statement, {"keys": given, **parameters})


def has_row(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """Like EXISTS, but always one lookup for each outer row. An index must cover the conditions."""
    return select(literal_column("1")).where(*conditions).limit(1).scalar_subquery().is_not(None)


def last_of_first(connection: Connection, keys: Select[*tuple[Any, ...]], count: int, **parameters: Any) -> Any:
    """The greatest of the `count` least keys, or None if there are none."""
    some = keys.order_by(keys.selected_columns[0]).limit(count).subquery()
    return connection.scalar(select(func.max(some.c[0])), parameters)


def delete_first(
    connection: Connection, key: Column[Any], is_own: ColumnElement[bool], count: int, **parameters: Any
) -> bool:
    """Deletes up to `count` rows, in the order of the last column of their key. Returns whether there were any."""
    if (last := last_of_first(connection, select(key).where(is_own), count, **parameters)) is None:
        return False
    connection.execute(key.table.delete().where(is_own, key <= last), parameters)
    return True
