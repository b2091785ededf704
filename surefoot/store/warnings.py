"""Runs' warnings: a row for each code at each place. People are shown one for each code at each step."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from surefoot.flow.plan import TriggerKind
from surefoot.flow.warnings import WarningCode
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import insert_new
from surefoot.store.places import Place, at, is_at, place_of
from surefoot.store.prepared import execute
from surefoot.store.tables.of_runs import runs, warnings


class Summary(NamedTuple):
    first: Place
    code: str
    message: str  # the message at the first place
    places: int


_KIND = warnings.c.run_id, warnings.c.step, warnings.c.code
# Where a kind has one row, as most have, its least values are those of that row.
_LEAST = (func.min(warnings.c[name]).label(name) for name in ("loop", "position", "message"))
_KINDS = select(*_KIND, *_LEAST, func.count().label("places")).where(IsAmongKeys(warnings.c.run_id))
_KINDS = _KINDS.group_by(*_KIND).order_by(func.min(warnings.c.at), warnings.c.code)
_FIRST = select(warnings).where(*(warnings.c[name] == bindparam(name) for name in ("run_id", "step", "code")))
_FIRST = _FIRST.order_by(warnings.c.loop, warnings.c.position).limit(1)
_AT = select(warnings).where(is_at(warnings))


def add(connection: Connection, place: Place, found: Iterable[tuple[WarningCode, str]]) -> None:
    """Keeps only the first warning of each code at a place."""
    for code, message in found:
        row = {"code": code, "message": message.replace("\0", ""), "at": time.time()}
        insert_new(connection, warnings, place._asdict() | row)


def remove(connection: Connection, run_id: str, codes: Iterable[WarningCode]) -> None:
    connection.execute(warnings.delete().where(warnings.c.run_id == run_id, warnings.c.code.in_(codes)))


def copy(connection: Connection, earlier: Place, place: Place) -> None:
    """A step that a resumed run reuses keeps its warnings."""
    add(connection, place, [(row.code, row.message) for row in execute(connection, _AT, at(earlier))])


def copy_iterations(connection: Connection, earlier: Place, loop: Place, positions: dict[int, int]) -> None:
    """Like `copy`, for a loop. `positions` maps each reused iteration's old position to its new one."""
    is_inside = (warnings.c.loop == earlier.name) | warnings.c.loop.startswith(f"{earlier.name}[", autoescape=True)
    for row in connection.execute(select(warnings).where(warnings.c.run_id == earlier.run_id, is_inside)).all():
        old = place_of(row)
        if (now := positions.get(then := old.position_in(earlier))) is not None:
            moved = old.name.replace(f"{earlier.name}[{then}]", f"{loop.name}[{now}]", 1)
            add(connection, Place.named(loop.run_id, moved), [(row.code, row.message)])


def of_run(connection: Connection, run_id: str) -> list[Summary]:
    """One summary for each step and code, oldest first."""
    return of_runs(connection, [run_id]).get(run_id, [])


def of_runs(connection: Connection, run_ids: Iterable[str]) -> dict[str, list[Summary]]:
    found: dict[str, list[Summary]] = {}
    for kind in with_keys(connection, _KINDS, run_ids):
        which = {"run_id": kind.run_id, "step": kind.step, "code": kind.code}
        first = kind if kind.places == 1 else connection.execute(_FIRST, which).one()
        found.setdefault(kind.run_id, []).append(Summary(place_of(first), kind.code, first.message, kind.places))
    return found


def places_of(connection: Connection, run_id: str, step: str, code: WarningCode, limit: int) -> list[tuple[Place, str]]:
    """The first places at which a step has a warning, each with its message."""
    rows = connection.execute(_FIRST.limit(limit), {"run_id": run_id, "step": step, "code": code})
    return [(place_of(row), row.message) for row in rows]


def first_with_code(connection: Connection, run_id: str, code: str) -> tuple[str, str]:
    """The step and the message."""
    row = connection.execute(select(warnings).filter_by(run_id=run_id, code=code).limit(1)).one()
    return row.step, row.message


def count_by_code(connection: Connection) -> list[tuple[str, str, int]]:
    """Counts by flow and code. As in a report, a code counts once for each step of a run."""
    listed = select(warnings.c.run_id, warnings.c.step, warnings.c.code).distinct().subquery()
    query = select(runs.c.flow, listed.c.code, func.count()).join(listed, listed.c.run_id == runs.c.id)
    query = query.where(runs.c.follow_up.is_(None), runs.c.trigger != TriggerKind.DRY_RUN)
    rows = connection.execute(query.group_by(runs.c.flow, listed.c.code))
    return [(flow, code, count) for flow, code, count in rows]
