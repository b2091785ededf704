"""Each record is created once, and its change must then go to the id that the API gave it."""

import itertools

from tests.chaos.audit import Tally
from tests.chaos.scene import persist
from tests.chaos.vendor import remote_id
from tests.chaos.workloads.base import Workload

_RECORDS = 100


class RemoteIds(Workload):
    name = "remote_ids"
    slots, latency, drop_rate = 2, 0.3, 0.01
    text = """
        CONNECTION
        timeout: 30m
        steps:
          push:
            type: export
            collection: NAME
            only_changed: true
            remote_id: "{{ response.body.id }}"
            request: {VERIFY, WRITE, BODY}
            update: {KEY, WRITE, json: [{id: "{{ remote_id }}/{{ record.round }}"}]}
        """

    def __init__(self):
        self._expected = []

    def flow(self, scene):
        return super().flow(scene, SUBJECT="{{ record.id }}")

    async def keep_busy(self, scene):
        """Each round adds records, and changes those that the round before added."""
        old = []
        for round in itertools.takewhile(lambda _: not scene.over.is_set(), itertools.count()):
            new = [f"{self.name}-{round}-{n}" for n in range(_RECORDS)]
            await persist(scene.client.records.load, self.name, [{"id": id, "round": round} for id in old + new])
            self._expected += new + [f"{remote_id(id)}/{round}" for id in old]
            await scene.run(self.name, f"{self.name}-{round}")
            old = new

    async def audit(self, scene, runs):
        tally = Tally(gave_up=[id for id, run in runs.items() if run.error])
        for id in self._expected:
            tally.count(id, ["done"], scene.vendor.applied[id])
        return tally
