"""A run's undos, in the order in which they are due. Their outcomes are those of their steps and ledger rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, bindparam, or_, select

from surefoot.flow import limits, values
from surefoot.flow.errors import Failure, format_count
from surefoot.flow.outline import Definition
from surefoot.flow.undoing import UNDO, UndoStatus, is_undo_id, most_urgent, status_of, undo_id, undo_work, undone_id
from surefoot.flow.values import Json
from surefoot.flow.warnings import WarningCode
from surefoot.flow.write_protocol import WriteState
from surefoot.store import child_runs, deployments, flows, ledger, lineages, runs, warnings
from surefoot.store.child_runs import Link
from surefoot.store.lineages import Done
from surefoot.store.places import Place, Scope, at, is_at, place_of
from surefoot.store.prepared import execute
from surefoot.store.runs import Run
from surefoot.store.step_ids import StepIds
from surefoot.store.tables import of_runs
from surefoot.store.tables.of_runs import steps, undos

_Row = Row[*tuple[Any, ...]]
_NOT_DUE = -1
_UNDOABLE, _KEPT = "undoable", "kept_for_retry"
_CODES = (WarningCode.UNDO_FAILED, WarningCode.UNDO_PENDING)
_ANY = select(undos.c.turn).where(undos.c.run_id == bindparam("run")).limit(1)


class Undo(NamedTuple):
    place: Place
    work: str
    status: UndoStatus
    error: Failure | None
    has_effect: bool  # it has succeeded, or some of its child's undos have
    is_waived: bool = False
    child: str | None = None

    @property
    def step(self) -> str:
        return undone_id(self.place.step)


def declare(connection: Connection, run: Run, step_ids: Collection[str]) -> None:
    """Notes the steps that have an undo, since whoever ends a lost run may be unable to load its flow."""
    if step_ids:
        runs.replace_value(connection, run.id, _UNDOABLE, values.dump(list(step_ids)))


def keep_for_retry(connection: Connection, run: Run) -> None:
    """Notes that a failed child is not to be undone, so that its end does not warn of that."""
    runs.replace_value(connection, run.id, _KEPT, b"true")


def is_kept(connection: Connection, run: Run) -> bool:
    return run.caller is not None and bool(values.load(runs.get_value(connection, run.id, _KEPT)))


def list_due(connection: Connection, run: Run, maker: Run | None = None, *, newest: Definition | None = None) -> int:
    """Lists what stands and has an undo, newest first, and returns how many. `maker` is the run that will undo it.

    `runs undo` gives the flow's `newest` version. Undos that failed are then due too, and so is a child whose flow has
    gained one.
    """
    maker = maker or run
    undoable = values.load(runs.get_value(connection, maker.id, _UNDOABLE)) or ()
    children = {link.work: link.child for link in child_runs.of_lineage(connection, run.lineage)}
    if run.is_dry or not (undoable or children):
        return 0
    ended = (UndoStatus.SUCCEEDED,) if newest else (UndoStatus.SUCCEEDED, UndoStatus.FAILED)
    kept = [one for one in of_run(connection, run) if one.status in ended and not one.child]
    _keep_only(connection, run, kept)
    ids, definition = StepIds.of(connection, run.lineage), _flow_of(connection, maker)
    paths = {path for path in definition.steps_by_path if path[-1] in undoable}
    listing, left_out = _Listing(run, {one.place for one in kept}), {one.work for one in kept}
    for done in _newest_first(connection, run, children):
        source = done.place.renamed(lambda step: ids.id_in(definition, step))
        if done.has_succeeded and source.path in paths and done.work not in left_out:
            listing.add(done.work, source)
        if child := done.work in children and runs.get(connection, children[done.work]):
            called = newest and (_flow_called(connection, newest, source.step) or _flow_of(connection, child))
            is_due = list_due(connection, child, newest=called) > 0 or _has_gained_undo(connection, child, called)
            if is_due or of_run(connection, child):
                listing.add(done.work, source, child.id, is_due=is_due)
    if listing.rows:
        connection.execute(undos.insert(), listing.rows)
    return listing.due


def _flow_of(connection: Connection, run: Run) -> Definition:
    return flows.get_definition(connection, run.definition)


def _flow_called(connection: Connection, caller: Definition, step: str) -> Definition | None:
    name = str(caller.steps[step].written.get("flow")) if step in caller.steps else ""
    if file := caller.section("flow_files").get(name):
        return Definition(file)
    deployment = deployments.current(connection, name)
    return flows.get_definition(connection, deployment.definition) if deployment else None


def _has_gained_undo(connection: Connection, run: Run, newest: Definition | None) -> bool:
    if newest is None:
        return False
    declared = values.load(runs.get_value(connection, run.id, _UNDOABLE)) or ()
    return any(entry.written.get("undo") and entry.id not in declared for entry in newest.steps.values())


@dataclass
class _Listing:
    run: Run
    taken: set[Place]
    rows: list[dict[str, Any]] = field(default_factory=list)
    due: int = 0

    def add(self, work: str, source: Place, child: str | None = None, *, is_due: bool = True) -> None:
        place = source._replace(run_id=self.run.id, step=source.step if child else undo_id(source.step))
        while place in self.taken:  # by another item, which had this position in another run
            place = place._replace(position=place.position + limits.LOOP_ITEMS)
        self.taken.add(place)
        row = {"work": work, "undo_work": undo_work(work), "child": child, "turn": self.due if is_due else _NOT_DUE}
        origin = {"source_run": source.run_id, "source_position": source.position}
        self.rows.append(place._asdict() | row | origin | {"is_assumed_done": False, "is_waived": False})
        self.due += is_due


def _newest_first(connection: Connection, run: Run, calls: Collection[str]) -> list[Done]:
    """Each piece of work has the time at which it was really done, and the place at which it was last reused.

    `calls` is the work of `flow` steps, whose children may have done something even if the step did not succeed.
    """
    queued = lineages.queued_items(connection, run.lineage)
    found: dict[str, Done] = {}
    for done in lineages.standing_work(connection, run.lineage):
        if (done.has_succeeded or done.work in calls) and queued.isdisjoint(done.items):
            found[done.work] = done._replace(ended_at=found.get(done.work, done).ended_at) if done.is_reused else done
    return sorted(found.values(), key=lambda done: done.ended_at)[::-1]


def _keep_only(connection: Connection, run: Run, kept: Sequence[Undo]) -> None:
    connection.execute(undos.update().where(undos.c.run_id == run.id).values(turn=0))
    _update(connection, (one.place for one in kept), turn=_NOT_DUE)
    connection.execute(undos.delete().where(undos.c.run_id == run.id, undos.c.turn != _NOT_DUE))


def _update(connection: Connection, places: Iterable[Place], **changes: Any) -> None:
    if rows := [at(place, **changes) for place in places]:
        connection.execute(undos.update().where(is_at(undos)), rows)


def at_turn(connection: Connection, run_id: str, turn: int) -> tuple[Place, str | None] | None:
    """The undo's place, and the child run if it stands for one."""
    row = connection.execute(select(undos).where(undos.c.run_id == run_id, undos.c.turn == turn)).first()
    return (place_of(row), row.child) if row else None


