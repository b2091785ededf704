import pytest

from tests.activities.steps.test_plugin_connections import PLUGINS, SHOP, step
from tests.support.api import reply


@pytest.mark.parametrize(("answer", "outcome"), [(400, "not_applied"), ("drop", "unknown"), (["refused", 200], None)])
async def test_a_plugin_with_a_connection_fails_as_a_request_does(drill, answer, outcome):
    async with drill(step("[[POST, /a]]"), [{"step": "a", "reply": answer}], PLUGINS) as drilling:
        error = (await drilling.play()).report.error
    assert (error and error["outcome"]) == outcome


async def test_a_plugin_is_recorded_as_one_call_with_the_files_that_it_returns(record, api, fixtures, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", "the-shops-token")
    api.script("/file", reply(200, b"\xffabc", {"Content-Type": "application/pdf"}))
    api.script("/echo", reply(200, b"\xffabc"))
    text = """
steps:
  get: {type: http, url: API/file}
  up: {type: convert, connection: shop, source: "{{ steps.get.output.body }}"}
output: "{{ steps.up.output.upper | base64 }}"
"""
    report, drill = await record(SHOP + text, plugins=PLUGINS)
    async with drill:
        played = await drill.play()
    assert played.report.output == report.output
    assert "/echo" not in fixtures.read_text()
