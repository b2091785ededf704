import asyncio
from decimal import Decimal

import pytest
from pydantic import BaseModel

import surefoot
from surefoot.flow.authoring.schema import flow_schema
from surefoot.flow.loading import check_flow
from surefoot.plugins import load_catalog
from tests.support.api import DROP, reply
from tests.support.flows import flow_data

SHOP = "connections: {shop: {base_url: API, concurrency: 1, auth: {bearer: '{{ secrets.TOKEN }}'}}}\n"


class Converted(BaseModel):
    upper: surefoot.File
    price: Decimal


@surefoot.step
def calls(shop: surefoot.Connection, each: list[tuple[str, str]], note: str = "", ignore: bool = False) -> list:
    replies = []
    for method, url in each:
        try:
            replies.append(shop.request(method, url, query={"note": note}).body)
        except surefoot.RequestError as error:
            if not ignore:
                raise
            replies.append(error.status_code)
    return replies


@surefoot.step(effect="read")
async def together(connection: surefoot.Connection, count: int) -> int:
    return len(await asyncio.gather(*(connection.get("/a") for _ in range(count))))


@surefoot.step
async def forgetful(connection: surefoot.Connection) -> None:
    connection.post("/a").close()


@surefoot.step(effect="read")
async def convert(source: surefoot.File, connection: surefoot.Connection | None = None) -> Converted:
    if connection:
        source = (await connection.post("/echo", body=source, parse="file")).body
    return Converted(upper=surefoot.File(source.read_bytes().upper(), "upper.bin"), price=Decimal("1.10"))


PLUGINS = [calls, together, forgetful, convert]