def source_of(connection: Connection, place: Place) -> tuple[Scope, str]:
    """Where the step succeeded that the undo at this place undoes, and the key that it had."""
    row = connection.execute(select(undos).where(is_at(undos)), at(place)).one()
    return Scope(row.source_run, row.loop, row.source_position), row.work


def of_run(connection: Connection, run: Run) -> list[Undo]:
    return _find(connection, undos.c.run_id == run.id) if _has_any(connection, run.id) else []


def _has_any(connection: Connection, run_id: str) -> bool:
    return bool(execute(connection, _ANY, {"run": run_id}))


def is_undone(connection: Connection, work: str) -> bool:
    return any(one.has_effect for one in _find(connection, undos.c.work == work))


def failed(connection: Connection, run: Run) -> Iterator[tuple[str, Place]]:
    """The undos that have failed and wait for a person, also in children, which have names like `call/pay.undo`."""
    for one in of_run(connection, run):
        if one.status is UndoStatus.FAILED and not (one.child or one.is_waived):
            yield one.place.name, one.place
    for link, child in _children_with_undos(connection, run):
        yield from ((f"{place_of(link).name}/{name}", place) for name, place in failed(connection, child))


def _children_with_undos(connection: Connection, run: Run) -> Iterator[tuple[Link, Run]]:
    for link in child_runs.of_lineage(connection, run.lineage):
        if _has_any(connection, link.child):
            yield link, runs.require(connection, link.child)


