"""Writes that are answered quickly, so that they go inline: a run's own, and a loop's in slices."""

from tests.chaos.workloads.deliveries import Guarded
from tests.chaos.workloads.webhooks import Webhook

_ITEMS = 12


class Inline(Webhook):
    latency, drop_rate, deliveries_per_second = 0.06, 0.03, 0.7
    must_be_hit = False
    shape = "inline"


class Loop(Guarded):
    name = "loop"
    latency, drop_rate, deliveries_per_second = 0.04, 0.01, 0.15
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
