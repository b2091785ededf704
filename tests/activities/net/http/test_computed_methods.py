import pytest

import surefoot
from surefoot.flow.authoring import forms
from surefoot.flow.authoring.schema import flow_schema
from surefoot.flow.checks import describe
from surefoot.flow.loading import load_flow
from surefoot.flow.outline import outline
from tests.support.api import DROP
from tests.support.flows import flow_data


def call(keys=""):
    return f"steps: {{a: {{type: http, method: '{{{{ input.method }}}}', url: API/a, {keys}}}}}"


def load(text):
    return load_flow(flow_data(text, "http://api.test"))


def test_it_counts_as_a_write():
    assert describe(load(call()))["steps"]["a"]["effect"] == "write"


@pytest.mark.parametrize(
    ("flow", "said"),
    [
        (call("paginate: {page_param: page}"), "only a read can be paginated"),
        (
            "steps: {a: {type: export, items: [1], request: {url: API}, lookup: {url: API, method: '{{ record }}'}}}",
            "a lookup must be a read",
        ),
        ("steps: {a: {type: http, url: API, method: '{{ input. }}'}}", "does not parse"),
        ("steps: {a: {type: http, url: API, method: '{{ steps.b.output }}'}}", "unknown step `b`"),
        ("steps: {a: {type: http, url: API, method: psot}}", "`psot` is not allowed here"),
    ],
)
def test_a_flow_that_cannot_work_is_refused(flow, said):
    with pytest.raises(surefoot.FlowError, match=said):
        load(flow)


async def test_a_computed_get_is_not_sent_again(run, api):
    api.script("/a", DROP)
    report = await run(call("retry: FAST"), method="get")
    assert report.error["outcome"] == "unknown"
    assert [request.method for request in api.log] == ["GET"]


@pytest.mark.parametrize("method", ["GET /b HTTP/1.1\r\n", "TRACE", None])
async def test_a_bad_value_fails_before_anything_is_sent(run, api, method):
    report = await run(call(), method=method)
    assert "`method` must be GET, HEAD, OPTIONS, POST, PUT, PATCH or DELETE, not" in report.error["message"]
    assert api.log == []


async def test_each_record_of_an_export_has_its_own(run, api):
    await run("""
        steps:
          a:
            type: export
            items: [{id: 1, gone: true}, {id: 2, gone: false}]
            request: {method: "{{ 'DELETE' if record.gone else 'PUT' }}", url: "API/{{ record.id }}"}
        """)
    assert {request.path: request.method for request in api.log} == {"/1": "DELETE", "/2": "PUT"}


async def test_pages_are_read_with_it_if_the_step_is_declared_a_read(run, api):
    api.script("/a", [1], [])
    await run(call("effect: read, paginate: {page_param: page}"), method="POST")
    assert [request.method for request in api.log] == ["POST", "POST"]


@pytest.mark.parametrize(("method", "sent"), [("HEAD", ["POST", "HEAD"]), ("DELETE", [])])
async def test_verify_takes_one_that_can_be_a_read(run, api, method, sent):
    api.script("/a", DROP, 200)
    verify = "{url: API/a, method: '{{ input.method }}', found: true, after: 0}"
    await run(f"steps: {{a: {{type: http, method: POST, url: API/a, verify: {verify}}}}}", method=method)
    assert [request.method for request in api.log] == sent


@pytest.mark.parametrize(("method", "kind"), [("'{{ input.method }}'", "text"), ("put", "choice")])
def test_the_editor_shows_an_expression_as_text(method, kind):
    text = f"name: test\nsteps: {{a: {{type: http, method: {method}, url: 'http://api.test'}}}}"
    [entry] = outline(flow_data(text))
    assert forms.Form(flow_schema(), text, entry).find(["method"]).kind == kind
