"""`flow`: records the child's run before its workflow starts, and takes over its result afterwards."""

import time
import uuid
from dataclasses import replace

from sqlalchemy import Connection

from surefoot import tracing
from surefoot.activities.runtime.context import StepContext, encode, find_run
from surefoot.activities.runtime.services import Services
from surefoot.exceptions import BadInputError, RefusedError
from surefoot.flow import limits, values
from surefoot.flow.child_flows import TOO_DEEP, describe_cycle, unknown_inputs
from surefoot.flow.errors import Code, Failure, Outcome, StepError, suggest
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.outline import Definition
from surefoot.flow.plan import RunStatus, StepStatus, TriggerKind
from surefoot.flow.steps.child_flow import FlowStep
from surefoot.flow.warnings import WarningCode
from surefoot.logs import get_logger
from surefoot.protocol import OVERDUE_SECONDS, ChildEnd, ChildStart, RunRef, StepCall
from surefoot.store import (
    child_runs,
    connections,
    deployments,
    dry_runs,
    endings,
    flows,
    ledger,
    lineages,
    runs,
    steps,
    successors,
    undos,
    warnings,
)
from surefoot.store.child_runs import Link
from surefoot.store.exports import manifests, renames
from surefoot.store.runs import Run

log = get_logger(__name__)
_Context = StepContext[FlowStep]


def begin_child(connection: Connection, services: Services, call: StepCall) -> ChildStart:
    context: _Context = StepContext(services, connection, call)
    # A repeat finds the child before anything can refuse, since that child must get its workflow.
    with context.span():
        child = child_runs.started_at(connection, context.place) or _begin(context)
    if child is None:
        return ChildStart()
    return ChildStart(RunRef(child.id, child.key, child.trigger, call, child.flow), child.flow)


def _begin(context: _Context) -> Run | None:
    """Returns None if the step takes the output of a child that has completed before."""
    if context.begin():
        return None
    connection = context.connection
    link = child_runs.get(connection, context.key)
    previous = runs.require(connection, link.child) if link else None
    context.now = link.work_time if link else context.now
    context.load_names()
    with context.noting_nulls():
        given = context.evaluate(context.step.input)
    if not isinstance(given, dict):
        raise StepError(Code.EXPRESSION_ERROR, f"`input` must be a mapping, not {values.kind_of(given)}")
    stated = values.digest(values.dump(given, sort_keys=True).decode())
    is_same = previous is not None and values.load(runs.get_value(connection, previous.id, "given")) == stated
    if previous and is_same and successors.is_done(connection, previous):
        context.reuse(runs.get_value(connection, previous.id, "output"))
        _pass_on_warnings(context, previous)
        return None
    if previous and not is_same and manifests.written_paths(connection, previous.lineage):
        message = f"The input has changed since the run {previous.id} of {previous.flow}, whose writes are not repeated"
        warnings.add(connection, context.place, [(WarningCode.INPUT_CHANGED, message)])
    try:
        child = _admit(context, given, previous)
    except RefusedError as refusal:
        raise StepError(Code.CONFIG_ERROR, f"{context.step.flow}: {refusal}") from None
    runs.save_value(connection, child.id, "given", values.dump(stated))
    if generation := _first_generation(context, child):
        runs.save_value(connection, child.id, "generation", values.dump(generation))
    link = Link(context.key, context.lineage, *context.place, child.id, child.lineage, context.now)
    child_runs.save(connection, link)
    context.save_warnings(connection)
    log.info("child run recorded", run=context.run.id, step=context.place.name, child=child.id, flow=child.flow)
    return child


def _first_generation(context: _Context, child: Run) -> int:
    """A child that starts afresh after an undo must not use the idempotency keys of the one before.

    That one had at most one generation for each earlier try of the parent.
    """
    connection = context.connection
    if child.resumed_from:
        return values.load(runs.get_value(connection, child.resumed_from, "generation")) or 0
    inherited = context.loader.first_generation
    is_afresh = context.generation > inherited
    return inherited + lineages.count_tries(connection, context.run.lineage) - 1 if is_afresh else inherited


def _admit(context: _Context, given: dict[str, values.Json], previous: Run | None) -> Run:
    connection, parent = context.connection, context.run
    digest = save_flow_of(connection, context.step, context.loaded)
    loaded = context.services.flow(connection, digest)
    name = loaded.flow.name
    _refuse_nesting(context, name)
    if previous:
        previous = _to_resume(connection, previous, loaded)
    state = flows.get(connection, name)
    if not (state or parent.is_dry):
        state = flows.save_newest(connection, name, _definition(connection, context.step, context.loaded).data)
    renames.carry_state_over(connection, loaded.graph, digest)
    key, now, subject = uuid.uuid4().hex, time.time(), context.loader.subject
    run = Run(
        id=runs.new_id(),
        key=key,
        lineage=previous.lineage if previous else key,
        resumed_from=previous.id if previous else None,
        flow=name,
        definition=digest,
        file=context.step.flow if context.step.names_file else None,
        trigger=TriggerKind.DRY_RUN if parent.is_dry else TriggerKind.FLOW,
        task_queue=parent.task_queue,
        started_at=now,
        deadline=max(parent.deadline, now + loaded.flow.timeout),  # until a worker begins it
        epoch=state.epoch if state else "",
        is_promised=True,
        caller=parent.id,
        caller_step=context.place.name,
        family=subject.file_lineage,
        trace_parent=tracing.current(),
    )
    if not runs.create(connection, run, {"input": _complete_input(loaded, given), "trigger": b"{}"}):
        raise RefusedError("Its run has just been resumed by someone else")
    return run


