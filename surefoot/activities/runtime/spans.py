"""The spans of steps and of their requests. A run that began with tracing off has none."""

import contextlib
from collections.abc import Awaitable, Iterator

from temporalio.exceptions import ApplicationError

from surefoot import tracing
from surefoot.activities.net.transport import RawReply, RawRequest, origin_of
from surefoot.activities.net.waiter import MustWaitError
from surefoot.flow.errors import Failure, StepError
from surefoot.flow.masking import Mask, conceal_origin
from surefoot.protocol import StepCall
from surefoot.store import run_traces
from surefoot.store.runs import Run


@contextlib.contextmanager
def step_span(run: Run, call: StepCall, step_type: str, attempt: int | None = None) -> Iterator[tracing.Span]:
    if not run.trace:
        yield tracing.Span()
        return
    attributes = run_traces.attributes_of(run) | {
        "surefoot.step": call.place,
        "surefoot.step.type": step_type,
        "surefoot.step.attempt": attempt,
        "surefoot.step.page": call.page if call.page > 1 else None,
    }
    with tracing.span(f"{run.flow}/{call.step}", attributes, parent=run.trace) as span, _noting_code(span):
        yield span


async def in_request_span(request: RawRequest, mask: Mask, sending: Awaitable[RawReply]) -> RawReply:
    """A path or a query can hold a secret or data, so only the server is named, and not even that if it is a secret."""
    if tracing.tracer() is None:
        return await sending
    scheme, host, port = origin_of(request.url)
    origin = f"{scheme}://{host}:{port}"
    is_secret = conceal_origin(origin, frozenset(mask.secrets)) != origin
    server: dict[str, str | int] = {} if is_secret else {"server.address": host, "server.port": port}
    with tracing.request_span(request.method, {"surefoot.request": request.role, **server}) as span, _noting_code(span):
        response, body = await sending
        span.note({"http.response.status_code": response.status_code})
        if response.is_error:
            span.fail(str(response.status_code))
        return response, body


def code_of(error: StepError | ApplicationError) -> str:
    if isinstance(error, StepError):
        return error.code
    return Failure.from_json(error.details[0]).code if error.details else str(error.type)


@contextlib.contextmanager
def _noting_code(span: tracing.Span) -> Iterator[None]:
    try:
        yield
    except MustWaitError:
        span.note({"surefoot.queued": True})
        span.expect_exception()
        raise
    except (StepError, ApplicationError) as error:
        span.fail(code_of(error))
        raise
