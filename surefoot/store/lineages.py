"""The work of a whole chain of resumes, and the part of it that is retired: an undo has made it obsolete."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, Select, bindparam, exists, func, select

from surefoot.flow.errors import Outcome
from surefoot.flow.plan import StepStatus
from surefoot.flow.undoing import UNDO, is_undo_id
from surefoot.flow.values import digest
from surefoot.flow.write_protocol import WriteState
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.places import Place, Scope, at, is_at, place_of, scope_of
from surefoot.store.tables.of_records import errors
from surefoot.store.tables.of_runs import iterations, ledger, retired_work, runs, steps

_IS_OPEN = errors.c.resolved_at.is_(None)
_FAMILY = select(runs.c.id).where((runs.c.lineage == bindparam("of")) | (runs.c.family == bindparam("of")))
_STEPS_IN_DOUBT = select(errors.c.step).distinct().where(errors.c.outcome == Outcome.UNKNOWN, _IS_OPEN)
_STEPS_IN_DOUBT = _STEPS_IN_DOUBT.where(IsAmongKeys(errors.c.origin))
_RETIRED = select(retired_work.c.work).where(retired_work.c.work == bindparam("work"))


class Done(NamedTuple):
    """What one run did of a piece of work."""

    work: str
    place: Place
    items: tuple[str, ...]  # the identities of the iterations that it is in, outermost first
    has_succeeded: bool  # or its write was found, or said, to have been applied
    is_in_doubt: bool
    is_reused: bool
    ended_at: float


def current_key(connection: Connection, work: str) -> tuple[str, int]:
    """The key that a piece of work has now, and its generation: how often it has been retired."""
    generation = 0
    while connection.scalar(_RETIRED, {"work": work}):
        work, generation = digest(work, "again"), generation + 1
    return work, generation


def count_tries(connection: Connection, lineage: str) -> int:
    """Counts the first run, its resumes and the retries of their records."""
    query = select(func.count()).where(runs.c.lineage == lineage, runs.c.follow_up.is_distinct_from(UNDO))
    return connection.scalar(query) or 0


def standing_work(connection: Connection, lineage: str) -> Iterator[Done]:
    """The work that is not retired, oldest first."""
    query = select(iterations.c.run_id, iterations.c.loop, iterations.c.position, iterations.c.identity)
    rows = connection.execute(query.where(iterations.c.run_id.in_(_runs_of(lineage))))
    identities = {Scope(*row[:3]): row.identity for row in rows}
    columns = (steps.c[name] for name in (*Place._fields, "work", "status", "reused", "started_at", "ended_at"))
    found = select(*columns, ledger.c.state, ledger.c.run_id.label("sender"))
    found = found.outerjoin(ledger, ledger.c.work == steps.c.work).order_by(steps.c.started_at)
    found = found.where(steps.c.run_id.in_(_runs_of(lineage)), steps.c.work.is_not(None))
    for row in connection.execute(found.where(~exists().where(retired_work.c.work == steps.c.work))).all():
        if not is_undo_id(row.step):
            within = place_of(row).scope.iterations
            items = tuple(identities[scope_of(row.run_id, within[: depth + 1])] for depth in range(len(within)))
            is_applied = (row.state, row.sender) == (WriteState.APPLIED, row.run_id)
            is_in_doubt = row.state is not None and WriteState(row.state).in_doubt
            has_succeeded = row.status == StepStatus.SUCCEEDED or is_applied
            ended_at = row.ended_at or row.started_at
            yield Done(row.work, place_of(row), items, has_succeeded, is_in_doubt, row.reused, ended_at)


def retire(connection: Connection, lineage: str, works: Iterable[str], items: Iterable[str]) -> None:
    """`items` are the identities of the iterations that the work is in, which can no longer be reused whole."""
    if rows := [{"work": work, "lineage": lineage} for work in works]:
        connection.execute(retired_work.insert(), rows)
    wanted, scope = set(items), [iterations.c[name] for name in Scope._fields]
    flawless = select(*scope, iterations.c.identity).where(iterations.c.run_id.in_(_runs_of(lineage)))
    rows = [at(Scope(*row[:3])) for row in connection.execute(flawless) if row.identity in wanted]
    if rows:
        connection.execute(iterations.update().where(is_at(iterations, Scope)).values(flawless=False), rows)


def queued_items(connection: Connection, lineage: str) -> set[str]:
    """The identities of the iterations, and of the records, that are in the error queue."""
    return set(connection.scalars(select(errors.c.work).where(errors.c.origin.in_(_runs_of(lineage)), _IS_OPEN)))


def steps_with_unknown_records(connection: Connection, lineage: str) -> list[str]:
    """Also looks in the runs that `flow` steps have started."""
    # The ids are read first. With a subquery, PostgreSQL reads all errors if a few runs have most of them.
    family = connection.scalars(_FAMILY, {"of": lineage}).all()
    return sorted(step for (step,) in with_keys(connection, _STEPS_IN_DOUBT, family))


def _runs_of(lineage: str) -> Select[str]:
    return select(runs.c.id).where(runs.c.lineage == lineage)
