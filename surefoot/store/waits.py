"""Approvals and callbacks. A row outlives its run's failure, so a resume keeps its address and its answer."""

import secrets
import time
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, and_, select, tuple_

from surefoot.flow import values
from surefoot.flow.plan import RunStatus, StepStatus
from surefoot.flow.values import Json
from surefoot.store import child_runs, sealing
from surefoot.store.database import insert_new
from surefoot.store.places import Place, at, is_at
from surefoot.store.tables.of_runs import runs, steps
from surefoot.store.tables.of_waits import waits

WaitRow = Row[*tuple[Any, ...]]

_BRIEF = select(*(column for column in waits.c if column is not waits.c.answer))
_IS_ITS_STEP = and_(*(steps.c[name] == waits.c[name] for name in Place._fields))
_OPEN = _BRIEF.join(runs, runs.c.id == waits.c.run_id).join(steps, _IS_ITS_STEP)
_OPEN = _OPEN.where(runs.c.status == RunStatus.RUNNING, steps.c.status == StepStatus.WAITING, waits.c.verdict.is_(None))


class Verdict(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"
    CALLED = "called"


def id_of(chain: str, first_step_id: str, item: str) -> str:
    return values.digest("wait", chain, first_step_id, item)


def reserve(connection: Connection, wait_id: str, lineage: str, place: Place, step_type: str) -> WaitRow:
    """Returns the locked row, which is made if need be. The files of its call go to `lineage`."""
    flags = {"round": 0, "is_expired": False, "is_taken": False, "needs_signal": False}
    insert_new(connection, waits, {"id": wait_id, "lineage": lineage, "type": step_type, **place._asdict(), **flags})
    return connection.execute(_BRIEF.where(waits.c.id == wait_id).with_for_update()).one()


def get(connection: Connection, wait_id: str) -> WaitRow | None:
    return connection.execute(_BRIEF.where(waits.c.id == wait_id)).first()


def lock_at(connection: Connection, place: Place) -> WaitRow | None:
    return connection.execute(_BRIEF.where(is_at(waits)).with_for_update(), at(place)).first()


def with_token(connection: Connection, token: str, *, lock: bool = False) -> WaitRow | None:
    query = _BRIEF.where(waits.c.token_digest == values.digest(token))
    return connection.execute(query.with_for_update() if lock else query).first()


def token_of(connection: Connection, wait: WaitRow) -> str:
    """The secret part of a callback's address. It is made on first use."""
    if wait.token:
        return sealing.decrypt(wait.token).decode()
    return new_token(connection, wait.id)


def new_token(connection: Connection, wait_id: str) -> str:
    token = secrets.token_urlsafe(32)
    update(connection, wait_id, token=sealing.encrypt(token.encode()), token_digest=values.digest(token))
    return token


def update(connection: Connection, wait_id: str, **changes: Any) -> None:
    connection.execute(waits.update().where(waits.c.id == wait_id).values(changes))


def ask_anew(connection: Connection, wait_id: str) -> None:
    update(connection, wait_id, round=waits.c.round + 1, verdict=None, answered_at=None, answer=None, is_taken=False)


def renew_address(connection: Connection, wait_id: str) -> str:
    """For a request that is sent again. A call about the earlier one must not pass for the new one."""
    ask_anew(connection, wait_id)
    return new_token(connection, wait_id)


def answer(connection: Connection, wait: WaitRow, verdict: Verdict, output: Json) -> None:
    """The row must be locked. A workflow that has not yet asked for the answer needs no signal."""
    changes = {"verdict": verdict, "answered_at": time.time(), "answer": values.dump(output)}
    update(connection, wait.id, needs_signal=wait.workflow_id is not None, **changes)


def answer_of(connection: Connection, wait_id: str) -> bytes:
    return connection.scalar(select(waits.c.answer).where(waits.c.id == wait_id)) or b"null"


def unsignalled(connection: Connection) -> Sequence[WaitRow]:
    return connection.execute(_BRIEF.where(waits.c.needs_signal)).all()


def mark_signalled(connection: Connection, wait: WaitRow) -> None:
    is_same = waits.c.id == wait.id, waits.c.answered_at == wait.answered_at
    connection.execute(waits.update().where(*is_same).values(needs_signal=False))


def runs_within(connection: Connection, run_id: str, *, with_children: bool = True) -> list[str]:
    """The runs whose waits count as this one's: itself, its follow-up runs, and the flows that they are calling."""
    own = [run_id, *connection.scalars(select(runs.c.id).where(runs.c.parent == run_id))]
    children = (child for one in own for child in child_runs.running_children(connection, one) if with_children)
    return [*own, *(one for child in children for one in runs_within(connection, child))]


def of_step(connection: Connection, run_ids: Collection[str], step: str) -> Sequence[WaitRow]:
    """The step's waits that have begun, in any iteration, oldest first."""
    query = _BRIEF.where(waits.c.run_id.in_(run_ids), waits.c.step == step, waits.c.began_at.is_not(None))
    return connection.execute(query.order_by(waits.c.began_at)).all()


def still_open(
    connection: Connection,
    limit: int,
    *,
    run_ids: Collection[str] | None = None,
    flow: str | None = None,
    after: WaitRow | None = None,
    step_type: str | None = None,
) -> Sequence[WaitRow]:
    """Those that wait for an answer, oldest first."""
    query = _OPEN.where(waits.c.expires_at > time.time()).order_by(waits.c.began_at, waits.c.id).limit(limit)
    if run_ids is not None:
        query = query.where(waits.c.run_id.in_(run_ids))
    if flow is not None:
        query = query.where(runs.c.flow == flow)
    if step_type is not None:
        query = query.where(waits.c.type == step_type)
    if after is not None:
        query = query.where(tuple_(waits.c.began_at, waits.c.id) > (after.began_at, after.id))
    return connection.execute(query).all()
