"""What holds between a run and the one that resumes or undoes it, whether a person or a `flow` step does that."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from surefoot.exceptions import RefusedError
from surefoot.flow.callbacks import Callback, find_callbacks
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.outline import Definition
from surefoot.flow.plan import RunStatus
from surefoot.flow.redo_rule import Work, outdated
from surefoot.flow.undoing import UndoStatus
from surefoot.store import child_runs, flows, lineages, runs, undos, waits
from surefoot.store.exports import manifests
from surefoot.store.runs import Run
from surefoot.store.step_ids import StepIds

_Wait = tuple[str, tuple[str, ...]]  # a callback, and the identities of the iterations that it is in


def is_done(connection: Connection, run: Run) -> bool:
    """Whether a resume would have nothing to do."""
    is_flawless = run.status == RunStatus.COMPLETED and not child_runs.has_failed_step(connection, run.id)
    return is_flawless and not undos.of_run(connection, run)


def follow_renames(connection: Connection, previous: Run, loaded: LoadedFlow) -> None:
    """Records the renames. A write is identified by its step and loops, so any other change could repeat it."""
    then, ids = flows.get_definition(connection, previous.definition), StepIds.of(connection, previous.lineage)
    ids.follow(then, definition := Definition(loaded.document.data))
    if reused := ids.reused_id(definition):
        raise RefusedError(f"The id {reused} was that of a step which has been renamed. Give the new step another")
    vertices = loaded.graph.inside(None)
    now = {ids.first_path(one.id for one in (*vertex.loops, vertex)): vertex for vertex in vertices}
    known = set(map(ids.first_path, then.steps_by_path))
    written = manifests.written_paths(connection, previous.lineage)
    gone = sorted(path for path in written if ids.first_path(path) not in now)
    added = [vertex.id for path, vertex in now.items() if vertex.step.is_write and path not in known]
    if gone and added:
        raise RefusedError(
            f"The step {'/'.join(gone[0])} has sent a write and is no longer there, and {added[0]} is new, so resuming "
            "could send the write again. If it was renamed or moved, undo that for now, or give a renamed step "
            "`renamed_from`. If not, keep the old step with `disabled: true`"
        )
    ids.save(connection, previous.lineage)


def retire_undone(connection: Connection, previous: Run, loaded: LoadedFlow) -> None:
    """Gives new keys to the steps that a resume must do again."""
    found = [one for one in undos.of_run(connection, previous) if one.has_effect]
    if not found:
        return
    ids, definition = StepIds.of(connection, previous.lineage), Definition(loaded.document.data)
    standing = list(lineages.standing_work(connection, previous.lineage))
    done = {Work(one.work, ids.id_in(definition, one.place.step), one.items) for one in standing}
    undone = {one.work for one in found if not one.child}
    changed, in_doubt = {one.work for one in found if one.child}, {one.work for one in standing if one.is_in_doubt}
    callbacks, renewed = find_callbacks(loaded.graph), set[_Wait]()
    while True:  # a callback that waits anew outdates its readers, which may have sent the address of another
        stale = outdated(loaded.graph, done, undone, changed)
        sent_again = (work for work in done if (work in stale or work.key in changed) and work.key not in in_doubt)
        if not (more := _waits_behind(sent_again, callbacks) - renewed):
            break
        renewed |= more
        changed |= {work.key for work in done if (work.step, work.items) in more}
    # A loop or a path keeps its key, and so its memory of the writes in it that stand. Doubt is never forgotten.
    containers = {vertex.id for vertex in loaded.graph.vertices.values() if vertex.step.inner_steps()}
    retired = {work.key for work in stale if work.step not in containers or work.key in undone}
    retired = (retired - in_doubt) | _keeping_address(done, callbacks, renewed)
    for step, within in renewed:
        waits.renew_address(connection, waits.id_of(previous.lineage, ids.first(step), within[-1] if within else ""))
    touched = retired | {one.work for one in found}
    items = (item for work in done if work in stale or work.key in touched for item in work.items)
    lineages.retire(connection, previous.lineage, retired, items)


def _waits_behind(sent: Iterable[Work], callbacks: Sequence[Callback]) -> set[_Wait]:
    """The waits whose addresses this work has sent."""
    return {_wait_for(work, one) for work in sent for one in callbacks if work.step in one.senders}


def _keeping_address(done: Iterable[Work], callbacks: Sequence[Callback], renewed: set[_Wait]) -> set[str]:
    """The `set` steps that must take a new address. That alone outdates none of their readers."""
    return {
        work.key for work in done for one in callbacks if work.step in one.keepers and _wait_for(work, one) in renewed
    }


def _wait_for(work: Work, callback: Callback) -> _Wait:
    return callback.vertex.id, work.items[: len(callback.vertex.loops)]


def open_undo(connection: Connection, run: Run, maker: Run, loaded: LoadedFlow, *, tries_again: bool) -> int:
    """Records the follow-up run that undoes an ended run with the flow `loaded`. Returns how many undos are due."""
    ids = StepIds.of(connection, run.lineage)
    ids.follow(flows.get_definition(connection, run.definition), newest := Definition(loaded.document.data))
    ids.save(connection, run.lineage)
    deadline = time.time() + loaded.flow.undo_timeout
    runs.create(connection, replace(maker, lineage=run.lineage, deadline=deadline, is_undoing=True), {})
    undos.declare(connection, maker, loaded.graph.undoable)
    left = {one.work: one.step for one in undos.of_run(connection, run) if one.status is not UndoStatus.SUCCEEDED}
    due = undos.list_due(connection, run, maker, newest=newest if tries_again else None)
    if lost := sorted(left[work] for work in left.keys() - {one.work for one in undos.of_run(connection, run)}):
        raise RefusedError(
            f"The step {lost[0]} of {run.flow} is still to undo, but has lost its `undo`, or was moved or renamed. "
            "Put it back, or give a renamed step `renamed_from`"
        )
    return due
