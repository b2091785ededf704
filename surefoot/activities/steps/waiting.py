"""`approval` and `callback`. The database holds the answer, and workflow code asks for it when it is signalled."""

import time

from sqlalchemy import Connection

from surefoot.activities.runtime.context import StepContext, encode
from surefoot.activities.runtime.services import Services
from surefoot.flow import limits, values
from surefoot.flow.errors import Code, Failure, StepError
from surefoot.flow.plan import StepStatus
from surefoot.flow.steps.waiting import NOTIFY, ApprovalStep, WaitingStep
from surefoot.flow.times import format_duration
from surefoot.protocol import StepResult, WaitCheck, WaitState
from surefoot.store import steps, waits
from surefoot.store.places import place_of
from surefoot.store.waits import Verdict, WaitRow

_NO_DECISION = "Resume the run to ask again, or raise the step's `timeout`."
_NO_CALL = "Check that the other system can reach SUREFOOT_PUBLIC_URL. A resume takes a call that has come since."


def begin_waiting(context: StepContext[WaitingStep]) -> StepResult:
    """The result's branch is `notify`, unless those steps are to be left out."""
    if context.begin() is None:
        wait = context.loader.reserve_wait(context.call.step, context.call.scope)
        waits.update(context.connection, wait.id, workflow_id=None, **context.place._asdict())
        if wait.is_taken and (earlier := context.earlier_output()) is not None:
            context.reuse(earlier)
        else:
            _open(context, wait)
    return StepResult(branch=NOTIFY if _runs_notify(context) else None)


def _open(context: StepContext[WaitingStep], wait: WaitRow) -> None:
    step, message = context.step, None
    context.load_names()
    if isinstance(step, ApprovalStep):
        if len(text := context.evaluate_text(step.message)) > limits.APPROVAL_CHARACTERS:
            too_long = f"`message` is longer than the limit of {limits.APPROVAL_CHARACTERS:,} characters"
            raise StepError(Code.TOO_LARGE, too_long, "Send a summary, and a link to the rest.")
        message = encode(text)
        # A decision holds only for the question that was asked.
        if wait.is_taken or wait.is_expired or wait.verdict == Verdict.REJECTED or wait.message not in (None, message):
            waits.ask_anew(context.connection, wait.id)
    elif not wait.token:
        waits.new_token(context.connection, wait.id)
    times = {"began_at": context.now, "expires_at": context.now + step.timeout}
    waits.update(context.connection, wait.id, message=message, is_expired=False, **times)
    if not context.run.is_dry:
        steps.update(context.connection, context.place, status=StepStatus.WAITING)


def _runs_notify(context: StepContext[WaitingStep]) -> bool:
    """Once an earlier run has its answer, `notify` runs only to be reused, since later steps may read its outputs."""
    wait, earlier = waits.lock_at(context.connection, context.place), context.in_earlier_runs()
    if not (wait and earlier and (wait.verdict or wait.is_taken)):
        return True
    before = steps.in_scope(context.connection, place_of(earlier[-1]).scope)
    rows = (before.get(context.loader.id_in(earlier[-1].run_id, step)) for step in context.step.notify)
    return all(row and not row.error and row.status != StepStatus.CANCELLED for row in rows)


def check_wait(connection: Connection, services: Services, check: WaitCheck) -> WaitState:
    """Ends the step if it has its answer or its time is up. The row's lock orders that with an answer on its way."""
    context: StepContext[WaitingStep] = StepContext(services, connection, check.call)
    row = context.begin()
    if row and row.status == StepStatus.SUCCEEDED:
        return WaitState()
    if context.run.is_dry:
        raise StepError(Code.NOT_TRIED, "A dry run waits for nobody")
    services.before_wait(connection, check.call, context.place)
    wait = waits.lock_at(connection, context.place)
    assert wait
    if wait.verdict and not wait.is_expired and wait.answered_at <= wait.expires_at:
        return _take_answer(context, wait)
    if not (check.is_due or wait.is_expired) and (seconds := wait.expires_at - time.time()) > 0:
        waits.update(connection, wait.id, workflow_id=check.workflow_id)
        return WaitState(seconds)
    waits.update(connection, wait.id, is_expired=True, workflow_id=None)
    missing, hint = ("Nobody decided", _NO_DECISION) if wait.type == "approval" else ("No call came", _NO_CALL)
    failure = Failure(
        Code.TIMEOUT, f"{missing} within {format_duration(context.step.timeout)}", hint, is_unanswered=True
    )
    return WaitState(error=failure.to_payload())


def _take_answer(context: StepContext[WaitingStep], wait: WaitRow) -> WaitState:
    output = waits.answer_of(context.connection, wait.id)
    if wait.verdict != Verdict.REJECTED:
        waits.update(context.connection, wait.id, is_taken=True)
        steps.update(context.connection, context.place, status=StepStatus.SUCCEEDED, output=output)
        return WaitState()
    steps.update(context.connection, context.place, output=output)
    decision = values.load(output)
    message = ": ".join(filter(None, [f"Rejected by {decision['by']}", decision["comment"]]))
    context.load_secrets()  # to mask them
    return WaitState(error=context.failure_of(StepError(Code.REJECTED, message, "A resume asks again.")).to_payload())
