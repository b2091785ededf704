import asyncio
import uuid

import pytest

from surefoot.protocol import COURIER_WORKFLOW, HEARTBEAT_TIMEOUT_SECONDS, SWEEP_WORKFLOW
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("workflow", "arguments", "chore"),
    [(COURIER_WORKFLOW, ["test"], "courier.dispatch_due"), (SWEEP_WORKFLOW, [], "sweeper.sweep")],
)
async def test_upkeep_shows_a_lost_worker_as_soon_as_a_step_does(
    client, temporal, monkeypatch, workflow, arguments, chore
):
    monkeypatch.setattr(f"surefoot.dispatch.{chore}", lambda *_: asyncio.Event().wait())
    handle = await temporal.client.start_workflow(
        workflow, args=arguments, id=uuid.uuid4().hex, task_queue=client.settings.task_queue
    )

    async def beating():
        pending = (await handle.describe()).raw_description.pending_activities
        return [one for one in pending if one.HasField("last_heartbeat_time")]

    (activity,) = await until(beating, 30)
    await handle.terminate()
    assert (activity.attempt, activity.activity_options.heartbeat_timeout.seconds) == (1, HEARTBEAT_TIMEOUT_SECONDS)
