import time

import pytest
from sqlalchemy import select

import surefoot
from surefoot.activities.runtime.failures import stop_error
from surefoot.activities.steps.export.context import ExportContext
from surefoot.activities.steps.export.send import ExportSend
from surefoot.exceptions import RefusedError
from surefoot.protocol import StopReason
from surefoot.store import records, scratch
from surefoot.store.tables import metadata
from surefoot.store.tables.of_credentials import oauth_tokens
from tests.support.api import DROP, Gate
from tests.support.exports import export, orders
from tests.support.flows import flow_data
from tests.support.waiting import until

CALLS = []


@surefoot.step
def stamp(record: dict) -> dict:
    CALLS.append(record)
    return record


@pytest.fixture
def plugins():
    CALLS.clear()
    return [stamp]


@pytest.fixture
def dry(client, api):
    return lambda text: client.run(flow_data(text, api.url), dry_run=True)


@pytest.fixture
def state(database):
    """Every row of every table that is not a run's own record or a credential."""
    tables = [table for table in metadata.sorted_tables if table.name not in scratch.SHARED]
    return lambda: database.read(lambda db: {one.name: sorted(map(repr, db.execute(select(one)))) for one in tables})


def nonzero(report):
    return {name: count for name, count in report.steps["push"].output.items() if count}


def planned(report):
    return [(one.step, one.method, one.url.rpartition("/")[2], one.body) for one in report.would_send]


@pytest.mark.both_engines
async def test_later_steps_see_what_earlier_ones_stored_and_the_real_data_does_not(dry, api, load, state, database):
    await load([{"id": "a", "total": 1}])
    api.script("/orders", [{"id": "b", "total": 2}])
    before = await state()
    report = await dry("""
        steps:
          get: {type: http, url: API/orders}
          pull: {type: import, collection: orders, items: "{{ steps.get.output.body }}"}
          put: {type: set_value, key: k, value: 7}
          kept: {type: get_value, key: k}
          push:
            type: export
            collection: orders
            request: {method: PUT, url: "API/o/{{ record.id }}", json: ["{{ record.total }}", "{{ steps.kept.output.value }}"]}
            success_update: {status: done}
          again: {type: export, collection: orders, search: "status:=done", request: {url: API/done, json: "{{ record.id }}"}}
        """)
    assert planned(report)[:2] == [("push", "PUT", "a", [1, 7]), ("push", "PUT", "b", [2, 7])]
    assert report.would_send_counts == {"push": 2, "again": 2}
    assert len(api.log) == 1
    assert await state() == before
    assert await database.read(scratch.keys) == set()


SYNC = """
    name: contacts
    steps:
      pull:
        type: import
        collection: contacts
        request: {url: API/contacts, query: {since: "{{ cursor }}"}, paginate: {items: data, next_token: next, param: after}}
        cursor: {field: at, initial: 0}
      push:
        type: export
        collection: contacts
        only_changed: true
        request: {url: API/customers, json: {email: "{{ record.email }}"}}
        remote_id: "{{ response.body.id }}"
        update: {method: PUT, url: "API/customers/{{ remote_id }}", json: {email: "{{ record.email }}"}}
        delete: {method: DELETE, url: "API/customers/{{ remote_id }}"}
    """


@pytest.mark.both_engines
async def test_a_dry_sync_shows_just_what_the_real_one_then_sends(dry, run, api, state, database):
    first = [{"id": key, "email": key, "at": 1} for key in "abc"]
    changed = [{"id": "a", "email": "new", "at": 2}, {"id": "b", "email": "b", "at": 2}]
    pages = {
        ("0", None): {"data": first},
        ("1", None): {"data": changed, "next": "p2"},
        ("1", "p2"): {"data": [{"id": "d", "email": "d", "at": 3}]},
    }
    api.script("/contacts", lambda request: pages[request.query["since"], request.query.get("after")])
    api.script("/customers", lambda request: {"id": request.json["email"].upper()})
    await run(SYNC)
    await database.write(records.delete, "contacts", ["c"])
    before, _ = await state(), api.log.clear()
    report = await dry(SYNC)
    assert {request.method for request in api.log} == {"GET"}
    assert await state() == before
    by_action = {"wouldCreate": 1, "wouldUpdate": 1, "wouldDelete": 1}
    assert nonzero(report) == {"total": 4, "unchanged": 1, "wouldSend": 3} | by_action
    await run(SYNC)
    sent = {(one.method, api.url + one.path) for one in api.log if one.method != "GET"}
    assert {(one.method, one.url) for one in report.would_send} == sent


