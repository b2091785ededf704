"""Compares what Surefoot says became of each record and delivery with what the API applied."""

import bisect
import itertools
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field

from tests.chaos.faults import KILL
from tests.chaos.vendor import Caller


@dataclass
class Tally:
    """Of one flow. The lists hold ids."""

    total: int = 0
    done: int = 0
    unknown: list = field(default_factory=list)
    failed: list = field(default_factory=list)  # and rightly reported as not applied
    duplicates: list = field(default_factory=list)
    unaccounted: list = field(default_factory=list)  # no outcome is reported, or one that is not true
    retried: int = 0  # by the error queue, unasked

    def count(self, id, outcomes, applied):
        self.total += 1
        if applied > 1:
            self.duplicates.append(id)
        if outcomes == ["done"] and applied:
            self.done += 1
        elif outcomes == ["unknown"]:
            self.unknown.append(id)
        elif outcomes == ["not_applied"] and not applied:
            self.failed.append(id)
        else:
            self.unaccounted.append(id)


async def tally_export(client, flow, ids, applied):
    outcomes, tally = defaultdict(list), Tally()
    async for record in client.records.each(flow, "status:=sent"):
        outcomes[record["id"]].append("done")
    for error in await client.errors.list(flow=flow):
        outcomes[error.trace_key].append(error.outcome)
    for id in ids:
        tally.count(id, outcomes[id], applied[id])
    tally.retried = sum(error.retry_count > 0 for error in await client.errors.list(flow=flow, status="resolved"))
    return tally


def tally_webhook(runs, deliveries, applied):
    """`runs` are the flow's. A delivery must have one, the same whenever it was made, and a run must have a delivery."""
    tally = Tally()
    for id, promised in deliveries.items():
        tally.count(id, [_outcome_of(runs.get(run_id)) for run_id in promised], applied[id])
    tally.unaccounted += runs.keys() - set().union(*deliveries.values())
    return tally


def _outcome_of(run):
    if run is None or run.status != "failed":
        return "done" if run and run.status == "completed" else None
    return run.error.get("outcome", "not_applied")


def seconds_to_resume(faults, requests, runs):
    """For each kill, and each run whose last call had come from its worker: until another called, or ended the run."""
    calls, clocks_apart = defaultdict(list), time.time() - time.monotonic()
    for request in requests:
        caller = Caller.of(request)
        calls[caller.run].append((request.at, caller.worker))
    for fault, run in itertools.product((one for one in faults if one.kind == KILL), runs):
        own, dead = calls[run.run_id], fault.in_flight[0].worker
        ended_at = run.ended_at.timestamp() - clocks_apart if run.ended_at else math.inf
        earlier = bisect.bisect(own, (fault.at,))
        if earlier and own[earlier - 1][1] == dead and ended_at > fault.at:
            resumed_at = next((at for at, worker in own[earlier:] if worker != dead), math.inf)
            yield fault, run.flow, min(resumed_at, ended_at) - fault.at
