"""Secrets are hidden from people, and never from the data."""

import base64
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import text

import surefoot
from surefoot.flow import values
from surefoot.flow.masking import mask_url_credentials
from surefoot.flow.search import Term
from surefoot.store import records, search, tables
from surefoot.store.database import Database
from surefoot.store.engines import create_engine_for
from tests.support.api import reply
from tests.support.exports import counts, export
from tests.support.flows import flow_data

SECRET = "k3y-that-stays-hidden"
ECHO = 'echo: {type: http, url: API/echo, headers: {X-Key: "{{ secrets.KEY }}"}}'


@pytest.fixture
async def echo(api, client):
    await client.secrets.set("KEY", SECRET)
    api.script("/echo", lambda request: [{"id": "a", "status": "new", "key": request.headers["x-key"]}])


def tables_holding(settings, secret):
    with create_engine_for(settings).connect() as connection:
        rows = {name: connection.execute(text(f"SELECT * FROM {name}")).all() for name in tables.metadata.tables}
    return [name for name, found in rows.items() if secret in repr(found)]


async def history_of(temporal, report):
    history = await temporal.client.get_workflow_handle(report.run_id).fetch_history()
    return b"".join(event.SerializeToString() for event in history.events)


@pytest.mark.both_engines
async def test_data_that_equals_a_short_secret_is_imported_kept_and_sent_as_it_came(run, api, client):
    for name, value in {"USER": "admin", "PIN": "1001", "STAGE": "prod"}.items():
        await client.secrets.set(name, value)
    order = {"id": 1001, "email": "admin@shop.example", "sku": "product-7"}
    api.script("/list", [order], [])
    api.script("/orders", 400)
    await run("""
        steps:
          list: {type: http, url: API/list, paginate: {page_param: page}, headers: {X: "{{ secrets.USER }}{{ secrets.PIN }}{{ secrets.STAGE }}"}}
          take: {type: import, collection: orders, items: "{{ steps.list.output.items }}"}
          keep: {type: set_value, key: last, value: "{{ steps.list.output.items[0] }}"}
          push: {type: export, collection: orders, search: "email:admin@", request: {url: API/orders, json: "{{ record }}"}}
        """)
    assert [request.json for request in api.received("/orders")] == [order]
    assert await client.records.page("orders", masked=True) == {"1001": order}
    assert await client.values.get("test", "last", masked=True) == order
    assert [error.data for error in await client.errors.list()] == [order]


async def test_a_short_secret_is_masked_in_the_runs_of_its_own_flow_only(run, api, client):
    await client.secrets.set("USER", "admin")
    api.script("/me", {"name": "admin"})
    own = await run("""
        steps:
          me: {type: http, url: API/me, headers: {X-User: "{{ secrets.USER }}"}}
          copy: {type: set, value: "{{ steps.me.output.body }}"}
        """)
    other = await run("steps: {me: {type: http, url: API/me}}")
    assert own.steps["copy"].output == {"name": "***"}
    assert other.steps["me"].output["body"] == {"name": "admin"}


async def test_a_location_under_a_secret_base_url_can_be_followed(run, api, client):
    await client.secrets.set("BASE", api.url)
    api.script("/jobs", reply(202, headers={"Location": f"{api.url}/jobs/7"}))
    report = await run("""
        steps:
          start: {type: http, method: POST, url: "{{ secrets.BASE }}/jobs"}
          look: {type: http, url: "{{ steps.start.output.headers.location }}"}
        """)
    assert api.hits("/jobs/7") == 1
    assert report.steps["start"].output["headers"]["location"] == "***/jobs/7"


