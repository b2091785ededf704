"""Records a new run, and decides whether a run may be resumed."""

import re
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from surefoot import tracing
from surefoot.exceptions import BadInputError, RefusedError
from surefoot.flow import limits, values
from surefoot.flow.errors import OVERDUE_RUN, Code
from surefoot.flow.loading import LoadedFlow, with_connections
from surefoot.flow.plan import RunStatus, TriggerKind
from surefoot.flow.undoing import is_undo_id
from surefoot.flow.write_protocol import Abilities, Action, next_action
from surefoot.protocol import BACKSTOP_SECONDS
from surefoot.starter import settling
from surefoot.starter.settling import Doubt, Settlement
from surefoot.store import audit, child_runs, endings, flows, runs, successors, undos
from surefoot.store.exports import renames
from surefoot.store.runs import Run


@dataclass(frozen=True)
class NewRun:
    id: str
    loaded: LoadedFlow
    input: bytes
    task_queue: str
    is_stored: bool  # the flow was given by name, and not as a file or a value
    is_dry: bool = False
    trigger: TriggerKind = TriggerKind.MANUAL
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    trace_parent: str | None = field(default_factory=tracing.current)  # a transaction's thread would not know it


def new_run_id(wanted: str | None = None) -> str:
    if wanted is None:
        return runs.new_id()
    if not re.fullmatch(r"\w[\w.:@+=-]{0,127}", wanted, re.ASCII):
        raise BadInputError(f"`{wanted}` cannot be a run id. Use up to 128 letters, digits and _ . : @ + = -")
    return wanted


def encode_input(loaded: LoadedFlow, given: Mapping[str, Any]) -> bytes:
    if not isinstance(given, Mapping):
        raise BadInputError(f"The input must be a mapping of names to values, not {values.kind_of(given)}")
    try:
        data = values.dump(loaded.complete_input(values.from_python(dict(given))))
    except ValueError as error:
        raise BadInputError(f"The input is not JSON: {error}") from None
    if len(data) > limits.INPUT_BYTES:
        raise BadInputError(f"The input is larger than the limit of {limits.INPUT_BYTES // limits.MB} MB")
    return data


def is_taken(connection: Connection, run_id: str, *, is_dry: bool) -> bool:
    """Whoever asks for a real run must not be handed the report of a dry one, nor the other way round."""
    if (run := runs.get(connection, run_id)) and run.is_dry != is_dry:
        raise RefusedError(f"The id {run_id} is that of a {'dry' if run.is_dry else 'real'} run. Choose another")
    return run is not None


def admit(connection: Connection, new: NewRun, resumes: Run | None = None) -> Run | None:
    """Returns None when the id is taken."""
    if is_taken(connection, new.id, is_dry=new.is_dry):
        return None
    flow, document = new.loaded.flow, new.loaded.document
    if not (new.is_stored or new.is_dry):
        flows.save_newest(connection, flow.name, document.data)
        flows.save_files(connection, new.loaded)
    state = flows.get(connection, flow.name)
    key, now = new.key, time.time()
    run = Run(
        id=new.id,
        key=key,
        lineage=resumes.lineage if resumes else key,
        resumed_from=resumes.id if resumes else None,
        flow=flow.name,
        definition=flows.save_definition(connection, with_connections(document.data, new.loaded.shared_connections)),
        file=document.file and str(Path(document.file).absolute()),
        trigger=TriggerKind.DRY_RUN if new.is_dry else new.trigger,
        task_queue=new.task_queue,
        started_at=now,
        deadline=now + flow.timeout,
        epoch=state.epoch if state else "",
        trace_parent=new.trace_parent,
    )
    if not new.is_dry:
        renames.carry_state_over(connection, new.loaded.graph, run.definition)
    trigger = runs.get_value(connection, resumes.id, "trigger") if resumes else b"{}"
    if not runs.create(connection, run, {"input": new.input, "trigger": trigger}):
        return None
    if not resumes and new.trigger is TriggerKind.MANUAL:
        audit.note(connection, "run.start", run.id, flow=run.flow, dry_run=new.is_dry or None)
    return run


def admit_successor(connection: Connection, new: NewRun, run_id: str, settlement: Settlement) -> Run:
    runs.lock(connection, run_id)
    previous = require_resumable(connection, run_id, settlement)
    successors.follow_renames(connection, previous, new.loaded)
    if (run := admit(connection, new, previous)) is None:
        raise RefusedError(f"The run {run_id} has just been resumed by someone else")
    settling.record(connection, decided := _decide(connection, previous, settlement))
    audit.note(connection, "run.resume", run_id, flow=run.flow, new_run=run.id, **settling.counted(decided))
    undos.declare(connection, run, new.loaded.graph.undoable)
    undos.hand_over(connection, previous)
    successors.retire_undone(connection, previous, new.loaded)
    return run


