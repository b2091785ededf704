"""Temporal Schedules. The database is the authority, since updating a Schedule can undo its pause."""

import asyncio
import contextlib
import functools
import hashlib
import re
from collections.abc import AsyncIterator
from datetime import UTC, date, datetime, timedelta
from typing import cast
from zoneinfo import ZoneInfo

from sqlalchemy import Connection
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleCalendarSpec,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleRange,
    ScheduleSpec,
    ScheduleState,
    ScheduleUpdate,
)
from temporalio.common import TypedSearchAttributes

from surefoot.dispatch import search_attributes
from surefoot.dispatch.rpc import RPC_TIMEOUT, MissingError, plain_rpc_errors
from surefoot.exceptions import UnavailableError
from surefoot.flow import labels
from surefoot.flow.cron import Cron, Numbers
from surefoot.flow.triggers import Trigger
from surefoot.logs import get_logger
from surefoot.protocol import FIRING_WORKFLOW, SWEEP_WORKFLOW, TASK_TIMEOUT
from surefoot.store import deployments, flows
from surefoot.store.database import Database

log = get_logger(__name__)
_RETRY_SECONDS = 2
# A short restart of the server loses no firing. After a long one, at most one missed firing is made up.
_POLICY = SchedulePolicy(overlap=ScheduleOverlapPolicy.SKIP, catchup_window=timedelta(minutes=1))


def schedule_id(task_queue: str, flow: str) -> str:
    return f"surefoot/{task_queue}/flows/{flow}"


async def reconcile(temporal: Client, database: Database, task_queue: str, flow: str) -> None:
    """Makes the flow's Schedule match the database. It then reads again, because a pause and an enable may race."""
    applied: object = object()
    while (wanted := await database.read(_wanted, task_queue, flow)) != applied:
        if wanted is None:
            with contextlib.suppress(MissingError), plain_rpc_errors():
                await temporal.get_schedule_handle(schedule_id(task_queue, flow)).delete(rpc_timeout=RPC_TIMEOUT)
        else:
            attributes = await search_attributes.of_flow(temporal, flow)
            schedule = await asyncio.to_thread(_flow_schedule, task_queue, flow, *wanted, attributes)
            await _put(temporal, schedule_id(task_queue, flow), schedule)
        applied = wanted


async def flows_to_reconcile(temporal: Client, database: Database, task_queue: str) -> set[str]:
    """The flows that have a Schedule, and those that should have one."""
    prefix = schedule_id(task_queue, "")
    with plain_rpc_errors():
        listed = [one.id async for one in await temporal.list_schedules(rpc_timeout=RPC_TIMEOUT)]
    deployed = (await database.read(deployments.all_current)).values()
    scheduled = {one.flow for one in deployed if one.schedule and one.task_queue == task_queue}
    return scheduled | {one.removeprefix(prefix) for one in listed if one.startswith(prefix)}


@contextlib.asynccontextmanager
async def sweeper_scheduled(temporal: Client, task_queue: str, every: float) -> AsyncIterator[None]:
    """Retries in the background, since a server that has just restarted gives out work before it serves Schedules."""

    async def succeeds() -> bool:
        try:
            await schedule_sweeper(temporal, task_queue, every)
        except UnavailableError as error:
            log.warning("the sweeper is not scheduled yet", cause=str(error))
            return False
        return True

    async def keep_trying() -> None:
        while not await succeeds():
            await asyncio.sleep(_RETRY_SECONDS)

    later = None if await succeeds() else asyncio.create_task(keep_trying())
    try:
        yield
    finally:
        if later:
            later.cancel()


async def schedule_sweeper(temporal: Client, task_queue: str, every: float) -> None:
    """Also sweeps at once, because a worker that starts often follows one that died."""
    name = _sweeper_name(task_queue)
    action = ScheduleActionStartWorkflow(
        SWEEP_WORKFLOW, id=name, task_queue=task_queue, static_summary="Surefoot's sweeper"
    )
    await _put(temporal, name, Schedule(action, _every(every), _POLICY))
    await sweep_now(temporal, task_queue)


