"""So many deliveries at once that they are answered before their workflows are started."""

from tests.chaos.workloads.deliveries import Guarded


class Burst(Guarded):
    name = "burst"
    burst, deliveries_per_second = 20, 1.5
    text = """
        HOOK
        CONNECTION
        steps:
          push: {VERIFY, POST, BODY}
        """
