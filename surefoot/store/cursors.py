"""Cursors: how far each `import` step has read its source."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, and_, select

from surefoot.flow.values import Json
from surefoot.store.bulk_queries import has_row
from surefoot.store.database import lock_name, upsert
from surefoot.store.tables.of_imports import cursors, imports


class CursorId(NamedTuple):
    flow: str
    step: str
    per: str = ""


class Cursor(NamedTuple):
    per: str
    collection: str
    field: str
    value: Json
    moved_at: float


_ALL = select(*(cursors.c[name] for name in Cursor._fields)).order_by(cursors.c.per)


def _is_of(table: Table, flow: str, step: str, per: str | None = None) -> ColumnElement[bool]:
    return and_(table.c.flow == flow, table.c.step == step, *([] if per is None else [table.c.per == per]))


def lock(connection: Connection, flow: str) -> None:
    """Must be held to change a flow's cursors, since a change reads and then writes."""
    lock_name(connection, f"cursors/{flow}")


def get(connection: Connection, which: CursorId) -> Cursor | None:
    row = connection.execute(_ALL.where(_is_of(cursors, *which))).first()
    return Cursor(*row) if row else None


def of_step(connection: Connection, flow: str, step: str) -> list[Cursor]:
    return [Cursor(*row) for row in connection.execute(_ALL.where(_is_of(cursors, flow, step)))]


def save(connection: Connection, which: CursorId, cursor: Cursor) -> None:
    upsert(connection, cursors, cursor._asdict() | which._asdict())


def forget(connection: Connection, flow: str, step: str, per: str | None = None) -> int:
    """Returns how many there were. An import that began with one of them will not store it again."""
    lock(connection, flow)
    began_later = _is_of(imports, flow, step, per), imports.c.start.is_not(None), ~imports.c.was_reset
    connection.execute(imports.update().where(*began_later).values(was_reset=True))
    return connection.execute(cursors.delete().where(_is_of(cursors, flow, step, per))).rowcount


def rename(connection: Connection, flow: str, old: str, new: str) -> None:
    """A cursor that the step already has under its new id stays."""
    lock(connection, flow)
    other = cursors.alias()
    has_own = has_row(other.c.flow == flow, other.c.step == new, other.c.per == cursors.c.per)
    connection.execute(cursors.delete().where(_is_of(cursors, flow, old), has_own))
    for table in (cursors, imports):
        connection.execute(table.update().where(_is_of(table, flow, old)).values(step=new))
