import pytest

from surefoot.exceptions import FlowError
from surefoot.flow.loading import check_flow


async def test_a_false_condition_skips_the_step_and_its_dependants_without_a_warning(run, api):
    report = await run("""
        steps:
          flag: {type: set, value: "false"}
          read: {type: http, url: API/read, when: "{{ steps.flag.output }}"}
          reader: {type: set, value: "{{ steps.read.output.body }}"}
          each: {type: loop, when: false, items: [1], steps: {send: {type: http, method: POST, url: API/read}}}
          some: {type: loop, items: [1, 2, 3], steps: {post: {type: http, method: POST, url: API/a, when: "{{ item > 1 }}"}}}
        """)
    statuses = [step.status for step in report.steps.values()]
    assert statuses == ["succeeded", "skipped", "skipped", "skipped", "not_run", "succeeded", "succeeded"]
    assert api.hits("/read") == 0
    assert api.hits("/a") == 2
    assert report.warnings == []


async def test_a_condition_that_fails_fails_its_step(run):
    report = await run('steps: {a: {type: set, value: 1, when: "{{ input.absent > 1 }}"}}')
    assert (report.error["step"], report.error["errorCode"]) == ("a", "EXPRESSION_ERROR")


@pytest.mark.parametrize(("charge", "status"), [(200, "succeeded"), (400, "skipped")])
async def test_a_resume_skips_a_write_only_if_it_was_not_applied(run, client, api, monkeypatch, charge, status):
    api.script("/charge", charge)
    api.script("/ship", 400, 200)
    failed = await run("""
        vars: {charges: true}
        steps:
          route:
            type: path
            when: "{{ vars.charges }}"
            branches: {only: {steps: {charge: {type: http, method: POST, url: API/charge}, ship: {type: http, url: API/ship}}}}
        """)
    monkeypatch.setenv("SUREFOOT_VAR_CHARGES", "false")
    report = await client.wait(await client.resume(failed.run_id))
    assert report.steps["route"].status == status
    assert api.hits("/charge") == 1


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"type": "set", "value": 1, "when": "input.a"}, "exactly one expression"),
        ({"type": "set", "value": 1, "when": "{{ steps.b.output }}"}, "unknown step `b`"),
        ({"type": "set", "value": 1, "when": "{{ secrets.A }}"}, "cannot be used here"),
        ({"type": "export", "items": [], "request": {"url": "http://a.test", "when": True}}, "does not belong"),
    ],
)
def test_a_bad_condition_is_refused(step, message):
    with pytest.raises(FlowError, match=message):
        check_flow({"name": "a", "steps": {"a": step}})


async def test_a_queued_record_is_retried_though_its_exports_condition_is_now_false(run, client, api, monkeypatch):
    api.script("/a", 400, 200)
    await run("""
        vars: {sends: true}
        steps: {send: {type: export, when: "{{ vars.sends }}", items: [{id: 1}], request: {url: API/a}}}
        """)
    monkeypatch.setenv("SUREFOOT_VAR_SENDS", "false")
    await client.errors.retry([error.id for error in await client.errors.list(flow="test")])
    assert api.hits("/a") == 2
