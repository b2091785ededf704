"""An OTLP receiver on loopback, which decodes the protobuf that the real exporter sends."""

import asyncio
from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from surefoot.tracing.provider import own_provider
from tests.support.api import reply


@dataclass
class Span:
    name: str
    id: str
    trace: str
    parent: str
    service: str
    attributes: dict
    error: str


class Collector:
    def __init__(self, api):
        self.url, self._api = api.url, api
        api.script("/v1/traces", reply(body=b"", headers={"Content-Type": "application/x-protobuf"}))

    @property
    def requests(self):
        return self._api.received("/v1/traces")

    @property
    def spans(self):
        return [
            Span(
                span.name,
                span.span_id.hex(),
                span.trace_id.hex(),
                span.parent_span_id.hex(),
                _values(group.resource.attributes)["service.name"],
                _values(span.attributes),
                span.status.message,
            )
            for request in self.requests
            for group in ExportTraceServiceRequest.FromString(request.body).resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]

    async def flush(self):
        """For the spans of this process."""
        await asyncio.to_thread(own_provider().force_flush)

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def ancestry(self, traceparent):
        """The names of the span that a header names and of those above it, outermost first."""
        by_id, names = {span.id: span for span in self.spans}, []
        span = by_id[traceparent.split("-")[2]]
        while span:
            names.insert(0, span.name)
            span = by_id.get(span.parent)
        return names


def _values(attributes):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in attributes}
