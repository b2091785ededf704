"""The ledger: one row for each write, which says `sending` before the request leaves and the outcome after."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

from sqlalchemy import (
    CTE,
    ColumnElement,
    Connection,
    Table,
    Text,
    and_,
    bindparam,
    case,
    cast,
    exists,
    func,
    or_,
    select,
)

from surefoot.flow.errors import Failure
from surefoot.flow.undoing import is_undo_id
from surefoot.flow.values import Json
from surefoot.flow.write_protocol import StoredWrite, WriteState
from surefoot.store.database import insert_new
from surefoot.store.places import Place, place_of
from surefoot.store.prepared import execute
from surefoot.store.tables.of_records import manifests
from surefoot.store.tables.of_runs import child_runs, ledger, retired_work, runs


@dataclass(frozen=True)
class LedgerEntry:
    work: str
    lineage: str
    run_id: str
    loop: str
    position: int
    step: str
    state: str
    claim: str
    deadline: float
    work_time: float
    repeat_key: str | None
    repeatable_until: float | None
    error: Failure | None = None
    output: bytes | None = None
    fingerprint: str = ""
    error_id: str | None = None
    note: Json = None  # what was signed for the write, by which the other end recognises it

    @property
    def stored(self) -> StoredWrite:
        return StoredWrite(WriteState(self.state), self.repeatable_until, self.can_be_looked_up)

    @property
    def can_be_looked_up(self) -> bool:
        """Whether the other end can be asked for the outcome by a signature."""
        return self.note is not None and "signature" in self.note

    @property
    def is_overruled(self) -> bool:
        """Whether it counts as not applied only because a person has said so."""
        return self.state == WriteState.NOT_APPLIED and self.error is None


_ENTRIES = select(*(ledger.c[field.name] for field in fields(LedgerEntry)))
_PLACES = select(*(ledger.c[name] for name in Place._fields))
_IS_IN_DOUBT = or_(ledger.c.state == WriteState.SENDING, ledger.c.state == WriteState.UNKNOWN)
_STANDS = (ledger.c.state != WriteState.NOT_APPLIED) & ~exists().where(retired_work.c.work == ledger.c.work)
_ONE = _ENTRIES.where(ledger.c.work == bindparam("at_work"))
_UPDATE = ledger.update().where(ledger.c.work == bindparam("at_work"), ledger.c.claim == bindparam("at_claim"))
_REPLACE = _UPDATE.where(ledger.c.state != WriteState.APPLIED)
_SETTLE = _UPDATE.where(_IS_IN_DOUBT)
_NOTE = _UPDATE.where(ledger.c.state == WriteState.SENDING)
_UNKNOWN_IN_RUN = (
    _PLACES.where(ledger.c.run_id == bindparam("run"), ledger.c.state == WriteState.UNKNOWN)
    .order_by(ledger.c.work_time)
    .limit(bindparam("limit"))
)
_ANY_CHILD = select(child_runs.c.work).where(child_runs.c.run_id == bindparam("run")).limit(1)
_GIVE_UP = ledger.update().where(ledger.c.run_id == bindparam("run"), ledger.c.state == WriteState.SENDING)


def get(connection: Connection, work: str) -> LedgerEntry | None:
    row = execute(connection, _ONE, {"at_work": work}).first()
    return LedgerEntry(*row) if row else None


def claim(connection: Connection, entry: LedgerEntry, over: LedgerEntry | None) -> bool:
    """Takes the right to send. Returns False when someone has claimed or applied the work since `over` was read."""
    if over is None:
        return insert_new(connection, ledger, vars(entry))
    return execute(connection, _REPLACE, {"at_work": entry.work, "at_claim": over.claim, **vars(entry)}).rowcount == 1


def add_note(connection: Connection, entry: LedgerEntry, note: Json) -> bool:
    """Returns False when the claim has been given up or overtaken, so that what was signed must not be sent."""
    return execute(connection, _NOTE, {"at_work": entry.work, "at_claim": entry.claim, "note": note}).rowcount == 1


def settle(
    connection: Connection,
    entry: LedgerEntry,
    state: WriteState,
    *,
    error: Failure | None = None,
    output: bytes | None = None,
) -> None:
    """Records an outcome, unless the claim has been overtaken or is settled already."""
    outcome = {"state": state, "error": error, "output": output}
    execute(connection, _SETTLE, {"at_work": entry.work, "at_claim": entry.claim, **outcome})


def reserve(connection: Connection, key: str, lineage: str, place: Place, owner: str, note: Json = None) -> str:
    """Reserves a name at the other end for the first to ask, and returns its owner. The row is not a write."""
    entry = LedgerEntry(key, lineage, *place, WriteState.NOT_APPLIED, owner, 0, 0, None, None, note=note)
    insert_new(connection, ledger, vars(entry))
    return str(connection.scalar(select(ledger.c.claim).where(ledger.c.work == key)))


def release(connection: Connection, key: str, owner: str | None) -> None:
    """Undoes `reserve`. Without `owner`, it releases anyone's reservation."""
    connection.execute(ledger.delete().where(ledger.c.work == key, *([ledger.c.claim == owner] if owner else [])))


