"""What all workers share of a connection: its slots, as leases that expire, and its back-off."""

import itertools
import time
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from surefoot.store.database import lock_name, upsert
from surefoot.store.tables import throttles

LEASE_SECONDS = 5
_TURN_SECONDS = 1  # slots that cannot be shared evenly go round
_MOST_DOUBLINGS = 10


@dataclass
class Throttle:
    name: str
    origin: str
    target: int
    current: int
    strikes: int = 0
    wait_until: float = 0
    next_start: float = 0  # under a `rate`
    leases: dict[str, list[float]] = field(default_factory=dict)  # holder: held, wanted, expiry


class Report(NamedTuple):
    """What one worker tells of its use of a connection."""

    holder: str
    target: int
    wanted: int
    in_use: int  # the slots that it has, or still has requests in
    successes: int
    next_start: float
    knows_wait_until: float  # what it says is about requests that began after this wait


_ALL = select(*(throttles.c[field.name] for field in fields(Throttle)))
_ONE = _ALL.where(throttles.c.name == bindparam("name"), throttles.c.origin == bindparam("origin"))


def list_all(connection: Connection) -> list[Throttle]:
    return [Throttle(*row) for row in connection.execute(_ALL.order_by(throttles.c.name, throttles.c.origin))]


def _lock(connection: Connection, name: str, origin: str, target: int) -> Throttle:
    lock_name(connection, f"throttle/{name}/{origin}")
    row = connection.execute(_ONE, {"name": name, "origin": origin}).first()
    throttle = Throttle(*row) if row else Throttle(name, origin, target, target)
    is_at_ease = throttle.current == throttle.target and not throttle.strikes
    throttle.current = target if is_at_ease else min(throttle.current, target)
    throttle.target = target
    return throttle


def renew(connection: Connection, name: str, origin: str, report: Report) -> tuple[Throttle, int]:
    """Returns how many slots the holder may now use. Any others stay its own until it reports them unused."""
    throttle, now = _lock(connection, name, origin, report.target), time.time()
    if report.successes and report.knows_wait_until >= throttle.wait_until:
        throttle.strikes = 0
        throttle.current = min(throttle.current + report.successes, throttle.target)
    throttle.next_start = max(throttle.next_start, report.next_start)
    others = {holder: lease for holder, lease in throttle.leases.items() if holder != report.holder and lease[2] > now}
    throttle.leases, slots = others, 0
    if report.wanted:
        wanted = {holder: int(lease[1]) for holder, lease in others.items()} | {report.holder: report.wanted}
        free = throttle.current - sum(int(lease[0]) for lease in others.values())
        slots = max(min(_share(throttle.current, wanted, now)[report.holder], free), 0)
        throttle.leases = others | {report.holder: [max(slots, report.in_use), report.wanted, now + LEASE_SECONDS]}
    upsert(connection, throttles, vars(throttle))
    return throttle, slots


def _share(slots: int, wanted: dict[str, int], now: float) -> dict[str, int]:
    holders = sorted(wanted)
    turn = int(now / _TURN_SECONDS) % len(holders)
    holders = holders[turn:] + holders[:turn]
    rounds = range(min(max(wanted.values()), slots))
    asked = (holder for round in rounds for holder in holders if wanted[holder] > round)
    given = list(itertools.islice(itertools.chain(asked, itertools.cycle(holders)), slots))
    return {holder: given.count(holder) for holder in holders}


def recovery_wait(first: float, earlier_strikes: int) -> float:
    return first * 2.0 ** min(earlier_strikes, _MOST_DOUBLINGS)


def strike(
    connection: Connection, name: str, origin: str, report: Report, asked: float | None, recover_after: float
) -> Throttle:
    """Records a 429. Those of requests that were in flight together count as one."""
    throttle = _lock(connection, name, origin, report.target)
    if report.knows_wait_until >= throttle.wait_until:
        asked = asked or recovery_wait(recover_after, throttle.strikes)
        throttle.strikes += 1
    throttle.current = 1
    throttle.wait_until = max(throttle.wait_until, time.time() + asked if asked else 0)
    upsert(connection, throttles, vars(throttle))
    return throttle
