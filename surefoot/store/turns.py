"""The queues of `concurrency`. A run has an entry from when it is accepted until it has ended.

Entries join, leave and get their turns under one lock for each flow, so their positions are the order of acceptance.
None of that changes a row of `runs`, since a run's own transactions lock that row first.
"""

import os
import threading
from collections.abc import Callable
from typing import NamedTuple

from cachetools import LRUCache, cached
from sqlalchemy import ColumnElement, Connection, bindparam, exists, false, func, select, true

from surefoot.flow import limits, values
from surefoot.flow.concurrency import NO_KEY, Concurrency
from surefoot.flow.errors import StepError
from surefoot.flow.values import Json
from surefoot.flow.variables import in_environment
from surefoot.flow.warnings import WarningCode
from surefoot.store import warnings
from surefoot.store.database import lock_name
from surefoot.store.places import Scope
from surefoot.store.prepared import execute
from surefoot.store.tables.of_flows import definitions, turns

_HAS_TURN, _WAITS = turns.c.has_turn == true(), turns.c.has_turn == false()
_ONE = select(turns.c.flow, turns.c.key, turns.c.has_turn).where(turns.c.run_id == bindparam("run"))
_TO_CALL = select(turns.c.run_id).where(_HAS_TURN, turns.c.must_be_called)
_TO_CALL_IN_FLOW = _TO_CALL.where(turns.c.flow == bindparam("flow"))


class _Rule(NamedTuple):
    concurrency: Concurrency
    vars: dict[str, Json]


def join(connection: Connection, run_id: str, flow: str, definition: str, value_of: Callable[[str], bytes]) -> None:
    """Puts a run at the end of its queue, if its flow has `concurrency`. `value_of` gives `input` and `trigger`."""
    if (rule := _rule_of(connection, definition)) is None:
        return
    key, limit = _key_of(connection, run_id, rule, value_of), rule.concurrency.limit
    _lock(connection, flow)
    last = connection.scalar(select(func.max(turns.c.position)).where(_WAITS, _is_of(flow, key)))
    is_free = last is None and _count_under_way(connection, flow, key) < limit
    row = {"run_id": run_id, "flow": flow, "key": key, "position": (last or 0) + 1, "most_at_once": limit}
    connection.execute(turns.insert(), row | {"has_turn": is_free, "must_be_called": False})


def take(connection: Connection, run_id: str) -> bool | None:
    """Returns whether the run has its turn, or None if it needs none."""
    if (entry := execute(connection, _ONE, {"run": run_id}).first()) is None:
        return None
    if entry.has_turn:
        connection.execute(turns.update().where(turns.c.run_id == run_id).values(must_be_called=False))
    return bool(entry.has_turn)


def leave(connection: Connection, run_id: str) -> None:
    if entry := execute(connection, _ONE, {"run": run_id}).first():
        _lock(connection, entry.flow)
        connection.execute(turns.delete().where(turns.c.run_id == run_id))
        _give_turns(connection, entry.flow, entry.key)


def set_limit(connection: Connection, flow: str, concurrency: Concurrency | None) -> None:
    """Applies a newly deployed limit to the runs that wait. They keep their keys."""
    _lock(connection, flow)
    is_waiting = _WAITS & (turns.c.flow == flow)
    limit = concurrency.limit if concurrency else limits.RUNS_PER_KEY
    connection.execute(turns.update().where(is_waiting).values(most_at_once=limit))
    for key in connection.scalars(select(turns.c.key).where(is_waiting).distinct()).all():
        _give_turns(connection, flow, key)


def to_call(connection: Connection, flow: str | None = None) -> list[str]:
    """The runs whose turn has come, and whose workflows have not yet taken it."""
    return execute(connection, _TO_CALL if flow is None else _TO_CALL_IN_FLOW, {"flow": flow}).scalars()


def waited_for(connection: Connection) -> list[str]:
    """The runs that have a turn for which another waits."""
    other = turns.alias("other")
    has_next = exists().where(other.c.has_turn == false(), other.c.flow == turns.c.flow, other.c.key == turns.c.key)
    return list(connection.scalars(select(turns.c.run_id).where(_HAS_TURN, has_next)))


def ahead_of(connection: Connection, run_id: str, limit: int) -> list[str]:
    """The runs that have the turns for which this one waits."""
    if (entry := execute(connection, _ONE, {"run": run_id}).first()) is None or entry.has_turn:
        return []
    query = select(turns.c.run_id).where(_HAS_TURN, _is_of(entry.flow, entry.key))
    return list(connection.scalars(query.order_by(turns.c.run_id).limit(limit)))


def _give_turns(connection: Connection, flow: str, key: str) -> None:
    first = select(turns.c.run_id, turns.c.most_at_once).where(_WAITS, _is_of(flow, key)).order_by(turns.c.position)
    under_way = _count_under_way(connection, flow, key)
    while (entry := connection.execute(first.limit(1)).first()) and under_way < entry.most_at_once:
        granted = turns.update().where(turns.c.run_id == entry.run_id).values(has_turn=True, must_be_called=True)
        connection.execute(granted)
        under_way += 1


def _count_under_way(connection: Connection, flow: str, key: str) -> int:
    return connection.scalar(select(func.count()).where(_HAS_TURN, _is_of(flow, key))) or 0


def _is_of(flow: str, key: str) -> ColumnElement[bool]:
    return (turns.c.flow == flow) & (turns.c.key == key)


def _lock(connection: Connection, flow: str) -> None:
    lock_name(connection, f"turns/{flow}")


@cached(LRUCache(256), key=lambda _, digest: digest, lock=threading.Lock())
def _rule_of(connection: Connection, digest: str) -> _Rule | None:
    """Every new run asks, and what a digest stands for never changes."""
    written = connection.scalar(select(definitions.c.body).where(definitions.c.digest == digest)) or {}
    if written.get("concurrency") is None:
        return None
    return _Rule(Concurrency.model_validate(written["concurrency"]), written.get("vars") or {})


def _key_of(connection: Connection, run_id: str, rule: _Rule, value_of: Callable[[str], bytes]) -> str:
    """To refuse a delivery could lose it, so a run without a key is accepted, with a warning."""
    try:
        names = {
            name: in_environment(rule.vars, os.environ) if name == "vars" else values.load(value_of(name))
            for name in rule.concurrency.names_read
        }
        return rule.concurrency.key_for(names)
    except StepError:  # its message may quote data, which cannot be masked here
        message = (
            f"`concurrency.key`, {rule.concurrency.key}, is null or empty, or cannot be evaluated. "
            "The run takes turns only with others that have no key"
        )
        warnings.add(connection, Scope(run_id).step(""), [(WarningCode.NO_CONCURRENCY_KEY, message)])
        return NO_KEY
