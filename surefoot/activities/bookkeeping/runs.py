"""Records what workflow code has decided about a run or a step."""

import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection
from temporalio import activity

from surefoot.activities.runtime.context import encode, find_run, place_of_call, require_running
from surefoot.activities.runtime.names import NameLoader, evaluate_result
from surefoot.activities.runtime.services import Services
from surefoot.flow import limits, values
from surefoot.flow.errors import LEFT_UNDONE, Code
from surefoot.flow.expressions import noting_nulls
from surefoot.flow.plan import Plan, RunStatus, StepStatus, TriggerKind, flatten
from surefoot.flow.undoing import UNDO
from surefoot.flow.warnings import WarningCode
from surefoot.logs import get_logger
from surefoot.protocol import ON_FAILURE_SECONDS, Bookkeeping, ClockChange, RunEnd, RunRef, StepEnd
from surefoot.store import (
    attempts,
    connection_queues,
    dry_runs,
    endings,
    follow_ups,
    held_deliveries,
    ledger,
    run_traces,
    run_vars,
    runs,
    steps,
    turns,
    undos,
    warnings,
)
from surefoot.store.exports import manifests, outcomes
from surefoot.store.places import Scope
from surefoot.store.runs import Run

log = get_logger(__name__)
_STILL_SECONDS = 2 * limits.DURATION_SECONDS  # longer than any wait, and finite, since the run is not held


def begin_run(connection: Connection, services: Services, ref: RunRef) -> Plan:
    run = find_run(connection, ref)
    if run.status == RunStatus.COMPLETED:  # inline, in a workflow task that was then lost
        return Plan(0, [], [], has_completed=True, has_follow_up=True)
    if run.cancel_requested and not run.is_running:  # else it needs its plan, as it may have steps to undo
        require_running(run)
    if (has_turn := turns.take(connection, run.id)) is False:
        runs.update(connection, run.id, has_begun=True, deadline=runs.NO_DEADLINE)
        held_deliveries.remove(connection, run.id)  # those with other keys must not wait behind it
        log.info("the run awaits its turn", run=run.id, flow=run.flow)
        return Plan(0, [], [], awaits_turn=True)
    if services.is_traced:
        run_traces.begin(connection, run)
    loaded = services.flow(connection, run.definition)
    run_vars.fix(connection, run, loaded.flow.vars, os.environ)
    if run.follow_up == UNDO:
        runs.update(connection, run.id, has_begun=True, deadline=time.time() + loaded.flow.undo_timeout)
        return Plan(loaded.flow.undo_timeout, [], [], starts_late=True, only_undoes=True)
    is_section = run.follow_up is not None and run.follow_up_step is None
    seconds = ON_FAILURE_SECONDS if is_section else loaded.flow.timeout
    # These start unattended, so the wait for a worker or for a turn must not use up their limit.
    starts_late = bool(has_turn) or run.follow_up is not None or run.trigger != TriggerKind.MANUAL
    deadline = time.time() + seconds if starts_late else run.deadline
    if run.has_begun and not run.awaits_turn:  # this worker may have been frozen, while a wait moved the deadline
        deadline = max(deadline, run.deadline)
    runs.update(connection, run.id, has_begun=True, deadline=deadline)
    if run.follow_up is None:
        log.info("run began", run=run.id, flow=run.flow)
        undos.declare(connection, run, () if run.is_dry else loaded.graph.undoable)
        nodes = loaded.inline_rule.outside_loops if services.may_run_inline(connection, run) else ()
        quick = [node.id for node in nodes if not node.effect or services.quick_steps.is_quick(run.definition, node.id)]
        return replace(loaded.plan, starts_late=starts_late, inline_from=quick, definition=run.definition)
    return plan_follow_up(connection, services, run, seconds)


def plan_follow_up(connection: Connection, services: Services, run: Run, seconds: float) -> Plan:
    """Plans the follow-up run's one step or section, with the statuses of the parent's steps that it depends on."""
    assert run.follow_up
    loaded, scope = services.flow(connection, run.definition), []
    if run.follow_up_step:
        manifest = next(one for one in manifests.of_run(connection, run.id) if one.step == run.follow_up_step)
        (node,) = loaded.block({run.follow_up_step: loaded.graph.vertices[run.follow_up_step].step})
        block = [replace(node, on_error="stop", waits_for=[], depends_on=[])]
        scope = manifest.place.scope.iterations
    else:
        block = loaded.block(loaded.flow.sections[run.follow_up])
    loader = NameLoader(services, connection, run, loaded.graph)
    own = {node.id for node in flatten(block)}
    needed = {other for node in flatten(block) for other in node.depends_on} - own
    rows = {step: steps.get(connection, loader.place_of_step(step, scope)) for step in sorted(needed)}
    statuses = {step: StepStatus(row.status) for step, row in rows.items() if row}
    return Plan(seconds, block, on_failure=[], starts_late=True, statuses=statuses, scope=scope)


