import asyncio

import pytest

import surefoot
from surefoot.activities.runtime.heartbeats import timeout_for
from tests.support.api import Gate
from tests.support.flows import flow_data
from tests.support.requests_to_temporal import HEARTBEAT, RequestCounter
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("address", "chosen", "seconds"),
    [
        ("temporal:7233", None, 6),
        ("shop.a1b2c.tmprl.cloud:7233", None, 60),
        ("us-east-1.aws.api.temporal.io:7233", None, 60),
        ("shop.a1b2c.tmprl.cloud:7233", 6, 6),
        ("temporal:7233", 30, 30),
    ],
)
def test_temporal_cloud_gets_a_long_timeout_unless_one_is_chosen(address, chosen, seconds):
    assert timeout_for(address, chosen) == seconds


async def test_a_long_timeout_spares_heartbeats_until_the_run_is_cancelled(temporal, settings, client, start, api):
    api.script("/slow", Gate())
    slow, counter = "steps: {a: {type: http, url: API/slow, timeout: 5m}}", RequestCounter()
    sparing = settings.model_copy(update={"heartbeat_timeout": 600, "task_queue": f"{settings.task_queue}-2"})
    connected = await counter.connect(temporal.address)
    async with surefoot.Client(connected, settings=sparing) as other, other.worker(sweep=False):
        run_id = await other.start(flow_data(slow, api.url))
        await until(lambda: api.log)
        usual = temporal.client.get_workflow_handle(await start(slow))

        async def has_beaten():
            pending = (await usual.describe()).raw_description.pending_activities
            return pending and pending[0].HasField("last_heartbeat_time")

        await until(has_beaten)
        assert counter.take()[HEARTBEAT] == 0
        await asyncio.gather(other.cancel(run_id), client.cancel(usual.id))
        await until(lambda: counter.take()[HEARTBEAT])
        assert (await other.wait(run_id)).status == "cancelled"