def _find(connection: Connection, wanted: ColumnElement[bool]) -> list[Undo]:
    """Takes one query for each depth of children, however many there are."""
    makers, writes = of_runs.runs, of_runs.ledger
    is_own = or_(makers.c.id == undos.c.run_id, makers.c.parent == undos.c.run_id).label("is_own")
    query = select(undos, steps.c.status, steps.c.error, is_own, writes.c.state, writes.c.error.label("doubt"))
    query = query.select_from(undos).outerjoin(steps, steps.c.work == undos.c.undo_work)
    query = query.outerjoin(makers, makers.c.id == steps.c.run_id).outerjoin(writes, writes.c.work == undos.c.undo_work)
    rows = connection.execute(query.where(wanted).order_by(undos.c.turn, steps.c.started_at))
    latest = {place_of(row): row for row in rows}.values()
    below = defaultdict(list)
    if any(row.child for row in latest):
        for one in _find(connection, undos.c.run_id.in_(select(undos.c.child).where(wanted).correlate(None))):
            below[one.place.run_id].append(one)
    listed = (row for row in latest if not row.child or below[row.child])  # a gained undo may have nothing to undo
    return [_of_child(row, below[row.child]) if row.child else _undo_of(row) for row in listed]


def _undo_of(row: _Row) -> Undo:
    status = status_of(row.status if row.is_own else None, row.state, is_assumed_done=row.is_assumed_done)
    error = (row.error or row.doubt) if status is UndoStatus.FAILED else None
    return Undo(place_of(row), row.work, status, error, status is UndoStatus.SUCCEEDED, row.is_waived)


def _of_child(row: _Row, own: Sequence[Undo]) -> Undo:
    status, error = _summarise(own)
    return Undo(place_of(row), row.work, status, error, any(one.has_effect for one in own), child=row.child)


def _summarise(some: Sequence[Undo]) -> tuple[UndoStatus, Failure | None]:
    return most_urgent(one.status for one in some), next((one.error for one in some if one.error), None)


def by_step(connection: Connection, run: Run) -> dict[str, Json]:
    """Each step's `undo`, as reports and expressions have it. In a loop, it is that of all the iterations."""
    if not (found := of_run(connection, run)):
        return {}
    ids, definition = StepIds.of(connection, run.lineage), _flow_of(connection, run)
    groups = defaultdict(list)
    for one in found:
        groups[ids.id_in(definition, one.step)].append(one)
    summaries = ((step, *_summarise(group)) for step, group in groups.items())
    return {step: {"status": status.value, "error": error and error.to_json()} for step, status, error in summaries}


def assume_done(connection: Connection, place: Place) -> None:
    _update(connection, [place], is_assumed_done=True)


def unknown_writes(connection: Connection, run: Run, *, or_in_flight: bool = True) -> list[str]:
    """The names of the writes that hold back the run's undo. Those of the runs above and beside a child count too."""
    lineage = run.family or run.lineage
    entries = {one.work: one for wanted in (run.lineage, lineage) for one in ledger.in_doubt(connection, wanted)}
    doubts = (one for one in entries.values() if or_in_flight or one.state == WriteState.UNKNOWN)
    names = [place_of(one).name for one in doubts if not is_undo_id(one.step)]
    return names or lineages.steps_with_unknown_records(connection, lineage)


def under_way(connection: Connection, run: Run) -> Run | None:
    """The follow-up run that is undoing a run that has ended."""
    return next((one for one in runs.sections_of(connection, run.id) if one.follow_up == UNDO and one.is_running), None)


def hand_over(connection: Connection, run: Run) -> None:
    """A person is resuming the run. So what has not been undone stands, and is its successor's to undo."""
    found = of_run(connection, run)
    _update(connection, (one.place for one in found if one.status is UndoStatus.FAILED), is_waived=True)
    _keep_only(connection, run, [one for one in found if one.has_effect or one.status is UndoStatus.FAILED])
    warnings.remove(connection, run.id, _CODES)
    for _, child in _children_with_undos(connection, run):
        hand_over(connection, child)


def warn(connection: Connection, run: Run) -> None:
    """Makes the run's warnings say what is left to undo."""
    if not (found := of_run(connection, run)):
        return
    warnings.remove(connection, run.id, _CODES)
    command = f"`surefoot runs undo {run.id}`"
    for one in found:
        if one.status is UndoStatus.FAILED:
            cause = f"{one.error.code}: {one.error.message}" if one.error else "Its outcome is unknown"
            message = f"The undo failed. {cause.rstrip('.')}. {command} tries again"
            warnings.add(connection, one.place._replace(step=one.step), [(WarningCode.UNDO_FAILED, message)])
    # A child's undo can outlast its parent's limit by a moment.
    if pending := [one for one in found if one.status in (UndoStatus.PENDING, UndoStatus.RUNNING)]:
        remedy = f". {command} does that"
        if unknown := unknown_writes(connection, run):
            remedy = f", as the outcome of {unknown[0]} is unknown. Resume the run, or settle that with {command}"
        message = f"{format_count(len(pending), 'step')} still to undo{remedy}"
        first = pending[0].place._replace(step=pending[0].step)
        warnings.add(connection, first, [(WarningCode.UNDO_PENDING, message)])
