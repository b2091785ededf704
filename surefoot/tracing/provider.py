"""Finds the tracer: that of the program's own provider, else one that is built from the OTEL_ variables."""

from __future__ import annotations

import functools
import logging
import os
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from surefoot.flow.extras import require_extra
from surefoot.logs import get_logger

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter
    from opentelemetry.trace import Tracer, TracerProvider

log = get_logger(__name__)
_OTLP_PACKAGES = {"http/protobuf": "http", "grpc": "grpc"}


def tracer() -> Tracer | None:
    """None if tracing is off."""
    # A program that has set a provider has imported this module.
    if api := sys.modules.get("opentelemetry.trace"):
        provider = api.get_tracer_provider()
        if not isinstance(provider, api.ProxyTracerProvider):
            return _tracer_of(provider)
    return _tracer_of(own) if (own := own_provider()) else None


@functools.cache
def _tracer_of(provider: TracerProvider) -> Tracer:
    return provider.get_tracer("surefoot")


@functools.cache
def own_provider() -> TracerProvider | None:
    """It is not made the global one, which is the program's to set. It sends what it has left at exit."""
    try:
        return _build(exporters) if (exporters := wanted_exporters(os.environ)) else None
    except (ValueError, OSError) as error:  # a platform may set the variables for every process, and flows must run
        log.warning(f"the OTEL_ variables ask for traces, but none are sent: {error}")
        return None


def wanted_exporters(variables: Mapping[str, str]) -> list[str]:
    """`console`, or an OTLP protocol. Raises ValueError for any other."""

    def read(*names: str) -> str:
        return next(filter(None, (variables.get(f"OTEL_{name}", "").strip().lower() for name in names)), "")

    has_endpoint = read("EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_ENDPOINT")
    names = (read("TRACES_EXPORTER") or ("otlp" if has_endpoint else "none")).replace(",", " ").split()
    if "none" in names or read("SDK_DISABLED") == "true":
        return []
    if unknown := sorted(set(names) - {"otlp", "console"}):
        raise ValueError(f"OTEL_TRACES_EXPORTER can be otlp, console or none, but not `{unknown[0]}`")
    protocol = read("EXPORTER_OTLP_TRACES_PROTOCOL", "EXPORTER_OTLP_PROTOCOL") or "http/protobuf"
    if "otlp" in names and protocol not in _OTLP_PACKAGES:
        raise ValueError(f"OTEL_EXPORTER_OTLP_PROTOCOL can be http/protobuf or grpc, but not `{protocol}`")
    return [protocol if name == "otlp" else name for name in names]


def _build(exporters: list[str]) -> TracerProvider:
    """The SDK reads the other variables itself: endpoint, headers, TLS, sampler, batches and resource."""
    require_extra("otel")
    import_module("opentelemetry.propagate")  # refuses an unknown name in OTEL_PROPAGATORS now, and not in a request
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    logging.getLogger("opentelemetry.util.re").addFilter(_without_the_header)
    resource = Resource.create({"service.name": "surefoot"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource)
    for name in exporters:
        provider.add_span_processor(BatchSpanProcessor(_exporter(name)))
    return provider


def _without_the_header(record: logging.LogRecord) -> bool:
    """The SDK would log a header that it cannot parse, which is most often an API key."""
    record.msg, record.args = "a part of OTEL_EXPORTER_OTLP_HEADERS is not name=value, and is left out", ()
    return True


def _exporter(name: str) -> SpanExporter:
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter

    if name == "console":
        return ConsoleSpanExporter(out=sys.stderr)  # standard output is for a command's result
    module = import_module(f"opentelemetry.exporter.otlp.proto.{_OTLP_PACKAGES[name]}.trace_exporter")
    exporter: SpanExporter = module.OTLPSpanExporter()
    return exporter
