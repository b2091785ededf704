"""Counts across many runs and errors. Each query keeps to an index, so that it stays quick on a large database."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from surefoot.flow.plan import RunStatus, TriggerKind
from surefoot.store.errors import Filter
from surefoot.store.runs import NO_DEADLINE
from surefoot.store.tables.of_records import errors
from surefoot.store.tables.of_runs import IS_DRY, runs

_IS_WITHIN = (runs.c.started_at >= bindparam("since")) & (runs.c.started_at < bindparam("until"))
_STARTED = select(runs.c.status, func.count()).where(runs.c.status.in_(list(RunStatus)), _IS_WITHIN)
_STARTED = _STARTED.group_by(runs.c.status)


def count_runs_between(connection: Connection, edges: Sequence[float]) -> list[Counter[str]]:
    """Counts by status, for each interval between two edges."""
    # Follow-up runs and dry runs are few. Leaving them out in the query would read every row, and not only the index.
    left_out = connection.execute(select(runs.c.status, runs.c.started_at).where(runs.c.parent > "")).all()
    dry = select(runs.c.status, runs.c.started_at).where(IS_DRY, func.coalesce(runs.c.parent, "") == "")
    left_out = [*left_out, *connection.execute(dry)]
    counts = []
    for since, until in pairwise(edges):
        started = Counter(dict(connection.execute(_STARTED, {"since": since, "until": until}).all()))
        counts.append(started - Counter(status for status, at in left_out if since <= at < until))
    return counts


def largest_groups(connection: Connection, wanted: Filter, names: Sequence[str], limit: int | None) -> Sequence[Any]:
    """Each row has the named columns, the id of the group's newest error, and the count."""
    columns = [errors.c[name] for name in names]
    query = (
        select(*columns, func.max(errors.c.id).label("newest"), func.count().label("number"))
        .where(*wanted.conditions())
        .group_by(*columns)
    )
    return connection.execute(query.order_by(func.count().desc(), *columns).limit(limit)).all()


def count_open_errors_of_run(connection: Connection, run_id: str) -> dict[str, int]:
    query = select(errors.c.step, func.count()).where(errors.c.origin == run_id, errors.c.resolved_at.is_(None))
    return dict(connection.execute(query.group_by(errors.c.step)).all())


def count_runs_since(connection: Connection, since: float) -> Sequence[tuple[str, str, int]]:
    query = select(runs.c.flow, runs.c.status, func.count()).where(runs.c.started_at >= since)
    query = query.where(runs.c.follow_up.is_(None), runs.c.trigger != TriggerKind.DRY_RUN)
    return connection.execute(query.group_by(runs.c.flow, runs.c.status)).all()


def first_queued(connection: Connection) -> Sequence[tuple[str, float]]:
    """By flow, the start of the oldest run that waits for a worker. A run that is held does not."""
    is_queued = (runs.c.status == RunStatus.RUNNING) & ~runs.c.has_begun & (runs.c.deadline < NO_DEADLINE)
    query = select(runs.c.flow, func.min(runs.c.started_at)).where(is_queued).group_by(runs.c.flow)
    return connection.execute(query).all()