async def test_what_reads_a_write_is_not_tried_and_what_only_follows_goes_on(dry, api, client):
    await client.secrets.set("KEY", "a-long-secret-value")
    report = await dry("""
        steps:
          pay: {type: http, method: POST, url: API/pay, json: {key: "{{ secrets.KEY }}"}}
          guarded: {type: http, method: DELETE, url: "API/o/{{ steps.pay.output.body.id | default(0) }}"}
          choose:
            type: path
            branches:
              paid: {when: "{{ steps.pay.output.body.ok }}", steps: {inner: {type: set, value: 1}}}
          after_inner: {type: set, value: "{{ steps.inner.output }}"}
          pause: {type: wait, duration: 1m}
          each:
            type: loop
            range: [1, 21]
            steps:
              call: {type: stamp, record: {n: "{{ item }}"}}
          results: {type: set, value: "{{ steps.each.output.results }}"}
          hooked: {type: export, items: [{id: 1}], hook: stamp, request: {url: API/hooked}}
          paged: {type: import, collection: c, request: {url: "API/{{ steps.pay.output.body.id }}", paginate: {page_param: p}}}
          tell: {type: slack, webhook_url: API/hook/secret-path, text: Done}
          read: {type: http, url: API/read}
        output: {id: "{{ steps.pay.output.body.id }}"}
        """)
    assert report.status == "completed"
    assert [one.step for one in report.not_tried] == ["guarded", "choose", "after_inner", "results", "hooked", "paged"]
    assert report.would_send_counts == {"pay": 1, "call": 21, "tell": 1}
    assert len(report.would_send) == 22
    assert "a-long-secret-value" not in str(report)
    assert "secret-path" not in str(report)
    assert [request.path for request in api.log] == ["/read"]
    assert CALLS == []
    assert report.warnings == []
    assert report.output == {"id": None}


@pytest.mark.both_engines
async def test_an_export_counts_what_would_be_sent_held_and_refused(dry, run, api, load, state):
    flow = """
        steps:
          push: {type: export, collection: orders, request: {url: API/orders, json: "{{ record.total }}"}}
        """
    api.script("/orders", DROP)
    await load(orders("a", total=1))
    await run(flow)
    await load([*orders("b", total=2), *orders("c")])
    before = await state()
    report = await dry(flow)
    assert nonzero(report) == {"total": 3, "wouldSend": 1, "held": 1, "failed": 1}
    assert [(one.trace_key, one.error["errorCode"]) for one in report.would_fail] == [("c", "EXPRESSION_ERROR")]
    assert await state() == before


async def test_a_failed_dry_run_sends_no_alert_and_cannot_become_a_real_one(client, api):
    flow = flow_data(
        """
        steps: {end: {type: stop, fail: Broken}}
        on_failure: {alert: {type: http, method: POST, url: API/alert}}
        """,
        api.url,
    )
    report = await client.run(flow, run_id="once", dry_run=True)
    assert planned(report) == [("alert", "POST", "alert", None)]
    assert [run.dry_run for run in await client.list()] == [True]
    with pytest.raises(RefusedError, match="cannot be resumed"):
        await client.resume("once")
    with pytest.raises(RefusedError, match="that of a dry run"):
        await client.run(flow, run_id="once")
    assert api.log == []


