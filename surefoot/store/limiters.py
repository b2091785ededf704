"""The limiter state that workers share for a connection: slots as expiring leases, limits, and the back-off."""

import itertools
import sys
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, select

from surefoot.flow.connection_health import Health, Setback, after_setback
from surefoot.store.database import lock_name, upsert
from surefoot.store.events import raising
from surefoot.store.prepared import execute
from surefoot.store.tables.of_flows import limiters

LEASE_SECONDS = 5
LINGER_SECONDS = 2  # a flow's limits outlast its request, so that they hold between its steps
_TURN_SECONDS = 1  # slots that cannot be shared evenly rotate among the workers this often


class Limits(NamedTuple):
    concurrency: int
    rate: float | None


class LastStart(NamedTuple):
    """Whose request a connection let start last. Any other run that waits for it is queued behind that one."""

    at: float = 0
    runs: tuple[str, ...] = ()  # the ids of the run's callers, outermost first, and then its own


def shared_callers(runs: Sequence[str], others: Sequence[str]) -> int:
    """For how many of `runs`, from the outermost, a request of `others` is their own."""
    return sum(one == other for one, other in zip(runs, others, strict=False))


def strictest(limits: Collection[Limits]) -> Limits:
    return Limits(
        min((one.concurrency for one in limits), default=sys.maxsize),
        min((one.rate for one in limits if one.rate), default=None),
    )


@dataclass
class LimiterState:
    name: str
    origin: str
    target: int  # the concurrency that the flows allow
    current: int  # the concurrency in force, which is lower after a wait
    strikes: int = 0
    failures: int = 0
    is_down: bool = False
    is_reported: bool = False
    wait_until: float = 0
    next_start: float = 0  # applies to every rate. Only earlier versions of Surefoot set it
    leases: dict[str, list[float]] = field(default_factory=dict)  # by holder: [slots held, slots wanted, expiry]
    limits: dict[Limits, float] = field(default_factory=dict)  # the limits in use, each with its expiry
    next_starts: dict[float, float] = field(default_factory=dict)  # by rate
    last_start: LastStart = field(default_factory=LastStart)

    @property
    def health(self) -> Health:
        return Health(self.strikes, self.failures, self.is_down)

    @health.setter
    def health(self, health: Health) -> None:
        self.strikes, self.failures, self.is_down = health
        self.is_reported &= self.is_down


class Report(NamedTuple):
    """One worker's report on its use of a connection."""

    holder: str
    limits: Collection[Limits]  # those of the flows that have used it since the last report
    wanted: int
    in_use: int  # the slots that it has, or still has requests in
    successes: int
    next_starts: dict[float, float]
    knows_wait_until: float  # the report covers requests that began after this wait ended
    last_start: LastStart = LastStart()


_ONE = select(limiters).where(limiters.c.name == bindparam("name"), limiters.c.origin == bindparam("origin"))


def list_all(connection: Connection) -> list[LimiterState]:
    return [_decode(row) for row in connection.execute(select(limiters).order_by(*limiters.primary_key))]


def _decode(row: Row[Any]) -> LimiterState:
    """Leaves out the leases and limits that have expired."""
    state, now = replace(LimiterState(**row._asdict()), leases={}), time.time()
    state.last_start = LastStart(row.last_start[0], tuple(row.last_start[1:])) if row.last_start else LastStart()
    for key, lease in row.leases.items():
        if (expiry := lease[2]) <= now:
            continue
        match key.split():
            case ["limits", concurrency, rate]:
                state.limits[Limits(int(concurrency), float(rate) or None)] = expiry
            case ["next_start", rate]:
                state.next_starts[float(rate)] = expiry
            case _:
                state.leases[key] = lease
    return state


