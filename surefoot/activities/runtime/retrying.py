"""Asks a step's retry rule about a failure, by the worker's clock."""

import itertools
import time
from collections.abc import Awaitable, Callable

from surefoot.activities.runtime.context import StepContext
from surefoot.flow.errors import StepError
from surefoot.flow.retry_rule import RetryDecision, RetryRule
from surefoot.flow.steps import Step
from surefoot.flow.values import Json


def decide_retry(
    context: StepContext[Step], rule: RetryRule, error: StepError, attempt: int, first_started: float
) -> RetryDecision:
    return rule.decide(error, attempt, context.clock.time_used(context.call, first_started, context.deadline))


async def with_retries(context: StepContext[Step], rule: RetryRule, call: Callable[[], Awaitable[Json]]) -> Json:
    """For a call that is only a part of its activity, so that Temporal cannot retry it alone."""
    first_started, attempts = time.time(), itertools.count(1)
    while True:
        try:
            return await call()
        except StepError as error:
            decision = decide_retry(context, rule, error, next(attempts), first_started)
        if decision.wait is None:
            raise decision.error
        await context.clock.sleep(decision.wait)
