import asyncio
import threading

import pytest
from sqlalchemy import event

from surefoot.store import flows

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)  # PostgreSQL has several writers


@pytest.fixture
async def together(database):
    """Runs writes that all wait while the writer is busy, and gives what each returned or raised."""

    async def together(*writes):
        is_busy, may_end = threading.Event(), threading.Event()
        first = asyncio.ensure_future(database.write_in_background(lambda _: (is_busy.set(), may_end.wait())))
        await asyncio.to_thread(is_busy.wait)
        waiting = asyncio.gather(*map(database.write, writes), return_exceptions=True)
        await asyncio.sleep(0)  # lets them join the queue
        may_end.set()
        await first
        return await waiting

    return together


def keeping(key, then=None):
    def write(connection):
        flows.set_value(connection, "flow", key, 1)
        return then(connection) if then else key

    return write


def fail(_):
    raise ValueError("refused")


@pytest.mark.parametrize("failing", "abc")
async def test_a_write_that_fails_leaves_those_that_share_its_commit(database, together, failing):
    ends = await together(*(keeping(key, fail if key == failing else None) for key in "abc"))
    kept = [key for key in "abc" if key != failing]
    assert [end for end in ends if not isinstance(end, ValueError)] == kept
    assert sorted(await database.read(flows.all_values, "flow")) == kept


async def test_no_write_is_reported_as_done_if_their_commit_fails(database, together, monkeypatch):
    monkeypatch.setattr("surefoot.store.group_commit._GROUP_SECONDS", 60)  # even on a busy machine
    ends = await together(keeping("a"), keeping("b", lambda connection: event.listen(connection, "commit", fail)))
    assert [type(end) for end in ends] == [ValueError, ValueError]
    assert await database.read(flows.all_values, "flow") == {}
