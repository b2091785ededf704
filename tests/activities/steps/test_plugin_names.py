"""A plugin keeps a name, and the names of its parameters, when Surefoot takes them."""

import pytest

import surefoot
from surefoot.flow.checks import find_risks

NAMES = ["flow", "email", "approval", "callback", "sql", "move"]
GIVEN = {"when": False, "undo": {"type": "loop"}, "steps": [1], "notify": {"to": {"type": "loop"}}, "flow": "a.yaml"}
FLOW = {
    "name": "test",
    "steps": {name: {"type": name, **GIVEN} for name in NAMES} | {"end": {"type": "stop", "fail": "broken"}},
}


@pytest.fixture
def calls():
    return []


@pytest.fixture
def plugins(calls):
    def named(name):
        def plugin(when: bool, undo: dict, steps: list, notify: dict, flow: str) -> dict:
            calls.append(name)
            return {"when": when, "undo": undo, "steps": steps, "notify": notify, "flow": flow}

        plugin.__name__ = name
        return surefoot.step(plugin)

    return [named(name) for name in NAMES]


async def test_check_says_that_the_plugin_wins(client):
    said = "\n".join(map(str, find_risks(await client.flows.check(FLOW))))
    for name in NAMES:
        assert f"this is the plugin `{name}`" in said
        assert f"`when` goes to the plugin `{name}`" in said
        assert f"`undo` goes to the plugin `{name}`" in said


async def test_it_is_run_reported_and_resumed_like_any_plugin(client, calls):
    failed = await client.run(FLOW)
    assert list(failed.steps) == [*NAMES, "end"]
    assert [failed.steps[name].output for name in NAMES] == [GIVEN] * len(NAMES)
    assert [entry for entry in await client.logs(failed.run_id) if entry.get("event") == "answer"] == []
    await client.wait(await client.resume(failed.run_id))
    assert calls == NAMES


async def test_it_is_drilled_like_any_plugin(temporal, plugins):
    fixtures = {"calls": [{"step": name} for name in NAMES]}
    async with surefoot.Drill(FLOW, fixtures, plugins=plugins, temporal=temporal.client) as drill:
        played = await drill.play()
    assert [(call.step, call.method) for call in played.calls] == [(name, "PLUGIN") for name in NAMES]
    assert played.told == []
