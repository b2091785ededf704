"""Puts a step's request through its connection's limiter."""

import contextlib
import functools
import time
from dataclasses import replace

from surefoot.activities.net.http.exchange import exchange
from surefoot.activities.net.http.request import build_request
from surefoot.activities.net.limiter import Limiter, Probe
from surefoot.activities.runtime.context import StepContext
from surefoot.flow.errors import StepError
from surefoot.flow.steps import EffectStep
from surefoot.flow.steps.connection import Connection
from surefoot.flow.steps.http import Request
from surefoot.logs import get_logger

log = get_logger(__name__)


def limited(
    context: StepContext[EffectStep], limiter: Limiter | None, probe: Probe | None
) -> contextlib.AbstractAsyncContextManager[None]:
    """A rate limit that names no wait holds the connection no longer than the step waits before its own retry."""
    if limiter is None:
        return contextlib.nullcontext()
    return limiter.request(context.waiter, probe, context.deadline, context.step.retry.initial_interval)


def probe_of(context: StepContext[EffectStep], connection: Connection | None) -> Probe | None:
    return functools.partial(_probe, context, connection) if connection and connection.probe else None


async def _probe(context: StepContext[EffectStep], connection: Connection) -> bool:
    assert connection.probe
    try:
        request = Request.model_construct(url=connection.probe.url, method=connection.probe.method)
        outgoing = replace(build_request(context, request, connection), role="probe")
        response = (await exchange(context, outgoing, time.time() + connection.probe.timeout, is_read=True)).response
    except StepError as error:
        log.warning("probe failed", run=context.run.id, error=context.failure_of(error).to_json())
        return False
    if not response.is_success:
        log.warning("probe failed", run=context.run.id, status=response.status_code)
    return response.is_success