def require_resumable(connection: Connection, run_id: str, settlement: Settlement) -> Run:
    run = runs.require(connection, run_id)
    if run.is_dry:
        raise RefusedError(f"{run_id} is a dry run, which cannot be resumed. Run the flow again")
    if run.follow_up:
        raise RefusedError(f"{run_id} is a part of the run {run.parent}, and cannot be resumed by itself")
    if callers := child_runs.callers(connection, run):
        first = callers[-1].parent or callers[-1].id
        raise RefusedError(f"{run_id} was started by a step of another run. Resume {first}, which resumes it")
    if run.is_running:
        raise RefusedError(
            f"The run {run_id} is still running. Join it with `surefoot run FLOW --run-id ID`, or cancel it"
        )
    if children := child_runs.running_children(connection, run_id):  # their writes are not settled yet
        raise RefusedError(f"The run {children[0]}, which {run_id} started, is still ending. Try again when it has")
    if successor := runs.successor(connection, run_id):
        raise RefusedError(f"The run {run_id} has already been resumed, as {successor}. A run is resumed once")
    if run.status == RunStatus.COMPLETED and not child_runs.has_failed_step(connection, run_id):
        raise RefusedError(f"The run {run_id} completed and no step failed, so there is nothing to resume")
    if undos.under_way(connection, run):
        raise RefusedError(f"The run {run_id} is being undone. Wait for that with `surefoot runs undo {run_id}`")
    if run.error and run.error.code is Code.RESTORED and settlement.of_the_rest is not False:
        raise RefusedError(
            f"The run {run_id} may have gone on after the backup, and a resume would send those writes again. If the "
            f"other end lacks them, use `surefoot runs resume {run_id} --resend`, with --settle STEP=done for a write "
            "of unknown outcome that did arrive"
        )
    _decide(connection, run, settlement)
    return run


def needs_decision(doubt: Doubt) -> bool:
    """Whether a person must decide on it before the run can be resumed."""
    return _is_stuck(doubt, Abilities(is_same_request=True, can_look_up=True))


def _decide(connection: Connection, run: Run, settlement: Settlement) -> list[tuple[Doubt, bool]]:
    """Raises unless the settlement leaves nothing that only a person can decide."""
    doubts = settling.doubts_of(connection, run)
    decided = settlement.named_among(doubts)
    named = {doubt.name for doubt, _ in decided}
    left = [doubt for doubt in doubts if needs_decision(doubt) and doubt.name not in named]
    if failed := [doubt.name for doubt in left if doubt.entry is None]:
        raise RefusedError(
            f"These undos have failed: {settling.listed(failed)}. Try them again with `surefoot runs undo {run.id}`. "
            f"Or resume with --settle {failed[0]}=done if the step has been undone, and is to be done again, "
            f"or with --settle {failed[0]}=not-applied if it stands"
        )
    if settlement.of_the_rest is not None:  # a write whose idempotency key is still good is simply sent again
        rest = (one for one in doubts if one.name not in named and _is_stuck(one, Abilities(is_same_request=True)))
        return decided + [(doubt, settlement.of_the_rest) for doubt in rest]
    if left:
        raise RefusedError(
            f"The outcome of these writes is unknown: {settling.listed([doubt.name for doubt in left])}. Check whether "
            "they arrived, then resume with --assume-done if they did, or with --resend if they did not. "
            "--settle STEP=done and --settle STEP=not-applied decide one by one"
        )
    return decided


def _is_stuck(doubt: Doubt, abilities: Abilities) -> bool:
    """Whether such a request could not settle it. A resume never sends an undo."""
    if doubt.entry is None or is_undo_id(doubt.entry.step):
        return True
    return next_action(doubt.entry.stored, abilities, time.time()) is Action.GIVE_UP


def overdue_runs(connection: Connection) -> list[Run]:
    """Runs so far past their limit that no worker will end them, such as a local run whose process was killed."""
    return runs.overdue(connection, time.time() - BACKSTOP_SECONDS)


def end_overdue_runs(connection: Connection) -> None:
    for run in overdue_runs(connection):
        endings.end_lost(connection, run, OVERDUE_RUN)
