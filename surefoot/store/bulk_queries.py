"""Queries over many rows that do not rest on PostgreSQL's statistics.

It expects one row for an import, a manifest or a step that is newer than its last ANALYZE. So it may join two such
sets by comparing each row with every other. These forms leave it no join to plan.
"""

from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Select, func, literal_column, select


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
