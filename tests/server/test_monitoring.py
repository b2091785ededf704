import asyncio
import json
import re
import threading
from pathlib import Path

import pytest
from cryptography.fernet import Fernet
from pydantic import SecretStr
from ruamel.yaml import YAML
from temporalio.client import Client as TemporalClient
from temporalio.service import GrpcCompression

import surefoot
from surefoot.client import monitoring
from surefoot.client.inbox import Kind
from surefoot.dispatch import pollers
from surefoot.flow.plan import RunStatus
from surefoot.server import monitoring as routes
from surefoot.store import migrations, workers
from tests.support.api import DROP, Gate
from tests.support.flows import flow_data
from tests.support.tcp_proxy import losing_answer_to
from tests.support.waiting import until

DEPLOY = Path(__file__).parents[2] / "deploy"
ALL_OK = {"database": "ok", "key": "ok", "temporal": "ok", "worker": "ok"}
WRITE = "steps: {a: {type: http, method: POST, url: API/a}}"


@pytest.fixture(autouse=True)
def _quick_notes(monkeypatch):
    monkeypatch.setattr(pollers, "_FIRST_NOTE_SECONDS", 0.02)
    monkeypatch.setattr(pollers, "_LEAVE_SECONDS", 60)
    monkeypatch.setattr(monitoring, "CHECK_SECONDS", 60)


@pytest.fixture
async def client(temporal, settings, schema):
    """Has no worker."""
    async with surefoot.Client(temporal.client, settings=settings) as client:
        yield client


async def checks(web):
    return (await web.get("/readyz")).json()["checks"]


async def test_a_deployment_is_ready_only_while_a_worker_polls(client, web):
    answer = await web.get("/readyz")
    assert answer.status_code == 503
    assert answer.json()["error"] == "No worker polls the task queue"
    async with client.worker(sweep=False):
        await until(client.monitoring.count_workers)
        answer = await web.get("/readyz")
        assert answer.status_code == 200
        assert answer.json() == {"status": "ok", "checks": ALL_OK}
    assert await checks(web) == ALL_OK | {"worker": "failed"}


async def test_a_worker_that_fell_silent_does_not_count_though_temporal_lists_it(
    client, web, temporal, advance_time, monkeypatch
):
    monkeypatch.setattr(pollers, "_NOTE_SECONDS", 3600)
    async with client.worker(sweep=False):
        await until(client.monitoring.count_workers)
        advance_time(workers.SILENT_SECONDS)
        assert await pollers.has_pollers(temporal.client, client.settings.task_queue)
        assert (await checks(web))["worker"] == "failed"


async def test_a_worker_that_only_finishes_its_sends_does_not_count(client, api, settings, temporal):
    api.script("/a", gate := Gate())
    async with surefoot.Client(temporal.client, settings=settings.model_copy(update={"shutdown_grace": 60})) as other:
        worker = other.worker(sweep=False)
        await worker.__aenter__()
        await client.start(flow_data(WRITE, api.url))
        await until(lambda: api.log)
        await until(client.monitoring.count_workers)
        stopping = asyncio.create_task(worker.__aexit__(None, None, None))

        async def has_left():
            return not await client.monitoring.count_workers()

        await until(has_left)
        assert not stopping.done()
        gate.open()
        await stopping


@pytest.mark.both_engines
async def test_a_worker_of_another_temporal_server_does_not_count(web, database, settings, advance_time, sweep):
    await database.write(workers.note, "elsewhere", settings.task_queue)
    assert await database.read(workers.count_alive, settings.task_queue) == 1
    assert (await checks(web))["worker"] == "failed"
    advance_time(workers.SILENT_SECONDS)
    await sweep()
    advance_time(-workers.SILENT_SECONDS)
    assert await database.read(workers.count_alive, settings.task_queue) == 0


async def test_a_key_that_does_not_open_the_database_is_named_and_not_shown(web, settings, temporal):
    other = settings.model_copy(update={"encryption_key": SecretStr(Fernet.generate_key().decode())})
    async with surefoot.Client(temporal.client, settings=other) as writer:
        await writer.secrets.set("TOKEN", "a-secret-value")
    answer = await web.get("/readyz")
    assert answer.json()["checks"]["key"] == "failed"
    assert str(settings.home) not in answer.text
    assert 'surefoot_check_failing{check="key"} 1.0' in (await web.get("/metrics")).text


