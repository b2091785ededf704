import pytest

from surefoot.exceptions import FlowError

FLOW = """
    steps:
      order: {type: http, method: POST, url: API/order, json: {link: "{{ steps.done.url }}"}}
      done: {type: callback}
      each:
        type: loop
        range: [1, 3]
        steps: {ask: {type: approval, on_error: continue}}
        result: "{{ steps.ask.error.errorCode if steps.ask.error else steps.ask.output.by }}"
    output: ["{{ steps.done.output.body }}", "{{ steps.each.output.results }}"]
    """


async def test_fixtures_answer_each_wait_in_turn(drill):
    answers = {"done": {"body": 7}, "ask": [{"by": "ops"}, "rejected", "timeout"]}
    async with drill(FLOW, ["order"], answers=answers) as session:
        assert (await session.play()).report.output == [7, ["ops", "REJECTED", "TIMEOUT"]]


async def test_a_callback_cannot_be_approved(drill):
    with pytest.raises(FlowError, match="does not fit a step of the type callback"):
        async with drill(FLOW, ["order"], answers={"done": "approved"}):
            pass
