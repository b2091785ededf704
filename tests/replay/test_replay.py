import json

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

import surefoot
from surefoot.workflows.block_runner import BlockRunner
from tests.replay.record import HISTORIES, OF_CALLERS
from tests.replay.scenarios import SCENARIOS
from tests.support.team import Checkout


def replay(name):
    return surefoot.Client().histories.replay(HISTORIES / f"{name}.json")


@pytest.mark.parametrize("name", SCENARIOS)
async def test_a_recorded_run_replays(name):
    report = await replay(name)
    assert report.passed, report


async def test_the_recorded_callers_of_run_flow_replay():
    replayer = Replayer(workflows=[Checkout], plugins=[surefoot.WorkerPlugin()], build_id="test")
    for history in json.loads((OF_CALLERS / "run_flow.json").read_text()):
        await replayer.replay_workflow(WorkflowHistory.from_json(history.pop("workflowId"), history))


async def test_a_change_to_workflow_code_is_caught(monkeypatch):
    perform = BlockRunner._perform

    async def pause_first(*arguments):
        await workflow.sleep(1)
        await perform(*arguments)

    monkeypatch.setattr(BlockRunner, "_perform", pause_first)
    assert "Nondeterminism" in (await replay("retries")).mismatches[0].cause