def begin_on_failure(connection: Connection, services: Services, end: RunEnd) -> list[str]:
    """Closes the run's own steps, so that `on_failure` reads how they ended, and gives it its minute.

    Returns those that have succeeded, since the workflow may not have heard of one that did so inline.
    """
    run = find_run(connection, end.run)
    if run.error is None or run.is_undoing:
        endings.interrupt(connection, run)
    runs.begin_limit(connection, run.id, ON_FAILURE_SECONDS, error=end.failure, is_undoing=False)
    rows = steps.in_scope(connection, Scope(run.id))
    return [step for step, row in rows.items() if row.status == StepStatus.SUCCEEDED]


def set_clock(connection: Connection, services: Services, change: ClockChange) -> None:
    """Moves the deadline by which activities and the sweeper judge the run. Each wait has a limit of its own."""
    run = find_run(connection, change.run)
    seconds = change.seconds_left + run.queued_seconds + (_STILL_SECONDS if change.is_still else 0)
    runs.update(connection, run.id, deadline=time.time() + seconds)
    if change.is_still:  # the deliveries that a pause has held behind it must not wait for days
        held_deliveries.remove(connection, change.run.id)


def has_time_left(connection: Connection, services: Services, ref: RunRef) -> bool:
    """Is asked when the workflow's timer has run out, which is too early for a run that has been queued."""
    run = find_run(connection, ref)
    return run.is_running and run.queued_until > 0 and run.deadline > time.time()


def end_run_activity(services: Services) -> Callable[..., Awaitable[Any]]:
    @activity.defn(name=Bookkeeping.END_RUN.value)
    async def run(end: RunEnd) -> bool:
        if not (has_follow_up := await services.database.write(end_run, services, end)):
            services.ended_runs.event_for(end.run.key).set()
        return has_follow_up

    return run


def end_run(connection: Connection, services: Services, end: RunEnd) -> bool:
    """Returns whether there is work to follow up: a pause, the next run's turn, automatic retries or a backlog."""
    run = find_run(connection, end.run)
    if not run.is_running:  # whoever ended it may have had no way to call the next run
        return bool(turns.to_call(connection, run.flow))
    if end.status is RunStatus.COMPLETED and run.follow_up is None:
        loaded = services.flow(connection, run.definition)
        loader = NameLoader(services, connection, run, loaded.graph)
        names = loader.load(loaded.graph.output_references, [], time.time())
        nulls: list[str] = []
        with noting_nulls(nulls.append):
            runs.save_value(connection, run.id, "output", encode(evaluate_result(loaded.flow.output, names)))
        warnings.add(connection, Scope(run.id).step(""), [(WarningCode.NULL_IN_TEXT, one) for one in nulls[:1]])
    has_paused = endings.end(connection, run, end.status, end.failure, end.streak)
    if run.is_dry:
        dry_runs.keep_failures(connection, run.id)
    error = end.failure and end.failure.to_json()
    log.info("run ended", run=run.id, flow=run.flow, status=end.status.value, error=error, paused_flow=has_paused)
    return (
        has_paused or bool(turns.to_call(connection, run.flow)) or follow_ups.next_due(connection, run.flow) is not None
    )


def end_step(connection: Connection, services: Services, end: StepEnd) -> None:
    place = place_of_call(end.call)
    if not (run := find_run(connection, end.call.run)).is_running:
        return
    if end.status is StepStatus.FAILED and services.flow(connection, run.definition).graph.is_fatal(end.call.step):
        runs.update(connection, run.id, is_failing=True)
    # A step that was skipped, or whose only transaction failed, has no row yet.
    steps.begin(connection, place, None, time.time(), attempt_count=int(end.error is not None))
    row = steps.get(connection, place)
    assert row
    manifest = None if end.status is StepStatus.SUCCEEDED else manifests.get(connection, manifests.id_of(run, place))
    if manifest and manifest.is_open:
        outcomes.close(connection, manifest)
    if end.status is StepStatus.CANCELLED:
        connection_queues.leave(connection, place)
        steps.interrupt(connection, row)
    elif (failure := end.failure) is None:
        steps.update(connection, place, status=end.status, skipped_for=end.skipped_for)
    else:
        ledger.give_up(connection, row.work)
        attempts.end_open(connection, place, failure)
        output = b"{}" if end.status is StepStatus.SKIPPED else steps.output_of(connection, place)
        if end.error_in_output:
            so_far = values.load(output)
            output = values.dump((so_far if isinstance(so_far, dict) else {}) | {"error": failure.to_json()})
        steps.overrule(connection, place, status=end.status, error=failure, output=output)
        if failure.code is Code.NOT_TRIED:
            dry_runs.add_not_tried(connection, run.id, end.call.step, failure.message)
        if failure.code not in LEFT_UNDONE and (end.status is StepStatus.SKIPPED or end.error_in_output):
            warnings.add(connection, place, [(WarningCode.STEP_FAILED, f"{failure.code}: {failure.message}")])
