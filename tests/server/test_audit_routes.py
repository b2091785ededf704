import re
from urllib.parse import quote

import pytest

from tests.support.api import Gate
from tests.support.exports import export, orders
from tests.support.flows import flow_data, flow_text
from tests.support.waiting import until

NAME, SECRET = "Zoë O'Brien", "hunter2-hunter2"
ASKS = """
steps:
  pay: {type: http, method: POST, url: API/pay, undo: {type: http, method: POST, url: API/refund}}
  ask: {type: approval, message: Ship it?}
"""


class Caller:
    """Calls a route by its template, and checks the one entry that this must add."""

    def __init__(self, web, client):
        self.web, self.client, self.called = web, client, set()

    async def __call__(self, route, action, *parts, **request):
        method, template = route.split()
        before = await self.entries()
        path = re.sub(r"\{\w+\}", "{}", template).format(*map(quote, parts))
        answer = await self.web.request(method, f"/api{path}", **request)
        assert answer.is_success, answer.text
        if "total" in answer.json() and answer.status_code == 202:
            await self.client.jobs.wait(answer.json()["id"])
        new = [(one.action, one.via) for one in await self.entries() if one not in before]
        assert new == [(action, "api")], route
        self.called.add((method.lower(), f"/api{template}"))
        return answer.json()

    def entries(self):
        return self.client.audit.list(by=NAME)


async def change_settings(call, api):
    consent = {"authorize_url": api.url, "token_url": api.url, "client_id": "c", "client_secret": SECRET}
    await call("PUT /secrets/{name}", "secret.add", "KEY", json={"value": SECRET})
    await call("DELETE /secrets/{name}", "secret.delete", "KEY")
    await call("POST /connections", "connection.add", json={"shop": {"auth": {"oauth2": consent}}})
    await call("POST /connections/{name}/authorize", "connection.authorize", "shop")
    await call("PUT /connections/{name}", "connection.change", "shop", json={"text": "shop: {}"})
    await call("PUT /connections/{name}/auto-recover", "connection.change", "shop", json={"enabled": False})
    await call("POST /connections/{name}/test", "connection.test", "shop")
    await call("POST /connections/{name}/reset", "connection.reset", "shop")
    await call("DELETE /connections/{name}", "connection.delete", "shop")
    await call("POST /users", "user.add", json={"name": "O'Neill", "role": "monitor"})
    await call("PATCH /users/{name}", "user.change", "O'Neill", json={"role": "manage"})
    await call("POST /users/{name}/token", "user.renew", "O'Neill")
    await call("POST /users/{name}/link", "user.link", "O'Neill")
    await call("DELETE /users/{name}", "user.delete", "O'Neill")


async def act_on_runs(call, client, api):
    async def waiting(run_id):
        await until(lambda: client.waits.list(run_id=run_id))
        return run_id

    await call("POST /flows", "flow.deploy", content=flow_text(ASKS, api.url))
    started = await call("POST /flows/{name}/runs", "run.start", "test", json={"input": {"key": SECRET}})
    run_id = await waiting(started["runId"])
    await call("POST /runs/{run_id}/cancel", "run.cancel", run_id)
    await client.wait(run_id)
    await call("POST /inbox/runs/{run_id}/dismiss", "run.dismiss", run_id)
    await call("POST /runs/{run_id}/undo", "run.undo", run_id)
    await client.wait(run_id)
    run_id = await waiting((await call("POST /runs/{run_id}/resume", "run.resume", run_id))["runId"])
    await call("POST /runs/{run_id}/reject", "run.reject", run_id, json={"step": "ask", "comment": SECRET})
    await client.wait(run_id)
    await call("POST /runs/resume", "run.resume", json={"ids": [run_id]})
    (wait,) = await until(client.waits.list)
    await call("POST /runs/{run_id}/approve", "run.approve", wait.run_id, json={"step": "ask"})
    await client.wait(wait.run_id)


async def act_on_errors(call, client, api):
    api.script("/orders", 400)
    await client.records.load("orders", orders("a", "b", "c", note=SECRET))
    await call("POST /flows", "flow.deploy", content=flow_text(export("remote_id: '{{ response.body.id }}',"), api.url))
    await client.run("test")
    first, *_ = ids = await client.errors.ids()
    data = (await client.errors.get(first)).data | {"more": SECRET}
    await call("PUT /errors/{error_id}/data", "error.edit", first, json=data)
    await call("POST /errors/retry", "error.retry", json={"ids": ids})
    await call("POST /errors/resolve", "error.resolve", json={"ids": [first], "hold": True})
    await call("POST /errors/release", "error.release", json={"ids": [first]})
    await call("POST /errors/bulk", "error.retry", json={"action": "retry", "all": {}})
    api.script("/orders", gate := Gate(400))
    job = await client.errors.bulk.start("retry")
    await call("POST /jobs/{job_id}/stop", "job.stop", job.id)
    gate.open()
    await client.jobs.wait(job.id)
    await call("POST /flows/{name}/sync/{step}/link", "step.link", "test", "push", json={"pairs": {"a": SECRET}})
    await call("POST /flows/{name}/sync/{step}/reset", "step.reset", "test", "push")
    api.script("/fails", 400)
    await client.run(flow_data("steps: {a: {type: http, url: API/fails}}", api.url))
    await call("POST /inbox/dismiss", "flow.dismiss", json={"flow": "test", "kind": "failures"})
    connected = flow_text("connections: {shop: {base_url: API}}\nsteps: {a: {type: set, value: 1}}", api.url)
    await call("POST /flows/check", "connection.test", content=connected, params={"connections": True})
    await call("POST /flows/{name}/pause", "flow.pause", "test")
    await call("POST /flows/{name}/enable", "flow.enable", "test")
    await call("DELETE /flows/{name}", "flow.delete", "test")


@pytest.mark.slow
async def test_every_route_that_changes_something_leaves_one_entry_without_data(web, client, api):
    web.headers["Authorization"] = f"Bearer {(await client.users.add(NAME, 'admin')).token}"
    call = Caller(web, client)
    await change_settings(call, api)
    await act_on_runs(call, client, api)
    await act_on_errors(call, client, api)
    paths = (await web.get("/openapi.json")).json()["paths"]
    changing = {(method, path) for path in paths if "/api/" in path for method in paths[path] if method != "get"}
    assert changing == call.called, "A new route must call audit.note, and be called in this test"
    listed = await web.get("/api/audit")
    assert [one["count"] for one in listed.json()["items"] if one["action"] == "error.retry"][-2:] == [2, 3]
    assert "hunter2" not in listed.text
    assert "sf_" not in listed.text
