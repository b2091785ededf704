import surefoot
from tests.support.flows import flow_text

PAY = """
    name: pay
    steps:
      charge: {type: http, method: POST, url: "https://pay.example/charges", json: "{{ secrets.KEY }}"}
      nap: {type: wait, duration: 1m}
    output: "{{ steps.charge.output.body.id }}"
    """
SHOP = "steps: {each: {type: loop, items: [1, 2], steps: {call: {type: flow, flow: pay}}}}"


async def test_a_child_runs_against_fixtures_that_are_named_after_its_step(temporal, tmp_path):
    (tmp_path / "pay.yaml").write_text(flow_text(PAY))
    (shop := tmp_path / "shop.yaml").write_text(flow_text(SHOP))
    fixtures = {"calls": [{"step": "call/charge", "reply": {"body": {"id": 7}}}]}
    async with surefoot.Drill(shop, fixtures, temporal=temporal.client) as drill:
        played, dropped = await drill.play(), await drill.play({"call/charge": "drop"})
    assert played.report.steps["each"].output["results"] == [7, 7]
    assert played.requests == {"call/charge": 2}
    assert played.seconds == 120
    assert dropped.report.steps["call/charge"].error["outcome"] == "unknown"
