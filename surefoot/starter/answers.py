"""Stores the first decision on an approval, and the first call to a callback."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from surefoot.exceptions import NotFoundError, RefusedError
from surefoot.flow import values
from surefoot.flow.errors import suggest
from surefoot.flow.plan import StepStatus
from surefoot.flow.times import format_time
from surefoot.flow.values import Json
from surefoot.store import audit, child_runs, files, flows, runs, sealing, steps, waits
from surefoot.store.places import place_of
from surefoot.store.waits import Verdict, WaitRow

_MAX_NAMED = 20


def decide(connection: Connection, run_id: str, step: str, verdict: Verdict, by: str, comment: str) -> str:
    """Returns the wait's id. The locks order this with other decisions, the timeout and the run's end."""
    found = _find_approval(connection, run_id, step)
    runs.lock(connection, found.run_id)
    if (wait := waits.lock_at(connection, place_of(found))) is None:
        raise RefusedError(f"The run {run_id} has been resumed. `surefoot runs waiting` shows what waits now")
    if reason := why_closed(connection, wait):
        raise RefusedError(reason)
    waits.answer(connection, wait, verdict, {"by": by, "comment": comment, "at": format_time(time.time())})
    action = "run.approve" if verdict is Verdict.APPROVED else "run.reject"
    audit.note(connection, action, run_id, flow=runs.require(connection, run_id).flow, by=by, step=step)
    return str(wait.id)


def why_closed(connection: Connection, wait: WaitRow) -> str | None:
    """Why a wait that has begun takes no answer, or None if it is open."""
    place, run = place_of(wait), runs.require(connection, wait.run_id)
    if wait.verdict == Verdict.CALLED:
        return f"{place.name} has been called"
    if wait.verdict:
        decision = values.load(waits.answer_of(connection, wait.id))
        return f"{place.name} was already {wait.verdict} by {decision['by']}, at {decision['at']}"
    if run.is_dry:
        return f"{run.id} is a dry run, which waits for nobody"
    if wait.is_expired or time.time() >= wait.expires_at:
        return f"The time to decide on {place.name} ran out at {format_time(wait.expires_at)}"
    if not run.is_running:
        return f"The run {run.id} has already ended, as {run.status}"
    row = steps.get(connection, place)
    return None if row and row.status == StepStatus.WAITING else f"{place.name} no longer waits"


def _find_approval(connection: Connection, run_id: str, step: str) -> WaitRow:
    """`step` is a place such as `each[3]/ask` or `call/ask`. Its id alone is enough while only one iteration waits."""
    run, (*around, step_id) = runs.require(connection, run_id), step.split("/")
    if call := next((depth for depth, name in enumerate(around, 1) if "[" not in name), 0):  # a `flow` step
        place = "/".join(around[:call])
        if (child := child_runs.started_by(connection, run.id, place)) is None:
            raise RefusedError(f"No step {place} of the run {run_id} has started a flow")
        return _find_approval(connection, child.id, "/".join([*around[call:], step_id]))
    entries = flows.get_definition(connection, run.definition).steps.values()
    if step_id not in (approvals := [entry.id for entry in entries if entry.type == "approval"]):
        raise NotFoundError(f"The run {run_id} has no approval `{step}`. {suggest(step_id, approvals)}")
    parts = waits.runs_within(connection, run.id, with_children=False)
    begun = [one for one in waits.of_step(connection, parts, step_id) if step in (step_id, place_of(one).name)]
    if not begun:
        state = "has not begun to wait" if run.is_running else f"does not wait, since the run has ended as {run.status}"
        raise RefusedError(f"{step} {state}. `surefoot runs waiting` shows what waits now")
    still_open = [one for one in begun if not one.verdict and why_closed(connection, one) is None]
    if len(still_open) > 1:
        names = ", ".join(place_of(one).name for one in still_open[:_MAX_NAMED])
        raise RefusedError(f"{step} waits in {len(still_open)} iterations. Name one, such as {names}")
    return (still_open or begun)[-1]


def find_callback(connection: Connection, token: str, *, lock: bool = False) -> WaitRow:
    if (wait := waits.with_token(connection, token, lock=lock)) is None:
        raise NotFoundError("No callback has this address")
    return wait


def take_call(connection: Connection, token: str, call: Json, file_ids: Sequence[str]) -> bool:
    """Returns False for a repeat. A call is kept whatever the state of its run, which may yet be resumed."""
    wait = find_callback(connection, token, lock=True)
    if wait.verdict:
        return False
    sealing.watch_for([token])  # the call may repeat its address
    files.adopt(connection, file_ids, wait.lineage)
    waits.answer(connection, wait, Verdict.CALLED, call)
    return True
