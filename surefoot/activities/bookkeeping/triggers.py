"""Admits a Schedule's firing, and runs the background jobs that need Temporal's client."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from sqlalchemy import Connection
from temporalio import activity

from surefoot.activities.runtime.attempt import with_heartbeats
from surefoot.activities.runtime.services import Services
from surefoot.dispatch import retry_scheduler, sweeper, turns
from surefoot.exceptions import PausedError
from surefoot.flow.plan import TriggerKind
from surefoot.flow.values import dump
from surefoot.protocol import Bookkeeping, Firing, RunRef
from surefoot.store import deployments, runs, triggered_runs


def admit_firing(connection: Connection, services: Services, firing: Firing) -> RunRef | None:
    """Returns None if the flow is paused, changed or gone, and its Schedule has not been updated yet."""
    run = runs.get(connection, firing.run_id)
    deployment = deployments.current(connection, firing.flow)
    if run is None and deployment and deployment.schedule and deployment.task_queue == firing.task_queue:
        with contextlib.suppress(PausedError):
            data = dump({"firedAt": firing.at})
            run = triggered_runs.admit(connection, deployment, firing.run_id, TriggerKind.SCHEDULE, data)
            runs.update(connection, run.id, has_begun=True)  # so that nobody starts a second workflow for it
    return RunRef(run.id, run.key, run.trigger, flow=run.flow) if run else None


def dispatch_activities(services: Services) -> list[Callable[..., Awaitable[Any]]]:
    database = services.database

    @activity.defn(name=Bookkeeping.FOLLOW_UP.value)
    async def follow_up(ref: RunRef) -> None:
        run = await database.read(runs.require, ref.id)
        await turns.call_next(services.temporal, database, run.flow)
        await sweeper.after_run(services.temporal, database, run)
        # If a team's own worker has run it, none may be polling the queue that the flow is deployed to.
        ran_on = None if run.is_local else run.task_queue
        await retry_scheduler.wake(services.temporal, database, run.flow, services.settings.task_queue, also_on=ran_on)

    @activity.defn(name=Bookkeeping.DISPATCH_DUE.value)
    async def dispatch_due(flow: str) -> float | None:
        call = retry_scheduler.dispatch_due(
            services.temporal, database, flow, activity.info().task_queue, services.settings
        )
        return await with_heartbeats(call, services)

    @activity.defn(name=Bookkeeping.SWEEP.value)
    async def sweep() -> None:
        call = sweeper.sweep(services.temporal, database, activity.info().task_queue, services.settings)
        await with_heartbeats(call, services)

    return [follow_up, dispatch_due, sweep]