async def test_a_database_that_hangs_fails_in_time_and_is_reported_in_the_metrics(web, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(monitoring, "CHECK_SECONDS", 0.05)
    monkeypatch.setattr(migrations, "is_current", lambda _: release.wait())
    try:
        found, text = await checks(web), (await web.get("/metrics")).text
    finally:
        release.set()
    assert found | {"temporal": "ok"} == ALL_OK | {"database": "failed", "key": "unknown", "worker": "unknown"}
    assert 'surefoot_check_failing{check="database"} 1.0' in text


async def test_a_temporal_server_that_is_down_is_named(settings, schema, closed_port, monkeypatch):
    monkeypatch.setenv("TEMPORAL_ADDRESS", f"127.0.0.1:{closed_port}")
    async with surefoot.Client(settings=settings) as client:
        assert (await client.monitoring.readiness()).checks == ALL_OK | {"temporal": "failed", "worker": "unknown"}


async def test_a_connection_that_temporal_closes_fails_no_check(client, temporal):
    queue = client.settings.task_queue
    async with client.worker(sweep=False), losing_answer_to(queue, f"//{temporal.address}/") as url:
        await until(client.monitoring.count_workers)
        proxied = await TemporalClient.connect(url.strip("/"), grpc_compression=GrpcCompression.NONE)
        assert await pollers.has_pollers(proxied, queue)


async def test_the_metrics_can_require_a_token(client, web, as_role):
    client.settings = client.settings.model_copy(update={"metrics_token": SecretStr("sesame")})
    for wrong in ({}, {"Authorization": "Bearer sesam"}, {"Authorization": b"Bearer \xe9"}, await as_role("admin")):
        assert (await web.get("/metrics", headers=wrong)).status_code == 401
    assert (await web.get("/metrics", headers={"Authorization": "Bearer sesame"})).status_code == 200


@pytest.mark.both_engines
async def test_the_metrics_follow_a_run_from_the_queue_to_the_inbox(client, web, api, advance_time):
    api.script("/a", DROP)
    run_id = await client.start(flow_data(WRITE, api.url))
    assert 'surefoot_flow_queued_seconds{flow="test"}' in (await web.get("/metrics")).text
    async with client.worker(sweep=False):
        await client.wait(run_id)
    text = (await web.get("/metrics")).text
    assert "surefoot_flow_queued_seconds{" not in text
    assert 'surefoot_recent_runs{flow="test",status="failed"} 1.0' in text
    assert 'surefoot_inbox_items{connection="",flow="test",kind="unknown_write"} 1.0' in text
    advance_time(3600)
    assert "surefoot_recent_runs{" not in (await web.get("/metrics")).text


def queries():
    """Each query of the alert rules and the dashboard, with the texts that show its labels."""
    for group in YAML(typ="safe").load(DEPLOY / "alerts.yml")["groups"]:
        yield from ((rule["expr"], " ".join(rule["annotations"].values())) for rule in group["rules"])
    dashboard = json.loads((DEPLOY / "dashboard.json").read_text())
    for panel in dashboard["panels"]:
        yield from ((target["expr"], target["legendFormat"]) for target in panel["targets"])
    for variable in dashboard["templating"]["list"][1:]:
        yield re.sub(r"label_values\((\w+), (\w+)\)", r"max by (\2) (\1)", variable["query"]), ""


async def test_the_alerts_and_the_dashboard_name_only_what_exists(web, monkeypatch):
    labels = {"up": {"job", "instance"}}  # Prometheus's own
    labels |= {"surefoot_delivery_seconds_count": {"status"}, "surefoot_delivery_seconds_bucket": {"status", "le"}}
    real_gauge = routes.Gauge

    def gauge(name, help, names=(), **options):  # the text has no labels for a gauge without samples
        labels[name] = set(names)
        return real_gauge(name, help, names, **options)

    monkeypatch.setattr(routes, "Gauge", gauge)
    text = (await web.get("/metrics")).text
    assert 'surefoot_delivery_seconds_bucket{le="2.5",status="503"}' in text
    assert 'surefoot_delivery_seconds_count{status="503"}' in text
    values = {"kind": Kind.__args__, "status": [*RunStatus, "503"], "flow": ["$flow"], "job": ["surefoot"]}
    for query, shown in queries():
        metrics = re.findall(r"\b(surefoot_\w+|up)\b", query)
        assert set(metrics) <= set(labels), query
        known = set.intersection(*(labels[name] for name in metrics))
        groups = [set(names.split(", ")) for names in re.findall(r"by \(([^)]*)\)", query)]
        assert set().union(*groups) <= known, query
        for label, wanted in re.findall(r'(\w+)=~?"([^"]*)"', query):
            assert label in known, query
            assert set(wanted.split("|")) <= set(values[label]), query
        assert set(re.findall(r"(?:\$labels\.|\{\{)(\w+)", shown)) <= (groups[0] if groups else known), shown
