import asyncio

import pytest
from temporalio import activity
from temporalio.worker import Worker

import surefoot
from tests.support.api import Gate
from tests.support.flows import flow_data
from tests.support.waiting import until

CHARGE = "steps: {charge: {type: http, method: POST, url: API/charge}}"


@pytest.fixture
async def client(temporal, settings, schema):
    """It has no worker of its own."""
    async with surefoot.Client(temporal.client, settings=settings) as client:
        yield client


@pytest.fixture
def worker(temporal, settings, schema):
    def worker(activities=(), **changes):
        plugin = surefoot.WorkerPlugin(settings=settings.model_copy(update=changes), sweep=False)
        return Worker(temporal.client, task_queue=settings.task_queue, activities=activities, plugins=[plugin])

    return worker


async def test_a_stop_lets_a_write_finish(worker, client, api):
    api.script("/charge", gate := Gate())
    running = asyncio.create_task((stopping := worker(shutdown_grace=60)).run())
    run_id = await client.start(flow_data(CHARGE, api.url))
    await until(lambda: api.hits("/charge"))
    asyncio.get_running_loop().call_later(0.3, gate.open)
    await asyncio.gather(stopping.shutdown(), running)
    assert (await client.get(run_id)).steps["charge"].status == "succeeded"


async def test_a_stop_gives_up_a_write_after_the_grace(worker, client, api):
    api.script("/charge", Gate())
    async with asyncio.timeout(None) as limit, worker():
        await client.start(flow_data(CHARGE, api.url))
        await until(lambda: api.hits("/charge"))
        limit.reschedule(asyncio.get_running_loop().time() + 20)


async def test_an_activity_named_like_a_step_type_is_refused(worker):
    @activity.defn
    async def email():
        pass

    with pytest.raises(surefoot.BadInputError, match="activities of its own named email"):
        worker([email])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_worker_whose_database_cannot_be_opened_stops_and_says_why(worker, tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "surefoot.db").write_text("This is no database. " * 100)
    with pytest.raises(surefoot.UnavailableError, match="not a database"):
        async with worker(home=tmp_path / "broken"):
            await asyncio.Event().wait()
