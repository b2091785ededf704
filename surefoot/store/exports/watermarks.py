"""A step's **watermark** is the change of its collection up to which it has compared every record."""

import secrets
import time
from dataclasses import dataclass, fields, replace

from sqlalchemy import Connection, bindparam, exists, select

from surefoot.store import changes
from surefoot.store.database import upsert
from surefoot.store.tables.of_sync import rechecks, watermarks


@dataclass(frozen=True)
class Watermark:
    flow: str
    step: str
    trace_key: str | None
    collection: str | None
    basis: str | None
    epoch: str = ""
    change: int | None = None


_OF_FLOW = select(*(watermarks.c[field.name] for field in fields(Watermark)))
_OF_FLOW = _OF_FLOW.where(watermarks.c.flow == bindparam("flow"))
_ONE = _OF_FLOW.where(watermarks.c.step == bindparam("step"))


def get(connection: Connection, flow: str, step: str) -> Watermark | None:
    row = connection.execute(_ONE, {"flow": flow, "step": step}).first()
    return Watermark(*row) if row else None


def of_flow(connection: Connection, flow: str) -> list[Watermark]:
    return [Watermark(*row) for row in connection.execute(_OF_FLOW, {"flow": flow})]


def begin(connection: Connection, wanted: Watermark) -> Watermark:
    """The stored watermark if it has the same basis, else a new one at the start. Needs the flow's lock."""
    if wanted.collection:  # so that no deletion falls between the watermark and the listing
        changes.lock(connection, wanted.collection)
    mark = get(connection, wanted.flow, wanted.step)
    if mark is None or replace(mark, epoch="", change=None) != wanted:
        mark = replace(wanted, epoch=secrets.token_hex(8))
    upsert(connection, watermarks, vars(mark) | {"used_at": time.time()})
    return mark


def advance(connection: Connection, flow: str, step: str, epoch: str, change: int) -> None:
    """Does nothing if the watermark has become void since `epoch` was read. Needs the flow's lock."""
    mark = get(connection, flow, step)
    if mark and mark.epoch == epoch:
        connection.execute(
            watermarks.update().filter_by(flow=flow, step=step).values(change=max(change, mark.change or 0))
        )
        connection.execute(rechecks.delete().filter_by(flow=flow, step=step).where(rechecks.c.change <= change))


def void(connection: Connection, flow: str, step: str) -> None:
    """Makes the next run compare every record. Needs the flow's lock."""
    connection.execute(watermarks.update().filter_by(flow=flow, step=step).values(basis=None, epoch="", change=None))


def void_unused(connection: Connection, used_before: float) -> None:
    """Stops collecting deletions for the steps that no longer run."""
    is_unused = watermarks.c.basis.is_not(None) & (watermarks.c.used_at < used_before)
    connection.execute(watermarks.update().where(is_unused).values(basis=None, epoch="", change=None))
    is_own = (watermarks.c.flow == rechecks.c.flow, watermarks.c.step == rechecks.c.step)
    connection.execute(rechecks.delete().where(~exists().where(*is_own, watermarks.c.basis.is_not(None))))
