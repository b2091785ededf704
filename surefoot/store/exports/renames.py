"""Guards a change of a step's id or trace key, under which its claims, errors and backlog are stored."""

from sqlalchemy import Connection, bindparam, exists, false, func, intersect, or_, select, true, union

from surefoot.exceptions import RefusedError
from surefoot.flow.graph import Graph
from surefoot.flow.queueing import RecordStatus
from surefoot.flow.steps import ExportStep, ImportStep, LoopStep, Step
from surefoot.flow.steps.base import QueueingStep
from surefoot.store import cursors, deployments, flows, imported_files
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.exports.manifests import lock_flow
from surefoot.store.tables.of_records import backlog, claims, errors, manifest_entries, manifests
from surefoot.store.tables.of_runs import runs
from surefoot.store.tables.of_sync import rechecks, synced, watermarks

_CLAIMED = (
    select(claims.c.step, manifests.c.step, runs.c.definition, true())
    .outerjoin(errors, errors.c.id == claims.c.error_id)
    .join(manifests, manifests.c.id == func.coalesce(errors.c.manifest, claims.c.manifest))
    .join(runs, runs.c.id == manifests.c.run_id)
    .where(claims.c.flow == bindparam("flow"))
)
_BACKLOG = select(backlog.c.step, backlog.c.manifest).where(backlog.c.flow == bindparam("flow")).distinct().subquery()
_DEFERRED = (
    select(_BACKLOG.c.step, manifests.c.step, runs.c.definition, false())
    .join(manifests, manifests.c.id == _BACKLOG.c.manifest)
    .join(runs, runs.c.id == manifests.c.run_id)
)
_UNSETTLED = union(_CLAIMED, _DEFERRED)
_OF_A_STEP = (claims, errors, backlog, synced, watermarks, rechecks)
_SETTLE_FIRST = "or first settle them: see `surefoot errors list`"


def carry_state_over(connection: Connection, graph: Graph, definition: str) -> None:
    """Moves stored state to renamed steps. Raises RefusedError if this definition could repeat an unsettled send."""
    steps = {vertex.id: vertex.step for vertex in graph.vertices.values()}
    for step_id, step in steps.items():
        if step.renamed_from and _queues(step):
            _move(connection, graph.flow.name, step.renamed_from, step_id)
        if step.renamed_from and isinstance(step, ImportStep) and step.renamed_from not in steps:
            cursors.rename(connection, graph.flow.name, step.renamed_from, step_id)
            imported_files.rename(connection, graph.flow.name, step.renamed_from, step_id)
    if any(step.is_write for step in steps.values()):
        for step_id, earlier_id, digest, is_claimed in connection.execute(_UNSETTLED, {"flow": graph.flow.name}).all():
            if (digest, earlier_id) != (definition, step_id) and (is_claimed or not _queues(steps.get(step_id))):
                _refuse_unsafe_change(connection, steps, step_id, earlier_id, digest)


def _queues(step: Step | None) -> bool:
    return isinstance(step, ExportStep) or (isinstance(step, LoopStep) and step.queues)


def _refuse_unsafe_change(
    connection: Connection, steps: dict[str, Step], step_id: str, earlier_id: str, digest: str
) -> None:
    then, step = flows.get_definition(connection, digest).steps, steps.get(step_id)
    in_doubt = f"The step {step_id} has records that are being sent, are deferred, or have an unknown outcome"
    if step is None:
        successors = (other for other, one in steps.items() if one.is_write or _queues(one))
        if new := next((other for other in successors if other not in then or other == earlier_id), None):
            raise RefusedError(
                f"{in_doubt}. It is no longer in the flow, and {new} could send them again. If it was renamed, add "
                f"`renamed_from: {step_id}` to the step. If not, keep it with `disabled: true`, {_SETTLE_FIRST}"
            )
    elif not (_queues(step) and isinstance(step, QueueingStep)):
        raise RefusedError(f"{in_doubt}. It no longer queues, and would send them again. Undo that, {_SETTLE_FIRST}")
    elif step.trace_key != then[earlier_id].trace_key:
        raise RefusedError(f"{in_doubt}. With another `trace_key` it would send them again. Undo that, {_SETTLE_FIRST}")


def _move(connection: Connection, flow: str, old: str, new: str) -> None:
    lock_flow(connection, flow)
    is_old = {table: (table.c.flow == flow) & (table.c.step == old) for table in _OF_A_STEP}
    if not connection.scalar(select(or_(*(exists().where(condition) for condition in is_old.values())))):
        return
    deployed = deployments.current(connection, flow)
    if deployed and old in flows.get_definition(connection, deployed.definition).steps:
        raise RefusedError(
            f"The deployed version of {flow} still has the step {old}. Deploy its renaming to {new} first"
        )
    running = select(runs.c.id).where(runs.c.flow == flow, runs.c.ended_at.is_(None))
    sending = select(manifests.c.run_id).where(manifests.c.run_id.in_(running), manifests.c.step == old)
    if run_id := connection.scalar(sending.where(manifests.c.is_open).limit(1)):
        raise RefusedError(
            f"The run {run_id} is still at the step {old}. Let it end, or cancel it, before renaming that"
        )
    for table, key in ((claims, "identity"), (backlog, "subject"), (synced, "identity")):
        keys = (select(table.c[key]).filter_by(flow=flow, step=step) for step in (old, new))
        if connection.execute(intersect(*keys).limit(1)).first():
            raise RefusedError(
                f"A record is waiting at both {old} and {new}. Settle it before renaming one to the other"
                if table is not synced
                else f"Both {old} and {new} have sent the same record, so one cannot be renamed to the other"
            )
    # The step may have run under its new id before `renamed_from` was added.
    is_sent = (manifests.c.flow == flow, manifests.c.step == new, manifest_entries.c.status == RecordStatus.SENT)
    sent = select(manifest_entries.c.subject).join(manifests, manifests.c.id == manifest_entries.c.manifest)
    both = intersect(sent.where(*is_sent), select(errors.c.subject).where(is_old[errors]))
    outdated = errors.update().where(is_old[errors], IsAmongKeys(errors.c.subject))
    with_keys(connection, outdated.values(superseded=True, next_retry_at=None), connection.scalars(both))
    for table in (watermarks, rechecks):  # those of the new id would not cover the records that it now takes over
        connection.execute(table.delete().filter_by(flow=flow, step=new))
    for table, condition in is_old.items():
        connection.execute(table.update().where(condition).values(step=new))
