"""The routes that monitoring systems poll: `/healthz`, `/readyz` and `/metrics`."""

import hmac
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from fastapi import APIRouter, Request, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    REGISTRY,
    CollectorRegistry,
    Gauge,
    Histogram,
    Metric,
    generate_latest,
)
from prometheus_client.registry import Collector

from surefoot.client.client import Client
from surefoot.exceptions import UnauthorizedError
from surefoot.server.access import bearer
from surefoot.server.web import TheClient, json_response

router = APIRouter(tags=["monitoring"])
DELIVERY_SECONDS = Histogram("surefoot_delivery_seconds", "How long this server took to answer a delivery", ["status"])
DELIVERY_SECONDS.labels(503)  # Prometheus sees no increase in a series that begins at 1
_RECENT_SECONDS = 3600


@router.get("/healthz")
async def health(client: TheClient) -> Response:
    """Answers 200 when the database and Temporal can be reached, and 503 otherwise."""
    await client.check_health()
    return json_response({"status": "ok"})


@router.get("/readyz")
async def readiness(client: TheClient) -> Response:
    """Answers 200 when the database, the key, Temporal and a worker are in order, and else 503. `checks` has each."""
    found = await client.monitoring.readiness()
    if found.problems:
        return json_response({"status": "failed", "checks": found.checks, "error": ". ".join(found.problems)}, 503)
    return json_response({"status": "ok", "checks": found.checks})


@router.get("/metrics", response_class=Response)
async def metrics(client: TheClient, request: Request) -> Response:
    """Returns the metrics in Prometheus's text format. If SUREFOOT_METRICS_TOKEN is set, it needs that token."""
    if token := client.settings.metrics_token:
        given = await bearer(request)
        if not (given and hmac.compare_digest(given.credentials.encode("latin-1"), token.get_secret_value().encode())):
            raise UnauthorizedError("Send the value of SUREFOOT_METRICS_TOKEN, as `Authorization: Bearer …`")
    registry = CollectorRegistry()  # a new one for each request, since these figures come from the database
    failing = Gauge("surefoot_check_failing", "1 if this check of /readyz fails", ["check"], registry=registry)
    checks = (await client.monitoring.readiness()).checks
    for name, verdict in checks.items():
        failing.labels(name).set(verdict == "failed")
    if checks["database"] == "ok":
        await _add_stored_figures(client, registry)
    registry.register(_OfThisProcess(request.app.state.process))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


@dataclass(frozen=True)
class _OfThisProcess(Collector):
    """Any process of a server may get the request. Without a label, their counters would seem to be one that jumps."""

    number: int | None

    def collect(self) -> Iterator[Metric]:
        label = {} if self.number is None else {"process": str(self.number)}
        for metric in REGISTRY.collect():
            metric.samples = [sample._replace(labels=sample.labels | label) for sample in metric.samples]
            yield metric


async def _add_stored_figures(client: Client, registry: CollectorRegistry) -> None:
    gauge = partial(Gauge, registry=registry)
    gauge("surefoot_workers", "Workers that poll the task queue").set(await client.monitoring.count_workers())
    recent = gauge("surefoot_recent_runs", "Runs that have started in the last hour", ["flow", "status"])
    for name, status, count in await client.monitoring.count_recent_runs(_RECENT_SECONDS):
        recent.labels(name, status).set(count)
    queued = gauge("surefoot_flow_queued_seconds", "The age of the oldest run that no worker has begun", ["flow"])
    for name, seconds in (await client.monitoring.longest_queued()).items():
        queued.labels(name).set(seconds)
    inbox = gauge("surefoot_inbox_items", "Lines in the inbox", ["kind", "flow", "connection"])
    for item in (await client.inbox.get()).items:
        inbox.labels(item.kind, item.flow or "", item.connection or "").inc()
    runs = gauge("surefoot_runs", "Stored runs", ["flow", "status"])
    for name, status, count in await client.count_runs():
        runs.labels(name, status).set(count)
    warnings = gauge("surefoot_run_warnings", "Warnings of stored runs", ["flow", "code"])
    for name, code, count in await client.count_warnings():
        warnings.labels(name, code).set(count)
    paused = gauge("surefoot_flow_paused", "1 if the flow is paused", ["flow"])
    streaks = gauge("surefoot_flow_failure_streak", "Failed runs in a row", ["flow"])
    errors = gauge("surefoot_flow_open_errors", "Open errors in the queue", ["flow"])
    held = gauge("surefoot_flow_held_deliveries", "Deliveries that are held", ["flow"])
    for flow in await client.flows.list():
        paused.labels(flow.name).set(flow.paused)
        streaks.labels(flow.name).set(flow.failure_streak)
        errors.labels(flow.name).set(flow.open_errors)
        held.labels(flow.name).set(flow.held_deliveries)
    unknown = gauge("surefoot_once_unknown_outcomes", "`once` calls that need a person", ["workflow", "activity"])
    for (name, activity), count in (await client.errors.count_unknown_calls()).items():
        unknown.labels(name, activity).set(count)
