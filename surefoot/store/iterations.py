"""A loop's items and results. Workflow code knows an item only by its position."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select

from surefoot.store.places import Place, Scope, at, is_at, scope_of
from surefoot.store.prepared import execute
from surefoot.store.tables.of_runs import iterations, steps


class NewIteration(NamedTuple):
    identity: str
    item: bytes
    flawless: bool = False
    result: bytes | None = None
    first_position: int | None = None


_IS_OF_LOOP = (iterations.c.run_id == bindparam("run")) & (iterations.c.loop == bindparam("at_loop"))
_IS_HERE = is_at(iterations, Scope)
_IDENTITY = select(iterations.c.identity).where(_IS_HERE)
_ITEM = select(iterations.c.item).where(_IS_HERE)
_WITH_RESULT = _IDENTITY.where(iterations.c.result.is_not(None))
_UPDATE = iterations.update().where(_IS_HERE)
_FILL = _UPDATE.where(iterations.c.result.is_(None))  # a resumed run keeps the result that an iteration had
_COPY_OUTPUT = _FILL.values(result=func.coalesce(select(steps.c.output).where(is_at(steps)).scalar_subquery(), b"{}"))


def _of(loop: Place) -> dict[str, str]:
    return {"run": loop.run_id, "at_loop": loop.name}


def create(connection: Connection, loop: Place, new: Sequence[NewIteration], start: int = 0) -> None:
    if new:
        rows = [loop.iteration(position)._asdict() | one._asdict() for position, one in enumerate(new, start)]
        connection.execute(iterations.insert(), rows)


def copy_around(connection: Connection, scope: Scope, to: Scope) -> None:
    """Copies the iteration that a step is in, and those around that, into a follow-up run."""
    for depth in range(1, len(scope.iterations) + 1):
        around, copy = (scope_of(one.run_id, one.iterations[:depth]) for one in (scope, to))
        row = connection.execute(select(iterations).where(_IS_HERE), at(around)).one()
        connection.execute(iterations.insert(), row._asdict() | copy._asdict() | {"result": None})


def first_position(connection: Connection, scope: Scope) -> int:
    first = connection.scalar(select(iterations.c.first_position).where(_IS_HERE), at(scope))
    return scope.position if first is None else int(first)


def identity(connection: Connection, scope: Scope) -> str:
    return str(execute(connection, _IDENTITY, at(scope)).scalar_one())


def identities(connection: Connection, loop: Place) -> list[str]:
    query = select(iterations.c.identity).where(_IS_OF_LOOP).order_by(iterations.c.position)
    return list(connection.scalars(query, _of(loop)))


def item(connection: Connection, scope: Scope) -> bytes:
    return bytes(execute(connection, _ITEM, at(scope)).scalar_one())


def find_item(connection: Connection, scope: Scope) -> bytes | None:
    found: bytes | None = execute(connection, _ITEM, at(scope)).scalar()
    return found


def replace_item(connection: Connection, scope: Scope, item: bytes) -> None:
    execute(connection, _UPDATE, at(scope, item=item))


def has_result(connection: Connection, scope: Scope) -> bool:
    return bool(execute(connection, _WITH_RESULT, at(scope)))


def save_result(connection: Connection, scope: Scope, result: bytes) -> None:
    execute(connection, _FILL, at(scope, result=result))


def copy_outputs(connection: Connection, places: Iterable[Place]) -> None:
    """Makes each step's output the result of the iteration that it is in."""
    if rows := [at(place) for place in places]:
        execute(connection, _COPY_OUTPUT, *rows)


def mark_flawless(connection: Connection, scopes: Iterable[Scope]) -> None:
    if rows := [at(scope, flawless=True) for scope in scopes]:
        execute(connection, _UPDATE, *rows)


def flawless(connection: Connection, loop: Place) -> Sequence[Row[Any, Any, Any]]:
    query = select(iterations.c.identity, iterations.c.position, iterations.c.result)
    query = query.where(_IS_OF_LOOP, iterations.c.flawless)
    return connection.execute(query, _of(loop)).all()


def results_size(connection: Connection, loop: Place) -> int:
    return connection.scalar(select(func.sum(func.length(iterations.c.result))).where(_IS_OF_LOOP), _of(loop)) or 0


def results(connection: Connection, loop: Place) -> dict[int, bytes]:
    """The results by position, in order."""
    query = select(iterations.c.position, iterations.c.result).where(_IS_OF_LOOP, iterations.c.result.is_not(None))
    return {row.position: row.result for row in connection.execute(query.order_by(iterations.c.position), _of(loop))}
