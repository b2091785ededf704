"""Exports, with one record in a request or many, and each way of making a write."""

from collections import defaultdict

from tests.chaos.audit import Tally
from tests.chaos.scene import persist
from tests.chaos.workloads.base import SAFEGUARDS, Workload


class Export(Workload):
    slots, latency, drop_rate = 3, 0.5, 0.004
    must_be_hit = True
    shape = "export"
    text = """
        CONNECTION
        timeout: 30m
        steps:
          push:
            type: export
            collection: NAME
            search: "status:=new"
            success_update: {status: sent}
            auto_retry: [1s, 2s, 4s, 8s]
            BATCH
            request: {GUARD WRITE, json: IDS}
        """
    words = (("BATCH", ""), ("IDS", '["{{ record }}"]'), ("SUBJECT", "{{ record.id }}"))

    def __init__(self, safeguard):
        self.name, self._guard, self._ids = f"{self.shape}_{safeguard}", SAFEGUARDS[safeguard], []
        self.may_be_unknown = safeguard == "plain"

    def flow(self, scene, **own):
        return super().flow(scene, GUARD=self._guard, **dict(self.words), **own)

    def records_per_run(self, scene):
        return scene.records_per_run // 4

    async def keep_busy(self, scene):
        ids = self._ids
        while not scene.over.is_set():
            new = [f"{self.name}-{n:07}" for n in range(len(ids), len(ids) + self.records_per_run(scene))]
            await persist(scene.client.records.load, self.name, [{"id": id, "status": "new"} for id in new])
            ids += new
            await scene.run(self.name, new[0])

    async def audit(self, scene, runs):
        client, outcomes, tally = scene.client, defaultdict(list), Tally()
        async for record in client.records.each(self.name, "status:=sent"):
            outcomes[record["id"]].append("done")
        for error in await client.errors.list(flow=self.name):
            outcomes[error.trace_key].append(error.outcome)
        applied = self.applied(scene)
        for id in self._ids:
            tally.count(id, outcomes[id], applied[id])
        resolved = await client.errors.list(flow=self.name, status="resolved")
        tally.retried = sum(error.retry_count > 0 for error in resolved)
        tally.gave_up = [id for id, run in runs.items() if run.error]
        return tally


class Batch(Export):
    """It has one attempt, so that the error queue's automatic retries get their share of the faults."""

    slots, latency, drop_rate = 2, 1.0, 0.02
    is_timed = False  # a call of the error queue's would look like its run going on
    shape = "batch"
    words = (
        ("BATCH", "batch: 50"),
        ("IDS", '"{{ records }}"'),
        ("SUBJECT", "{{ records[0].id }}"),
        ("RETRY", "retry: false"),
    )

    def records_per_run(self, scene):
        return scene.records_per_run
