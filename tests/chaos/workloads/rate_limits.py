"""More steps at once than a connection's rate lets through, so that they wait in its queue."""

from tests.chaos.workloads.deliveries import Guarded


class RateLimited(Guarded):
    name = "rate_limit"
    burst, deliveries_per_second, latency = 7, 0.3, 0.3
    is_timed = False
    text = """
        HOOK
        connections: {NAME: {base_url: API, rate: 1/s, headers: HEADERS}}
        steps:
          push: {KEY, POST, BODY}
        """
