"""A dry run builds each write as usual, and then notes it in place of sending it."""

from typing import Any

from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation
from surefoot.flow import limits, values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.values import Json
from surefoot.store import dry_runs


def shown_request(context: StepContext[Any], operation: Operation) -> Json:
    method, url, body = operation.preview()
    return {
        "method": method,
        "url": context.conceal(url),
        "body": context.excerpt(body, limits.DRY_RUN_BODY_CHARACTERS),
    }


def withhold(context: StepContext[Any], operation: Operation) -> StepError:
    """Notes a step's write, and returns the error that ends the step."""
    dry_runs.add_requests(context.connection, context.run.id, context.call.step, 1, [shown_request(context, operation)])
    return StepError(Code.NOT_SENT, "A dry run makes no write")
