"""Finds what exports and loops have stored about one record or one trace key, by indexes alone."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import ColumnElement, Connection, Row, Table, func, select

from surefoot.flow.errors import Outcome
from surefoot.flow.values import digest
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.exports.manifests import record_key
from surefoot.store.tables.of_records import (
    IS_OF_RECORD,
    backlog,
    collections,
    errors,
    manifest_entries,
    manifests,
    records,
)
from surefoot.store.tables.of_sync import synced

_OPEN_ERRORS = select(errors.c.subject, func.count().filter(errors.c.outcome == Outcome.UNKNOWN))
_OPEN_ERRORS = _OPEN_ERRORS.where(IsAmongKeys(errors.c.subject), errors.c.resolved_at.is_(None))
_OPEN_ERRORS = _OPEN_ERRORS.group_by(errors.c.subject)
Rows: TypeAlias = Sequence[Row[*tuple[Any, ...]]]
_MOST_ERRORS = 1_000
_entry = manifest_entries.c
_OUTCOMES = select(
    *(_entry[name] for name in ("manifest", "status", "attempts", "error_id", "ended_at", "log", "identity", "action")),
    *(manifests.c[name] for name in ("flow", "step", "origin", "purpose", "requested_by", "is_loop")),
).join(manifests, manifests.c.id == _entry.manifest)
_ERRORS = select(*(column for column in errors.c if column.name not in ("response", "data", "hint")))


class Subject(NamedTuple):
    """A collection's record, or without a collection the items that have this trace key."""

    collection: str | None
    key: str

    @property
    def text(self) -> str:
        return f"{self.collection}/{self.key}"


def subjects_for(connection: Connection, key: str, limit: int) -> list[Subject]:
    """What may be meant by a key or a trace key. Some of them may never have existed."""
    names = {*connection.scalars(select(collections.c.name)), *_distinct(connection, records.c.collection)}
    identity, traced = digest(key), set[Subject]()
    sent = select(manifests.c.collection, _entry.subject).join(manifests, manifests.c.id == _entry.manifest)
    failed = select(errors.c.collection, errors.c.subject).where(errors.c.identity == identity)
    for query in (sent.where(_entry.identity == identity), failed):
        rows = connection.execute(query.where(query.selected_columns.collection.is_not(None)).distinct().limit(limit))
        traced |= {Subject(name, record_key(text)) for name, text in rows}
    known = _synced(connection, synced.c.identity == identity)
    traced |= {Subject(row.collection, row.record_key) for row in known if row.collection}
    return [*dict.fromkeys([*(Subject(name, key) for name in sorted(names)), Subject(None, key), *sorted(traced)])]


def outcomes(connection: Connection, subject: Subject, before: float, limit: int) -> Rows:
    """How each try to send it has ended, newest first."""
    ways: list[tuple[Any, ...]]
    if subject.collection:
        ways = [
            (_entry.subject == subject.text, IS_OF_RECORD),
            (_entry.removed == subject.text,),
        ]
    else:
        ways = [(_entry.identity == digest(subject.key), manifests.c.collection.is_(None))]
    query = _OUTCOMES.where(_entry.ended_at < before).order_by(_entry.ended_at.desc()).limit(limit)
    rows = [row for way in ways for row in connection.execute(query.where(*way))]
    return sorted(rows, key=lambda row: -row.ended_at)[:limit]


def remote_states(connection: Connection, subject: Subject) -> Rows:
    """What each step that remembers its sends knows of it."""
    is_traced = (synced.c.identity == digest(subject.key)) & synced.c.collection.is_(None)
    if not subject.collection:
        return _synced(connection, is_traced)
    return _synced(connection, (synced.c.record_key == subject.key) & (synced.c.collection == subject.collection))


def errors_of(connection: Connection, subject: Subject, identities: Collection[str], before: float) -> Rows:
    """The open ones, and those resolved last. The subject of a delete has the record's identity in it."""
    if subject.collection:
        deletes = (f"{subject.collection}:{one}/{subject.key}" for one in {digest(subject.key), *identities})
        is_its: ColumnElement[bool] = errors.c.subject.in_([subject.text, *deletes])
    else:
        is_its = (errors.c.identity == digest(subject.key)) & errors.c.collection.is_(None)
    query = _ERRORS.where(is_its, errors.c.created_at < before)
    return connection.execute(query.order_by(errors.c.resolved_at.desc().nulls_first()).limit(_MOST_ERRORS)).all()


def deferrals(connection: Connection, subject: Subject) -> Rows:
    steps = _steps_in(connection, backlog) if subject.collection else ()
    query = select(backlog.c.flow, backlog.c.step, backlog.c.kept_at).filter_by(subject=subject.text)
    return [row for flow, step in steps for row in connection.execute(query.filter_by(flow=flow, step=step))]


def open_errors(connection: Connection, collection: str, keys: Collection[str]) -> dict[str, bool]:
    """For each record that has open errors, whether the outcome of one is unknown."""
    rows = with_keys(connection, _OPEN_ERRORS, (f"{collection}/{key}" for key in keys))
    return {record_key(subject): unknown > 0 for subject, unknown in rows}


def _synced(connection: Connection, condition: ColumnElement[bool]) -> Rows:
    steps, query = _steps_in(connection, synced), select(synced).where(condition)
    return [row for flow, step in steps for row in connection.execute(query.filter_by(flow=flow, step=step))]


def _steps_in(connection: Connection, table: Table) -> Iterator[tuple[str, str]]:
    for flow in _distinct(connection, table.c.flow):
        yield from ((flow, step) for step in _distinct(connection, table.c.step, table.c.flow == flow))


def _distinct(connection: Connection, column: ColumnElement[str], *where: ColumnElement[bool]) -> Iterator[str]:
    """Seeks each next value in an index, where DISTINCT would read every row."""
    query, value = select(column).where(*where).order_by(column).limit(1), ""
    while value := connection.scalar(query.where(column > value)) or "":
        yield value
