import asyncio
import json
import sqlite3

import pytest

from surefoot.exceptions import BadInputError, FlowError, NameTakenError, RefusedError
from surefoot.flow.connection_health import Setback
from surefoot.store import limiters
from surefoot.store.limiters import Limits, Report
from tests.support.api import reply
from tests.support.file_servers import serve_files
from tests.support.mail import PASSWORD, MailServer


@pytest.fixture
def tried(offline):
    async def tried(written):
        await offline.connections.deploy({"it": written})
        return await offline.connections.test("it")

    return tried


@pytest.mark.both_engines
async def test_of_those_who_add_one_name_at_once_one_does(offline):
    for add in (
        lambda: offline.connections.deploy({"shop": {}}, replace=False),
        lambda: offline.secrets.set("KEY", "value", replace=False),
    ):
        results = await asyncio.gather(*(add() for _ in range(4)), return_exceptions=True)
        assert sum(isinstance(one, NameTakenError) for one in results) == 3


async def test_an_edit_keeps_a_credential_that_it_never_saw(offline, api):
    await offline.connections.deploy({"shop": {"base_url": f"{api.url}/old", "auth": {"bearer": "hunter2"}}})
    source = await offline.connections.source("shop")
    assert "hunter2" not in source.text
    with pytest.raises(BadInputError, match="another server"):
        await offline.connections.edit("shop", source.text.replace("127.0.0.1", "127.0.0.2"))
    await offline.connections.edit("shop", source.text.replace("/old", "/new"), over=source.version)
    with pytest.raises(RefusedError, match="since you opened it"):
        await offline.connections.edit("shop", source.text, over=source.version)
    await offline.connections.test("shop")
    assert api.received("/new")[0].headers["authorization"] == "Bearer hunter2"


async def test_a_refused_edit_does_not_quote_a_hidden_credential(offline):
    await offline.connections.deploy({"db": {"type": "sql", "url": "mysql://me:hunter2@127.0.0.1/shop"}})
    with pytest.raises(FlowError) as refusal:
        await offline.connections.edit("db", "db: {type: sql, url: 'oracle://***@127.0.0.1/shop'}")
    assert "hunter2" not in str(refusal.value)


async def test_a_variable_of_this_process_shadows_a_secret(offline, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_A", "from-the-variable")
    for name in "AB":
        await offline.secrets.set(name, "stored")
    assert [one["shadowed"] for one in await offline.secrets.list()] == [True, False]


async def test_an_api_is_judged_by_what_its_reply_proves(tried, api):
    for answer, has_probe, expected in [
        (200, False, "ok"),
        (404, False, "warning"),
        (403, False, "warning"),
        (401, False, "CREDENTIAL_ERROR"),
        (503, False, "HTTP_ERROR"),
        (429, True, "warning"),
        (404, True, "HTTP_ERROR"),
        (403, True, "CREDENTIAL_ERROR"),
    ]:
        api.script(path := f"/{answer}{has_probe}", answer)
        test = await tried({"base_url": api.url + path} | ({"probe": {}} if has_probe else {}))
        assert (test.code or test.status) == expected, path
        assert api.hits(path, "GET") == 1


async def test_a_token_is_fetched_and_no_secret_is_told(tried, offline, api):
    await offline.secrets.set("KEY", "hunter2-hunter2")
    api.script("/token", {"access_token": "a-fresh-token"})
    oauth2 = {"token_url": f"{api.url}/token", "client_id": "me", "client_secret": "{{ secrets.KEY }}"}
    test = await tried({"base_url": api.url, "auth": {"oauth2": oauth2}, "probe": {"url": "/{{ secrets.KEY }}"}})
    assert api.log[-1].headers["authorization"] == "Bearer a-fresh-token"
    assert "hunter2" not in test.message


async def test_what_cannot_be_evaluated_is_named(tried, api):
    assert "KEY is not set" in (await tried({"base_url": api.url, "auth": {"bearer": "{{ secrets.KEY }}"}})).message
    assert (await tried({"base_url": "{{ input.shop }}"})).status == "warning"
    assert api.log == []


async def test_a_redirect_goes_through_the_address_guard(tried, api, other_api):
    api.script("/me", reply(302, headers={"Location": other_api.url}))
    assert (await tried({"base_url": f"{api.url}/me"})).code == "ADDRESS_BLOCKED"
    assert other_api.log == []


@pytest.mark.parametrize("kind", ["ftp", "sftp", "s3"])
async def test_a_file_server_is_tried_and_left_as_it_was(tried, tmp_path, kind):
    async with serve_files(kind, tmp_path / "server") as server:
        assert (await tried(json.loads(server.connection()))).status == "ok"
        wrong = {"bucket": "no-such-bucket"} if kind == "s3" else {"password": "wrong"}
        assert (await tried(json.loads(server.connection(**wrong)))).status == "failed"
        assert server.files() == {}


async def test_a_mail_server_is_logged_in_to_and_sent_nothing(tried):
    async with MailServer().serve() as server:
        written = {"type": "smtp", "host": "127.0.0.1", "port": server.port, "tls": "none", "username": "me"}
        assert (await tried(written | {"password": PASSWORD})).status == "ok"
        assert (await tried(written | {"password": "wrong"})).code == "CREDENTIAL_ERROR"
        assert server.offered == []


async def test_a_database_is_asked_and_never_created(tried, tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db"
    assert (await tried({"type": "sql", "url": f"{url}?mode=rwc"})).status == "warning"
    assert (await tried({"type": "sql", "url": url})).status == "failed"
    sqlite3.connect(tmp_path / "shop.db").close()
    assert (await tried({"type": "sql", "url": url})).status == "ok"


async def test_a_wait_is_shown_on_its_own_connection_and_reset_alone(offline, database):
    def flow(name, base_url, **more):
        steps = {"a": {"type": "http", "connection": "api"}}
        return {"name": name, "connections": {"api": {"base_url": base_url}}, "steps": steps, **more}

    async def states():
        return {one.flow or one.base_url: one.state for one in await offline.connections.all()}

    await offline.secrets.set("URL", "http://127.0.0.1:3")
    await offline.flows.deploy(flow("plain", "http://127.0.0.1:1"))
    await offline.flows.deploy(flow("by-var", "{{ vars.url }}", vars={"url": "http://127.0.0.1:2"}))
    await offline.flows.deploy(flow("by-secret", "{{ secrets.URL }}"))
    for port, wait in ((1, -1), (2, 600), (3, 600), (4, 600), (5, -1)):
        report, setback = Report("worker", [Limits(8, None)], 0, 0, 0, {}, 0), Setback(True, 60, asked=wait)
        await database.write(limiters.record, "api", f"http://127.0.0.1:{port}", report, setback, 0)
    waiting = dict.fromkeys(["by-var", "by-secret", "http://127.0.0.1:4"], "rate_limited")
    assert await states() == {"plain": "ok", **waiting}
    (hidden,) = next(one.throttles for one in await offline.connections.all() if one.flow == "by-secret")
    await offline.connections.reset("api", origin=hidden.origin)
    assert await states() == {"plain": "ok", **waiting, "by-secret": "ok"}
