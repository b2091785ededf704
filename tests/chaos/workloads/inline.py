"""Writes that are answered quickly, so that they go inline: a run's own, and a loop's in slices."""

from collections import defaultdict

from tests.chaos.workloads.deliveries import Guarded
from tests.chaos.workloads.webhooks import Webhook

_ITEMS = 30


class Inline(Webhook):
    latency, drop_rate, deliveries_per_second = 0.06, 0.03, 0.7
    must_be_hit, goes_inline = False, True
    shape = "inline"


class Loop(Guarded):
    name = "loop"
    latency, drop_rate, deliveries_per_second = 0.04, 0.01, 0.2
    goes_inline = True
    suffixes = tuple(f"/{n}{end}" for n in range(1, _ITEMS + 1) for end in ("", "/again"))
    text = """
        HOOK
        CONNECTION
        steps:
          each:
            type: loop
            range: [1, ITEMS]
            concurrency: 3
            steps:
              first: {VERIFY, POST, BODY}
              second: {KEY, POST, json: [{id: "SUBJECT/again"}]}
        """

    def flow(self, scene):
        return super().flow(scene, ITEMS=str(_ITEMS), SUBJECT="{{ trigger.body.id }}/{{ item }}")


class QueueingLoop(Loop):
    """Its write is plain, so an item that a fault has left in doubt must be in the error queue."""

    name = "queueing_loop"
    may_be_unknown = True
    suffixes = tuple(f"/{n}" for n in range(1, _ITEMS + 1))
    text = """
        HOOK
        CONNECTION
        steps:
          each:
            type: loop
            range: [1, ITEMS]
            concurrency: 3
            on_item_error: queue
            trace_key: "SUBJECT"
            auto_retry: [1s, 2s, 4s, 8s]
            steps:
              push: {POST, BODY}
        """

    async def own_outcomes(self, scene):
        queued = defaultdict(list)
        for error in await scene.client.errors.list(flow=self.name):
            queued[error.trace_key].append(error.outcome)
        return queued
