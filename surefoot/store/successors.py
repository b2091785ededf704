"""What holds between a run and the one that resumes it, whether a person or a `flow` step does that."""

from sqlalchemy import Connection

from surefoot.exceptions import RefusedError
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.outline import Definition
from surefoot.flow.plan import RunStatus
from surefoot.store import child_runs, flows
from surefoot.store.exports import manifests
from surefoot.store.runs import Run
from surefoot.store.step_ids import StepIds


def is_done(connection: Connection, run: Run) -> bool:
    """Whether a resume would have nothing to do."""
    return run.status == RunStatus.COMPLETED and not child_runs.has_failed_step(connection, run.id)


def follow_renames(connection: Connection, previous: Run, loaded: LoadedFlow) -> None:
    """Records the renames. A write is identified by its step and loops, so any other change could repeat it."""
    then, ids = flows.get_definition(connection, previous.definition), StepIds.of(connection, previous.lineage)
    ids.follow(then, definition := Definition(loaded.document.data))
    if reused := ids.reused_id(definition):
        raise RefusedError(f"The id {reused} was that of a step which has been renamed. Give the new step another")
    vertices = loaded.graph.vertices.values()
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