@pytest.mark.both_engines
async def test_an_echoed_secret_is_sent_on_and_is_neither_shown_nor_stored_in_clear(
    echo, run, api, client, settings, temporal, web, as_role
):
    api.script("/orders", lambda request: reply(400, {"refused": request.json}))
    report = await run(f"""
        steps:
          {ECHO}
          each: {{type: loop, items: "{{{{ steps.echo.output.body }}}}", steps: {{post: {{type: http, method: POST, url: API/post, json: "{{{{ item }}}}"}}}}}}
          keep: {{type: set_value, key: last, value: "{{{{ steps.echo.output.body }}}}"}}
          take: {{type: import, collection: orders, items: "{{{{ steps.echo.output.body }}}}"}}
          push: {{type: export, collection: orders, trace_key: "{{{{ record.key }}}}", request: {{url: API/orders, json: "{{{{ record }}}}"}}}}
          quit: {{type: stop, fail: "{{{{ steps.echo.output.body }}}}"}}
        """)
    (error,) = await client.errors.list()
    await client.errors.retry([error.id])
    assert [request.json["key"] for request in api.log[1:]] == [SECRET] * 3
    assert (await client.values.get("test", "last"))[0]["key"] == SECRET
    assert tables_holding(settings, SECRET) == []
    assert SECRET.encode() not in await history_of(temporal, report)
    admin, run_page = await as_role("admin"), f"/runs/{report.run_id}"
    pages = [f"/api{run_page}", f"/api{run_page}/logs", "/api/runs", "/api/errors", "/api/errors/csv", "/metrics"]
    pages += [
        "/api/records/orders",
        "/records",
        f"/errors?error={error.id}",
        f"/errors/{error.id}/preview",
        "/",
        "/runs",
        "/flows",
    ]
    pages += ["/api/inbox", "/api/records?key=a", "/record?key=a"]
    pages += [f"{run_page}?{query}" for query in ("view=logs", "view=data", "step=echo", "step=post", "step=keep")]
    shown = {page: (await web.get(page, headers=admin)).raise_for_status().text for page in pages}
    assert [page for page, body in shown.items() if SECRET in body] == []


async def test_a_secret_of_another_flow_is_masked_and_sealed(run, api, client, settings):
    await client.secrets.set("OTHER", SECRET)
    api.script("/leak", reply(400, {"key": SECRET}))
    report = await run("steps: {a: {type: http, url: API/leak}}", note=SECRET)
    assert report.steps["a"].output["body"] == {"key": "***"}
    assert tables_holding(settings, SECRET) == []


async def test_a_secret_stays_masked_for_a_reader_who_does_not_know_it(echo, run, client, settings):
    report = await run(f"steps: {{{ECHO}}}")
    await client.secrets.delete("KEY")
    async with surefoot.Client(settings=settings) as reader:
        assert (await reader.get(report.run_id)).steps["echo"].output["body"][0]["key"] == "***"


async def test_data_stored_before_it_became_a_secret_is_masked(run, api, client):
    api.script("/a", [SECRET])
    report = await run("steps: {a: {type: http, url: API/a}}")
    await client.secrets.set("KEY", SECRET)
    assert (await client.get(report.run_id)).steps["a"].output["body"] == ["***"]


async def test_credentials_that_are_written_in_a_url_are_masked(run, api, client):
    api.script("/a", lambda request: reply(400, [request.raw_url, request.query, request.headers["authorization"]]))
    url = api.url.replace("//", "//bot:hunter2hunter@") + "/a?api_key=abcdefgh1234&page=2"
    report = await run("steps: {a: {type: http, url: '{{ input.url }}'}, b: {type: http, url: API}}", url=url)
    shown = values.dump_text([report, await client.logs(report.run_id), await client.overview.given_to(report.run_id)])
    assert api.log[0].query["api_key"] == "abcdefgh1234"
    assert "page=2" in shown
    assert "abcdefgh1234" not in shown
    assert "hunter2hunter" not in shown
    assert api.log[0].headers["authorization"] not in shown


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://u:p@ss@x.example/a@b", "https://***@x.example/a@b"),
        ("https://x.example/a?Token=1&page_token=2&X-Amz-Signature=3", "https://x.example/a?Token=***&page_token=2&X-Amz-Signature=***"),
        ("write to a@b.example, or see https://x.example/?sort_key=id", "write to a@b.example, or see https://x.example/?sort_key=id"),
    ],
)  # fmt: skip
def test_which_parts_of_a_url_are_credentials(url, shown):
    assert mask_url_credentials(url, if_unsure=True) == shown


async def test_a_secret_origin_is_not_named_by_an_error(run, client):
    await client.secrets.set("BASE", "http://127.0.0.1:1/api")
    report = await run("steps: {a: {type: http, url: '{{ secrets.BASE }}', retry: false}}")
    assert report.error["message"].startswith("No connection to ***:")


