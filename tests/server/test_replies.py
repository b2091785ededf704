import asyncio

import pytest

import surefoot
from surefoot.flow.errors import StepError
from surefoot.flow.loading import load_flow
from surefoot.flow.webhooks import Reply
from surefoot.server.replies import build_reply
from surefoot.store.run_files import RunFiles
from tests.support.api import Gate
from tests.support.api import reply as api_reply
from tests.support.flows import flow_data
from tests.support.waiting import until

ECHO = "{json: {got: '{{ trigger.body.id }}'}}"
RESULT = "{status: 201, json: '{{ output.result }}'}"


def flow(reply, more="", output="{result: '{{ steps.a.output.body }}'}"):
    return f"""
        trigger: {{webhook: {{public: true, {more} reply: {reply}}}}}
        steps: {{a: {{type: http, method: POST, url: API/a}}}}
        output: {output}
        """


def build(value, **keys):
    return build_reply(Reply.model_validate(keys), {"output": value}, RunFiles(None, "no files"))


@pytest.mark.parametrize(
    ("content_type", "body", "sent"),
    [
        ("text/xml", "<Message>{{ output }}</Message>", "<Message>&lt;é&amp;&quot;</Message>".encode()),
        ("application/json", '{"text": "{{ output }}"}', '{"text": "<é&\\""}'.encode()),
        ("application/x-www-form-urlencoded", "text={{ output }}", b"text=%3C%C3%A9%26%22"),
        ("text/plain; charset=latin-1", "{{ output }}", b'<\xe9&"'),
    ],
)
def test_a_value_is_escaped_for_the_content_type(content_type, body, sent):
    assert build('<é&"', headers={"Content-Type": content_type}, body=body).body == sent


@pytest.mark.parametrize(
    ("keys", "value", "said"),
    [
        ({"headers": {"X-Id": "{{ output }}"}}, "1\r\nSet-Cookie: a=b", "line break"),
        ({"headers": "{{ output }}"}, {"a: b\r\nc": "1"}, "cannot be set"),
        ({"headers": "{{ output }}"}, {"Content-Length": "1"}, "cannot be set"),
        ({"status": "{{ output }}"}, 101, "from 200 to 599"),
        ({"json": "{{ output.a }}"}, {}, "undefined"),
    ],
)
def test_a_value_that_does_not_fit_is_an_error(keys, value, said):
    with pytest.raises(StepError, match=said):
        build(value, **keys)


def test_a_list_repeats_a_header_and_null_leaves_it_out():
    assert build(["a", None, "b"], headers={"Link": "{{ output }}"}).headers.getlist("link") == ["a", "b"]


def test_a_computed_204_has_no_body():
    assert build(204, status="{{ output }}", json={"a": 1}).body == b""


def test_a_browser_does_not_run_the_reply():
    assert "sandbox" in build("<script>", body="{{ output }}").headers["content-security-policy"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (flow("{body: '{{ secrets.KEY }}'}"), "not `secrets`"),
        (flow("{json: '{{ steps.a.output }}'}"), "in the flow's `output`"),
        (flow("{json: '{{ trigger.bdy }}'}"), "`trigger` has no `bdy`"),
        (flow("{json: '{{ trigger.headers.authorization }}'}"), "is a credential"),
        (flow("{json: '{{ output.reslt }}'}"), "`output` has no `reslt`"),
        (flow(RESULT, output="null"), "the flow has none"),
        (flow("{json: 1, body: a}"), "only one of"),
        (flow("{status: 99}"), "from 200 to 599"),
        (flow("{status: 204, body: a}"), "has no body"),
        (flow("{headers: {Content-Length: 1}}"), "cannot be set"),
    ],
    ids=range(10),
)
def test_a_bad_reply_is_refused(text, said):
    with pytest.raises(surefoot.FlowError, match=said):
        load_flow(flow_data(text, "http://api.test"))


async def test_a_reply_from_the_trigger_does_not_wait_for_the_run(deploy, web, api):
    api.script("/a", Gate())
    await deploy(flow(ECHO))
    assert (await web.post("/hooks/test", json={"id": 7})).json() == {"got": 7}


