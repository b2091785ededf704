"""The steps that wait for a connection without a worker's slot, in the order in which they came.

A step is called shortly before the connection can take it, and keeps its row until it has a slot. The limiter alone
decides when a request starts, so a call that comes too early or twice does no harm.
"""

import math
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import Connection, Row, bindparam, func, select

from surefoot.store import limiters, queued_time, runs
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import lock_name, upsert
from surefoot.store.limiters import LastStart, LimiterState, Limits, shared_callers, strictest
from surefoot.store.places import Place, at, is_at
from surefoot.store.tables.of_waits import queued_steps

Key: TypeAlias = tuple[str, str]  # a connection's name and origin
_LEAD_SECONDS = 1  # a step is called so long before the connection opens
_ARRIVAL_SECONDS = 3  # for so long, a step that has been called is expected, and no other is called in its place
_ABSENT_SECONDS = 30

_queued = queued_steps.c
_IS_OF_WORKER = _queued.task_queue == bindparam("queue")
_IS_IN_QUEUE = _IS_OF_WORKER & (_queued.name == bindparam("of")) & (_queued.origin == bindparam("to"))
_ANY = select(_queued.ticket).where(_IS_OF_WORKER).limit(1)
_LIMITS = select(_queued.name, _queued.origin, _queued.concurrency, _queued.rate).where(_IS_OF_WORKER).distinct()
_OWN = select(queued_steps).where(is_at(queued_steps))
_AHEAD = select(_queued.runs).where(_IS_IN_QUEUE, _queued.since < bindparam("since"))
_AHEAD = _AHEAD.order_by(_queued.since.desc()).limit(1)
_IS_BELOW = func.substr(_queued.runs, 1, func.length(bindparam("runs", type_=_queued.runs.type))) == bindparam("runs")
_OLDEST = select(_queued.shared).where(_queued.first_run == bindparam("first"), _IS_BELOW)
_OLDEST = _OLDEST.order_by(_queued.since).limit(1)
_EXPECTED = select(func.count()).where(_IS_IN_QUEUE, _queued.seen_at >= bindparam("after"))
_UNCALLED = select(_queued.workflow_id, _queued.ticket).where(_IS_IN_QUEUE, ~_queued.is_signalled)
_UNCALLED = _UNCALLED.where(_queued.seen_at < bindparam("after")).order_by(_queued.since).limit(bindparam("most"))
_OUT_OF_TIME = _UNCALLED.where(_queued.seconds_left < bindparam("pause"))
_ABSENT = select(_queued.ticket).where(_IS_OF_WORKER, _queued.is_signalled, _queued.seen_at < bindparam("before"))
_SEE = queued_steps.update().where(IsAmongKeys(_queued.ticket)).values(seen_at=bindparam("now"))
_MARK = _SEE.values(is_signalled=True)
_FIND = select(queued_steps).where(IsAmongKeys(_queued.ticket))
_DELETE = queued_steps.delete().where(_queued.ticket == bindparam("ticket"))


class QueuedStep(NamedTuple):
    place: Place
    runs: Sequence[str]  # the ids of its run's callers, outermost first, and then its run's own
    ticket: str
    workflow_id: str
    task_queue: str


class Progress(NamedTuple):
    """What one worker knows of the queues."""

    signalled: Collection[str]  # the tickets whose calls have reached Temporal
    waiting: Collection[str]  # those of the steps that have come, and wait for their slot
    room: Mapping[Key, int]  # for more of these
    most: int  # the room on any other connection
    recent_starts: Mapping[Key, int]


class Calls(NamedTuple):
    called: list[tuple[str, str]]  # each a workflow's id and a ticket
    crowded: set[Key]  # the queues that have more to call
    absent: Sequence[str]  # the tickets that were called long ago, and have not come
    has_rows: bool


def join(
    connection: Connection, step: QueuedStep, key: Key, limits: Limits, last_start: LastStart, since: float | None
) -> tuple[str, LimiterState]:
    """Returns the ticket that will be called, and the connection's state.

    A step that was called too early keeps its place. One that has sent something since has no `since`.
    """
    now, state = time.time(), limiters.get(connection, *key)
    earlier = connection.execute(_OWN, at(step.place)).first()
    since = now if since is None else earlier.since if earlier else since
    # The workflow may be waiting for a ticket that is yet to be called, and this may be a frozen worker that has woken.
    ticket = earlier.ticket if earlier and not earlier.seen_at else step.ticket
    last_start = max(last_start, state.last_start)
    ahead = connection.scalar(_AHEAD, _queue(step.task_queue, key, since=since))
    queued_time.watch(connection, run := runs.require(connection, step.place.run_id))
    row = {
        **step.place._asdict(),
        **limits._asdict(),
        "name": key[0],
        "origin": key[1],
        "ticket": ticket,
        "workflow_id": step.workflow_id,
        "task_queue": step.task_queue,
        "first_run": step.runs[0],
        "runs": _joined(step.runs),
        "shared": shared_callers(step.runs, _split(ahead) if ahead else last_start.runs or step.runs),
        "since": since,
        "seconds_left": run.seconds_left,
        "seen_at": 0,
        "is_signalled": False,
    }
    upsert(connection, queued_steps, row)
    # The gap that the rate keeps after a run's own request is that run's time, whoever goes next.
    own_gap_ends = last_start.at + 1 / limits.rate if limits.rate else now
    _set_clocks(connection, step.runs, [own_gap_ends] * shared_callers(step.runs, last_start.runs))
    return ticket, state


