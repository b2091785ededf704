"""Activities that are one transaction on the database. Running one a second time changes nothing."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from sqlalchemy import Connection
from temporalio import activity

from surefoot.activities.runtime.context import StepContext, encode
from surefoot.activities.runtime.services import Services
from surefoot.flow import values
from surefoot.flow.plan import StepStatus
from surefoot.flow.values import Json
from surefoot.protocol import StepCall, StepResult
from surefoot.store import steps

LocalStep: TypeAlias = Callable[[StepContext[Any]], StepResult]


def database_activity(
    name: str, transaction: Callable[[Connection, Services, Any], Any], services: Services
) -> Callable[..., Awaitable[Any]]:
    async def run(message: Any) -> Any:
        return await services.database.write(transaction, services, message)

    # Temporal decodes the message by this annotation.
    run.__annotations__["message"] = list(inspect.signature(transaction).parameters.values())[-1].annotation
    return activity.defn(name=name)(run)


def local_step_activity(name: str, run: LocalStep, services: Services) -> Callable[..., Awaitable[Any]]:
    def transaction(connection: Connection, services: Services, call: StepCall) -> StepResult:
        return run_local_step(connection, services, call, run)

    return database_activity(name, transaction, services)


def run_local_step(connection: Connection, services: Services, call: StepCall, run: LocalStep) -> StepResult:
    context: StepContext[Any] = StepContext(services, connection, call)
    with context.span(), context.noting_nulls():
        result = run(context)
    context.save_warnings(connection)
    return result


def compute_once(context: StepContext[Any], compute: Callable[[], Json]) -> Json:
    """Returns the stored output, else the one from the run that this one resumes, else a newly computed one."""
    if context.begin():
        return values.load(steps.output_of(context.connection, context.place))
    if (earlier := context.earlier_output()) is not None:
        context.reuse(earlier)
        return values.load(earlier)
    context.load_names()
    output = compute()
    steps.update(context.connection, context.place, status=StepStatus.SUCCEEDED, output=encode(output))
    return output
