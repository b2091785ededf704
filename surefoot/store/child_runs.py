"""Links between `flow` steps and the runs that they start.

A step has one link for each piece of work, as a write has one ledger row. So a resume or a retry of the step finds the
child's chain of resumes, and goes on with it.
"""

from dataclasses import dataclass, fields

from sqlalchemy import Connection, bindparam, select

from surefoot.flow.plan import RunStatus
from surefoot.store import runs
from surefoot.store.database import upsert
from surefoot.store.places import Place, place_of
from surefoot.store.prepared import execute
from surefoot.store.runs import Run
from surefoot.store.steps import StepRow
from surefoot.store.tables.of_runs import child_runs, steps
from surefoot.store.tables.of_runs import runs as runs_table


@dataclass(frozen=True)
class Link:
    work: str
    lineage: str
    run_id: str  # with the next three, where the step last started a child
    loop: str
    position: int
    step: str
    child: str  # the newest run of `child_lineage`
    child_lineage: str
    work_time: float  # the `now` of its input
    error_id: str | None = None  # the queued error of its iteration


_ONE = select(*(child_runs.c[field.name] for field in fields(Link))).where(child_runs.c.work == bindparam("work"))
_CHILDREN = select(runs_table.c.id).where(runs_table.c.caller == bindparam("run"))
_STARTED_AT = _CHILDREN.where(runs_table.c.caller_step == bindparam("step"))
_RUNNING = _CHILDREN.where(runs_table.c.status == RunStatus.RUNNING).order_by(runs_table.c.id)


def get(connection: Connection, work: str) -> Link | None:
    row = execute(connection, _ONE, {"work": work}).first()
    return Link(*row) if row else None


def save(connection: Connection, link: Link) -> None:
    upsert(connection, child_runs, vars(link))


def of_lineage(connection: Connection, lineage: str) -> list[Link]:
    query = select(*(child_runs.c[field.name] for field in fields(Link))).where(child_runs.c.lineage == lineage)
    return [Link(*row) for row in connection.execute(query)]


def of_work(connection: Connection, work: str) -> Run | None:
    """The newest run that a step has started, in its own run or in one that it resumes."""
    link = get(connection, work)
    return runs.get(connection, link.child) if link else None


def started_at(connection: Connection, place: Place) -> Run | None:
    return started_by(connection, place.run_id, place.name)


def started_by(connection: Connection, caller: str, place_name: str) -> Run | None:
    run_id = execute(connection, _STARTED_AT, {"run": caller, "step": place_name}).scalar()
    return runs.get(connection, run_id) if run_id else None


def id_for(connection: Connection, row: StepRow) -> str | None:
    """The run that a step has started, or whose output it has reused."""
    child = of_work(connection, row.work) if row.reused else started_at(connection, place_of(row))
    return child.id if child else None


def running_children(connection: Connection, run_id: str) -> list[str]:
    return list(execute(connection, _RUNNING, {"run": run_id}).scalars())


def caller_of(connection: Connection, run: Run) -> Run | None:
    return runs.get(connection, run.caller) if run.caller else None


def callers(connection: Connection, run: Run) -> list[Run]:
    """The runs that wait for this one, nearest first."""
    caller = caller_of(connection, run)
    return [caller, *callers(connection, caller)] if caller else []


def has_failed_step(connection: Connection, run_id: str) -> bool:
    """Whether a step has an error, in the run or in one that it has started, so that a resume has something to do."""
    below = select(runs_table.c.id).where(runs_table.c.id == run_id).cte("below", recursive=True)
    below = below.union_all(select(runs_table.c.id).join(below, runs_table.c.caller == below.c.id))
    query = select(steps.c.step).join(below, steps.c.run_id == below.c.id).where(steps.c.error.is_not(None))
    return connection.execute(query.limit(1)).first() is not None