def leave(connection: Connection, place: Place) -> None:
    _remove(connection, connection.execute(_OWN, at(place)).all())


def remove(connection: Connection, tickets: Collection[str]) -> dict[str, Key]:
    """Returns the queue of each ticket that was still there."""
    rows = sorted(with_keys(connection, _FIND, tickets), key=lambda row: row.runs)
    _remove(connection, rows)
    return {row.ticket: (row.name, row.origin) for row in rows}


def has_any(connection: Connection, task_queue: str) -> bool:
    return connection.scalar(_ANY, {"queue": task_queue}) is not None


def call(connection: Connection, task_queue: str, progress: Progress) -> Calls:
    """A call that is not reported as signalled is made again."""
    lock_name(connection, f"queues/{task_queue}")
    now, in_use = time.time(), defaultdict[Key, list[Limits]](list)
    with_keys(connection, _MARK, {*progress.signalled, *progress.waiting}, now=now)
    for name, origin, *limits in connection.execute(_LIMITS, {"queue": task_queue}):
        in_use[name, origin].append(Limits(*limits))
    absent = connection.scalars(_ABSENT, {"queue": task_queue, "before": now - _ABSENT_SECONDS}).all()
    calls = Calls([], set(), absent, bool(in_use))
    for key, limits in sorted(in_use.items()):
        state, queue = limiters.keep_limits(connection, *key, limits), _queue(task_queue, key)
        queue["after"], room = now - _ARRIVAL_SECONDS, progress.room.get(key, progress.most)
        expected = connection.execute(_EXPECTED, queue).scalar_one()
        count = max(min(most_called(state, progress.recent_starts.get(key, 0), now) - expected, room), 0)
        found = connection.execute(_UNCALLED, queue | {"most": count + 1}).all()
        if len(found) > count:
            calls.crowded.add(key)
        if (pause := state.wait_until - now) > _LEAD_SECONDS:  # those that it would outlast learn so at once
            count = max(progress.most - expected, 0)
            found = connection.execute(_OUT_OF_TIME, queue | {"most": count, "pause": pause}).all()
        calls.called.extend((workflow_id, ticket) for workflow_id, ticket in found[:count])
    with_keys(connection, _SEE, [ticket for _, ticket in calls.called], now=now)
    return calls


def most_called(state: LimiterState, recent_starts: int, now: float) -> int:
    """How many steps may be on their way to a connection, or wait there: enough that it never stands idle."""
    rate = strictest(state.limits).rate
    if max(state.wait_until, state.next_starts.get(rate or 0, 0)) > now + _LEAD_SECONDS:
        return 0
    return max(min(state.current, math.ceil(rate * _LEAD_SECONDS)) if rate else state.current, recent_starts)


def _queue(task_queue: str, key: Key, **more: Any) -> dict[str, Any]:
    return {"queue": task_queue, "of": key[0], "to": key[1], **more}


def _joined(run_ids: Sequence[str]) -> str:
    return "".join(f"{run_id}\n" for run_id in run_ids)


def _split(joined: str) -> list[str]:
    return joined.split("\n")[:-1]


def _remove(connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]]) -> None:
    for row in rows:
        runs.lock(connection, row.run_id)  # before its row here, as when it joins
        connection.execute(_DELETE, {"ticket": row.ticket})
        _set_clocks(connection, _split(row.runs))


def _set_clocks(connection: Connection, run_ids: Sequence[str], not_before: Sequence[float] = ()) -> None:
    """A run's clock stands still while the first of its queued steps, or of its children's, is behind another run."""
    for depth, run_id in reversed(list(enumerate(run_ids))):
        if (run := runs.lock(connection, run_id)) is None:
            continue
        shared = connection.scalar(_OLDEST, {"first": run_ids[0], "runs": _joined(run_ids[: depth + 1])})
        if shared is not None and shared <= depth:
            queued_time.stop_clock(connection, run, max([time.time(), *not_before[depth : depth + 1]]))
        else:
            queued_time.start_clock(connection, run)
