"""A worker that was frozen can wake while another has its step. Whichever attempt is overtaken must change nothing."""

import pytest

import surefoot
from surefoot.activities import EFFECT_STEPS
from surefoot.activities.runtime import attempt, quick_steps
from surefoot.activities.runtime.services import Services
from surefoot.flow.steps import BUILT_IN
from surefoot.protocol import RunRef, StepCall
from surefoot.store import runs
from surefoot.store.database import Database
from tests.support.api import Gate
from tests.support.exports import stored
from tests.support.flows import flow_data
from tests.support.waiting import until


@pytest.fixture
async def begin_elsewhere(settings):
    """Begins an attempt as a second worker does, and leaves it to the test to make."""
    database = await Database.open(settings)
    services = Services(settings, database, BUILT_IN)

    async def begin_elsewhere(run_id, step, kind="http"):
        run = await database.read(runs.require, run_id)
        call = StepCall(RunRef(run.id, run.key), step)
        return await database.write(attempt.begin_attempt, services, call, EFFECT_STEPS[kind])

    yield begin_elsewhere
    await services.close()
    await database.close()


@pytest.mark.both_engines
@pytest.mark.parametrize("is_inline", [False, True], ids=["activity", "inline"])
async def test_the_next_step_does_not_read_an_output_that_was_not_stored(
    run, start, client, api, begin_elsewhere, monkeypatch, is_inline
):
    monkeypatch.setattr(quick_steps, "QUICK_SECONDS", 60)
    flow = """
        steps:
          a: {type: http, url: API/a, retry: FAST}
          b: {type: http, url: "API/b?n={{ steps.a.output.body.n | default('nothing') }}"}
        """
    if is_inline:
        await run(flow)
        api.log.clear()
    api.script("/a", gate := Gate({"n": 7}))
    run_id = await start(flow)
    await until(lambda: api.hits("/a"))
    await begin_elsewhere(run_id, "a")
    gate.open()
    assert (await client.wait(run_id)).status == "completed"
    assert [request.raw_url for request in api.received("/b")] == ["/b?n=7"]


async def test_a_write_that_is_overtaken_keeps_its_outcome(start, client, api, begin_elsewhere):
    api.script("/pay", gate := Gate({"id": 7}))
    run_id = await start("""
        steps:
          pay: {type: http, method: POST, url: API/pay, verify: {url: API/paid, found: false}}
        output: "{{ steps.pay.output.body.id }}"
        """)
    await until(lambda: api.hits("/pay"))
    await begin_elsewhere(run_id, "pay")
    gate.open()
    assert (await client.wait(run_id)).output == 7
    assert api.hits("/pay") == 1


async def test_an_import_that_wakes_late_does_not_undo_a_later_change(temporal, settings, begin_elsewhere):
    flow = flow_data("steps: {take: {type: import, collection: orders, items: [{id: a, status: new}]}}")
    async with surefoot.Client(temporal.client, settings=settings) as client:
        run_id = await client.start(flow)
        frozen = await begin_elsewhere(run_id, "take", "import")
        async with client.worker(sweep=False):
            assert (await client.wait(run_id)).status == "completed"
        await client.records.load("orders", [{"id": "a", "status": "sent"}])
        await frozen.make()
        assert await stored(client) == {"a": "sent"}