def give_up(connection: Connection, work: str | None) -> LedgerEntry | None:
    """Stops waiting for a write's outcome. Returns its entry if that leaves it unknown."""
    entry = get(connection, work) if work else None
    if entry is None or not entry.stored.state.in_doubt:
        return None
    settle(connection, entry, WriteState.UNKNOWN, error=entry.error)
    return entry


def give_up_all(connection: Connection, run_id: str) -> None:
    execute(connection, _GIVE_UP, {"run": run_id, "state": WriteState.UNKNOWN})


def in_doubt(connection: Connection, lineage: str) -> list[LedgerEntry]:
    query = _ENTRIES.where(ledger.c.lineage == lineage, _IS_IN_DOUBT).order_by(ledger.c.work_time)
    own = [LedgerEntry(*row) for row in connection.execute(query)]
    return own + in_doubt_below(connection, child_runs.c.lineage == lineage)


def in_doubt_below(connection: Connection, is_link: ColumnElement[bool]) -> list[LedgerEntry]:
    """The writes in doubt in the runs that some `flow` steps have started, at any depth, placed like `call/charge`."""
    if connection.execute(select(child_runs.c.work).where(is_link).limit(1)).first() is None:
        return []
    below = _below(is_link)
    query = _ENTRIES.add_columns(*(below.c[name].label(f"top_{name}") for name in (*Place._fields, "error_id")))
    query = query.join(below, below.c.child_lineage == ledger.c.lineage).where(_IS_IN_DOUBT)
    found = []
    for *own, run_id, loop, position, step, error_id in connection.execute(query.order_by(ledger.c.work_time)):
        entry = LedgerEntry(*own)
        place = Place(run_id, loop, position, f"{step}/{place_of(entry).name}")
        found.append(replace(entry, **place._asdict(), error_id=entry.error_id or error_id))
    return found


def _below(is_link: ColumnElement[bool]) -> CTE:
    """The lineage of each run below some links, with the link at the top. `step` leads from there to that run."""
    names = ("child_lineage", *Place._fields, "error_id")
    top = select(*(child_runs.c[name] for name in names)).where(is_link).cte("below", recursive=True)
    link = child_runs.alias("link")
    loop = case((link.c.loop == "", ""), else_=link.c.loop + "[" + cast(link.c.position, Text) + "]/")
    step, error_id = top.c.step + "/" + loop + link.c.step, func.coalesce(link.c.error_id, top.c.error_id)
    deeper = select(link.c.child_lineage, top.c.run_id, top.c.loop, top.c.position, step, error_id)
    return top.union_all(deeper.select_from(top).join(link, link.c.lineage == top.c.child_lineage))


def _written_below(connection: Connection, is_link: ColumnElement[bool]) -> list[Place]:
    """The places of the `flow` steps below which something may have been written."""
    below = _below(is_link)
    has_write = exists().where(ledger.c.lineage == below.c.child_lineage, ledger.c.state != WriteState.NOT_APPLIED)
    has_export = exists().where(runs.c.lineage == below.c.child_lineage, manifests.c.run_id == runs.c.id)
    rows = connection.execute(select(*(below.c[name] for name in Place._fields)).where(has_write | has_export))
    return [place_of(row)._replace(step=row.step.partition("/")[0]) for row in rows]


