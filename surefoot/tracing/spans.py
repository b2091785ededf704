"""Opens spans, and carries their context: as text for the database, and as headers for HTTP."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal, TypeAlias

from surefoot.tracing.provider import tracer

if TYPE_CHECKING:
    from opentelemetry import trace
    from opentelemetry.context import Context

Attributes: TypeAlias = Mapping[str, str | int | None]
Kind: TypeAlias = Literal["INTERNAL", "SERVER", "CLIENT"]
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_outgoing: ContextVar[Mapping[str, str]] = ContextVar("trace_headers", default={})  # noqa: B039
outgoing_headers = _outgoing.get  # for the request whose span is open


class Span:
    """Does nothing if tracing is off."""

    def __init__(self, inner: trace.Span | None = None) -> None:
        self._inner, self._has_outcome = inner, False

    def note(self, attributes: Attributes) -> None:
        if self._inner:
            self._inner.set_attributes(_given(attributes))

    def rename(self, name: str) -> None:
        if self._inner:
            self._inner.update_name(name)

    def expect_exception(self) -> None:
        """The exception that ends the span is not a failure."""
        self._has_outcome = True

    def fail(self, code: str) -> None:
        """The first code stands."""
        if self._inner and not self._has_outcome:
            from opentelemetry.trace import StatusCode

            self._has_outcome = True
            self._inner.set_attribute("error.type", str(code))
            self._inner.set_status(StatusCode.ERROR, str(code))


def current() -> str | None:
    """The context of the span that is open, to be stored: its `traceparent`, and then any `tracestate`."""
    if tracer() is None:
        return None
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    TraceContextTextMapPropagator().inject(headers := dict[str, str]())
    return " ".join(headers.values()) or None


def _context_of(stored: str | None) -> Context:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    parent, _, state = (stored or "").partition(" ")
    return TraceContextTextMapPropagator().extract({"traceparent": parent, "tracestate": state})


@contextlib.contextmanager
def span(
    name: str, attributes: Attributes, *, parent: str | None, since: float | None = None, link: str | None = None
) -> Iterator[Span]:
    """Opens a span under a stored context, or in a new trace. It links to what was open, such as a team's activity."""
    if tracer() is None:
        yield Span()
        return
    with _open(name, attributes, "INTERNAL", _context_of(parent), since, (link, current())) as opened:
        yield opened


@contextlib.contextmanager
def server_span(method: str, headers: Mapping[str, str]) -> Iterator[Span]:
    """Tracing must be on."""
    from opentelemetry import propagate

    known = method if method in _METHODS else "_OTHER"
    with _open(known, {"http.request.method": known}, "SERVER", propagate.extract(headers)) as opened:
        yield opened


@contextlib.contextmanager
def request_span(method: str, attributes: Attributes) -> Iterator[Span]:
    """Tracing must be on. Baggage is left out of the headers, since the API may be anyone's."""
    from opentelemetry import context, propagate, trace

    known = method if method in _METHODS else "_OTHER"
    with (
        _open(known, {"http.request.method": known, **attributes}, "CLIENT") as opened,
        contextlib.ExitStack() as stack,
    ):
        bare = trace.set_span_in_context(trace.get_current_span(), context.Context())
        propagate.inject(headers := dict[str, str](), bare)
        stack.callback(_outgoing.reset, _outgoing.set(headers))
        # A program's instrumentation of aiohttp would record the whole URL, which can hold a secret.
        stack.callback(context.detach, context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True)))
        yield opened


@contextlib.contextmanager
def _open(
    name: str,
    attributes: Attributes,
    kind: Kind,
    parent: Context | None = None,
    since: float | None = None,
    links: tuple[str | None, ...] = (),
) -> Iterator[Span]:
    from opentelemetry import trace

    found = tracer()
    assert found
    with found.start_as_current_span(
        name,
        parent,
        trace.SpanKind[kind],
        _given(attributes),
        [trace.Link(trace.get_current_span(_context_of(one)).get_span_context()) for one in links if one],
        start_time=round(since * 1e9) if since else None,
        record_exception=False,
        set_status_on_exception=False,
    ) as inner:
        opened = Span(inner)
        try:
            yield opened
        except Exception as error:
            opened.fail(type(error).__name__)
            raise


def _given(attributes: Attributes) -> dict[str, str | int]:
    return {name: value for name, value in attributes.items() if value is not None}
