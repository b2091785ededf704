"""Tells workflow code whether a run is to be undone, and what is next."""

import time

from sqlalchemy import Connection

from surefoot.activities.runtime.context import find_run
from surefoot.activities.runtime.services import Services
from surefoot.activities.steps.child_flows import save_flow_of
from surefoot.exceptions import FlowError, RefusedError
from surefoot.flow.errors import Code, StepError
from surefoot.flow.plan import RunStatus
from surefoot.flow.undoing import UNDO, undo_id
from surefoot.logs import get_logger
from surefoot.protocol import NextUndo, RunEnd, RunRef, StepCall, UndoTurn
from surefoot.store import child_runs, endings, follow_ups, runs, successors, undos
from surefoot.store.places import Place
from surefoot.store.runs import Run

log = get_logger(__name__)


def begin_undo(connection: Connection, services: Services, end: RunEnd) -> bool:
    """Closes the run's own steps, and starts the limit for undoing. Returns whether there is anything to do now."""
    run = find_run(connection, end.run)
    if not run.is_running:
        return False
    endings.interrupt(connection, run)
    runs.begin_limit(
        connection,
        run.id,
        services.flow(connection, run.definition).flow.undo_timeout,
        error=end.failure,
        cancel_requested=run.cancel_requested or end.status is RunStatus.CANCELLED,  # as when Temporal's UI did it
        is_undoing=True,
    )
    if end.failure and end.failure.code is not Code.REJECTED and _queues_an_iteration(connection, services, run):
        undos.keep_for_retry(connection, run)
        return False
    if not undos.list_due(connection, run):
        return False
    if not _fails_its_caller(connection, services, run):  # a caller that goes on always has writes in flight
        return not undos.unknown_writes(connection, run, or_in_flight=False)
    # What is left here, the caller undoes in its turn.
    return end.status is RunStatus.FAILED and not undos.unknown_writes(connection, run)


def _queues_an_iteration(connection: Connection, services: Services, run: Run) -> bool:
    """Whether the run is a child whose failure goes to the error queue, from where it is resumed."""
    if (caller := child_runs.caller_of(connection, run)) is None:
        return False
    graph, step = services.flow(connection, caller.definition).graph, Place.named(caller.id, str(run.caller_step)).step
    fails_caller = graph.is_fatal(step) and graph.vertices[step].section == "steps"
    return _queues_an_iteration(connection, services, caller) if fails_caller else graph.is_queued(step)


def _fails_its_caller(connection: Connection, services: Services, run: Run) -> bool:
    """Whether the run is a child whose caller is about to be undone too."""
    caller = child_runs.caller_of(connection, run)
    if caller is None or caller.follow_up or not caller.is_running or caller.error or caller.is_undoing:
        return False
    step = Place.named(caller.id, str(run.caller_step)).step
    is_ending = caller.is_failing or caller.cancel_requested or caller.deadline < time.time()
    return is_ending or services.flow(connection, caller.definition).graph.is_fatal(step)


def next_undo(connection: Connection, services: Services, asked: UndoTurn) -> NextUndo | None:
    run = find_run(connection, asked.run)
    if not run.is_undoing or (due := undos.at_turn(connection, run.undone_run, asked.turn)) is None:
        return None
    (place, child), loaded = due, services.flow(connection, run.definition)
    if child is None:
        (node,) = loaded.block({place.step: loaded.graph.vertices[place.step].step})
        return NextUndo(node, place.scope.iterations)
    maker = runs.get(connection, own_id := f"undo-{child}-{run.key[:8]}")
    if maker is None:
        try:
            with connection.begin_nested():
                maker = _open_for_child(connection, services, run, place, runs.require(connection, child), own_id)
        except (RefusedError, StepError, FlowError) as error:  # it stays pending, and the others go on
            log.warning("a child run cannot be undone", run=run.id, child=child, cause=str(error))
            return NextUndo()
    called_by = StepCall(asked.run, place.step, place.scope.iterations)
    return NextUndo(child=RunRef(maker.id, maker.key, maker.trigger, called_by=called_by, flow=maker.flow))


def _open_for_child(connection: Connection, services: Services, run: Run, place: Place, child: Run, own_id: str) -> Run:
    """`runs undo` tries failed undos again, and takes them from the flow that the step would run now."""
    runs.lock(connection, child.id)
    if child.is_running or undos.under_way(connection, child):
        raise RefusedError("It is still running")
    is_by_person = [run, *child_runs.callers(connection, run)][-1].follow_up == UNDO
    parent, definition = services.flow(connection, run.definition), child.definition
    if is_by_person and place.step in parent.flow_steps:
        definition = save_flow_of(connection, parent.flow_steps[place.step], parent)
    if (loaded := services.flow(connection, definition)).flow.name != child.flow:
        raise RefusedError(f"The step now runs {loaded.flow.name}")
    own = {"definition": definition, "task_queue": run.task_queue, "caller": run.id, "caller_step": undo_id(place.name)}
    maker = follow_ups.new_run(child, own_id, UNDO, **own)
    successors.open_undo(connection, child, maker, loaded, tries_again=is_by_person)
    return maker
