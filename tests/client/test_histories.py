import json
from dataclasses import replace

import pytest

import surefoot
from surefoot.dispatch import histories
from surefoot.flow import limits
from surefoot.store import runs
from surefoot.workflows import pages
from tests.support.waiting import until

LOOP = "steps: {each: {type: loop, items: [1], steps: {a: {type: http, url: API/a}}}}"


async def test_a_history_over_rest_has_the_runs_children_and_replays(run, web, client, as_role, tmp_path):
    run_id = (await run(LOOP)).run_id
    reply = await web.get(f"/api/runs/{run_id}/history", headers=await as_role("monitor"))
    assert [one["workflowId"] for one in reply.json()["children"]] == [f"{run_id}/each"]
    (tmp_path / "run.json").write_bytes(reply.content)
    report = await client.histories.replay(tmp_path / "run.json")
    assert report.passed
    assert report.replayed == 2


async def test_a_large_run_is_saved_as_a_file_for_each_history(run, client, api, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "_PAGES_PER_HISTORY", 1)
    monkeypatch.setattr(limits, "CHILD_HISTORY_EVENTS", 5)
    api.script("/a", {"items": [1], "next": "b"}, {"items": [2], "next": None})
    run_id = (
        await run("steps: {a: {type: http, url: API/a, paginate: {items: items, next_token: next, param: cursor}}}")
    ).run_id
    with pytest.raises(surefoot.RefusedError, match="-o FOLDER"):
        await client.histories.get(run_id)
    await client.histories.save(run_id, tmp_path / "saved")
    saved = sorted(json.loads(file.read_text())["workflowId"] for file in (tmp_path / "saved").iterdir())
    assert saved == [run_id, f"{run_id}/a", f"{run_id}/a"]


async def test_histories_that_temporal_no_longer_keeps_are_named(run, client, database):
    ended = await database.read(runs.require, (await run(LOOP)).run_id)
    await database.write(runs.create, replace(ended, id="old-retry", follow_up="retry", parent=ended.id), {})
    assert (await client.histories.get(ended.id)).missing == ["old-retry"]
    with pytest.raises(surefoot.NotFoundError, match="retention"):
        await client.histories.get("old-retry")


async def test_the_open_workflows_are_surefoots_own_with_their_children(start, run, client, temporal):
    async def open_ids():
        found = {one.workflow_id async for one in histories.of_open_workflows(temporal.client)}
        return found if f"{run_id}/each" in found and ended not in found else None

    other = await temporal.client.start_workflow("Checkout", id="checkout", task_queue="shop")
    ended = (await run("steps: {a: {type: set, value: 1}}")).run_id
    run_id = await start("steps: {each: {type: loop, items: [1], steps: {nap: {type: wait, duration: 60s}}}}")
    found = await until(open_ids)
    await other.terminate()
    await client.cancel(run_id)
    await client.wait(run_id)
    assert run_id in found
    assert "checkout" not in found
