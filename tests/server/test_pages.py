"""The console, where no browser is needed."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from surefoot.exceptions import UnauthorizedError
from tests.support.exports import by_id, export, orders
from tests.support.files import FETCH, PDF, pdf
from tests.support.flows import flow_data
from tests.support.waiting import until

FOR_ALL = ("/", "/dashboard?period=7d", "/dashboard?period=30d", "/flows", "/runs", "/errors", "/errors?status=retried")
FOR_ALL += ("/records", "/record", "/record?key=a")
FOR_MANAGERS = ("/connections", "/secrets", "/new-flow")


@pytest.fixture
def sign_in(web, client):
    async def sign_in(role):
        token = (await client.users.add(role, role)).token
        answer = await web.post("/session", json={"token": token}, headers={"X-CSRF-Token": "-"})
        return answer, {"X-CSRF-Token": re.search(r'csrf-token" content="(\w+)', (await web.get("/")).text)[1]}

    return sign_in


@pytest.mark.both_engines
async def test_every_page_needs_its_role_and_has_a_strict_policy(web, sign_in):
    paths = (*FOR_ALL, *FOR_MANAGERS, "/users")
    assert {(await web.get(path)).headers["location"].partition("?")[0] for path in paths} == {"/sign-in"}
    for role, allowed in (("monitor", FOR_ALL), ("manage", FOR_ALL + FOR_MANAGERS), ("admin", paths)):
        await sign_in(role)
        for path in paths:
            answer = await web.get(path)
            assert answer.status_code == (200 if path in allowed else 403), (role, path)
            assert (
                "default-src 'none'; script-src 'self'; style-src 'self';" in answer.headers["content-security-policy"]
            )


async def test_a_steps_file_has_a_link_that_downloads_it(web, sign_in, run, api):
    api.script("/label.pdf", pdf())
    report = await run(f"steps: {{{FETCH}}}")
    await sign_in("monitor")
    link = re.search(r'href="([^"]+)" download', (await web.get(f"/runs/{report.run_id}?step=label")).text)[1]
    assert (await web.get(link.replace("&amp;", "&"))).content == PDF


async def test_a_cookie_changes_nothing_without_the_pages_own_token(web, sign_in, client):
    _, earlier = await sign_in("manage")
    answer, proof = await sign_in("admin")
    assert {"HttpOnly", "SameSite=lax"} <= set(answer.headers["set-cookie"].split("; "))
    for headers, status in (({}, 403), (earlier, 403), (proof, 200)):
        assert await client.secrets.list() == []
        assert (await web.put("/api/secrets/KEY", json={"value": "x"}, headers=headers)).status_code == status
    assert (await web.post("/session", json={"token": (await client.users.add("x", "admin")).token})).status_code == 403


@pytest.mark.both_engines
async def test_a_session_ends_with_its_sign_out_its_user_or_its_time(client, monkeypatch):
    users = client.users
    token = (await users.add("ops", "admin")).token
    link = (await users.link("ops")).partition("#")[2]
    assert await users.with_session(link) is None
    left, kept = await users.sign_in(token), await users.sign_in(link)
    await users.sign_out(left)
    monkeypatch.setattr("surefoot.client.users.SESSION_SECONDS", -1)
    old = await users.sign_in(token)
    assert not await users.with_session(left)
    assert not await users.with_session(old)
    assert await users.with_session(kept)
    await users.add("other", "admin")
    await users.delete("ops")
    await users.add("ops", "admin")
    assert await users.with_session(kept) is None


async def test_the_first_link_is_void_once_there_is_an_admin(client):
    await client.users.add("admin", "monitor")
    one, other = [(await client.users.first_link()).partition("#")[2] for _ in range(2)]
    user = await client.users.with_session(await client.users.sign_in(one))
    assert user.name == "admin-2"
    assert user.role == "admin"
    assert await client.users.first_link() is None
    with pytest.raises(UnauthorizedError):
        await client.users.sign_in(other)


async def test_serve_prints_the_first_link_and_the_command_makes_another(shared_shell):
    server = shared_shell.start("serve", "--port", 0, "--no-worker")
    await until(lambda: "server started" in server.stderr)
    assert re.search(r"http://127.0.0.1:\d+/sign-in#sf_", server.stderr)
    await shared_shell.run("users", "add", "ops", "--role", "admin")
    assert "/sign-in#sf_" in (await shared_shell.json("users", "link", "ops"))["link"]


async def test_a_monitor_sees_the_graph_but_no_credential_in_the_flow(web, sign_in, deploy):
    await deploy(
        """
        trigger: {webhook: {token: hunter2}}
        steps:
          a: {type: http, url: "http://u:hunter2@127.0.0.1/hunter2", headers: {Key: hunter2}}
          b: {type: http, url: "http://127.0.0.1?key=hunter2"}
        """
    )
    _, proof = await sign_in("monitor")
    answer = await web.get("/flows/test?step=a&view=yaml")
    assert 'id="step-a"' in answer.text
    assert "hunter2" not in answer.text
    assert (await web.post("/drafts", json={"text": "", "over": 0}, headers=proof)).status_code == 403


async def test_a_bad_address_or_draft_is_explained(web, sign_in, deploy):
    _, proof = await sign_in("manage")
    for path, status in {
        "/runs/x": 404,
        "/flows/x": 404,
        "/x": 404,
        "/errors?since=soon": 400,
        "/dashboard?period=x": 400,
    }.items():
        answer = await web.get(path)
        assert answer.status_code == status
        assert answer.headers["content-type"][:9] == "text/html"
    drafts = ["", "[", "- a", "steps: 1", "steps: {a: 1}", "steps: {a: {type: loop}}", "steps: {a: {type: nope}}"]
    drafts += [
        "steps: {a: {type: path, branches: {}}}",
        "steps: {a: {type: loop, steps: {a: {type: loop, steps: {}}}}}",
        "steps: {a: {type: export, request: 1, needs: {x: [1]}, on_error: [], description: 1}}",
        "trigger: {every: x}\ninputs: [a]\nconnections: 1\nsteps: {a: {type: http, url: [1], retry: 1, method: 2}}",
        "steps: {a: {type: set, value: '{{ (', needs: b}, b: {type: set, value: 1}}",
    ]
    for text in drafts:
        answer = await web.post("/drafts?step=a", json={"text": text, "over": 0}, headers=proof)
        assert 'data-kind="problem"' in answer.text, text


async def test_a_draft_that_cannot_be_drawn_is_explained_to_a_caller_with_a_token(web, as_role):
    answer = await web.post("/drafts", json={"text": "[", "over": 0}, headers=await as_role("manage"))
    assert answer.status_code == 200
    assert 'data-kind="problem"' in answer.text


async def test_every_type_of_step_can_be_added_and_has_a_form(web, sign_in, client):
    _, proof = await sign_in("manage")
    for name in client.editor.step_types():
        change = {"type": "add", "name": "b", "stepType": name, "block": ["steps"]}
        edit = {"text": "name: x\nsteps: {a: {type: stop}}", "over": 0, "change": change}
        assert 'data-field="disabled"' in (await web.post("/drafts?step=b", json=edit, headers=proof)).text, name


@pytest.mark.both_engines
async def test_runs_are_counted_and_filtered_in_the_browsers_zone(web, sign_in, client, run, load, api):
    await load(orders("a"))
    api.script("/orders", by_id(a=400))
    await run(export())
    await client.errors.retry(await client.errors.ids())  # a follow-up run, which is not a run to count
    await run("steps: {a: {type: stop, fail: no}}")
    await client.run(flow_data("steps: {a: {type: stop}}", api.url), dry_run=True)  # nor is this
    assert (await client.overview.flows())["test"].last_run.status == "failed"
    now, hour = datetime.now(UTC), timedelta(hours=1)
    assert await client.overview.runs_between([now - 2 * hour, now - hour, now]) == [{}, {"completed": 1, "failed": 1}]
    await sign_in("monitor")
    for zone, runs, errors in (("Asia%2FTokyo", 3, 1), ("UTC", 0, 0), ("..%2Fnowhere", 0, 0)):
        web.cookies.set("surefoot_zone", zone)
        since = f"?since={now + hour:%Y-%m-%dT%H:%M}"
        assert (await web.get(f"/runs{since}")).text.count('<tr id="run-') == runs
        assert (await web.get(f"/errors{since}")).text.count('<tr id="error-') == errors


@pytest.mark.both_engines
async def test_a_steps_panel_shows_its_request_without_credentials(web, sign_in, client, run, api):
    await client.secrets.set("KEY", "hunter2-secret")
    report = await run(
        r"""
        steps:
          pay:
            {type: http, method: POST, url: API/pay, headers: {X-Key: in-clear, Accept: text/csv},
             json: {note: <b>for-managers, key: "{{ secrets.KEY }}"}}
          raw: {type: http, method: POST, url: API/raw, body: "a\0b{{ range(3000) | join }}"}
        """
    )
    assert [entry.get("request") for entry in await client.logs(report.run_id)][:1] == [f"POST {api.url}/pay"]
    for role, sees_body in (("monitor", False), ("manage", True)):
        await sign_in(role)
        text = (await web.get(f"/runs/{report.run_id}?step=pay")).text
        assert "accept: text/csv" in text
        assert "x-key: ***" in text
        assert ("&lt;b&gt;for-managers" in text) == sees_body
        assert not re.search("hunter2|in-clear", text)
    assert re.search("a\ufffdb0123[0-9]+…", (await web.get(f"/runs/{report.run_id}?step=raw")).text)
