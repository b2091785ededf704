"""Finds the runs that have ended, and have left a write or an undo for a person to settle."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, Row, exists, func, or_, select

from surefoot.flow.plan import RunStatus
from surefoot.store import runs
from surefoot.store.notices import DISMISSED
from surefoot.store.runs import Run
from surefoot.store.tables import of_runs
from surefoot.store.tables.of_runs import IS_OF_UNDO, IS_UNKNOWN, ledger, notices, warnings

_runs, _other = of_runs.runs, of_runs.runs.alias("other")
_IS_DISMISSED = exists().where(notices.c.run_id == _runs.c.id, notices.c.code == DISMISSED)


def with_unknown_writes(connection: Connection) -> Iterator[Run]:
    """The run at which each is settled, newest first: the last resume of the outermost run, once that has ended."""
    writers = select(ledger.c.run_id).where(IS_UNKNOWN)
    outermost = select(func.coalesce(_other.c.family, _other.c.lineage)).where(_other.c.id.in_(writers))
    is_resumed = exists().where(_other.c.resumed_from == _runs.c.id)
    query = select(_runs.c.id).where(_runs.c.lineage.in_(outermost), _runs.c.ended_at.is_not(None), ~is_resumed)
    query = query.where(_runs.c.follow_up.is_(None), ~_IS_DISMISSED).order_by(_runs.c.ended_at.desc())
    return (run for run_id in connection.scalars(query).all() if (run := runs.get(connection, run_id)))


def with_undos_left(connection: Connection, limit: int) -> Sequence[Row[str, str, float | None]]:
    """Each run's id, flow and end, newest first. A child's undos are its caller's, unless that has completed."""
    is_own = or_(
        _runs.c.caller.is_(None), exists().where(_other.c.id == _runs.c.caller, _other.c.status == RunStatus.COMPLETED)
    )
    query = select(_runs.c.id, _runs.c.flow, _runs.c.ended_at)
    query = query.where(_runs.c.id.in_(select(warnings.c.run_id).where(IS_OF_UNDO)), is_own, ~_IS_DISMISSED)
    return connection.execute(query.order_by(_runs.c.ended_at.desc()).limit(limit)).all()
