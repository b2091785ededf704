"""Reads a run's log a page at a time. Each query has a total order, so that pages neither overlap nor skip."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Select, and_, case, or_, select, type_coerce

from surefoot.flow.plan import RunStatus, StepStatus
from surefoot.flow.queueing import RecordStatus
from surefoot.store.bulk_queries import has_row
from surefoot.store.places import Place
from surefoot.store.tables.of_records import events, manifest_entries, manifests
from surefoot.store.tables.of_runs import attempts, runs, steps

LogRow = Row[*tuple[Any, ...]]


class Window(NamedTuple):
    since: float = 0
    limit: int | None = None
    only_failures: bool = False


def attempts_of(connection: Connection, run_id: str, window: Window) -> Sequence[LogRow]:
    query = select(attempts).where(attempts.c.run_id == run_id)
    if window.only_failures:
        query = query.where(attempts.c.error.is_not(None))
    return _within(connection, query, window, attempts.c.started_at, *attempts.primary_key)


def answers_of(
    connection: Connection, run_id: str, approvals: list[str], callbacks: list[str], window: Window
) -> Sequence[LogRow]:
    """The waits that this run has seen to their end. A call's output is left out, since it may be large."""
    decision = type_coerce(case((steps.c.step.in_(approvals), steps.c.output)), steps.c.output.type).label("decision")
    query = select(steps.c.loop, steps.c.position, steps.c.step, steps.c.error, steps.c.started_at, decision)
    is_answered = or_(steps.c.error.is_not(None), and_(steps.c.status == StepStatus.SUCCEEDED, ~steps.c.reused))
    query = query.where(steps.c.run_id == run_id, steps.c.step.in_(approvals + callbacks), is_answered)
    is_plugin = has_row(*(attempts.c[name] == steps.c[name] for name in Place._fields))  # a wait has no attempts
    query = query.where(~is_plugin)
    if window.only_failures:
        query = query.where(steps.c.error.is_not(None))
    return _within(connection, query, window, steps.c.ended_at, *steps.primary_key)


def events_of(connection: Connection, run_id: str, window: Window) -> Sequence[LogRow]:
    query = select(manifests.c.step, events.c.entry)
    query = query.where(manifests.c.run_id == run_id, events.c.manifest == manifests.c.id)
    return _within(connection, query, window, events.c.at, events.c.manifest, events.c.entry)


def records_of(connection: Connection, run_id: str, window: Window) -> Sequence[LogRow]:
    left_out = [RecordStatus.UNSENT, RecordStatus.DEFERRED, RecordStatus.UNCHANGED]
    left_out += [RecordStatus.SENT] if window.only_failures else []
    entry = manifest_entries.c
    query = select(manifests.c.step, entry.status, entry.attempts, entry.log)
    query = query.where(manifests.c.run_id == run_id, entry.manifest == manifests.c.id, entry.status.not_in(left_out))
    return _within(connection, query, window, entry.ended_at, *manifest_entries.primary_key)


def children_of(connection: Connection, run_id: str, window: Window) -> Sequence[LogRow]:
    query = select(runs.c.id, runs.c.flow, runs.c.caller_step, runs.c.status, runs.c.error)
    query = query.where(runs.c.caller == run_id)
    if window.only_failures:
        query = query.where(runs.c.status.in_([RunStatus.FAILED, RunStatus.CANCELLED]))
    return _within(connection, query, window, runs.c.started_at, runs.c.id)


def ended_manifests(connection: Connection, run_id: str, since: float) -> Sequence[LogRow]:
    is_its_step = (steps.c[name] == manifests.c[name] for name in Place._fields)
    ended_at = select(steps.c.ended_at).where(*is_its_step).scalar_subquery()  # a join could be quadratic
    query = select(manifests.c.id).where(manifests.c.run_id == run_id)
    return _within(connection, query, Window(since), ended_at, manifests.c.id)


def _within(
    connection: Connection, query: Select[*tuple[Any, ...]], window: Window, at: ColumnElement[float], *ties: Any
) -> Sequence[LogRow]:
    query = query.add_columns(at.label("at")).where(at >= window.since)
    return connection.execute(query.order_by(at, *ties).limit(window.limit)).all()
