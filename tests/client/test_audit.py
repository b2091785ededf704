import time

import pytest

from surefoot.exceptions import NotFoundError
from surefoot.store import actors, audit

pytestmark = pytest.mark.both_engines


async def test_a_program_acts_as_the_systems_user_or_as_whom_it_names(offline):
    await offline.secrets.set("A", "value")
    with offline.audit.acting_as("Zoë"):
        await offline.secrets.delete("A")
        with pytest.raises(NotFoundError):
            await offline.flows.pause("nothing")
    found = [(one.by, one.via, one.action) for one in await offline.audit.list()]
    assert found == [("Zoë", "python", "secret.delete"), (actors.system_user(), "python", "secret.add")]


async def test_a_bulk_action_is_one_entry_that_each_target_finds(offline, database):
    for targets, flow in (("ab", "x"), ("bc", "y")):
        with audit.as_one("a job"):
            await database.write(audit.note, "error.retry", *targets, flow=flow)
    (entry,) = await offline.audit.list(target="c")
    assert (entry.count, entry.flow) == (3, None)
    assert await offline.audit.list() == [entry]


async def test_entries_are_filtered_paged_and_expire(offline, database):
    for name in "abc":
        await database.write(audit.note, "flow.pause", name, flow=name, by=f"by {name}")
    newest, *_ = every = await offline.audit.list()
    for wanted, targets in [
        ({"by": "by a"}, "a"),
        ({"flow": "b"}, "b"),
        ({"action": "flow.enable"}, ""),
        ({"since": "1h", "limit": 2}, "cb"),
        ({"until": "1h"}, ""),
        ({"before": newest.id}, "ba"),
    ]:
        assert "".join(one.target for one in await offline.audit.list(**wanted)) == targets, wanted
    await database.write(audit.delete_some, time.time() - 60)
    assert await offline.audit.list() == every
    await database.write(audit.delete_some, time.time())
    assert await offline.audit.list() == []
