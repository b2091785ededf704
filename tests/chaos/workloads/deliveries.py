"""The senders of webhooks, and the audit of the runs that they were promised."""

import asyncio
import contextlib
import itertools
import random
import time
from collections import defaultdict

import httpx

from tests.chaos.audit import Tally, outcome_of
from tests.chaos.workloads.base import Workload

_MOST_WAITING = 3  # of a sender's bursts, whose runs have not ended yet
_MOST_WAIT_SECONDS = 60
_REPEAT_RATE = 0.2  # of deliveries that are made again though they were accepted


async def post(scene, path, body, status):
    while True:
        with contextlib.suppress(httpx.TransportError):
            answer = await scene.cluster.web.post(path, json=body, timeout=5)
            if answer.status_code == status:
                return answer.json()
            assert answer.status_code == 503, f"{path} got {answer.status_code}: {answer.text}"
        scene.redeliveries += 1
        await asyncio.sleep(0.5)


class Delivered(Workload):
    """Each delivery's run makes one write, and must say truly what became of it."""

    deliveries_per_second = 0.3
    burst = 1

    def __init__(self):
        self.promised = defaultdict(set)  # the runs, by delivery

    async def keep_busy(self, scene):
        rng, room, numbers = (
            random.Random(f"{scene.seed}/{self.name}"),
            asyncio.Semaphore(_MOST_WAITING),
            itertools.count(),
        )
        async with asyncio.TaskGroup() as group:
            while not scene.over.is_set():
                await room.acquire()
                ids = [f"{self.name}-{next(numbers)}" for _ in range(self.burst)]
                group.create_task(self._see_through(scene, ids, room))
                if rng.random() < _REPEAT_RATE:
                    scene.redeliveries += 1
                    group.create_task(self._deliver(scene, ids[0], after=rng.choice([0, 0.01, 2])))
                await scene.pause(rng.uniform(0, 2 * self.burst / self.deliveries_per_second / scene.pace))

    async def _see_through(self, scene, ids, room):
        """On a slow machine, a sender that never waited would only bury the workers."""
        *_, last = await asyncio.gather(*(self._deliver(scene, id) for id in ids))
        give_up = time.monotonic() + _MOST_WAIT_SECONDS
        while not scene.over.is_set() and time.monotonic() < give_up:
            await scene.pause(2)
            if await scene.has_ended(last):
                break
        room.release()

    async def _deliver(self, scene, id, after=0):
        await asyncio.sleep(after)
        run_id = (await post(scene, f"/hooks/{self.name}", {"id": id}, 202))["runId"]
        self.promised[id].add(run_id)
        return run_id

    def writes(self, id, run):
        """The ids that a delivery has the receiving side apply."""
        return [id]

    def outcome(self, run):
        return outcome_of(run)

    async def own_outcomes(self, scene):
        """Of the writes whose outcome is not their run's, by id."""
        return {}

    async def audit(self, scene, runs):
        """A delivery must have one run, the same whenever it was made, and a run must have a delivery."""
        tally, applied, own = Tally(), self.applied(scene), await self.own_outcomes(scene)
        for id, promised in self.promised.items():
            outcomes = [self.outcome(runs.get(run_id)) for run_id in promised]
            for write in self.writes(id, min(promised)):
                tally.count(write, own.get(write, outcomes), applied[write])
        tally.unaccounted += runs.keys() - set().union(*self.promised.values())
        return tally


class Guarded(Delivered):
    """Each write has `verify` or a key, so every run must get to its end with all of them made."""

    ending = "completed"
    suffixes = ("",)

    def writes(self, id, run):
        return [id + suffix for suffix in self.suffixes]

    def outcome(self, run):
        return "done" if run and run.status == self.ending else None
