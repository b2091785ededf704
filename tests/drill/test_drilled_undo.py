import surefoot
from tests.support.flows import flow_text

HOLD = """
    name: hold
    steps:
      put:
        type: http
        method: POST
        url: https://a.example/hold
        undo: {type: http, method: DELETE, url: "https://a.example/hold", effect: idempotent, retry: {initial_interval: 10s}}
    """
SHOP = """
    steps:
      each: {type: loop, items: [1], steps: {call: {type: flow, flow: hold.yaml}}}
      pay: {type: http, method: POST, url: "https://a.example/pay", undo: {type: http, method: POST, url: "https://a.example/refund"}}
      ship: {type: http, method: POST, url: "https://a.example/ship"}
    """


async def test_a_drill_plays_the_undos_and_counts_their_waits(temporal, tmp_path):
    (tmp_path / "hold.yaml").write_text(flow_text(HOLD))
    (shop := tmp_path / "shop.yaml").write_text(flow_text(SHOP))
    fixtures = {"calls": [{"step": step} for step in ("call/put", "call/put.undo", "pay", "pay.undo", "ship")]}
    async with surefoot.Drill(shop, fixtures, temporal=temporal.client) as drill:
        played = await drill.play({"ship": 400, "call/put.undo": [503, 200]})
    assert [call.step for call in played.calls][3:] == ["pay.undo", "call/put.undo", "call/put.undo"]
    assert played.undone == ["call", "pay", "call/put"]
    assert played.seconds == 10
