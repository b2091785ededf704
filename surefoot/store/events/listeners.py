"""Which deployed flows listen for which events."""

from sqlalchemy import Connection, select

from surefoot.flow.triggers import Trigger
from surefoot.store.prepared import execute
from surefoot.store.tables.of_events import last_alerts, listeners, pending_events

ALL_FLOWS = ""
_ALL = select(listeners)


def replace(connection: Connection, name: str, trigger: Trigger | None) -> None:
    """Pending events go to the new version, unless it does not listen for them."""
    events, flows = (trigger and trigger.events) or [], (trigger and trigger.flows) or [ALL_FLOWS]
    connection.execute(listeners.delete().where(listeners.c.listener == name))
    if rows := [{"event": event, "listener": name, "flow": flow} for event in {*events} for flow in {*flows}]:
        connection.execute(listeners.insert(), rows)
    for table in (pending_events, last_alerts):
        connection.execute(table.delete().where(table.c.listener == name, table.c.event.not_in(events)))


def by_event(connection: Connection) -> dict[str, dict[str, set[str]]]:
    """For each event, the flows that each of its listeners names."""
    found: dict[str, dict[str, set[str]]] = {}
    for event, listener, flow in execute(connection, _ALL):
        found.setdefault(event, {}).setdefault(listener, set()).add(flow)
    return found
