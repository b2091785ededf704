"""Holds a wait to a run's limit, toward which time spent queued behind other runs does not count."""

import asyncio
import contextlib
from collections.abc import Callable

from temporalio import workflow

from surefoot.protocol import DUE_SIGNAL, Bookkeeping, RunRef
from surefoot.workflows.calls import LocalActivities
from surefoot.workflows.endings import EndedError


async def wait_within_limit(
    run: RunRef,
    local: LocalActivities,
    is_over: Callable[[], bool],
    seconds: float,
    summary: str,
    has_queued: Callable[[], bool] = lambda: False,
) -> None:
    """Raises TimeoutError.

    Only the database knows for how long the run has been queued, so that no history grows with the number of waits. A
    worker signals when such a run has used up its time. So once `has_queued`, the timer is dropped: it would wake
    each of a thousand waiting runs for nothing.
    """
    due = asyncio.Event()
    try:
        await workflow.wait_condition(
            lambda: is_over() or has_queued(), timeout=max(seconds, 0.001), timeout_summary=summary
        )
    except TimeoutError:
        if not workflow.patched("queued-time"):
            raise
        due.set()
    else:
        if is_over():
            return
    workflow.set_signal_handler(DUE_SIGNAL, lambda: due.set())
    with contextlib.suppress(EndedError):  # the database is gone, and the timer stands
        while True:
            if due.is_set():
                due.clear()
                if not await local.call(Bookkeeping.HAS_TIME_LEFT, run, bool):
                    break
            await workflow.wait_condition(lambda: is_over() or due.is_set())
            if is_over():
                return
    raise TimeoutError