def _save(connection: Connection, state: LimiterState) -> None:
    """Limits and next starts are stored as leases of no slots, which a worker of an earlier version can read."""
    expiries = {f"limits {one.concurrency} {one.rate or 0}": expiry for one, expiry in state.limits.items()}
    expiries |= {f"next_start {rate}": moment for rate, moment in state.next_starts.items()}
    leases = state.leases | {key: [0, 0, expiry] for key, expiry in expiries.items()}
    row = {column.name: getattr(state, column.name) for column in limiters.columns}
    upsert(connection, limiters, row | {"leases": leases, "last_start": [state.last_start.at, *state.last_start.runs]})


def _lock(connection: Connection, name: str, origin: str) -> LimiterState:
    lock_name(connection, f"throttle/{name}/{origin}")
    return get(connection, name, origin)


def get(connection: Connection, name: str, origin: str) -> LimiterState:
    row = execute(connection, _ONE, {"name": name, "origin": origin}).first()
    return _decode(row) if row else LimiterState(name, origin, 0, 0)


def _with_report(state: LimiterState, report: Report) -> LimiterState:
    state.limits |= dict.fromkeys(report.limits, time.time() + LINGER_SECONDS)
    target = strictest(state.limits).concurrency
    is_recovered = state.current == state.target and not state.strikes
    state.current = target if is_recovered else min(state.current, target)
    state.target, state.last_start = target, max(state.last_start, report.last_start)
    if report.successes and report.knows_wait_until >= state.wait_until:
        state.health, state.current = Health(), min(state.current + report.successes, target)
    return state


def renew(connection: Connection, name: str, origin: str, report: Report) -> tuple[LimiterState, int]:
    """Returns the state and how many slots the holder may use. It keeps any others until it reports them unused."""
    state, now = _with_report(_lock(connection, name, origin), report), time.time()
    for rate in {*report.next_starts, *(one.rate for one in report.limits if one.rate)}:
        known = state.next_start, state.next_starts.get(rate, 0), report.next_starts.get(rate, 0)
        state.next_starts[rate] = max(known)
    others = {holder: lease for holder, lease in state.leases.items() if holder != report.holder}
    state.leases, slots = others, 0
    if report.wanted:
        wanted = {holder: int(lease[1]) for holder, lease in others.items()} | {report.holder: report.wanted}
        free = state.current - sum(int(lease[0]) for lease in others.values())
        slots = max(min(_share(state.current, wanted, now)[report.holder], free), 0)
        state.leases = others | {report.holder: [max(slots, report.in_use), report.wanted, now + LEASE_SECONDS]}
    _save(connection, state)
    return state, slots


def keep_limits(connection: Connection, name: str, origin: str, limits: Collection[Limits]) -> LimiterState:
    """A flow's limits are in use while it has a step in the connection's queue."""
    state = _with_report(_lock(connection, name, origin), Report("", limits, 0, 0, 0, {}, 0))
    _save(connection, state)
    return state


def _share(slots: int, wanted: dict[str, int], now: float) -> dict[str, int]:
    holders = sorted(wanted)
    turn = int(now / _TURN_SECONDS) % len(holders)
    holders = holders[turn:] + holders[:turn]
    rounds = range(min(max(wanted.values()), slots))
    asked = (holder for round in rounds for holder in holders if wanted[holder] > round)
    given = list(itertools.islice(itertools.chain(asked, itertools.cycle(holders)), slots))
    return {holder: given.count(holder) for holder in holders}


def record(
    connection: Connection, name: str, origin: str, report: Report, setback: Setback, began: float
) -> LimiterState:
    state = _with_report(_lock(connection, name, origin), report)
    state.health, wait = after_setback(state.health, setback, is_fresh=began >= state.wait_until)
    if state.is_down and not state.is_reported and setback.run_id:
        state.is_reported = raising.connection_down(connection, setback.run_id, name, origin, state.failures)
    if wait:
        state.current, state.wait_until = 1, max(state.wait_until, time.time() + wait)
    _save(connection, state)
    return state


def reset(connection: Connection, name: str, origin: str) -> None:
    state = _lock(connection, name, origin)
    state.health, state.current, state.wait_until = Health(), state.target, 0
    _save(connection, state)