async def test_a_reply_from_the_output_comes_at_the_end_for_every_repeat(deploy, web, api):
    api.script("/a", gate := Gate({"total": 5}))
    await deploy(flow(RESULT, "dedupe: '{{ trigger.body.id }}',"))
    early = asyncio.gather(*(web.post("/hooks/test", json={"id": 7}) for _ in range(2)))
    await until(lambda: api.log)
    gate.open()
    answers = [*await early, await web.post("/hooks/test", json={"id": 7})]
    assert [(answer.status_code, answer.json()) for answer in answers] == [(201, {"total": 5})] * 3
    assert api.hits("/a") == 1


@pytest.mark.parametrize(("reply", "query"), [(RESULT, ""), (ECHO, "?wait=true")])
async def test_a_sender_who_waits_for_a_failed_run_gets_a_500_without_its_error(deploy, web, api, client, reply, query):
    api.script("/a", 400)
    await deploy(flow(reply))
    answer = await web.post(f"/hooks/test{query}", json={"id": 7})
    assert answer.status_code == 500
    assert answer.json() == {"error": "The run ended as failed", "runId": (await client.list())[0].run_id}


@pytest.mark.parametrize(("reply", "status"), [(ECHO, 200), (RESULT, 202)])
async def test_a_held_delivery_is_answered_at_once(deploy, web, client, reply, status):
    await deploy(flow(reply, "while_paused: hold,"))
    await client.flows.pause("test")
    assert (await web.post("/hooks/test", json={"id": 7})).status_code == status


@pytest.mark.both_engines
async def test_a_reply_that_cannot_be_evaluated_keeps_the_run_and_warns(deploy, web, client):
    await deploy(flow(ECHO))
    answer = await web.post("/hooks/test", json={})
    assert answer.status_code == 202
    report = await client.wait(answer.json()["runId"])
    assert report.status == "completed"
    assert [warning.code for warning in report.warnings] == ["REPLY_FAILED"]


async def test_a_secret_in_the_output_is_masked(deploy, web, client, api):
    await client.secrets.set("KEY", "sk-live-4f9a8b7c6d5e")
    api.script("/a", {"key": "sk-live-4f9a8b7c6d5e"})
    await deploy(flow(RESULT))
    assert (await web.post("/hooks/test")).json() == {"key": "***"}


async def test_a_file_is_sent_byte_for_byte(deploy, web, api):
    api.script("/a", api_reply(200, pdf := b"%PDF\xff\x00", {"Content-Type": "application/pdf"}))
    await deploy(flow("{body: '{{ output.result }}'}"))
    answer = await web.post("/hooks/test")
    assert answer.content == pdf
    assert answer.headers["content-type"] == "application/pdf"


@pytest.mark.parametrize("expression", ["output.result", "output.result | base64"])
async def test_a_file_that_holds_a_secret_is_not_sent(deploy, web, client, api, expression):
    await client.secrets.set("KEY", "sk-live-4f9a8b7c6d5e")
    api.script("/a", api_reply(200, b"\xff sk-live-4f9a8b7c6d5e", {"Content-Type": "application/pdf"}))
    await deploy(flow(f"{{body: '{{{{ {expression} }}}}'}}"))
    assert (await web.post("/hooks/test")).status_code == 202


async def test_a_rejection_is_answered_with_422_and_does_not_pause_the_flow(deploy, web, client):
    await deploy("""
        trigger: {webhook: {public: true, reply: {json: "{{ output }}"}}}
        pause_after: 1
        steps: {refuse: {type: stop, reject: "No {{ trigger.body.item }} left"}}
        output: 1
        """)
    answer = await web.post("/hooks/test", json={"item": "tea"})
    assert answer.status_code == 422
    assert answer.json()["error"] == "No tea left"
    assert answer.json()["errorCode"] == "REJECTED"
    assert not (await client.flows.get("test")).paused


async def test_a_webhook_reads_vars(deploy, web, monkeypatch):
    monkeypatch.setenv("SUREFOOT_VAR_REGION", "eu")
    await deploy("""
        vars: {region: us}
        trigger: {webhook: {public: true, dedupe: "{{ vars.region }}{{ trigger.body.id }}", reply: {json: "{{ vars.region }}"}}}
        steps: {a: {type: set, value: 1}}
        """)
    assert (await web.post("/hooks/test", json={"id": 7})).json() == "eu"
