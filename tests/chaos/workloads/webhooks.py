"""Three reads and a write, which is slow enough to keep an activity of its own."""

from tests.chaos.workloads.base import SAFEGUARDS
from tests.chaos.workloads.deliveries import Delivered


class Webhook(Delivered):
    latency, drop_rate, deliveries_per_second = 0.5, 0.06, 0.7
    must_be_hit = True
    shape = "webhook"
    text = """
        HOOK
        CONNECTION
        steps:
          first: &read {type: http, url: API/read, headers: HEADERS, RETRY}
          second: *read
          third: *read
          push: {GUARD POST, BODY}
        """

    def __init__(self, safeguard):
        super().__init__()
        self.name, self._guard = f"{self.shape}_{safeguard}", SAFEGUARDS[safeguard]
        self.may_be_unknown = safeguard == "plain"

    def flow(self, scene):
        return super().flow(scene, GUARD=self._guard)
