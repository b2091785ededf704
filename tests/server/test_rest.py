import re

import pytest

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
        is_open = method == "get" and path.split("/")[2] in ("flows", "runs", "errors", "records")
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
        assert (answer.status_code, said in answer.json()["error"]) == (status, True)


async def test_runs_are_paged_newest_first(web, as_role, run):
    web.headers.update(await as_role("monitor"))
    ids = [(await run(FLOW)).run_id for _ in range(3)]
    first = (await web.get("/api/runs?limit=2")).json()
    second = (await web.get("/api/runs", params={"limit": 2, "cursor": first["next"]})).json()
    assert ([run["runId"] for run in first["items"] + second["items"]], second["next"]) == (ids[::-1], None)


async def test_no_credential_can_be_read_back(web, as_role, settings):
    web.headers.update(admin := await as_role("admin"))
    await web.put("/api/secrets/KEY", json={"value": "hunter2"})
    await web.post(
        "/api/connections", json={"a": {"base_url": "http://u:hunter2@127.0.0.1", "auth": {"bearer": "hunter2"}}}
    )
    await web.post("/api/flows", content="name: a\ntrigger: {webhook: {token: hunter2}}\nsteps: {a: {type: stop}}")
    answers = [await web.get(f"/api/{what}") for what in ("secrets", "connections", "flows", "users")]
    assert [(len(answer.json()["items"]), "hunter2" in answer.text) for answer in answers] == [(1, False)] * 4
    token = admin["Authorization"].split()[1].encode()
    assert not any(token in file.read_bytes() for file in settings.home.glob("*.db*"))


async def test_metrics_count_runs(web, run):
    await run(FLOW)
    assert 'surefoot_runs{flow="test",status="completed"} 1.0' in (await web.get("/metrics")).text
