import pytest

import surefoot
from tests.support.flows import flow_data, flow_text

RISKY = "steps: {a: {type: http, method: POST, url: API/a, effect: read}}"
CHILD = """
    name: child
    connections: {erp: {base_url: API/erp, auth: {bearer: "{{ secrets.ERP }}"}}}
    steps:
      a: {type: http, connection: erp, method: POST, url: /a}
      b: {type: http, connection: shop, method: POST, url: /b}
    """
PARENT = """
    trigger: {webhook: {hmac: {scheme: standard, secret: "{{ secrets.HOOK }}"}}}
    connections: {db: {type: sql, url: "sqlite:///missing.db"}}
    steps:
      a: {type: http, connection: shop, method: POST, url: /a, headers: {x: "{{ secrets.MAYBE | default('') }}"}}
      off: {type: http, disabled: true, url: API/off, headers: {x: "{{ secrets.UNUSED }}"}}
      call: {type: flow, flow: child}
    """


@pytest.fixture
async def client(settings, schema):
    async with surefoot.Client(settings=settings) as client:
        yield client


@pytest.mark.parametrize(("flags", "status"), [((), 0), (("--strict",), 1)])
async def test_a_warning_fails_only_a_strict_check(shell, flags, status):
    (review,) = await shell.json("check", shell.flow(RISKY), *flags, status=status)
    assert review["valid"]
    assert review["passed"] is not bool(status)


async def test_the_connections_and_secrets_of_a_flow_and_its_children_are_tried_without_a_write(client, api):
    await client.connections.deploy({"shop": {"base_url": f"{api.url}/shop"}})
    await client.secrets.set("HOOK", "not base64!")
    review = await client.check(flow_data(PARENT, api.url), connections=True, beside=[flow_data(CHILD, api.url)])
    assert not review.passed
    assert {one.name: one.status for one in review.secrets} == {"ERP": "failed", "HOOK": "failed", "MAYBE": "ok"}
    assert "surefoot secrets set ERP" in review.secrets[0].hint
    tested = [(one.flow, one.name, one.status) for one in review.connections]
    assert tested == [("test", "shop", "ok"), ("test", "db", "failed"), ("child", "erp", "failed")]
    assert [request.method for request in api.log] == ["GET"]


@pytest.mark.parametrize(("answer", "strict", "passed"), [(200, True, True), (404, False, True), (404, True, False)])
async def test_a_connection_that_is_not_shown_to_work_fails_only_a_strict_check(client, api, answer, strict, passed):
    api.script("/shop", answer)
    flow = flow_data("connections: {shop: {base_url: API/shop}}\nsteps: {a: {type: set, value: 1}}", api.url)
    assert (await client.check(flow, connections=True, strict=strict)).passed is passed


async def test_a_secret_under_another_key_is_a_finding(client, settings, api):
    rekeyed = surefoot.Settings(home=settings.home, database_url=settings.database_url, encryption_key="A" * 43 + "=")
    async with surefoot.Client(settings=rekeyed) as other:
        await other.secrets.set("ERP", "a-good-token")
    await client.connections.deploy({"shop": {"base_url": api.url}})
    review = await client.check(flow_data(CHILD, api.url), connections=True)
    assert "another encryption key" in review.secrets[0].message
    assert review.connections[1].status == "failed"


async def test_the_route_answers_for_a_risky_flow_and_for_one_that_cannot_be_read(web, as_role, api):
    web.headers.update(await as_role("admin"))
    risky = await web.post("/api/flows/check?strict=true", content=flow_text(RISKY, api.url))
    assert risky.json()["passed"] is False
    assert (await web.post("/api/flows/check", content="{")).json()["valid"] is False
