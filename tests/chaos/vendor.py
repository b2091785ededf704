"""The API that is written to. It counts what it applied, honours idempotency keys, and drops some connections."""

import asyncio
import contextlib
import random
import sys
from collections import Counter, defaultdict
from typing import NamedTuple

from surefoot.protocol import Bookkeeping
from tests.support.api import DROP

_INLINE = (Bookkeeping.BEGIN_RUN, Bookkeeping.INLINE_STEPS, Bookkeeping.LOOP_SLICE)


class Caller(NamedTuple):
    flow: str
    run: str
    worker: str
    is_inline: bool

    @classmethod
    def of(cls, request):
        names = (sys.intern(request.headers[f"x-{name}"]) for name in ("flow", "run", "worker"))
        return cls(*names, request.headers.get("x-activity") in _INLINE)


class Vendor:
    def __init__(self, api, workloads, seed):
        self.applied = Counter()  # in the order of the first time
        self.arrivals = Counter()
        self.drops, self.inline_drops = Counter(), Counter()
        self.ways = Counter()  # write requests, by the activity that sent them
        self.calls = defaultdict(list)  # when and from which worker, by run
        self.replays = 0  # requests that were answered by their key
        self.questions = 0
        self.is_calm = False
        self._workloads, self._seed, self._api = {one.name: one for one in workloads}, seed, api
        self._keys, self._open = set(), {}
        self.serve("/write", self._write)
        self.serve("/find", self._find)
        self.serve("/read", lambda _: 200)
        self.serve("/refuse", lambda _: 400)

    def serve(self, path, answer):
        def note_call(request):
            self._api.log.clear()  # a long run's requests would fill the memory
            caller = Caller.of(request)
            self.calls[caller.run].append((request.at, caller.worker))
            return answer(request)

        self._api.script(path, note_call)

    @property
    def in_flight(self):
        """The callers of writes that are applied and not yet answered, which is when a fault does most harm."""
        return list(self._open.values())

    @contextlib.contextmanager
    def answering(self, caller):
        self._open[token := object()] = caller
        try:
            yield
        finally:
            del self._open[token]

    async def _write(self, request):
        caller, records = Caller.of(request), request.json
        workload, ids = self._workloads[caller.flow], [record["id"] for record in records]
        self.arrivals[ids[0]] += 1
        self.ways[request.headers.get("x-activity")] += 1
        rng = random.Random(f"{self._seed}/{ids[0]}/{self.arrivals[ids[0]]}")
        drop = not self.is_calm and rng.random() < workload.drop_rate and rng.choice(["before", "after"])
        if drop != "before" and self._apply(ids, request.headers.get("idempotency-key")):
            workload.on_applied(records[0])
        if drop:
            self.drops[drop] += 1
            self.inline_drops[drop] += caller.is_inline
            return DROP
        with self.answering(caller):
            await asyncio.sleep(0 if self.is_calm else rng.uniform(0, 2 * workload.latency))
        return {"id": remote_id(ids[0])}

    def _apply(self, ids, key):
        if key in self._keys:
            self.replays += 1
            return False
        self.applied.update(ids)
        if key:
            self._keys.add(key)
        return True

    async def _find(self, request):
        self.questions += 1
        await asyncio.sleep(0.02)  # if this process has stalled, a write that came earlier is read first
        return {"has": request.query["id"] in self.applied, "id": remote_id(request.query["id"])}


def remote_id(id):
    return f"remote-{id}"
