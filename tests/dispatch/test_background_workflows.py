import asyncio
import uuid

import pytest

import surefoot
from surefoot.dispatch import schedules
from surefoot.protocol import HEARTBEAT_TIMEOUT_SECONDS, RETRY_SCHEDULER_WORKFLOW, SWEEP_WORKFLOW
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("workflow", "arguments", "function"),
    [(RETRY_SCHEDULER_WORKFLOW, ["test"], "retry_scheduler.dispatch_due"), (SWEEP_WORKFLOW, [], "sweeper.sweep")],
)
async def test_a_background_workflow_shows_a_lost_worker_as_soon_as_a_step_does(
    client, temporal, monkeypatch, workflow, arguments, function
):
    monkeypatch.setattr(f"surefoot.dispatch.{function}", lambda *_: asyncio.Event().wait())
    handle = await temporal.client.start_workflow(
        workflow, args=arguments, id=uuid.uuid4().hex, task_queue=client.settings.task_queue
    )

    async def with_heartbeats():
        pending = (await handle.describe()).raw_description.pending_activities
        return [one for one in pending if one.HasField("last_heartbeat_time")]

    (activity,) = await until(with_heartbeats)
    await handle.terminate()
    assert activity.attempt == 1
    assert activity.activity_options.heartbeat_timeout.seconds == HEARTBEAT_TIMEOUT_SECONDS


async def test_a_worker_stays_when_temporal_is_not_yet_ready_for_the_sweepers_schedule(temporal, settings, monkeypatch):
    real, answers = schedules.schedule_sweeper, []

    async def refuse_twice(*arguments):
        answers.append("refused" if len(answers) < 2 else await real(*arguments))
        if answers[-1]:
            raise surefoot.UnavailableError("consistent query buffer is full")

    monkeypatch.setattr(schedules, "schedule_sweeper", refuse_twice)
    async with surefoot.Client(temporal.client, settings=settings) as client, client.worker():
        report = await client.run({"name": "test", "steps": {"one": {"type": "set", "value": 1}}})
        await until(lambda: len(answers) == 3)
    assert report.status == "completed"
    await temporal.client.get_schedule_handle(f"surefoot/{settings.task_queue}/sweeper").delete()  # so it was there


async def test_without_a_sweeper_whoever_waits_ends_a_run_that_is_long_overdue(run, temporal, monkeypatch):
    monkeypatch.setattr("surefoot.starter.engine.BACKSTOP_SECONDS", -3600)
    report = await run("steps: {nap: {type: wait, duration: 5m}}")
    assert report.error["errorCode"] == "RUN_LOST"
    assert (await temporal.client.get_workflow_handle(report.run_id).describe()).status.name == "TERMINATED"
