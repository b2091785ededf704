"""A **job** is a bulk action: a fixed list of items, of which each is counted and deleted when it is done."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, select

from surefoot.exceptions import NotFoundError
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import lock_name
from surefoot.store.tables.of_jobs import job_items, jobs

JobRow = Row[*tuple[Any, ...]]
SLICE = 200
_MOST_REASONS = 20
_OTHER_REASONS = "Other reasons"
_UNFINISHED = select(jobs).where(jobs.c.ended_at.is_(None)).order_by(jobs.c.created_at)
_ENDED = select(jobs).where(jobs.c.ended_at >= bindparam("since")).order_by(jobs.c.ended_at.desc())
_ENDED = _ENDED.limit(bindparam("limit"))
_ENDED_OF_KIND = _ENDED.where(jobs.c.kind == bindparam("of"))
_IS_OF = job_items.c.job == bindparam("of")
_NOTE = job_items.update().where(_IS_OF, job_items.c.item == bindparam("at"))
_FINISH = job_items.delete().where(IsAmongKeys(job_items.c.item, _IS_OF)).returning(job_items.c.item)


class Item(NamedTuple):
    id: str
    version: str | None = None  # as the person saw it
    note: str | None = None  # what an earlier attempt has begun for it


class ItemResult(NamedTuple):
    outcome: str  # the words that follow its count, such as "resolved"
    reason: str = ""


def create(connection: Connection, /, items: Sequence[Item], *, id: str, request: str, **fields: Any) -> JobRow:
    """Returns the job that is under way for the same request, if there is one."""
    lock_name(connection, f"jobs/{request}")
    if same := connection.execute(select(jobs).filter_by(request=request)).first():
        return same
    fields |= {"total": len(items), "is_stopped": False, "created_at": time.time(), "counts": {}, "reasons": {}}
    connection.execute(jobs.insert(), fields | {"id": id, "request": request})
    if rows := [{"job": id, "item": one.id, "n": n, "version": one.version} for n, one in enumerate(items)]:
        connection.execute(job_items.insert(), rows)
    return require(connection, id)


def require(connection: Connection, job_id: str, *, lock: bool = False) -> JobRow:
    query = select(jobs).filter_by(id=job_id)
    if (job := connection.execute(query.with_for_update() if lock else query).first()) is None:
        raise NotFoundError(f"There is no job {job_id}")
    return job


def unfinished(connection: Connection) -> Sequence[JobRow]:
    return connection.execute(_UNFINISHED).all()


def last_ended(connection: Connection, kind: str | None, since: float, limit: int) -> Sequence[JobRow]:
    return connection.execute(_ENDED_OF_KIND if kind else _ENDED, {"of": kind, "since": since, "limit": limit}).all()


def next_slice(connection: Connection, job_id: str) -> tuple[JobRow, list[Item]]:
    """Ends the job if nothing is left to do. A stopped job still finishes the items that it has begun."""
    job = require(connection, job_id, lock=True)
    query = select(job_items.c.item, job_items.c.version, job_items.c.note).filter_by(job=job_id)
    found = (Item(*row) for row in connection.execute(query.order_by(job_items.c.n).limit(SLICE)))
    items = [one for one in found if one.note or not job.is_stopped]
    if not items and job.ended_at is None:
        connection.execute(job_items.delete().filter_by(job=job_id))
        connection.execute(jobs.update().filter_by(id=job_id).values(ended_at=time.time(), request=None))
    return job, items


def note(connection: Connection, job_id: str, notes: Mapping[str, str]) -> None:
    """Call it in the transaction that begins an item's work, so that a repeat of the slice can find that work."""
    if notes:
        connection.execute(_NOTE, [{"of": job_id, "at": item, "note": text} for item, text in notes.items()])


def finish(connection: Connection, job_id: str, results: Mapping[str, ItemResult]) -> None:
    """An item counts only the first time."""
    job = require(connection, job_id, lock=True)
    counts, reasons = Counter(job.counts), Counter(job.reasons)
    for (item,) in with_keys(connection, _FINISH, results, of=job_id):
        outcome, reason = results[item]
        counts[outcome] += 1
        if reason:
            reasons[reason if reason in reasons or len(reasons) < _MOST_REASONS else _OTHER_REASONS] += 1
    connection.execute(jobs.update().filter_by(id=job_id).values(counts=dict(counts), reasons=dict(reasons)))


def stop(connection: Connection, job_id: str) -> bool:
    """Returns whether it was going."""
    going = jobs.update().where(jobs.c.id == job_id, jobs.c.ended_at.is_(None), ~jobs.c.is_stopped)
    return bool(connection.execute(going.values(is_stopped=True, request=None)).rowcount)


def delete_old(connection: Connection, ended_before: float) -> None:
    connection.execute(jobs.delete().where(jobs.c.ended_at < ended_before))
