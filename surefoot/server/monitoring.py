"""The routes that monitoring systems poll: `/healthz` and `/metrics`."""

from functools import partial

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, Histogram, generate_latest

from surefoot.server.web import TheClient, json_response

router = APIRouter(tags=["monitoring"])
DELIVERY_SECONDS = Histogram("surefoot_delivery_seconds", "How long this server took to answer a delivery", ["status"])


@router.get("/healthz")
async def health(client: TheClient) -> Response:
    """Answers 200 when the database and Temporal can be reached, and 503 otherwise."""
    await client.check_health()
    return json_response({"status": "ok"})


@router.get("/metrics", response_class=Response)
async def metrics(client: TheClient) -> Response:
    """Returns the metrics in Prometheus's text format."""
    registry = CollectorRegistry()  # a new one for each request, since these figures come from the database
    gauge = partial(Gauge, registry=registry)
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
    return Response(generate_latest() + generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
