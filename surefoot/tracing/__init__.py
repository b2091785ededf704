"""OpenTelemetry spans. With tracing off, nothing of OpenTelemetry is imported.

A run's place in its trace is stored with the run, so it outlasts a pause, a wait and a crash. A span gets names, ids
and codes, but never a message or an exception, which could quote a secret or data.
"""

from surefoot.tracing.provider import tracer
from surefoot.tracing.spans import Span, current, outgoing_headers, request_span, server_span, span

__all__ = ["Span", "current", "outgoing_headers", "request_span", "server_span", "span", "tracer"]
