"""Records what workflow code has decided about a run or a step."""

import time

from sqlalchemy import Connection

from surefoot.activities.names import NameLoader, evaluate_result
from surefoot.activities.services import Services
from surefoot.activities.work import encode, find_run, place_of_call, require_going
from surefoot.flow import values
from surefoot.flow.plan import Plan, RunStatus, StepStatus
from surefoot.logs import get_logger
from surefoot.protocol import ON_FAILURE_SECONDS, RunEnd, RunRef, StepEnd
from surefoot.store import ledger, runs, steps

log = get_logger(__name__)


def begin_run(connection: Connection, services: Services, ref: RunRef) -> Plan:
    run = find_run(connection, ref)
    if run.cancel_requested:
        require_going(run)
    runs.update(connection, run.id, has_begun=True)
    log.info("run began", run=run.id, flow=run.flow)
    return services.flow(connection, run.definition).plan


def begin_on_failure(connection: Connection, services: Services, end: RunEnd) -> None:
    """Closes the run's own steps, so that `on_failure` reads how they ended, and gives it its minute."""
    run = find_run(connection, end.run)
    if run.error is None:
        steps.interrupt_all(connection, run.id)
    runs.update(connection, run.id, error=end.error, deadline=time.time() + ON_FAILURE_SECONDS)


def end_run(connection: Connection, services: Services, end: RunEnd) -> None:
    run = find_run(connection, end.run)
    if not run.is_running:
        return
    if end.status is RunStatus.COMPLETED:
        loaded = services.flow(connection, run.definition)
        names = NameLoader(services, connection, run, loaded.graph).load(
            loaded.graph.output_references, [], time.time()
        )
        runs.save_value(connection, run.id, "output", encode(evaluate_result(loaded.flow.output, names)))
    runs.end(connection, run.id, end.status, end.error)
    log.info("run ended", run=run.id, flow=run.flow, status=end.status.value, error=end.error)


def end_step(connection: Connection, services: Services, end: StepEnd) -> None:
    place = place_of_call(end.call)
    if not find_run(connection, end.call.run).is_running:
        return
    # A step that was skipped, or whose only transaction failed, has no row yet.
    steps.begin(connection, place, None, time.time(), attempt_count=int(end.error is not None))
    row = steps.get(connection, place)
    assert row
    if end.status is StepStatus.CANCELLED:
        steps.interrupt(connection, row)
    elif end.error is None:
        steps.update(connection, place, status=end.status, skipped_for=end.skipped_for)
    else:
        ledger.give_up(connection, row.work)
        output = {} if end.status is StepStatus.SKIPPED else values.load(steps.output_of(connection, place))
        if end.error_in_output:
            output = (output if isinstance(output, dict) else {}) | {"error": end.error}
        steps.overrule(connection, place, status=end.status, error=end.error, output=values.dump(output))
