"""Each flow's queue of held deliveries. An entry stays until its run has ended or waits, so that none overtakes it.

Entries are added and released under the flow's lock.
"""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from surefoot.flow import limits
from surefoot.store.prepared import execute
from surefoot.store.tables.of_flows import flows, held_deliveries


class Entry(NamedTuple):
    run_id: str
    came_while_paused: bool
    is_released: bool


_OF_FLOW = held_deliveries.c.flow == bindparam("flow")
_ENTRIES = select(*(held_deliveries.c[name] for name in Entry._fields)).where(_OF_FLOW)
_FIRST = _ENTRIES.order_by(held_deliveries.c.position).limit(bindparam("count"))
_REMOVE = held_deliveries.delete().where(held_deliveries.c.run_id == bindparam("run"))
_IS_WAITING = ~held_deliveries.c.is_released
_DRAINING = (
    select(held_deliveries.c.flow)
    .join(flows, flows.c.name == held_deliveries.c.flow)
    .where(flows.c.pause_reason.is_(None))
)


def add(connection: Connection, flow: str, run_id: str, size: int, *, is_paused: bool) -> None:
    last = connection.scalar(select(func.max(held_deliveries.c.position)).where(_OF_FLOW), {"flow": flow})
    row = {"run_id": run_id, "flow": flow, "position": (last or 0) + 1, "size": size}
    connection.execute(held_deliveries.insert(), row | {"came_while_paused": is_paused, "is_released": False})


def has_room(connection: Connection, flow: str, size: int) -> bool:
    totals = select(func.count(), func.coalesce(func.sum(held_deliveries.c.size), 0)).where(_OF_FLOW, _IS_WAITING)
    number, stored = connection.execute(totals, {"flow": flow}).one()
    return bool(number < limits.HELD_DELIVERIES and stored + size <= limits.HELD_BYTES)


def first(connection: Connection, flow: str, count: int) -> list[Entry]:
    """The oldest entries. Any that are released come first."""
    return [Entry(*row) for row in execute(connection, _FIRST, {"flow": flow, "count": count})]


def is_empty(connection: Connection, flow: str) -> bool:
    return not first(connection, flow, 1)


def count_waiting(connection: Connection, flow: str) -> int:
    return connection.scalar(select(func.count()).where(_OF_FLOW, _IS_WAITING), {"flow": flow}) or 0


def count_waiting_by_flow(connection: Connection) -> dict[str, int]:
    query = select(held_deliveries.c.flow, func.count()).where(_IS_WAITING).group_by(held_deliveries.c.flow)
    return dict(connection.execute(query).all())


def is_draining(connection: Connection, flow: str) -> bool:
    """Whether the flow is enabled, and has entries left."""
    return connection.scalar(_DRAINING.where(_OF_FLOW).limit(1), {"flow": flow}) is not None


def flows_draining(connection: Connection) -> set[str]:
    return set(connection.scalars(_DRAINING.distinct()))


def mark_released(connection: Connection, run_id: str) -> None:
    connection.execute(held_deliveries.update().where(held_deliveries.c.run_id == run_id).values(is_released=True))


def remove(connection: Connection, run_id: str) -> None:
    execute(connection, _REMOVE, {"run": run_id})


def waiting_runs(connection: Connection, flow: str) -> list[str]:
    return list(connection.scalars(select(held_deliveries.c.run_id).where(_OF_FLOW, _IS_WAITING), {"flow": flow}))