async def test_an_edit_of_masked_retry_data_keeps_the_secret(echo, run, api, client, load):
    await load([{"id": "a", "status": "new", "key": SECRET, "keys": [SECRET]}])
    api.script("/orders", 400, 200)
    await run(export())
    (error,) = await client.errors.list()
    with pytest.raises(surefoot.BadInputError, match="`keys` has"):
        await client.errors.edit(error.id, error.data | {"keys": ["***", "more"]})
    await client.errors.edit(error.id, error.data | {"zip": "1"})
    await client.errors.retry([error.id])
    assert api.log[-1].json == {"id": "a", "status": "new", "key": SECRET, "keys": [SECRET], "zip": "1"}


@pytest.mark.both_engines
async def test_a_search_finds_sealed_records(run, api, client, load):
    await client.secrets.set("STAGE", "production")
    await load([{"id": f"{n:03}", "stage": "production" if n % 2 else "test", "n": n} for n in range(300)])
    assert list(await client.records.page("orders", "stage:=production n:>294")) == ["295", "297", "299"]
    assert list(await client.records.page("orders", "n:>=296", limit=3)) == ["296", "297", "298"]
    flow = export().replace("status:=new", "n:<4 (stage:duct n:=0) status:=")
    assert counts(await run(flow)) == {"sent": 3}
    assert counts(await run(flow)) == {}


_SCALARS = st.sampled_from([None, "", "a", "B", "ab", "1", "01", "1.0", "10", "-2", 1, 1.5, 10, True, [], ["a"], {}])
_TERMS = st.builds(
    Term,
    st.sampled_from(["f", "f.g"]),
    st.sampled_from(["=", "!=", ">", ">=", "<", "<=", "", "-"]),
    st.sampled_from(["", "a", "b", "1", "1.50", "9", "true"]),
)


async def test_a_sealed_record_is_judged_as_the_database_judges_any_other(settings):
    database = await Database.open(settings)

    def compare(connection):
        @given(_SCALARS | st.fixed_dictionaries({"g": _SCALARS}), _TERMS)
        def agree(value, term):
            records.merge(connection, "c", {"k": {"f": value}})
            assert bool(records.page(connection, "c", [[term]], None, 1)) == search.matches([[term]], {"f": value})

        agree()

    await database.write(compare)
    await database.close()


async def test_the_command_masks_records_and_values_unless_asked(shell):
    shell.environment["SUREFOOT_SECRET_KEY"] = SECRET
    await shell.run("records", "import", "c", shell.write("c.json", f'[{{"id": 1, "key": "{SECRET}"}}]'))
    await shell.run("values", "set", "f", "k", SECRET)
    del shell.environment["SUREFOOT_SECRET_KEY"]
    for command in (("records", "list", "c", "--json"), ("values", "get", "f", "k")):
        masked = await shell.run(*command)
        assert SECRET not in masked.stdout
        assert "--reveal" in masked.stderr
        assert SECRET in (await shell.run(*command, "--reveal")).stdout


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
async def test_a_key_may_be_in_either_base64_alphabet(settings, encode):
    first, second = (
        settings.model_copy(update={"encryption_key": surefoot.Settings(encryption_key=key.decode()).encryption_key})
        for key in (base64.urlsafe_b64encode(b"\xfb\xff" * 16), encode(b"\xfb\xff" * 16) + b"\n")
    )
    async with surefoot.Client(settings=first) as client:
        await client.secrets.set("KEY", SECRET)
        await client.values.set("f", "k", SECRET)
    async with surefoot.Client(settings=second) as client:
        assert await client.values.get("f", "k") == SECRET


@pytest.mark.both_engines
@pytest.mark.parametrize("command", [("worker",), ("serve", "--no-worker", "--port", 0)])
@pytest.mark.parametrize("storing", [("secrets", "set", "STORED"), ("values", "set", "f", "k")])
async def test_a_key_that_does_not_match_the_database_stops_a_service(shell, storing, command):
    shell.environment["SUREFOOT_SECRET_KEY"] = SECRET
    await shell.run(*storing, stdin=SECRET.encode())
    shell.environment["SUREFOOT_ENCRYPTION_KEY"] = base64.b64encode(os.urandom(32)).decode()
    assert "does not match the database" in (await shell.run(*command, status=2)).stderr


