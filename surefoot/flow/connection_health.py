"""Decides when a connection waits: after a rate limit, and after so many failures in a row that it counts as down."""

from typing import NamedTuple

from surefoot.flow.errors import Code, StepError

_MAX_DOUBLINGS = 10


class Health(NamedTuple):
    """Any reply that is neither a rate limit nor a 5xx returns a connection to these defaults."""

    strikes: int = 0  # the waits so far. Each is twice as long as the one before
    failures: int = 0  # in a row
    is_down: bool = False


class Setback(NamedTuple):
    """A rate limit, or a request that found the API unavailable."""

    is_rate_limit: bool
    recover_after: float
    down_after: int = 0
    asked: float | None = None  # the wait that the API named
    run_id: str | None = None  # whose request it was, for the event that the connection is down


def is_unavailable(error: StepError) -> bool:
    if error.status is None:
        return error.is_outage or error.code in (Code.TIMEOUT, Code.NETWORK_ERROR)
    return error.status >= 500 and not error.is_rate_limit


def after_setback(health: Health, setback: Setback, *, is_fresh: bool) -> tuple[Health, float]:
    """Also returns how long the connection now waits.

    A request is fresh if it began after the last wait. One that did not was in flight beside the request that caused
    that wait, so it does not count again.
    """
    if not is_fresh:
        return health, (setback.is_rate_limit and setback.asked) or 0
    if setback.is_rate_limit:
        return Health(health.strikes + 1), setback.asked or _doubled(setback, health.strikes)
    if not health.is_down and health.failures + 1 < setback.down_after:
        return health._replace(failures=health.failures + 1), 0
    strikes = health.strikes if health.is_down else 0
    return Health(strikes + 1, health.failures + 1, is_down=True), _doubled(setback, strikes)


def _doubled(setback: Setback, times: int) -> float:
    return setback.recover_after * 2.0 ** min(times, _MAX_DOUBLINGS)
