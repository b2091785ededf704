"""Counts the requests that a client and its workers really send to Temporal, by the SDK's own metrics."""

from collections import Counter

from temporalio.client import Client
from temporalio.runtime import MetricBuffer, Runtime, TelemetryConfig

HEARTBEAT = "RecordActivityTaskHeartbeat"


class RequestCounter:
    def __init__(self):
        self._buffer = MetricBuffer(1_000_000)

    async def connect(self, address):
        return await Client.connect(address, runtime=Runtime(telemetry=TelemetryConfig(metrics=self._buffer)))

    def take(self):
        """Those since the last call, by operation."""
        counts = Counter()
        for update in self._buffer.retrieve_updates():
            if update.metric.name == "temporal_request":
                counts[update.attributes["operation"]] += update.value
        return counts
