"""A source that keeps growing is read from a cursor, in pages. Each of its records must be passed on once."""

import asyncio

from tests.chaos.audit import Tally
from tests.chaos.vendor import Caller
from tests.chaos.workloads.base import Workload

_NEW_RECORDS, _PAGE, _POLL_SECONDS = 200, 40, 3


class Cursor(Workload):
    name = "cursor"
    slots, latency = 1, 0.2
    text = """
        CONNECTION
        timeout: 30m
        steps:
          pull:
            type: import
            collection: NAME
            request:
              {connection: NAME, url: /changes, query: {since: "{{ cursor }}"}, timeout: 3s, RETRY,
               paginate: {items: data, next_token: next, param: after}}
            cursor: {field: updated_at, initial: 0}
          push:
            type: export
            collection: NAME
            only_changed: true
            batch: 20
            request: {VERIFY, WRITE, json: "{{ records }}"}
        """

    def __init__(self):
        self._count = 0

    async def set_up(self, scene):
        async def list_changes(request):
            first = int(request.query.get("after", request.query["since"]))
            end = min(first + _PAGE, self._count)
            with scene.vendor.answering(Caller.of(request)):
                await asyncio.sleep(self.latency)
            records = [{"id": f"{self.name}-{n}", "updated_at": n} for n in range(first, end)]
            return {"data": records, "next": str(end) if end < self._count else None}

        scene.vendor.serve("/changes", list_changes)
        await scene.client.flows.deploy(self.flow(scene, SUBJECT="{{ records[0].id }}"))

    async def keep_busy(self, scene):
        while not scene.over.is_set():
            self._count += _NEW_RECORDS
            await scene.run(self.name, f"{self.name}-until-{self._count}")
            await scene.pause(_POLL_SECONDS)

    async def audit(self, scene, runs):
        tally = Tally(gave_up=[id for id, run in runs.items() if run.error])
        for id in (f"{self.name}-{n}" for n in range(self._count)):
            tally.count(id, ["done"], scene.vendor.applied[id])
        return tally