async def sweep_now(temporal: Client, task_queue: str) -> None:
    """Follows a sweep that is under way, which may have died with its worker. The first worker makes the Schedule."""
    sweeper = temporal.get_schedule_handle(_sweeper_name(task_queue))
    with contextlib.suppress(MissingError), plain_rpc_errors():
        await sweeper.trigger(overlap=ScheduleOverlapPolicy.BUFFER_ONE, rpc_timeout=RPC_TIMEOUT)


def _sweeper_name(task_queue: str) -> str:
    return f"surefoot/{task_queue}/sweeper"


def _wanted(connection: Connection, task_queue: str, flow: str) -> tuple[Trigger, str | None] | None:
    deployment = deployments.current(connection, flow)
    if deployment is None or deployment.schedule is None or deployment.task_queue != task_queue:
        return None
    return deployment.schedule, flows.require(connection, flow).pause_reason


def _flow_schedule(
    task_queue: str, flow: str, trigger: Trigger, pause_reason: str | None, attributes: TypedSearchAttributes
) -> Schedule:
    # Temporal adds the time to this, which makes the run's id.
    slug = re.sub(r"[^A-Za-z0-9_.-]+", "-", flow)[:60].strip("-.") or "flow"
    name = f"{slug}-{hashlib.sha256(schedule_id(task_queue, flow).encode()).hexdigest()[:6]}"
    action = ScheduleActionStartWorkflow(
        FIRING_WORKFLOW,
        flow,
        id=name,
        task_queue=task_queue,
        task_timeout=TASK_TIMEOUT,
        static_summary=labels.summary(flow),
        static_details=labels.details(flow=flow, trigger="schedule"),
        typed_search_attributes=attributes,
    )
    state = ScheduleState(note=pause_reason, paused=pause_reason is not None)
    return Schedule(action, _spec(trigger), _POLICY, state)


def _spec(trigger: Trigger) -> ScheduleSpec:
    if trigger.every:
        return _every(trigger.every)
    assert trigger.cron
    return _cron_spec(trigger.cron, trigger.timezone, datetime.now(UTC).year)


@functools.lru_cache(maxsize=1_000)  # the sweeper asks every minute
def _cron_spec(cron: str, timezone: str, year: int) -> ScheduleSpec:
    """The calendars begin with the year before, so that a backfill can reach it."""
    calendars, zone = Cron(cron).calendars(ZoneInfo(timezone), date(year - 1, 1, 1))
    specs = [
        ScheduleCalendarSpec(
            minute=_ranges(calendar.minutes),
            hour=_ranges(calendar.hours),
            day_of_month=_ranges(calendar.days),
            month=_ranges(calendar.months),
            day_of_week=_ranges(calendar.weekdays),
            year=_ranges(calendar.years),
        )
        for calendar in calendars
    ]
    return ScheduleSpec(calendars=specs, time_zone_name=zone.key if zone else None)


def _every(seconds: float) -> ScheduleSpec:
    return ScheduleSpec(intervals=[ScheduleIntervalSpec(timedelta(seconds=seconds))])


def _ranges(numbers: Numbers) -> tuple[ScheduleRange, ...]:
    starts = [number for number in numbers if number - 1 not in numbers]
    ends = [number for number in numbers if number + 1 not in numbers]
    return tuple(map(ScheduleRange, starts, ends))


async def _put(temporal: Client, name: str, schedule: Schedule) -> None:
    handle = temporal.get_schedule_handle(name)
    try:
        with plain_rpc_errors():
            if _comparable((await handle.describe(rpc_timeout=RPC_TIMEOUT)).schedule) != _comparable(schedule):
                await handle.update(lambda _: ScheduleUpdate(schedule), rpc_timeout=RPC_TIMEOUT)
    except MissingError:
        with contextlib.suppress(ScheduleAlreadyRunningError), plain_rpc_errors():
            await temporal.create_schedule(name, schedule, rpc_timeout=RPC_TIMEOUT)


def _comparable(schedule: Schedule) -> object:
    spec = schedule.spec
    calendars = [[list(part or ()) for part in vars(calendar).values()] for calendar in spec.calendars]
    action = cast(ScheduleActionStartWorkflow, schedule.action)
    shown = bool(action.static_summary), bool(action.static_details), len(action.typed_search_attributes)
    return calendars, [one.every for one in spec.intervals], spec.time_zone_name or None, schedule.state.paused, shown