@pytest.fixture
def plugins(monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", "the-shops-token")
    return PLUGINS


def step(each, more=""):
    return SHOP + f"steps: {{a: {{type: calls, connection: shop, retry: FAST, each: {each}, {more}}}}}"


async def test_requests_have_the_connections_login_and_limit_and_take_data_as_text(run, api):
    api.script("/a", lambda _: asyncio.sleep(0.02, {"id": 1}))
    text = """
steps:
  write: {type: calls, connection: shop, each: [[POST, /a]], note: "{{ input.note }}"}
  read: {type: together, connection: shop, count: 4}
"""
    report = await run(SHOP + text, note="{{ secrets.TOKEN }}")
    assert report.steps["write"].output == [{"id": 1}]
    assert api.log[0].query == {"note": "{{ secrets.TOKEN }}"}
    assert [one.headers["authorization"] for one in api.log] == ["Bearer the-shops-token"] * 5
    assert api.busiest == 1


@pytest.mark.parametrize(
    ("each", "answers", "outcome", "posts"),
    [
        ("[[POST, /b]]", [400], "not_applied", 1),
        ("[[POST, /b]]", [DROP], "unknown", 1),
        ("[[POST, /a], [POST, /b]]", [400], "unknown", 2),
        ("[[POST, /a], [GET, /b]]", [503], "unknown", 1),
        ("[[GET, /b], [POST, /a]]", [503, 200], None, 1),
    ],
)
async def test_a_write_is_not_applied_only_if_none_of_its_requests_was(run, api, each, answers, outcome, posts):
    api.script("/b", *answers)
    report = await run(step(each))
    assert (report.error and report.error["outcome"]) == outcome
    assert sum(one.method == "POST" for one in api.log) == posts


async def test_a_plugin_that_ignores_an_unknown_outcome_leaves_a_warning(run, api):
    api.script("/b", 503)
    report = await run(step("[[POST, /b]]", "ignore: true"))
    assert report.steps["a"].output == [503]
    assert [one.code for one in report.warnings] == ["OUTCOME_UNKNOWN"]


async def test_a_private_address_from_data_is_blocked(run, other_api):
    report = await run(step("[[POST, '{{ input.url }}']]"), url=other_api.url)
    assert report.error["errorCode"] == "ADDRESS_BLOCKED"
    assert report.error["outcome"] == "not_applied"
    assert other_api.log == []


async def test_a_request_that_is_not_awaited_fails_the_step(run):
    report = await run(SHOP + "steps: {a: {type: forgetful, connection: shop}}")
    assert report.error["message"].startswith("The plugin returned before its requests had ended")


async def test_a_dry_run_makes_the_requests_of_reads_only(client, api):
    text = "steps: {r: {type: together, connection: shop, count: 1}, w: {type: calls, connection: shop, each: []}}"
    report = await client.run(flow_data(SHOP + text, api.url), dry_run=True)
    assert [one.method for one in api.log] == ["GET"]
    assert [one.step for one in report.would_send] == ["w"]


async def test_a_plugin_reads_sends_and_returns_files(run, api, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    api.script("/file", reply(200, b"\xffabc", {"Content-Type": "application/pdf"}))
    api.script("/echo", lambda received: reply(200, received.body + b"d"))
    text = """
steps:
  get: {type: http, url: API/file}
  up: {type: convert, connection: shop, source: "{{ steps.get.output.body }}"}
  put: {type: http, method: PUT, url: "API/put?price={{ steps.up.output.price }}", body: "{{ steps.up.output.upper }}"}
"""
    await run(SHOP + text)
    assert [(one.raw_url, one.body) for one in api.received("/put")] == [("/put?price=1.10", b"\xffABCD")]
    assert list(scratch.iterdir()) == []


async def test_a_value_that_is_no_file_is_refused_before_the_call(run):
    report = await run("steps: {a: {type: convert, source: '{{ input.file }}'}}", file="/etc/hostname")
    assert "`source` must be a file of this run" in report.error["message"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steps: {a: {type: forgetful}}", "the key `connection` is required"),
        ("steps: {a: {type: forgetful, connection: shop}}", "unknown connection `shop`"),
        ("connections: {c: {rate: 1/s}}\nsteps: {a: {type: forgetful, connection: c}}", "has no `base_url`"),
        (
            "connections: {c: {type: sql, url: 'sqlite:///a'}}\nsteps: {a: {type: forgetful, connection: c}}",
            "needs HTTP",
        ),
        ("steps: {a: {type: convert, source: notes.txt}}", "must be a file of this run"),
    ],
)
def test_check_refuses_a_wrong_connection_or_file(text, cause):
    with pytest.raises(surefoot.FlowError, match=cause):
        check_flow(flow_data(text), load_catalog(PLUGINS))


def test_the_schema_has_the_key_connection_whatever_the_parameter_is_called():
    assert flow_schema(load_catalog(PLUGINS))["$defs"]["plugin_calls"]["required"] == ["type", "connection", "each"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(target, source):
        name = f"acme_{tmp_path.name}"
        (tmp_path / f"{name}.py").write_text(f"import surefoot\n{source}")
        (info := tmp_path / "acme_steps-1.0.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-steps\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[surefoot.plugins]\nacme = {name}{target}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return install


@pytest.mark.parametrize("target", ["", ":greet"])
def test_an_installed_package_adds_step_types(install, target):
    install(target, "@surefoot.step\ndef greet(): ...")
    assert "greet" in load_catalog([])


@pytest.mark.parametrize(
    ("target", "source", "cause"),
    [
        ("", "import no_such_module", "of the package acme-steps cannot be loaded: ModuleNotFoundError"),
        (":greet", "", "cannot be loaded: AttributeError"),
        ("", "def greet(): ...", "has no function that is decorated"),
        ("", "@surefoot.step\ndef calls(): ...", r"already a step type `calls`, from .*acme_.*\.py:2"),
        ("", "@surefoot.step\ndef a(b: surefoot.Connection, c: surefoot.Connection): ...", "two connections"),
        ("", "@surefoot.step\ndef a(b: surefoot.Connection, connection: str): ...", "no other parameter"),
    ],
)
def test_a_broken_package_is_named(install, target, source, cause):
    install(target, source)
    with pytest.raises(surefoot.BadInputError, match=cause):
        load_catalog(PLUGINS)
