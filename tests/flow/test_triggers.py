from datetime import UTC, datetime

import pytest

import surefoot
from surefoot.flow.checks import find_risks
from surefoot.flow.loading import load_flow
from surefoot.flow.triggers import Trigger
from tests.support.flows import flow_data


def load(trigger):
    return load_flow(flow_data(f"trigger: {trigger}\nsteps: {{a: {{type: stop}}}}"))


@pytest.mark.parametrize(
    ("trigger", "said"),
    [
        ("{cron: '* * * * * *'}", "five fields"),
        ("{cron: '61 * * * *'}", "minute"),
        ("{cron: '0 0 L * *'}", "no L"),
        ("{cron: '0 0 30 2 *'}", "day-of-month"),
        ("{cron: '0 0 * * *', timezone: Europe/Berln}", "Europe/Berlin"),
        ("{every: 500ms}", "at least 1s"),
        ("{every: 1m, cron: '* * * * *'}", "exactly one"),
        ("{webhook: {}}", "exactly one of `token`"),
        ("{webhook: {token: ''}}", "empty"),
        ("{webhook: {token: '{{ trigger.body }}'}}", "only `secrets`"),
        ("{webhook: {hmac: {scheme: custom, secret: a}}}", "needs the `header`"),
        ("{webhook: {hmac: {scheme: github, secret: a, prefix: b}}}", "goes with `scheme: custom`"),
        ("{webhook: {public: true, while_paused: holt}}", "hold"),
        ("{webhook: {public: true, dedupe: id}}", "must be an expression"),
    ],
)
def test_a_bad_trigger_is_refused(trigger, said):
    with pytest.raises(surefoot.FlowError, match=said):
        load(trigger)


@pytest.mark.parametrize(
    ("cron", "zone", "after", "firing"),
    [
        ("0 0 13 * 5", "UTC", "2026-01-01", "2026-01-02T00:00"),
        ("0 0 13 * 5", "UTC", "2026-01-10", "2026-01-13T00:00"),
        ("0 9 * * 7", "Europe/Berlin", "2026-07-01", "2026-07-05T07:00"),
        ("30 2 * * *", "Europe/Berlin", "2026-03-28T12:00", "2026-03-29T01:00"),
        ("30 2 * * *", "Europe/Berlin", "2026-10-24T12:00", "2026-10-25T00:30"),
        ("30 2 * * *", "Europe/Berlin", "2026-10-25T00:45", "2026-10-26T01:30"),
        ("*/30 * * * *", "Europe/Berlin", "2026-10-25T00:45", "2026-10-25T01:00"),
        ("0 0 29 2 *", "Europe/Berlin", "2028-03-01", "2032-02-28T23:00"),
    ],
)
def test_the_next_firing(cron, zone, after, firing):
    after, firing = (datetime.fromisoformat(text).replace(tzinfo=UTC) for text in (after, firing))
    assert Trigger(cron=cron, timezone=zone).next_firing(after) == firing


@pytest.mark.parametrize(
    ("cron", "warnings"),
    [
        ("30 2 * * *", 0),
        ("30 4 * * *", 0),
        ("*/10 * * * *", 0),
        ("*/10 2 * * *", 2),
        ("*/10 2 * * 1", 0),
        ("0 */2 * * *", 2),
        ("0 2,3 * * *", 1),
        ("30 2,3 * * *", 0),
    ],
)
def test_check_warns_of_a_firing_that_daylight_saving_drops_or_repeats(cron, warnings, monkeypatch):
    class InJanuary(datetime):  # on a few days, the year ahead has three changes
        @classmethod
        def now(cls, zone):
            return datetime(2027, 1, 15, tzinfo=zone)

    monkeypatch.setattr("surefoot.flow.triggers.datetime", InJanuary)
    assert len(find_risks(load(f"{{cron: '{cron}', timezone: Europe/Berlin}}"))) == warnings