@pytest.mark.both_engines
async def test_a_dry_run_whose_copy_is_gone_does_not_reach_the_real_data(client, api, database, state):
    api.script("/slow", gate := Gate())
    before = await state()
    text = "steps: {get: {type: http, url: API/slow}, put: {type: set_value, key: k, value: 1}}"
    run_id = await client.start(flow_data(text, api.url), dry_run=True)
    await until(lambda: api.hits("/slow"))
    (key,) = await database.read(scratch.keys)
    await database.write(scratch.drop, key)
    gate.open()
    assert (await client.wait(run_id)).error["errorCode"] == "RUN_LOST"
    assert await state() == before


async def test_a_write_that_the_runtime_does_not_withhold_is_still_stopped(dry, api, monkeypatch):
    monkeypatch.setattr(ExportSend, "_withhold", lambda send, operation, _: operation.send(time.time() + 5))
    report = await dry("steps: {push: {type: export, items: [{id: 1}], request: {url: API/orders}}}")
    assert report.error["errorCode"] == "INTERNAL_ERROR"
    assert api.log == []


async def test_records_that_a_lost_attempt_had_claimed_are_not_in_doubt(dry, monkeypatch):
    def lose_worker(export, *_):
        monkeypatch.undo()
        export.stop(stop_error(StopReason.INTERRUPTED, "Lost"))

    monkeypatch.setattr(ExportContext, "withhold", lose_worker)
    report = await dry("steps: {push: {type: export, items: [{id: 1}], request: {url: API/orders}}}")
    assert nonzero(report) == {"total": 1, "wouldSend": 1}


async def test_rest_starts_a_dry_run_of_a_deployed_flow(client, deploy, web, as_role, api, load):
    await load(orders("a"))
    flow = await deploy(export())
    admin = await as_role("admin")
    run_id = (await web.post(f"/api/flows/{flow.name}/runs", json={"dryRun": True}, headers=admin)).json()["runId"]
    assert len((await client.wait(run_id)).would_send) == 1
    for view in ("graph", "logs", "data"):
        page = await web.get(f"/runs/{run_id}", params={"view": view, "step": "push"}, headers=admin)
        assert "Dry run" in page.text
    assert "push would send 1 request" in page.text
    assert api.log == []


async def test_the_command_shows_what_would_be_sent(shared_shell, client, api, settings):
    shared_shell.environment["SUREFOOT_HOME"] = str(settings.home)
    file = shared_shell.flow("""
        steps:
          pay: {type: http, method: POST, url: API/pay, json: {total: 3}}
          note: {type: set, value: "{{ steps.pay.output.body }}"}
        """)
    shown = (await shared_shell.run("run", file, "--dry-run")).stdout
    assert "dry run: nothing was sent or changed" in shown
    assert f'POST {api.url}/pay  {{"total":3}}' in shown
    assert "not tried: note: It reads the step pay" in shown


async def test_a_token_that_a_dry_run_has_fetched_is_stored_for_real_runs(dry, api, database):
    api.script("/token", {"access_token": "a-long-token", "token_type": "bearer", "expires_in": 3600})
    await dry("""
        connections: {crm: {base_url: API, auth: {oauth2: {token_url: API/token, client_id: id, client_secret: hidden}}}}
        steps: {get: {type: http, connection: crm, url: /me}}
        """)
    assert await database.read(lambda db: db.scalar(select(oauth_tokens.c.ciphertext)))


async def test_uploads_payments_and_queued_items_are_withheld(dry, api, wallet, closed_port, state):
    before = await state()
    report = await dry(f"""
        connections: {{out: {{type: ftp, host: 127.0.0.1, port: {closed_port}, username: me, password: hidden}}}}
        steps:
          file: {{type: export, items: [{{id: 1}}], upload: {{connection: out, path: a.csv}}}}
          each:
            type: loop
            items: [{{id: 1}}]
            on_item_error: queue
            steps:
              pay: {{type: solana_transfer, base_url: API, wallet: "{{{{ secrets.WALLET }}}}", to: {wallet}, amount: 5}}
        """)
    assert [(one.method, one.body) for one in report.would_send] == [
        ("UPLOAD", [{"id": 1}]),
        ("TRANSFER", {"to": str(wallet), "amount": 5, "mint": None}),
    ]
    assert api.log == []
    assert await state() == before
