"""Five-field cron with its Unix meaning, on a clock that behaves as Temporal's Schedules do."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice, product
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError


class Calendar(NamedTuple):
    """A moment matches when every field does. Sunday is 0."""

    minutes: list[int]
    hours: list[int]
    days: list[int]
    months: list[int]
    weekdays: list[int]


class Cron:
    """Raises ValueError."""

    def __init__(self, text: str) -> None:
        self._text = text
        if len(text.split()) != 5:
            raise ValueError("cron has five fields: minute, hour, day of month, month and weekday")
        try:
            self._fields = CronSim(text, datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f"this cron cannot be used: {str(error).lower()}") from None
        if not all(isinstance(day, int) and day >= 0 for day in (*self._fields.days, *self._fields.weekdays)):
            raise ValueError("Unix cron has no L, W or #")

    def calendars(self) -> list[Calendar]:
        """When both the day of month and the weekday are set, either matches, which takes two calendars."""
        fields = self._fields
        weekdays = sorted({day % 7 for day in fields.weekdays if isinstance(day, int)})
        both = Calendar(
            sorted(fields.minutes), sorted(fields.hours), sorted(fields.days), sorted(fields.months), weekdays
        )
        return [both] if fields.day_and else [both._replace(weekdays=[*range(7)]), both._replace(days=[*range(1, 32)])]

    def next_after(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        # From two hours back, because the wall clock may be about to be put back.
        start = moment.astimezone(zone).replace(tzinfo=None) - timedelta(hours=2)
        instants = (instant for wall in islice(CronSim(self._text, start), 300) for instant in _instants(wall, zone))
        return min((instant for instant in instants if instant > moment), default=None)

    def clock_changes(self, moment: datetime, zone: ZoneInfo) -> Iterator[tuple[datetime, int]]:
        """The wall times within a year that come not once but never or twice, with how often."""
        if len(self._fields.hours) == 24:  # it keeps its pace through the change
            return
        for day in (moment.date() + timedelta(days=days) for days in range(366)):
            if _changes_clock(day, zone):
                for hour, minute in product(sorted(self._fields.hours), sorted(self._fields.minutes)):
                    wall = datetime.combine(day, time(hour, minute))
                    count = len(_instants(wall, zone))
                    if count != 1 and next(CronSim(self._text, wall - timedelta(seconds=1)), None) == wall:
                        yield wall, count
                        break


def _changes_clock(day: date, zone: ZoneInfo) -> bool:
    first, last = datetime.combine(day, time.min, zone), datetime.combine(day, time.max.replace(fold=1), zone)
    return first.utcoffset() != last.utcoffset()


def _instants(wall: datetime, zone: ZoneInfo) -> set[datetime]:
    candidates = {wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return {instant for instant in candidates if instant.astimezone(zone).replace(tzinfo=None) == wall}