def unknown_below(connection: Connection, run_id: str, work: str | None = None) -> list[Place]:
    """Like `unknown_in_run`, for the children of one step, or of all. A write that is still in flight is left out."""
    if not (work or execute(connection, _ANY_CHILD, {"run": run_id})):
        return []
    is_link = child_runs.c.work == work if work else child_runs.c.run_id == run_id
    return [place_of(one) for one in in_doubt_below(connection, is_link) if one.state == WriteState.UNKNOWN]


def unknown_in_run(connection: Connection, run_id: str, limit: int) -> list[Place]:
    return [Place(*row) for row in execute(connection, _UNKNOWN_IN_RUN, {"run": run_id, "limit": limit})]


def written_places(connection: Connection, lineage: str) -> list[Place]:
    """The places of the writes that were applied, or may have been, and that no undo has retired."""
    query = _PLACES.where(ledger.c.lineage == lineage, _STANDS)
    own = [Place(*row) for row in connection.execute(query) if not is_undo_id(row.step)]
    return own + _written_below(connection, child_runs.c.lineage == lineage)


def written_within(connection: Connection, place: Place) -> list[Place]:
    """Like `written_places`, for one step and, if it is a loop, the steps in it."""
    query = _PLACES.where(_is_within(ledger, place), _STANDS)
    own = [Place(*row) for row in connection.execute(query) if not is_undo_id(row.step)]
    return own + _written_below(connection, _is_within(child_runs, place))


def _is_within(table: Table, place: Place) -> ColumnElement[bool]:
    is_here = and_(table.c.loop == place.loop, table.c.position == place.position, table.c.step == place.step)
    is_inside = (table.c.loop == place.name) | table.c.loop.startswith(f"{place.name}[", autoescape=True)
    return (table.c.run_id == place.run_id) & (is_here | is_inside)


def _is_in_iteration(table: Table, loop: Place, position: int) -> ColumnElement[bool]:
    return (table.c.run_id == loop.run_id) & (
        ((table.c.loop == loop.name) & (table.c.position == position))
        | table.c.loop.startswith(f"{loop.name}[{position}]/", autoescape=True)
    )


def in_doubt_for(connection: Connection, loop: Place, position: int, error_id: str | None) -> list[LedgerEntry]:
    """The writes in doubt in one iteration, and in the earlier tries of it that left this queued error."""
    query = _ENTRIES.where(_IS_IN_DOUBT, _is_in_iteration(ledger, loop, position))
    own = [LedgerEntry(*row) for row in connection.execute(query)]
    below = in_doubt_below(connection, _is_in_iteration(child_runs, loop, position))
    own += (entry for entry in below if entry.error_id is None)  # the others are in a queue already
    return own + (of_error(connection, error_id) if error_id else [])


def of_error(connection: Connection, error_id: str) -> list[LedgerEntry]:
    query = _ENTRIES.where(_IS_IN_DOUBT, ledger.c.error_id == error_id)
    below = in_doubt_below(connection, child_runs.c.error_id == error_id)
    return [LedgerEntry(*row) for row in connection.execute(query)] + [one for one in below if one.error_id == error_id]


def link_to_error(connection: Connection, loop: Place, position: int, error_id: str) -> None:
    own = ledger.update().where(_IS_IN_DOUBT, _is_in_iteration(ledger, loop, position))
    connection.execute(own.values(error_id=error_id))
    links = child_runs.update().where(_is_in_iteration(child_runs, loop, position))
    connection.execute(links.values(error_id=error_id))


def decide(connection: Connection, entries: Iterable[LedgerEntry], *, arrived: bool) -> None:
    """Records a person's decision on whether the writes arrived."""
    for entry in entries:
        if arrived:
            settle(connection, entry, WriteState.APPLIED, output=b'{"assumedDone":true}')
        else:
            settle(connection, entry, WriteState.NOT_APPLIED)
