"""Stores an event in the transaction of the change that causes it: a row for each flow that listens, and no others."""

import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from surefoot.flow.errors import Code, ErrorJson, Failure, format_count
from surefoot.flow.events import Event, EventKind
from surefoot.flow.plan import RunStatus, TriggerKind
from surefoot.flow.values import Json, digest
from surefoot.store import child_runs, deployments, runs, sealing, warnings
from surefoot.store.database import announce_event, insert_new
from surefoot.store.events import listeners
from surefoot.store.events.listeners import ALL_FLOWS
from surefoot.store.places import Place
from surefoot.store.prepared import execute
from surefoot.store.runs import Run
from surefoot.store.tables.of_events import pending_events
from surefoot.store.tables.of_runs import runs as runs_table

_WARNED_HINT = "`surefoot runs show` lists the run's warnings."
_DOWN_HINT = "Its requests wait, and it is tried again by itself. `surefoot connections list` shows the wait."
_FIRST_TRIGGER = select(runs_table.c.trigger).filter_by(lineage=bindparam("first"), key=bindparam("first"))
_COMPLETE = pending_events.update().where(pending_events.c.raised_by == bindparam("run"), ~pending_events.c.is_complete)


class _Cause(NamedTuple):
    """Stands in for the run that raises an event."""

    id: str
    key: str


def run_ended(connection: Connection, run: Run, status: RunStatus, error: Failure | None) -> None:
    listening = listeners.by_event(connection)
    if (
        EventKind.ERRORS_QUEUED in listening
        and execute(connection, _COMPLETE, {"run": run.id, "is_complete": True}).rowcount
    ):
        announce_event(connection)
    kind = EventKind.RUN_FAILED if status is RunStatus.FAILED else EventKind.RUN_WARNED
    if run.follow_up or not (named := listening.get(kind)):
        return
    warned = [_as_error(one) for one in warnings.of_run(connection, run.id)]
    shown = error.to_json() if error else next(iter(warned), None)
    if shown and (flows := _flows_of(connection, run)):
        # A subflow's end reaches its caller, so whoever hears of that is not told twice.
        told = _hearing(named, flows[:1]) - _hearing(named, flows[1:])
        _add(connection, told, run, Event(kind, run.flow, run.id, shown, warnings=list(warned)))


def flow_paused(connection: Connection, run: Run, reason: str, error: Failure | None) -> None:
    if (named := listeners.by_event(connection).get(EventKind.FLOW_PAUSED)) and _flows_of(connection, run):
        assert error
        shown = error.to_json() | {"message": f"{reason}. The last: {error.message}"}
        _add(connection, _hearing(named, [run.flow]), run, Event(EventKind.FLOW_PAUSED, run.flow, run.id, shown))


def errors_queued(connection: Connection, place: Place, origin: str, count: int, first: ErrorJson) -> None:
    """A step inside a loop ends once in each iteration. Those counts add up until the run ends."""
    if named := listeners.by_event(connection).get(EventKind.ERRORS_QUEUED):
        run = runs.require(connection, place.run_id)
        event = Event(EventKind.ERRORS_QUEUED, run.flow, origin, first | {"step": place.step}, count, place.step)
        is_complete = not (place.loop and run.is_running)
        _add(connection, _hearing(named, _flows_of(connection, run)), run, event, is_complete=is_complete)


def call_queued(connection: Connection, flow: str, activity: str, run_id: str, error_id: str, failure: Failure) -> None:
    """For a `once` activity, whose `run_id` is Temporal's."""
    named = listeners.by_event(connection).get(EventKind.ERRORS_QUEUED, {})
    error = failure.caused_by(activity).to_json() | {"id": error_id}
    event = Event(EventKind.ERRORS_QUEUED, flow, run_id, error, step=activity)
    _add(connection, _hearing(named, [flow]), _Cause(error_id, error_id), event)


def connection_down(connection: Connection, run_id: str, name: str, origin: str, failures: int) -> bool:
    """Returns False if this run raises no events, which leaves the outage to the next run that meets it."""
    if (run := runs.get(connection, run_id)) is None or not (flows := _flows_of(connection, run)):
        return False
    if named := listeners.by_event(connection).get(EventKind.CONNECTION_DOWN):
        deployed = deployments.all_current(connection)
        if run.flow not in deployed or name in deployed[run.flow].borrows:
            flows += [flow for flow, one in deployed.items() if name in one.borrows]
        message = f"The connection {name or origin} is down, after {format_count(failures, 'failed request')} in a row"
        error = Failure(Code.NETWORK_ERROR, message, _DOWN_HINT).to_json()
        event = Event(EventKind.CONNECTION_DOWN, run.flow, run.parent or run.id, error, connection=name or origin)
        _add(connection, _hearing(named, flows), run, event, apart=time.time())
    return True


def _flows_of(connection: Connection, run: Run) -> list[str]:
    """The run's flow, then those that called it. Empty for a dry run, and for any run that stems from an event."""
    first_trigger = execute(connection, _FIRST_TRIGGER, {"first": run.lineage}).scalar()
    if run.is_dry or TriggerKind.EVENT in (run.trigger, first_trigger):
        return []
    if run.parent and (parent := runs.get(connection, run.parent)):
        return _flows_of(connection, parent)
    if caller := child_runs.caller_of(connection, run):
        above = _flows_of(connection, caller)
        return above and [run.flow, *above]
    return [run.flow]


def _hearing(named: dict[str, set[str]], flows: Collection[str]) -> set[str]:
    return {listener for listener, own in named.items() if flows and not own.isdisjoint([ALL_FLOWS, *flows])}


def _as_error(warning: warnings.Summary) -> ErrorJson:
    step = warning.first.step or None
    return {"step": step, "errorCode": warning.code, "message": warning.message, "hint": _WARNED_HINT}


def _add(
    connection: Connection,
    told: Iterable[str],
    run: Run | _Cause,
    event: Event,
    *,
    is_complete: bool = True,
    apart: float = 0,
) -> None:
    """Adds to the count of a pending event with the same run and step, unless `apart` differs."""
    for listener in sorted(told):
        details = sealing.as_shown({"error": event.error, "warnings": event.warnings})
        details |= {"runId": event.run_id, "step": event.step, "connection": event.connection}
        key = digest(listener, event.kind, run.key, event.step or "", str(apart))
        row: dict[str, Json] = {
            "id": key,
            "listener": listener,
            "event": event.kind,
            "flow": event.flow,
            "raised_by": run.id,
        }
        row |= {"is_complete": is_complete, "count": event.count, "at": time.time(), "details": details}
        if not insert_new(connection, pending_events, row):
            grown = pending_events.c["count"] + event.count
            connection.execute(pending_events.update().where(pending_events.c.id == key).values(count=grown))
        if is_complete:
            announce_event(connection)