def save_flow_of(connection: Connection, step: FlowStep, parent: LoadedFlow) -> str:
    """Stores the definition that the step would run now, and returns its digest."""
    definition = _definition(connection, step, parent)
    return flows.save_definition(connection, connections.copy_into(connection, definition, definition.used_connections))


def _definition(connection: Connection, step: FlowStep, parent: LoadedFlow) -> Definition:
    name = step.flow
    if step.names_file:
        if name not in parent.flow.flow_files:
            raise StepError(Code.CONFIG_ERROR, f"The file {name} did not come with the flow")
        return Definition(parent.flow.flow_files[name])
    if (deployment := deployments.current(connection, name)) is None:
        raise StepError(Code.CONFIG_ERROR, f"No flow {name} is deployed", "Deploy it, then resume the run.")
    return flows.get_definition(connection, deployment.definition)


def _refuse_nesting(context: _Context, name: str) -> None:
    """`check` cannot know what will be deployed later."""
    callers = [context.run, *child_runs.callers(context.connection, context.run)]
    if name in (chain := tuple(run.flow for run in reversed(callers))):
        raise RefusedError(describe_cycle(name, chain))
    if len(chain) > limits.FLOW_NESTING:
        raise RefusedError(TOO_DEEP)


def _to_resume(connection: Connection, previous: Run, loaded: LoadedFlow) -> Run | None:
    if previous.is_running or undos.under_way(connection, previous):
        raise RefusedError(f"Its run {previous.id} is still running")
    if previous.flow == loaded.flow.name:
        if failed := next(undos.failed(connection, previous), None):
            raise RefusedError(f"{failed[0]} has failed. Try it again with `surefoot runs undo {previous.id}`")
        successors.follow_renames(connection, previous, loaded)
        undos.hand_over(connection, previous)
        successors.retire_undone(connection, previous, loaded)
        return previous
    if manifests.written_paths(connection, previous.lineage):
        raise RefusedError(f"The step has run {previous.flow}, which sent a write that this flow could send again")
    return None


def _complete_input(loaded: LoadedFlow, given: dict[str, values.Json]) -> bytes:
    flow = loaded.flow
    if unknown := unknown_inputs(loaded, given):
        raise RefusedError(f"It has no input `{unknown[0]}`. {suggest(unknown[0], flow.inputs)}")
    try:
        return encode(loaded.complete_input(given))
    except BadInputError as error:
        raise RefusedError(str(error)) from None


def end_child(connection: Connection, services: Services, call: StepCall) -> ChildEnd:
    context: _Context = StepContext(services, connection, call)
    child = child_runs.started_at(connection, context.place)
    assert child
    if child.is_running:
        endings.end_lost(connection, child, Failure.lost_run("Temporal closed the run before it could end"))
        child = runs.require(connection, child.id)
    _pass_on_warnings(context, child)
    if child.status == RunStatus.COMPLETED:
        output = runs.get_value(connection, child.id, "output")
        if steps.update(connection, context.place, status=StepStatus.SUCCEEDED, output=output) and child.is_dry:
            dry_runs.pass_on(connection, child.id, context.run.id, call.step)
        return ChildEnd(is_flawless=successors.is_done(connection, child))
    if child.is_dry:
        dry_runs.pass_on(connection, child.id, context.run.id, call.step)
    was_cancelled = child.status == RunStatus.CANCELLED
    if was_cancelled and context.run.cancel_requested:
        return ChildEnd(was_cancelled=True)
    return ChildEnd(_failure_of(connection, child).to_payload(), was_cancelled)


def _failure_of(connection: Connection, child: Run) -> Failure:
    failure = child.error or Failure(Code.CANCELLED, f"The run {child.id} of {child.flow} was cancelled")
    where = f" at the step {failure.step}" if failure.step else ""
    hint = f"The run {child.id} of {child.flow} failed{where}. {failure.hint}" if child.error else failure.hint
    is_unknown = any(entry.error_id is None for entry in ledger.in_doubt(connection, child.lineage))
    outcome = Outcome.UNKNOWN if is_unknown else failure.outcome
    return replace(failure, hint=hint, outcome=outcome, step=None, is_missing_value=False)


def _pass_on_warnings(context: _Context, child: Run) -> None:
    found = (
        (WarningCode(one.code), f"In {child.flow} (run {child.id}), {one.first.name or 'output'}: {one.message}")
        for one in warnings.of_run(context.connection, child.id)
    )
    warnings.add(context.connection, context.place, found)


def running_children(connection: Connection, services: Services, ref: RunRef) -> list[str]:
    """Asks them to stop. The parent is not overdue while it waits for them, and each has a limit of its own."""
    run = find_run(connection, ref)
    endings.cancel_children(connection, run.id)
    children = child_runs.running_children(connection, run.id)
    if children and time.time() > run.deadline + OVERDUE_SECONDS / 2:
        runs.begin_limit(connection, run.id, 0)
    return children
