"""Ends runs. The failure streak, a pause and any follow-up run are stored in the same transaction."""

import time

from sqlalchemy import Connection

from surefoot.flow import values
from surefoot.flow.errors import Failure
from surefoot.flow.plan import RunStatus
from surefoot.flow.streak import StreakChange, pause_reason, streak_change
from surefoot.flow.undoing import UNDO
from surefoot.flow.values import Json
from surefoot.store import (
    child_runs,
    connection_queues,
    deployments,
    flows,
    follow_ups,
    held_deliveries,
    notices,
    run_traces,
    runs,
    steps,
    turns,
    undos,
)
from surefoot.store.events import raising
from surefoot.store.exports import outcomes
from surefoot.store.runs import Run


def end(connection: Connection, run: Run, status: RunStatus, error: Failure | None, change: StreakChange) -> bool:
    """Ends a locked run and its unfinished steps. Returns whether this has paused the flow."""
    if not run.is_running:
        return False
    interrupt(connection, run)
    _warn_of_undos(connection, run, status)
    # The flow's lock is taken before the end is timed, so that runs count in the order of their `ended_at`.
    has_paused = run.follow_up is None and change is not StreakChange.KEEP and _count(connection, run, change, error)
    runs.update(connection, run.id, status=status, error=error, ended_at=time.time(), is_undoing=False)
    held_deliveries.remove(connection, run.id)
    notices.note_end(connection, run, status, error)
    raising.run_ended(connection, run, status, error)
    turns.leave(connection, run.id)
    run_traces.end(run, status, error)
    return has_paused


def interrupt(connection: Connection, run: Run) -> None:
    cancel_children(connection, run.id)
    outcomes.close_all(connection, run.id)
    for place in steps.interrupt_all(connection, run.id):
        connection_queues.leave(connection, place)


def cancel_children(connection: Connection, run_id: str) -> None:
    for child in child_runs.running_children(connection, run_id):
        request_cancel(connection, child)


def _warn_of_undos(connection: Connection, run: Run, status: RunStatus) -> None:
    if run.follow_up == UNDO:
        undos.warn(connection, runs.require(connection, run.undone_run))
    elif status is not RunStatus.COMPLETED and run.follow_up is None and not undos.is_kept(connection, run):
        if not undos.of_run(connection, run):  # as when it is lost, or was cancelled before it began
            undos.list_due(connection, run)
        undos.warn(connection, run)


def end_lost(connection: Connection, seen: Run, error: Failure) -> bool:
    """Ends a run whose workflow cannot. Returns False if the run has ended or changed since `seen` was read.

    Its `on_failure` becomes a follow-up run, unless that had begun.
    """
    run = runs.lock(connection, seen.id)
    if run is None or not run.is_running or (run.key, run.deadline) != (seen.key, seen.deadline):
        return False
    for child in child_runs.running_children(connection, run.id) if run.is_local else ():  # no worker is left for them
        end_lost(connection, runs.require(connection, child), error)
    if run.cancel_requested and run.error is None:
        end(connection, run, RunStatus.CANCELLED, None, StreakChange.KEEP)
        return True
    error = run.error or error
    end(connection, run, RunStatus.FAILED, error, streak_change(RunStatus.FAILED, run.trigger, error))
    if (run.error is None or run.is_undoing) and run.follow_up is None and not (run.is_local or run.is_dry):
        _leave_follow_up(connection, run, "on_failure", None)
    return True


def request_cancel(connection: Connection, run_id: str) -> None:
    """Stops new steps from starting. A run that no worker has begun, or that awaits its turn, is ended at once."""
    run = runs.lock(connection, run_id)
    if not (run and runs.update(connection, run_id, cancel_requested=True)):
        return
    if run.awaits_turn or not run.has_begun:
        end(connection, run, RunStatus.CANCELLED, None, StreakChange.KEEP)
    elif run.error is None and not run.is_undoing:  # undos and `on_failure` may finish
        cancel_children(connection, run_id)


def _count(connection: Connection, run: Run, change: StreakChange, error: Failure | None) -> bool:
    flow = flows.get(connection, run.flow, lock=True)
    if flow is None or flow.epoch != run.epoch:
        return False
    streak = flow.failure_streak + 1 if change is StreakChange.LENGTHEN else 0
    if streak != flow.failure_streak:
        flows.update(connection, flow.name, failure_streak=streak)
    deployment = deployments.current(connection, flow.name) if streak and not flow.is_paused else None
    if deployment is None or (reason := pause_reason(streak, deployment.pause_after)) is None:
        return False
    flows.update(connection, flow.name, pause_reason=reason)
    raising.flow_paused(connection, run, reason, error)
    _leave_follow_up(connection, run, "on_pause", reason)
    return True


def _leave_follow_up(connection: Connection, run: Run, section: str, reason: Json) -> None:
    """Only records the follow-up run. If nobody starts its workflow, the sweeper will."""
    if not flows.get_definition(connection, run.definition).section(section):
        return
    runs.create(connection, follow_ups.new_run(run, f"{run.id}~{section}", section), {"reason": values.dump(reason)})
