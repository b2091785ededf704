"""How long each run that a fault interrupted stood still. docs/explanation/chaos.md defines it."""

import bisect
import math
from typing import NamedTuple

from tests.chaos.faults import FREEZE, KILL, KILL_SERVER, STOP


class Life(NamedTuple):
    run: str
    began: float
    ended: float
    calls: list  # when and from which worker, in order


class Resumption(NamedTuple):
    kind: str
    is_alone: bool
    run: str
    seconds: float  # from when all that work needs was there again
    with_outages: float  # from the fault


def resumptions(faults, outages, lives):
    """`faults` are in order. An outage is a beginning and an end."""
    times, outages = [fault.at for fault in faults], _merged(outages)
    for life in lives:
        for fault in faults[bisect.bisect(times, life.began) : bisect.bisect(times, life.ended)]:
            if (resumed := _resumed_at(fault, life)) is not None:
                seconds = _longest_stretch(outages, fault.at, resumed)
                yield Resumption(fault.kind, fault.is_alone, life.run, seconds, resumed - fault.at)


def _resumed_at(fault, life):
    """Is None if the fault did not touch the run."""
    calls, first = life.calls, bisect.bisect(life.calls, (fault.at,))
    if fault.kind in (KILL, FREEZE, STOP) and not (first and calls[first - 1][1] == fault.target):
        return None
    if fault.kind == KILL_SERVER and first:
        return None
    for at, worker in (calls[n] for n in range(first, len(calls))):
        if at >= fault.over_at or (fault.kind in (KILL, FREEZE, STOP, KILL_SERVER) and worker != fault.target):
            return min(at, life.ended)
    return life.ended


def _longest_stretch(outages, since, until):
    """Without an outage. The last stretch alone would hide a long wait that an outage happened to follow."""
    longest = 0
    for began, ended in outages[bisect.bisect(outages, since, key=lambda outage: outage[1]) :]:
        if began >= until:
            break
        longest, since = max(longest, began - since), ended
    return max(longest, until - since)


def _merged(outages):
    merged = []
    for began, ended in sorted(outages):
        if merged and began <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], ended)
        else:
            merged.append((began, ended))
    return merged


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values)) - 1]
