"""Decides whether a step that has `when` runs."""

from dataclasses import replace

from sqlalchemy import Connection

from surefoot.activities.runtime.context import StepContext, require_running
from surefoot.activities.runtime.services import Services
from surefoot.activities.runtime.untried import UnknownResults
from surefoot.flow.expressions import is_true
from surefoot.flow.plan import StepStatus
from surefoot.flow.steps import Step
from surefoot.flow.steps.waiting import ApprovalStep
from surefoot.protocol import StepCall
from surefoot.store import ledger, steps
from surefoot.store.exports import manifests
from surefoot.store.places import Place, place_of
from surefoot.store.steps import StepRow


def check_condition(connection: Connection, services: Services, call: StepCall) -> bool:
    context: StepContext[Step] = StepContext(services, connection, call)
    require_running(context.run, in_on_failure=context.vertex.in_on_failure)
    if _has_held_before(context):
        return True
    references = [reference for reference in context.vertex.references if reference.part.path == ("when",)]
    if context.run.is_dry:
        reader = replace(context.vertex, references=references)
        UnknownResults(connection, context.loader, context.loaded.graph).refuse_reader(reader, call.scope)
    context.names = context.loader.load(references, call.scope, context.now)
    with context.noting_nulls():
        holds = is_true(context.evaluate(context.step.when))
    context.save_warnings(connection)
    return holds


def _has_held_before(context: StepContext[Step]) -> bool:
    """To skip the step now would drop its queued records, hide what it has done, or get round a rejection."""
    if row := steps.get(context.connection, context.place):  # it began, or was skipped, just before a crash
        return bool(row.status != StepStatus.SKIPPED or row.error)
    if isinstance(context.step, ApprovalStep) and context.in_earlier_runs():
        return True
    if context.run.follow_up_step == context.vertex.id or context.earlier_output() is not None:
        return True
    return any(
        ledger.written_within(context.connection, place) or manifests.has_written_within(context.connection, place)
        for earlier in context.in_earlier_runs()
        for place in _places(context, earlier)
    )


def _places(context: StepContext[Step], earlier: StepRow) -> list[Place]:
    """Where the step was in an earlier run, and the steps in its branches."""
    vertex, scope = context.vertex, place_of(earlier).scope
    own = (one for one in (vertex, *context.loaded.graph.inside(vertex)) if one.loops == vertex.loops)
    return [scope.step(context.loader.id_in(earlier.run_id, one.id)) for one in own]
