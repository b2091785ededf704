import pytest
from temporalio import workflow

import surefoot
from surefoot.workflows.block_runner import BlockRunner
from tests.replay.record import HISTORIES
from tests.replay.scenarios import SCENARIOS


def replay(name):
    return surefoot.Client().histories.replay(HISTORIES / f"{name}.json")


@pytest.mark.parametrize("name", SCENARIOS)
async def test_a_recorded_run_replays(name):
    report = await replay(name)
    assert report.passed, report


async def test_a_change_to_workflow_code_is_caught(monkeypatch):
    perform = BlockRunner._perform

    async def pause_first(*arguments):
        await workflow.sleep(1)
        await perform(*arguments)

    monkeypatch.setattr(BlockRunner, "_perform", pause_first)
    assert "Nondeterminism" in (await replay("retries")).mismatches[0].cause
