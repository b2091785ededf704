"""The clock of a queued run whose worker is the command that started it."""

import time
from types import SimpleNamespace

import pytest

from surefoot.store import queued_time, runs
from surefoot.store.queued_time import LOCAL_STOP_SECONDS

QUEUE, LIMIT = runs.own_queue("a"), 10


@pytest.fixture
async def clock(database, monkeypatch):
    clock = SimpleNamespace(now=int(time.time()), time=lambda: clock.now)
    monkeypatch.setattr(queued_time, "time", clock)
    run = runs.Run("a", "key", "key", "shop", "", "manual", QUEUE, clock.now, clock.now + LIMIT)
    await database.write(runs.create, run, {})
    await database.write(queued_time.stop_clock, run, clock.now)
    return clock


@pytest.mark.both_engines
async def test_it_runs_out_if_the_worker_has_died(database, clock):
    clock.now += LOCAL_STOP_SECONDS + LIMIT + 1
    assert [run.id for run in await database.read(runs.overdue, clock.now)] == ["a"]


@pytest.mark.both_engines
async def test_it_stands_still_for_as_long_as_the_worker_lives(database, clock):
    for _ in range(5):
        clock.now += LOCAL_STOP_SECONDS // 2
        await database.write(queued_time.keep_stopped, await database.read(queued_time.about_to_start, QUEUE))
    await database.write(queued_time.start_clock, await database.read(runs.require, "a"))
    assert (await database.read(runs.require, "a")).deadline == clock.now + LIMIT
