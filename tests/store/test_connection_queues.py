import time

import pytest

from surefoot.store import connection_queues, queued_time, runs
from surefoot.store.connection_queues import Progress, QueuedStep, most_called
from surefoot.store.limiters import LastStart, LimiterState, Limits
from surefoot.store.places import Scope


@pytest.fixture
async def stored(database):
    run = runs.Run("one", "key", "key", "flow", "", "manual", "shared", now := time.time(), now + 100)
    await database.write(runs.create, run, {})
    return run


async def test_waits_that_overlap_count_once(database, stored):
    for since, until in ((0, 4), (2, 5), (3, 4), (8, 9)):
        await database.write(queued_time.credit_all, ["one"], stored.started_at + since, stored.started_at + until)
    assert (await database.read(runs.require, "one")).deadline == pytest.approx(stored.deadline + 6, abs=0.001)


async def test_a_wait_that_begins_after_the_limit_does_not_revive_the_run(database, stored):
    await database.write(queued_time.stop_clock, stored, stored.deadline + 1)
    assert (await database.read(runs.require, "one")).deadline == stored.deadline


async def join(database, ticket):
    step = QueuedStep(Scope("one").step("push"), ["one"], ticket, "one", "shared")
    return (await database.write(connection_queues.join, step, ("shop", ""), Limits(8, None), LastStart(), None))[0]


async def call(database):
    calls = await database.write(connection_queues.call, "shared", Progress([], [], {}, 100, {}))
    return [ticket for _, ticket in calls.called]


async def test_a_worker_that_wakes_late_leaves_the_ticket_that_the_workflow_waits_for(database, stored):
    assert [await join(database, ticket) for ticket in ("awaited", "late")] == ["awaited", "awaited"]
    assert await call(database) == ["awaited"]


async def test_a_ticket_that_has_been_called_is_not_given_out_again(database, stored):
    await join(database, "first")
    assert await call(database) == ["first"]
    assert await join(database, "second") == "second"
    assert await call(database) == ["second"]


@pytest.mark.parametrize(
    ("rate", "state", "recent_starts", "count"),
    [
        (None, {}, 0, 8),
        (None, {}, 30, 30),
        (0.1, {}, 0, 1),
        (5, {}, 0, 5),
        (0.1, {"next_starts": {0.1: 9}}, 1, 0),
        (None, {"wait_until": 60}, 30, 0),
    ],
)
def test_as_many_are_called_as_the_connection_can_soon_take(rate, state, recent_starts, count):
    limiter = LimiterState("shop", "", 8, 8, limits={Limits(8, rate): 2}, **state)
    assert most_called(limiter, recent_starts, now=0) == count
