import pytest

from surefoot.flow import limits
from surefoot.flow.document import read_document
from tests.activities.connectors.solana.test_token_swaps import SWAP, Market
from tests.activities.connectors.solana.test_x402 import PRICE, SELLER, USDC, Seller, buy
from tests.support.api import reply
from tests.support.files import FETCH, LABEL, PDF_SHA256, pdf
from tests.support.tls import client_pem

SESSION, COOKIE, PASSWORD = "session-4be1c07d", "cookie-93d1f0a6b27c55e8", "a-users-own"


async def test_credentials_that_an_api_hands_out_are_not_recorded(record, api, fixtures):
    flow = """
        steps:
          login: {type: http, method: POST, url: API/login}
          users:
            type: http
            url: API/users
            headers:
              X-Auth-Token: "{{ steps.login.output.body.token }}"
              Cookie: "{{ steps.login.output.headers['set-cookie'] | split(';') | first }}"
            paginate: {items: users, next_token: next_token, param: page_token}
    """
    api.script("/login", reply(200, {"token": SESSION}, {"Set-Cookie": f"sid={COOKIE}; Path=/"}))
    users = [{"id": n, "password": f"{PASSWORD}-{n:03}"} for n in range(150)]
    pages = [{"users": users, "next_token": "second-page", "seen": COOKIE}, {"users": [], "next_token": "third-page"}]
    api.script("/users", *pages, {"users": [{"id": "last"}]})

    _, drill = await record(flow)
    async with drill:
        played = await drill.play()

    assert [text for text in (SESSION, COOKIE, PASSWORD) if text in fixtures.read_text()] == []
    assert played.report.error is None
    assert played.report.steps["users"].output["items"][-1] == {"id": "last"}


@pytest.mark.parametrize(
    ("paginate", "tokens"),
    [("next_token: next, param: v.after", "ab"), ("next_token: next, param: id", "aa"), ("offset_param: skip", "ab")],
)
async def test_a_list_that_is_paged_in_the_body_plays_as_it_was_recorded(record, api, paginate, tokens):
    api.script("/rows", *({"rows": [n], "next": token} for n, token in enumerate(tokens)), {"rows": []})
    step = f"type: http, method: POST, effect: read, url: API/rows, json: {{}}, paginate: {{items: rows, in: json, {paginate}}}"
    _, drill = await record(f"steps: {{rows: {{{step}}}}}")
    async with drill:
        played = await drill.play()
    assert played.report.steps["rows"].output == {"items": [0, 1], "pages": 3, "partial": False, "reason": None}


async def test_recording_again_keeps_what_only_the_author_can_write(record, fixtures, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_REGION", "north-1")
    flow = "steps: {pay: {type: http, method: POST, url: API/pay, json: '{{ secrets.REGION }}', verify: {url: API/find, found: true}}}"
    fixtures.write_text("secrets: {REGION: eu}\ncalls: [{step: pay, reply: 500}, {step: pay/verify, reply: 404}]")

    await record(flow)

    written = read_document(fixtures).data
    assert written["secrets"] == {"REGION": "eu"}
    assert [call["reply"] for call in written["calls"]] == [{"status": 200, "body": {}}, 404]


async def test_a_swap_and_a_paid_request_are_drilled_without_the_real_wallet(record, api, chain, monkeypatch, fixtures):
    keypair = chain.wallet()
    monkeypatch.setenv("SUREFOOT_SECRET_WALLET", str(keypair))
    market = Market(api, chain, keypair.pubkey())
    chain.mint(address=USDC), chain.give(keypair.pubkey(), USDC, PRICE), chain.give(SELLER, USDC, 0)
    Seller(api, chain)
    flow = f"{SWAP}  {buy().removeprefix('steps: {').removesuffix('}')}"

    real, drill = await record(flow, a=str(market.a), b=str(market.b))
    sent = len(api.log)
    async with drill:
        played, lost = await drill.play(), await drill.play({"swap": "drop", "buy/payment": "drop"})

    assert played.report.error is None
    assert played.report.steps["buy"].output["body"] == {"weather": "fine"}
    assert played.report.steps["swap"].output["outAmount"] == real.steps["swap"].output["outAmount"]
    assert lost.report.error["step"] == "buy"
    assert lost.report.error["outcome"] == "unknown"
    assert lost.repeat == "no"
    assert len(api.log) == sent
    assert str(keypair) not in fixtures.read_text()


async def test_a_route_is_left_out_of_a_recording_and_of_its_drill(record, api, fixtures, monkeypatch):
    certificate, key = client_pem()
    secrets = {"PROXY": api.url.replace("//", f"//worker:{PASSWORD}@"), "CERTIFICATE": certificate, "KEY": key}
    for name, value in secrets.items():
        monkeypatch.setenv(f"SUREFOOT_SECRET_{name}", value)
    _, drill = await record("""
        connections:
          shop:
            proxy: "{{ secrets.PROXY }}"
            tls: {certificate: "{{ secrets.CERTIFICATE }}", private_key: "{{ secrets.KEY }}"}
        steps: {get: {type: http, connection: shop, url: "http://shop.test/a"}}
    """)
    assert PASSWORD not in fixtures.read_text()
    async with drill:
        assert (await drill.play()).report.error is None
    assert len(api.log) == 1


@pytest.mark.parametrize("in_memory", [limits.REPLY_BYTES, 10])
async def test_a_recorded_file_is_the_same_file_in_the_drill(record, api, monkeypatch, in_memory):
    monkeypatch.setattr(limits, "REPLY_BYTES", in_memory)
    api.script("/label.pdf", pdf())
    send = f"send: {{type: http, method: POST, url: API/in, multipart: {{scan: {LABEL}}}}}"

    _, drill = await record(f"steps: {{{FETCH}, {send}}}")
    async with drill:
        played = await drill.play()

    assert played.report.error is None
    assert played.report.steps["label"].output["body"]["sha256"] == PDF_SHA256


async def test_an_import_plays_from_the_cursor_that_it_was_recorded_with(record, api):
    flow = "steps: {pull: {type: import, collection: c, request: {url: 'API/{{ cursor }}'}, cursor: {field: id, initial: 0}}}"
    api.script("/0", [{"id": 7}])
    api.script("/7", [{"id": 8}])
    await record(flow)
    _, drill = await record(flow)
    async with drill:
        assert (await drill.play()).report.steps["pull"].output["cursor"] == 8
