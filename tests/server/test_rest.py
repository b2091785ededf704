import json
import math
import re

import pytest

from surefoot.flow import values
from tests.support.exports import by_id, export, orders
from tests.support.flows import flow_text

pytestmark = pytest.mark.both_engines
FLOW = "steps: {a: {type: http, url: API/a}}\noutput: '{{ input }}'"


async def test_every_route_checks_the_token_and_then_the_role(web, as_role):
    schema = (await web.get("/openapi.json")).json()
    references = set(re.findall(r"#/components/schemas/([^']+)", str(schema)))
    assert references <= set(schema["components"]["schemas"])
    callers = [{}, {"Authorization": "Bearer wrong"}, *[await as_role(role) for role in ("monitor", "manage", "admin")]]
    routes = [(method, path) for path, methods in schema["paths"].items() for method in methods if "/api/" in path]
    assert len(routes) > 20
    for method, path in routes:
        statuses = [(await web.request(method, path, headers=headers)).status_code for headers in callers]
        is_open = method == "get" and path.split("/")[2] in ("flows", "runs", "errors", "records", "jobs", "inbox")
        is_open = is_open and not path.endswith("/source")
        refusals = [401, 401, not is_open and 403, "/users" in path and 403, False]
        assert [status in (401, 403) and status for status in statuses] == refusals, (method, path)
        assert max(statuses) < 500


async def test_a_flow_is_deployed_run_and_resumed(web, as_role, client, api):
    web.headers.update(await as_role("manage"))
    api.script("/a", 400, 200)
    assert (await web.post("/api/flows", content=flow_text(FLOW, api.url))).json()["version"] == 1
    failed = (await web.post("/api/flows/test/runs", content=b'{"input": {"n": 1.10}}')).json()["runId"]
    await client.wait(failed)
    resumed = (await web.post(f"/api/runs/{failed}/resume")).json()["runId"]
    await client.wait(resumed)
    assert '"output":{"n":1.10}' in (await web.get(f"/api/runs/{resumed}")).text
    assert (await web.post(f"/api/runs/{resumed}/cancel")).status_code == 409


async def test_a_run_is_settled_and_undone(web, as_role, run, client, api):
    web.headers.update(await as_role("manage"))
    api.script("/pay", 500)
    undo = "{type: http, method: POST, url: API/refund}"
    failed = await run(f"steps: {{pay: {{type: http, method: POST, url: API/pay, undo: {undo}}}}}")
    assert (await web.post(f"/api/runs/{failed.run_id}/undo")).status_code == 409
    assert (await web.post(f"/api/runs/{failed.run_id}/undo", json={"settle": {"pay": "done"}})).status_code == 202
    await client.wait(failed.run_id)
    assert api.hits("/refund") == 1


async def test_bad_requests_name_their_cause(web, as_role, tmp_path, monkeypatch):
    web.headers.update(await as_role("admin"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flow.yaml").write_text(flow_text("steps: {a: {type: stop}}"))
    for answer, status, said in [
        (await web.post("/api/flows", content="name: x\nsteps: {a: {type: htp}}"), 400, "flow:2"),
        (await web.post("/api/flows/flow.yaml/runs"), 404, "no flow"),
        (await web.post("/api/flows/x/runs", json={"inputs": {}}), 400, "inputs"),
        (await web.get("/api/runs?limit=0"), 400, "limit"),
        (await web.post("/api/users", json={"name": "x", "role": "boss"}), 400, "boss"),
    ]:
        assert answer.status_code == status
        assert said in answer.json()["error"]


async def test_runs_are_paged_newest_first(web, as_role, run):
    web.headers.update(await as_role("monitor"))
    ids = [(await run(FLOW)).run_id for _ in range(3)]
    first = (await web.get("/api/runs?limit=2")).json()
    second = (await web.get("/api/runs", params={"limit": 2, "cursor": first["next"]})).json()
    assert [run["runId"] for run in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None


async def test_no_credential_can_be_read_back(web, as_role, settings):
    web.headers.update(admin := await as_role("admin"))
    await web.put("/api/secrets/KEY", json={"value": "hunter2"})
    await web.post(
        "/api/connections", json={"a": {"base_url": "http://u:hunter2@127.0.0.1", "auth": {"bearer": "hunter2"}}}
    )
    await web.post("/api/flows", content="name: a\ntrigger: {webhook: {token: hunter2}}\nsteps: {a: {type: stop}}")
    for what in ("secrets", "connections", "flows", "users"):
        answer = await web.get(f"/api/{what}")
        assert len(answer.json()["items"]) == 1, what
        assert "hunter2" not in answer.text
    token = admin["Authorization"].split()[1].encode()
    assert not any(token in file.read_bytes() for file in settings.home.glob("*.db*"))


async def test_metrics_count_runs(web, run):
    await run(FLOW)
    assert 'surefoot_runs{flow="test",status="completed"} 1.0' in (await web.get("/metrics")).text


async def test_a_logs_pages_add_up_to_the_whole_log(web, as_role, client, run, load, api):
    web.headers.update(await as_role("monitor"))
    await load(orders(*"abcdefgh"))
    api.script("/orders", by_id(b=409, c=400, d=503, g=409))
    api.script("/status", 503, 200)
    flow = export("failure_updates: [{status: 409, update: {status: later}}],", "retry: FAST,")
    report = await run(flow + "  status: {type: http, url: API/status, retry: FAST}")
    await client.errors.retry(await client.errors.ids())
    whole, address = await client.logs(report.run_id), f"/api/runs/{report.run_id}/logs"
    assert {entry["event"] for entry in whole} == {"attempt", "record", "rule", "summary"}
    assert "errand" in whole[-1]
    for limit in (1, 3, len(whole)):
        pages = [(await web.get(address, params={"limit": limit})).json()]
        while pages[-1]["next"]:
            pages.append((await web.get(address, params={"limit": limit, "cursor": pages[-1]["next"]})).json())
        assert [entry for page in pages for entry in page["items"]] == json.loads(values.dump(whole))
        assert len(pages) == math.ceil(len(whole) / limit)
    failures, cursor = await client.overview.log(report.run_id, 2, only_failures=True)
    failures += (await client.overview.log(report.run_id, 100, cursor, only_failures=True))[0]
    assert failures == [entry for entry in whole if not entry["ok"]]
    assert (await web.get(address, params={"cursor": "7"})).status_code == 400
