"""Admits the follow-up run of `runs undo`."""

import time
from typing import NamedTuple

from sqlalchemy import Connection

from surefoot.exceptions import RefusedError
from surefoot.flow.loading import LoadedFlow, with_connections
from surefoot.flow.plan import RunStatus
from surefoot.flow.undoing import UNDO, is_undo_id
from surefoot.flow.warnings import WarningCode
from surefoot.flow.write_protocol import Abilities, Action, next_action
from surefoot.starter import settling
from surefoot.starter.settling import Doubt, Settlement
from surefoot.store import audit, child_runs, flows, follow_ups, runs, successors, undos, warnings
from surefoot.store.runs import Run


class NewUndo(NamedTuple):
    id: str
    loaded: LoadedFlow
    task_queue: str


def require_undoable(connection: Connection, run_id: str) -> Run:
    run = runs.require(connection, run_id)
    if run.is_dry:
        raise RefusedError(f"{run_id} is a dry run, which has changed nothing")
    if run.follow_up:
        raise RefusedError(f"{run_id} is a part of the run {run.parent}, and cannot be undone by itself")
    if run.is_running:
        raise RefusedError(f"The run {run_id} is still running. Cancel it, which also undoes it")
    if (caller := child_runs.caller_of(connection, run)) and caller.status != RunStatus.COMPLETED:
        raise RefusedError(f"{run_id} is a part of the run {caller.id}. Undo that")
    if run.status == RunStatus.COMPLETED:
        raise RefusedError(f"The run {run_id} completed. Only a run that failed or was cancelled can be undone")
    if successor := runs.successor(connection, run_id):
        raise RefusedError(f"The run {run_id} has been resumed, as {successor}. Its steps are now that run's to undo")
    return run


def admit_undo(connection: Connection, new: NewUndo, run_id: str, settlement: Settlement) -> Run | None:
    """Returns None if nothing is left to undo, or someone else has just begun to."""
    runs.lock(connection, run_id)
    run = require_undoable(connection, run_id)
    if undos.under_way(connection, run):
        return None
    if busy := next((one for one in runs.follow_ups_of(connection, run_id) if one.is_running), None):
        raise RefusedError(f"{busy.id} is still working on the run {run_id}. Try again when it has ended")
    if not new.loaded.plan.undo_timeout:
        raise RefusedError(f"No step of the flow {run.flow} has an `undo`")
    decided = _settle(connection, run, new.loaded, settlement)
    audit.note(connection, "run.undo", run_id, flow=run.flow, **settling.counted(decided))
    definition = with_connections(new.loaded.document.data, new.loaded.shared_connections)
    digest = flows.save_definition(connection, definition)
    maker = follow_ups.new_run(run, new.id, UNDO, definition=digest, task_queue=new.task_queue)
    if successors.open_undo(connection, run, maker, new.loaded, tries_again=True):
        return maker
    runs.withdraw(connection, maker.id)
    undos.warn(connection, run)
    return None


def _settle(connection: Connection, run: Run, loaded: LoadedFlow, settlement: Settlement) -> list[tuple[Doubt, bool]]:
    doubts = settling.doubts_of(connection, run)
    decided = settlement.named_among(doubts)
    named = {doubt.name for doubt, _ in decided}
    rest = [doubt for doubt in doubts if doubt.name not in named and _needs_a_word(doubt, loaded)]
    if settlement.of_the_rest is not None:
        decided += ((doubt, settlement.of_the_rest) for doubt in rest)
    elif rest:
        raise RefusedError(
            f"The outcome of these writes is unknown: {settling.listed([doubt.name for doubt in rest])}. Check whether "
            "they arrived, then add --assume-done if they did, --not-applied if they did not, or --settle for each"
        )
    settling.record(connection, decided)
    if not (queued := undos.unknown_writes(connection, run)):
        warnings.remove(connection, run.id, [WarningCode.OUTCOME_UNKNOWN])
    elif settlement.of_the_rest is None:
        raise RefusedError(
            f"The error queue has writes of unknown outcome from this run: {settling.listed(queued)}. Settle them "
            "there with `surefoot errors`. To leave them there and undo the rest, add --assume-done or --not-applied"
        )
    return decided


def _needs_a_word(doubt: Doubt, loaded: LoadedFlow) -> bool:
    """An undo is tried again if it was refused, or if its idempotency key or `verify` makes that safe."""
    if doubt.entry is None or not is_undo_id(doubt.entry.step):
        return doubt.entry is not None
    vertex = loaded.graph.vertices.get(doubt.entry.step)
    abilities = Abilities(True, getattr(vertex and vertex.step, "can_verify", False), can_look_up=True)
    return next_action(doubt.entry.stored, abilities, time.time()) is Action.GIVE_UP
