import pytest

import surefoot
from surefoot.flow.document import parse_document
from tests.support.api import DROP, Gate
from tests.support.waiting import until

PAY = """
    inputs: {amount: {type: integer, required: true}}
    steps:
      body: {type: set, value: {amount: "{{ input.amount }}"}}
      reserve: {type: http, method: POST, url: API/reserve}
      charge: {type: http, method: POST, url: API/charge, json: "{{ steps.body.output }}"}
    output: "{{ steps.charge.output.body }}"
    """
CALL = "steps: {call: {type: flow, flow: pay.yaml, input: {amount: 5}}}"
EACH = """
    steps:
      each:
        type: loop
        items: [{id: 1, amount: 5}]
        on_item_error: queue
        auto_retry: false
        steps: {call: {type: flow, flow: pay.yaml, input: {amount: "{{ item.amount }}"}}}
    """


@pytest.fixture
def write(tmp_path, api):
    def write(name, text):
        lines = [line.removeprefix("    ") for line in text.replace("API", api.url).splitlines()]
        (file := tmp_path / f"{name}.yaml").write_text("\n".join([f"name: {name}", *lines]))
        return file

    write("pay", PAY)
    return write


@pytest.fixture
def resume(client):
    async def resume(report, **flags):
        return await client.wait(await client.resume(report.run_id, **flags))

    return resume


async def test_a_step_gives_the_output_of_a_run_that_is_linked_to_it(client, write, api):
    api.script("/charge", {"id": 9})
    parent = await client.run(write("shop", CALL))
    child = await client.get(parent.steps["call"].child_run_id)
    assert parent.steps["call"].output == {"id": 9}
    assert (child.flow, child.trigger, child.parent_run_id, child.parent_step) == ("pay", "flow", parent.run_id, "call")


@pytest.mark.both_engines
async def test_an_unknown_write_two_flows_down_is_settled_from_the_top(client, write, resume, api):
    api.script("/charge", DROP, 200)
    write("middle", "steps: {each: {type: loop, items: [1], " + CALL + "}}")
    failed = await client.run(write("shop", "steps: {first: {type: flow, flow: middle.yaml}}"))
    assert (failed.error["errorCode"], failed.error["outcome"]) == ("OUTCOME_UNKNOWN", "unknown")
    assert failed.unknown_writes == ["first/each[0]/call/charge"]
    with pytest.raises(surefoot.RefusedError, match=r"unknown: first/each\[0\]/call/charge"):
        await resume(failed)
    with pytest.raises(surefoot.RefusedError, match=f"Resume {failed.run_id}"):
        await client.resume(failed.steps["first"].child_run_id, resend=True)
    assert (await resume(failed, resend=True)).status == "completed"
    assert (api.hits("/reserve"), api.hits("/charge")) == (1, 2)


async def test_a_resume_gives_the_child_its_new_input_and_needs_no_file(client, write, resume, api, tmp_path):
    api.script("/charge", 400, 200)
    failed = await client.run(write("shop", CALL))
    write("shop", CALL.replace("5", "6"))
    (tmp_path / "pay.yaml").unlink()
    resumed = await resume(failed)
    assert [request.json["amount"] for request in api.received("/charge")] == [5, 6]
    assert api.hits("/reserve") == 1
    assert [warning.code for warning in resumed.warnings] == ["INPUT_CHANGED"]


@pytest.mark.both_engines
async def test_a_queued_iteration_resumes_its_child(client, write, api):
    api.script("/charge", DROP, 200)
    await client.run(write("shop", EACH))
    (error,) = await client.errors.list(flow="shop")
    assert error.outcome == "unknown"
    await client.errors.retry([error.id], resend=True)
    assert await client.errors.list(flow="shop") == []
    assert (api.hits("/reserve"), api.hits("/charge")) == (1, 2)


async def test_a_failure_beside_the_child_lets_its_write_finish_and_starts_no_other(client, write, api):
    api.script("/reserve", reserve := Gate())
    api.script("/other", other := Gate(400))
    flow = CALL.removesuffix("}") + ", other: {type: http, url: API/other, needs: []}}"
    run_id = await client.start(write("shop", flow))
    await until(lambda: api.hits("/reserve"))
    other.open()

    async def has_failed():
        return (await client.get(run_id)).steps["other"].status == "failed"

    await until(has_failed)
    reserve.open()
    parent = await client.wait(run_id)
    child = await client.get(parent.steps["call"].child_run_id)
    assert (parent.error["step"], parent.steps["call"].status) == ("other", "cancelled")
    assert (child.status, child.steps["reserve"].status) == ("cancelled", "succeeded")


@pytest.mark.parametrize(("which", "status"), [("shop", "cancelled"), ("nap", "failed")])
async def test_cancelling_either_run_ends_both(client, write, api, which, status):
    write("nap", "steps: {a: {type: http, url: API/a}, b: {type: wait, duration: 5m}}")
    run_id = await client.start(write("shop", "steps: {call: {type: flow, flow: nap.yaml}}"))
    await until(lambda: api.hits("/a"))
    await client.cancel((await client.list(flow=which))[0].run_id)
    assert (await client.wait(run_id)).status == status
    assert (await client.list(flow="nap"))[0].status == "cancelled"


async def test_a_dry_run_shows_what_the_child_would_send(client, write, api):
    flow = CALL.removesuffix("}") + ', next: {type: set, value: "{{ steps.call.output }}"}}'
    report = await client.run(write("shop", flow), dry_run=True)
    assert [(one.step, one.body) for one in report.would_send] == [("call", None), ("call", {"amount": 5})]
    assert [one.step for one in report.not_tried] == ["next"]
    assert api.log == []


async def test_a_deploy_takes_its_files_and_leaves_a_flow_of_the_same_name_alone(client, write, deploy, api, tmp_path):
    await deploy("name: pay\nsteps: {other: {type: http, url: API/other}}")
    await client.flows.deploy(shop := write("shop", CALL))
    (tmp_path / "pay.yaml").unlink()
    await client.flows.deploy(parse_document(shop.read_text(), "flow"))  # as the editor does
    assert (await client.run("shop")).status == "completed"
    assert (await client.run("pay")).steps.keys() == {"other"}


@pytest.mark.both_engines
async def test_a_parent_and_its_child_are_kept_until_neither_is_needed(client, write, resume, api, sweep):
    api.script("/charge", DROP)
    failed = await client.run(write("shop", CALL))
    await sweep(keep=0)
    assert len(await client.list()) == 2
    await resume(failed, assume_done=True)
    await sweep(keep=0)
    assert await client.list() == []
