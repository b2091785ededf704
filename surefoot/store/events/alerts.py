"""Turns pending events into runs of their alert flows. One transaction creates the run and deletes its events."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, and_, bindparam, func, select

from surefoot.flow import limits, values
from surefoot.flow.events import Event
from surefoot.flow.plan import TriggerKind
from surefoot.settings import Settings
from surefoot.store import deployments, flows, runs, triggered_runs
from surefoot.store.database import upsert
from surefoot.store.deployments import Deployment
from surefoot.store.runs import Run
from surefoot.store.tables.of_events import last_alerts, pending_events

_RUNS_AT_ONCE = 50
_pending = pending_events.c
_IS_READY = (_pending.listener == bindparam("name")) & _pending.is_complete
_GROUPS = (
    select(_pending.event, _pending.flow, func.min(_pending.at), last_alerts.c.at)
    .outerjoin(last_alerts, and_(*(column == _pending[column.name] for column in last_alerts.primary_key)))
    .where(_IS_READY)
    .group_by(_pending.event, _pending.flow, last_alerts.c.at)
)


class _Group(NamedTuple):
    """A listener's pending events of one kind from one flow."""

    event: str
    flow: str
    oldest_at: float
    quiet_until: float


def listeners_waiting(connection: Connection) -> set[str]:
    return set(connection.scalars(select(_pending.listener).where(_pending.is_complete).distinct()))


def next_due(connection: Connection, name: str) -> float | None:
    """None while the flow is paused, since its events wait for `enable`."""
    return min((max(group.oldest_at, group.quiet_until) for group in _groups(connection, name)), default=None)


def open_due(connection: Connection, name: str, settings: Settings) -> list[Run]:
    """Returns the new runs, oldest event first."""
    flows.get(connection, name, lock=True)
    deployment, now = deployments.current(connection, name), time.time()
    due = [group for group in _groups(connection, name) if group.quiet_until <= now]
    if not (due and deployment and deployment.parsed_trigger):
        return []
    oldest = select(pending_events).where(_IS_READY).order_by(_pending.at)
    if not deployment.parsed_trigger.at_most_every:
        rows = connection.execute(oldest.limit(_RUNS_AT_ONCE), {"name": name}).all()
        return [
            _open(connection, deployment, row, _take(connection, name, _pending.id == row.id), settings) for row in rows
        ]
    opened = []
    for group in sorted(due, key=lambda group: group.oldest_at)[:_RUNS_AT_ONCE]:
        in_group = (_pending.event == group.event) & (_pending.flow == group.flow)
        # The first of a storm goes alone. A later run has all that came since, and describes the newest.
        is_first = group.oldest_at >= group.quiet_until
        query = oldest if is_first else oldest.order_by(None).order_by(_pending.at.desc())
        row = connection.execute(query.where(in_group).limit(1), {"name": name}).one()
        count = _take(connection, name, _pending.id == row.id if is_first else in_group)
        upsert(connection, last_alerts, {"listener": name, "event": group.event, "flow": group.flow, "at": now})
        opened.append(_open(connection, deployment, row, count, settings))
    return opened


def delete_old(connection: Connection, before: float) -> None:
    """Deletes the old events of the flows that cannot take them, as a paused one cannot."""
    stalled = [name for name in listeners_waiting(connection) if next_due(connection, name) is None]
    connection.execute(pending_events.delete().where(_pending.listener.in_(stalled), _pending.at < before))
    connection.execute(last_alerts.delete().where(last_alerts.c.at < time.time() - limits.DURATION_SECONDS))


def _groups(connection: Connection, name: str) -> Sequence[_Group]:
    if not (rows := connection.execute(_GROUPS, {"name": name}).all()):
        return []
    state, deployment = flows.get(connection, name), deployments.current(connection, name)
    trigger = deployment and deployment.parsed_trigger
    if state is None or state.is_paused or not (trigger and trigger.events):
        return []
    every = trigger.at_most_every
    return [_Group(event, flow, oldest, last + every if last and every else 0) for event, flow, oldest, last in rows]


def _take(connection: Connection, name: str, which: ColumnElement[bool]) -> int:
    """Counts what it deletes, since more may have come since they were read."""
    taken = pending_events.delete().where(_IS_READY, which).returning(_pending["count"])
    return sum(connection.scalars(taken, {"name": name}))


def _open(
    connection: Connection, deployment: Deployment, row: Row[*tuple[Any, ...]], count: int, settings: Settings
) -> Run:
    known = row.details
    event = Event(
        row.event,
        row.flow,
        known["runId"],
        known["error"],
        count,
        known["step"],
        known["connection"],
        known["warnings"],
    )
    url = settings.error_url(event.error["id"]) if "id" in event.error else settings.run_url(event.run_id)
    data = values.dump(event.to_trigger(url))
    return triggered_runs.admit(connection, deployment, runs.new_id(), TriggerKind.EVENT, data)
