import asyncio

import pytest

import surefoot
from tests.support.api import DROP
from tests.support.flows import flow_text

CHARGE_AND_SHIP = """
    steps:
      charge: {type: http, method: POST, url: API/charge}
      ship: {type: http, method: POST, url: API/ship, json: ["{{ steps.charge.output.body.id }}", "{{ input.to }}"]}
    """


@pytest.fixture
def resume(client):
    async def resume(report, **flags):
        return await client.wait(await client.resume(report.run_id, **flags))

    return resume


async def test_what_succeeded_is_reused_over_a_chain_of_resumes(run, resume, api):
    api.script("/charge", {"id": 9})
    api.script("/ship", 400, 400, 200)
    report = await resume(await resume(await run(CHARGE_AND_SHIP, to="Oslo")))
    assert (report.status, report.steps["charge"].reused, api.hits("/charge")) == ("completed", True, 1)
    assert [request.json for request in api.received("/ship")] == [[9, "Oslo"]] * 3


@pytest.mark.parametrize(("flag", "sends"), [("resend", 2), ("assume_done", 1)])
async def test_an_unknown_outcome_needs_a_decision(run, resume, api, flag, sends):
    api.script("/charge", {"id": 9})
    api.script("/ship", DROP, 200)
    failed = await run(CHARGE_AND_SHIP, to="Oslo")
    with pytest.raises(surefoot.RefusedError, match=r"unknown: ship\."):
        await resume(failed)
    assert ((await resume(failed, **{flag: True})).status, api.hits("/ship")) == ("completed", sends)


async def test_a_run_is_resumed_once_even_by_several_at_once(run, resume, api):
    api.script("/a", 400, 200)
    failed = await run("steps: {a: {type: http, method: POST, url: API/a}}")
    outcomes = await asyncio.gather(*(resume(failed) for _ in range(4)), return_exceptions=True)
    assert (sum(isinstance(outcome, surefoot.RefusedError) for outcome in outcomes), api.hits("/a")) == (3, 2)


async def test_a_keyed_write_is_resumed_with_the_same_key_and_no_flag(run, resume, api):
    api.script("/", DROP, 200)
    await resume(
        await run(
            "steps: {a: {type: http, method: POST, url: API, json: '{{ now }}', idempotency_key: true, retry: false}}"
        )
    )
    first, second = ((request.headers["idempotency-key"], request.body) for request in api.log)
    assert first == second


async def test_a_loop_sends_only_the_items_that_had_not_succeeded(run, resume, api):
    api.script("/a", 200, 200, 400, 200)
    failed = await run("""
        steps:
          each:
            type: loop
            items: [a, a, b, c]
            steps: {send: {type: http, method: POST, url: API/a, json: "{{ item }}"}}
            result: "{{ item }}"
        """)
    assert (await resume(failed)).steps["each"].output["results"] == ["a", "a", "b", "c"]
    assert [request.json for request in api.log] == ["a", "a", "b", "b", "c"]


async def test_the_fixed_file_is_used(client, resume, api, tmp_path):
    api.script("/wrong", 404)
    file = tmp_path / "flow.yaml"
    flow = "steps: {a: {type: http, method: POST, url: API/a}, b: {type: http, url: API/%s}}"
    file.write_text(flow_text(flow % "wrong", api.url))
    failed = await client.run(file)
    file.write_text(flow_text(flow % "right", api.url))
    assert (await resume(failed)).status == "completed"
    assert [request.path for request in api.log] == ["/a", "/wrong", "/right"]


async def test_a_run_without_a_failure_has_nothing_to_resume(run, resume):
    with pytest.raises(surefoot.RefusedError, match="nothing to resume"):
        await resume(await run("steps: {a: {type: set, value: 1}}"))
