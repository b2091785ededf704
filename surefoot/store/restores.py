"""Stops all that would send by itself in a restored database, which does not know what was sent after its backup."""

from msgspec import Struct
from sqlalchemy import Connection, select

from surefoot.flow.errors import WHOLE_RUN, Code, Failure
from surefoot.flow.plan import RunStatus
from surefoot.flow.streak import StreakChange
from surefoot.flow.times import format_time
from surefoot.store import audit, deployments, endings, flows, jobs, runs
from surefoot.store.exports import backlog
from surefoot.store.tables.of_events import pending_events
from surefoot.store.tables.of_jobs import job_items
from surefoot.store.tables.of_records import errors
from surefoot.store.tables.of_runs import runs as runs_table

PAUSE_REASON = "Restored from a backup, which does not know what was sent after it"
_ACTION = "database.restore"


class Stopped(Struct, frozen=True, kw_only=True, rename="camel"):
    paused_flows: list[str]
    ended_runs: int
    """Those that were under way or held. They have failed with `RESTORED`."""
    stopped_retries: int
    """The errors that were due for an automatic retry. They stay in the queue."""
    parked_records: int
    """Those in a backlog. Enabling their flow takes a decision on them."""
    stopped_jobs: int
    dropped_events: int


def stop_all(connection: Connection, backed_up_at: float | None) -> Stopped:
    """The runs end first, since that schedules retries, raises events and returns records to the backlog."""
    events = connection.execute(pending_events.delete()).rowcount
    ended = _end_runs(connection)
    connection.execute(pending_events.delete())
    retries = connection.execute(errors.update().where(errors.c.next_retry_at.is_not(None)).values(next_retry_at=None))
    parked = backlog.park_all(connection)
    triggered = {name for name, deployment in deployments.all_current(connection).items() if deployment.trigger}
    paused = [flow.name for flow in flows.list_all(connection) if flow.name in triggered or flow.name in parked]
    for name in paused:
        flows.pause(connection, name, PAUSE_REASON)
    connection.execute(job_items.delete())
    for job in (unfinished := jobs.unfinished(connection)):
        jobs.stop(connection, job.id)
        jobs.next_slice(connection, job.id)  # which ends it
    audit.note(connection, _ACTION, "database", backed_up_at=backed_up_at and format_time(backed_up_at))
    return Stopped(
        paused_flows=paused,
        ended_runs=ended,
        stopped_retries=retries.rowcount,
        parked_records=sum(parked.values()),
        stopped_jobs=len(unfinished),
        dropped_events=events,
    )


def _end_runs(connection: Connection) -> int:
    """No undo and no `on_failure` follows, since the run may have completed. A child ends before its caller."""
    query = select(runs_table.c.id).filter_by(status=RunStatus.RUNNING).order_by(runs_table.c.started_at.desc())
    ended = 0
    for run_id in connection.scalars(query).all():
        if run := runs.lock(connection, run_id):
            message = "The database was restored from a backup, in which this run had not ended"
            message += f". It was failing with: {run.error.message}" if run.error else ""
            failure = Failure(Code.RESTORED, message, step=WHOLE_RUN)
            endings.end(connection, run, RunStatus.FAILED, failure, StreakChange.KEEP)
            ended += run.follow_up is None
    return ended


def last(connection: Connection, since: float) -> float | None:
    """When the database was last restored, unless that was earlier."""
    return next((one.at for one in audit.newest(connection, audit.Filter(action=_ACTION, since=since), 1, None)), None)
