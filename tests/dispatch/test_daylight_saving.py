"""Schedules on the real server, against a cron daemon that looks at the clock every minute."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest
from temporalio.client import ScheduleCalendarSpec, ScheduleHandle, ScheduleRange, ScheduleSpec, ScheduleUpdate

from surefoot.dispatch import schedules
from surefoot.flow.triggers import Trigger
from tests.support.waiting import until

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
THIS_YEAR = datetime.now(UTC).year


@pytest.fixture
async def schedule(temporal, settings, client):
    yield temporal.client.get_schedule_handle(schedules.schedule_id(settings.task_queue, "test"))
    await client.flows.delete("test")


@pytest.fixture
def deploy_cron(deploy):
    return lambda cron, zone: deploy(f"trigger: {{cron: '{cron}', timezone: {zone}}}\nsteps: {{a: {{type: stop}}}}")


@pytest.fixture
def matching_times(temporal, schedule):
    async def matching_times(start, end):
        request = ListScheduleMatchingTimesRequest(
            namespace=temporal.client.namespace, schedule_id=schedule.id, start_time=start, end_time=end
        )
        answer = await temporal.client.workflow_service.list_schedule_matching_times(request, retry=True)
        return [moment.ToDatetime(UTC) for moment in answer.start_time]

    return matching_times


def daemon(cron, zone, start, end):
    """For a fixed time it makes up the minutes that the clock has jumped over, and sits out those that it has seen."""
    minute, hour, *_ = cron.split()
    is_fixed = not (minute.startswith("*") or hour.startswith("*") or hour == "0-23")
    first, last = (moment.replace(tzinfo=None) for moment in (start - DAY, end + DAY))
    times, due = CronSim(cron, first), set()
    while (wall := next(times)) < last:
        due.add(wall)
    firings, now, seen = [], start, start.astimezone(zone).replace(tzinfo=None)
    while (now := now + MINUTE) <= end:
        wall = now.astimezone(zone).replace(tzinfo=None)
        if due & ({seen + (n + 1) * MINUTE for n in range((wall - seen) // MINUTE)} if is_fixed else {wall}):
            firings.append(now)
        seen = max(seen, wall)
    return firings


def days_around_changes(zone, year):
    days = [datetime(year, 1, 1, tzinfo=UTC) + n * DAY for n in range(365)]
    changes = [day for day in days if day.astimezone(zone).utcoffset() != (day + DAY).astimezone(zone).utcoffset()]
    assert changes
    return [(day - DAY, day + 2 * DAY) for day in changes]


@pytest.mark.parametrize(
    ("cron", "zone"),
    [
        ("30 2 * * *", "Europe/Berlin"),
        ("*/30 * * * *", "Europe/Berlin"),
        ("15 0-23 * * *", "Europe/Berlin"),
        ("0 */2 * * *", "Europe/Berlin"),
        ("0,30 1-3 * * 0", "America/New_York"),
        ("30 1 * * *", "Europe/Dublin"),  # its winter is the exception, not its summer
        ("15,45 1,2 * * *", "Australia/Lord_Howe"),  # by half an hour
        ("*/20 * * * *", "Australia/Lord_Howe"),
        ("0 3 1 * 0", "Pacific/Chatham"),  # at 02:45, and 12:45 from UTC
        ("0,30 0,23 * * 6,0", "America/Santiago"),  # at midnight, and back into the day before
        ("*/30 * * * 0", "America/Santiago"),
        ("0 0 * * *", "America/Havana"),  # midnight comes twice
        ("30 23 * * 6", "America/Nuuk"),  # the last hour of a day is skipped
        ("30 1,2 * * *", "Antarctica/Troll"),  # by two hours
    ],
)
async def test_temporal_and_the_next_run_agree_with_unix_cron(deploy_cron, matching_times, cron, zone):
    await deploy_cron(cron, zone)
    trigger, zone = Trigger(cron=cron, timezone=zone), ZoneInfo(zone)
    years = (THIS_YEAR, THIS_YEAR + 1, THIS_YEAR + 12, 2099)
    for start, end in (days for year in years for days in days_around_changes(zone, year)):
        expected = daemon(cron, zone, start, end)
        assert await matching_times(start, end) == expected
        assert [trigger.next_firing(moment) for moment in [start, *expected[:-1]]] == expected


@pytest.mark.parametrize(("cron", "zone"), [("30 0 1,29 * 1", "Europe/Berlin"), ("0 22 31 * *", "America/New_York")])
async def test_a_firing_on_another_date_in_utc_keeps_its_local_date(deploy_cron, matching_times, cron, zone):
    await deploy_cron(cron, zone)
    start = datetime(THIS_YEAR, 1, 1, 12, tzinfo=ZoneInfo(zone))
    found, times = await matching_times(start, start + 8 * 366 * DAY), CronSim(cron, start)
    assert len(found) > 50
    assert found == [next(times) for _ in found]


async def test_the_sweeper_corrects_a_schedule_that_is_read_in_its_zone(deploy_cron, schedule, matching_times, sweep):
    async def is_as_cron():
        return [await matching_times(*one) for one in days] == [daemon("30 2 * * *", zone, *one) for one in days]

    async def is_wrong():
        return not await is_as_cron()

    zone = ZoneInfo("Europe/Berlin")
    days = days_around_changes(zone, THIS_YEAR + 1)
    await deploy_cron("30 2 * * *", zone)
    calendar = ScheduleCalendarSpec(minute=[ScheduleRange(30)], hour=[ScheduleRange(2)])
    released = ScheduleSpec(calendars=[calendar], time_zone_name=zone.key)
    await schedule.update(lambda given: ScheduleUpdate(replace(given.description.schedule, spec=released)))
    await until(is_wrong)
    await sweep()
    await until(is_as_cron)


@pytest.mark.parametrize(
    ("cron", "zone"), [("30 2 * * *", "Europe/Berlin"), ("*/7 * 1,15 2 1,3,5", "Pacific/Chatham"), ("0 9 1 * 1", "UTC")]
)
async def test_the_sweeper_leaves_a_schedule_that_is_right(deploy_cron, schedule, sweep, monkeypatch, cron, zone):
    async def count_update(*arguments, **_):
        updates.append(arguments)

    updates = []
    await deploy_cron(cron, zone)
    monkeypatch.setattr(ScheduleHandle, "update", count_update)
    await sweep()
    assert updates == []
    await deploy_cron("1 1 1 1 *", zone)
    assert len(updates) == 1