async def test_with_another_key_sealed_data_is_hidden_and_never_sent(echo, run, api, settings, temporal):
    api.script("/use", 400)
    flow = f"steps: {{{ECHO}, use: {{type: http, method: POST, url: API/use, json: '{{{{ steps.echo.output }}}}'}}}}"
    report = await run(flow)
    other = settings.model_copy(update={"task_queue": "another"})
    (settings.home / "encryption.key").write_bytes(base64.b64encode(os.urandom(32)))
    async with surefoot.Client(temporal.client, settings=other) as client, client.worker(sweep=False):
        assert "another encryption key" in (await client.get(report.run_id)).steps["echo"].output["hidden"]
        resumed = await client.wait(await client.resume(report.run_id))
    assert resumed.error["errorCode"] == "CREDENTIAL_ERROR"
    assert api.hits("/use") == 1


async def test_a_webhooks_credential_in_its_body_is_passed_on_and_not_shown(deploy, web, api, client, settings):
    flow = f"""
        trigger: {{webhook: {{token: {SECRET}}}}}
        steps: {{a: {{type: http, method: POST, url: API/a, json: "{{{{ trigger.body }}}}"}}}}
        """
    await client.flows.deploy(flow_data(flow, api.url))
    answer = await web.post("/hooks/test?wait=true", json=[SECRET], headers={"Authorization": f"Bearer {SECRET}"})
    assert api.log[0].json == [SECRET]
    assert (await client.overview.given_to(answer.json()["runId"]))["trigger"]["body"] == ["***"]
    assert "run_values" not in tables_holding(settings, SECRET)


@pytest.mark.both_engines
async def test_a_secret_origin_is_not_in_the_stored_limiters_or_on_the_dashboard(
    run, api, client, load, settings, web, as_role
):
    await client.secrets.set("BASE", f"{api.url}/v1")
    await load([{"id": "a", "status": "new"}])
    api.script("/v1/orders", reply(429, headers={"Retry-After": "3600"}))
    await run(export().replace("base_url: API", "base_url: '{{ secrets.BASE }}'"))
    admin, address = await as_role("admin"), f"127.0.0.1:{api.port}"
    dashboard, connections = [(await web.get(page, headers=admin)).text for page in ("/dashboard", "/connections")]
    assert tables_holding(settings, address) == []
    assert "vendor" in dashboard
    assert "Throttled to 1" in connections
    assert address not in dashboard + connections


async def test_a_signed_link_in_an_output_is_data_and_a_login_in_retry_data_is_not_shown(run, api, client):
    link, login = "https://x.example/a?key=SKU-1&sig=abc", "https://bob:hunter2hunter@x.example/?api_key=abc"
    api.script("/orders", 400)
    flow = "steps: {a: {type: export, items: ['{{ input }}'], request: {url: API/orders}}}\noutput: '{{ input }}'"
    report = await run(flow, link=link, login=login)
    shown = {"link": link, "login": "https://***@x.example/?api_key=***"}
    assert report.output == shown
    assert (await client.errors.list())[0].data == shown
    assert (await client.get(report.run_id, masked=False)).output["login"] == login


async def test_a_records_id_in_a_query_is_no_secret(run, api, client):
    api.script("/orders", 400)
    flow = "steps: {a: {type: export, items: ['{{ input }}'], request: {url: 'API/orders?key={{ record.id }}'}}}"
    await run(flow, id="0123456789abcdef0123456789")
    assert (await client.errors.list())[0].trace_key == "0123456789abcdef0123456789"


@pytest.mark.parametrize("use", ["bool", "date_format('%Y')"])
async def test_a_message_that_cuts_a_secret_short_does_not_show_its_start(run, api, client, temporal, use):
    await client.secrets.set("KEY", secret := "t0ken-" + "abcdefghij" * 12)
    api.script("/echo", [secret])
    report = await run(f'steps: {{{ECHO}, use: {{type: set, value: "{{{{ steps.echo.output.body[0] | {use} }}}}"}}}}')
    assert "***…" in report.error["message"]
    assert b"t0ken-" not in await history_of(temporal, report)


async def test_a_recording_masks_other_flows_secrets_and_logins_in_links(shell, api):
    shell.environment["SUREFOOT_SECRET_OTHER"] = SECRET
    api.script("/a", [SECRET, "https://bob:hunter2hunter@x.example/?api_key=abcdefgh1234"])
    await shell.run("run", shell.flow("steps: {a: {type: http, url: API/a}}"), "--record", "fixtures.yaml")
    recorded = (shell.folder / "fixtures.yaml").read_text()
    assert "x.example" in recorded
    assert [text for text in (SECRET, "hunter2hunter", "abcdefgh1234") if text in recorded] == []
