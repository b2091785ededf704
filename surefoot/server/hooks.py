"""Receives webhook deliveries at `POST /hooks/<flow>`."""

import asyncio
import contextlib
import time

from fastapi import APIRouter, Request, Response

from surefoot.client.client import Client
from surefoot.client.reports import RunReport
from surefoot.exceptions import UnavailableError
from surefoot.flow import limits
from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import noting_nulls
from surefoot.flow.plan import RunStatus
from surefoot.flow.values import Json
from surefoot.flow.warnings import WarningCode
from surefoot.server.monitoring import DELIVERY_SECONDS
from surefoot.server.replies import build_reply
from surefoot.server.web import EXPECTED, client_of, error_response, json_response, read_body
from surefoot.starter.deliveries import Accepted, Delivery, Handshake

router = APIRouter(tags=["webhooks"])
_WAIT = {"name": "wait", "in": "query", "schema": {"type": "boolean"}, "description": "Answer when the run has ended."}
_RESPONSES = {
    200: "The webhook's `reply`, the answer to a sender's test, or with `wait=true` the run's report",
    202: "The run is durably stored. It starts at once, or is held until its flow is enabled: `{runId}`",
    400: "The body cannot be read",
    401: "The credential is missing, wrong or too old",
    404: "No deployed flow has this webhook",
    413: f"The body is larger than {limits.DELIVERY_BYTES // limits.MB} MB",
    422: "The webhook's `reply` waited for the run, which was rejected: `{error, errorCode, runId}`",
    500: "The webhook's `reply` waited for the run, which did not complete: `{error, runId}`",
    503: "The flow is paused and does not hold the delivery, or a dependency is down. Try again",
}


@router.post(
    "/hooks/{flow}",
    status_code=202,
    responses={status: {"description": meaning} for status, meaning in _RESPONSES.items()},
    openapi_extra={"parameters": [_WAIT]},
)
async def deliver(flow: str, request: Request) -> Response:
    """Starts a run of a flow that has a webhook trigger."""
    client, began = await client_of(request), time.perf_counter()
    parts = request.url.query.split("&")
    query = [part for part in parts if part.lower() not in ("wait=true", "wait=false")]
    headers = {name: ", ".join(request.headers.getlist(name)) for name in request.headers}
    accepted, is_awaited = None, "wait=true" in map(str.lower, parts)
    try:
        body = await read_body(request, limits.DELIVERY_BYTES)
        accepted = await client.deliver(Delivery(flow, body, headers, "&".join(query), is_awaited))
        response = await _answer_at_start(client, accepted)
    except EXPECTED as error:
        response = await error_response(request, error)
    DELIVERY_SECONDS.labels(response.status_code).observe(time.perf_counter() - began)
    if not (isinstance(accepted, Accepted) and accepted.is_awaited) or accepted.run.is_held:  # a pause can last days
        return response
    if report := await _report_when_ended(client, accepted, request):
        return await _answer_at_end(client, accepted, report) or response
    return response


async def _answer_at_start(client: Client, accepted: Accepted | Handshake) -> Response:
    if isinstance(accepted, Handshake):
        return json_response(accepted.answer)
    own = await _own_reply(client, accepted) if accepted.reply and not accepted.reply.reads_output else None
    return own or json_response({"runId": accepted.run.id}, 202)


async def _answer_at_end(client: Client, accepted: Accepted, report: RunReport) -> Response | None:
    """Returns None where the answer from the start stands. With a `reply`, the sender never sees the report."""
    if accepted.reply is None:
        return json_response(report)
    if report.error and report.error["errorCode"] == Code.REJECTED:  # a 5xx would ask the sender to try again
        step = report.steps.get(report.error["step"])
        is_for_sender = step is not None and step.type == "stop"  # an approver's name and comment are not
        message = report.error["message"] if is_for_sender else "The run was rejected"
        return json_response({"error": message, "errorCode": Code.REJECTED.value, "runId": report.run_id}, 422)
    if report.status != RunStatus.COMPLETED:
        return json_response({"error": f"The run ended as {report.status}", "runId": report.run_id}, 500)
    return await _own_reply(client, accepted, report.output) if accepted.reply.reads_output else None


async def _own_reply(client: Client, accepted: Accepted, output: Json = None) -> Response | None:
    """Returns None if it cannot be evaluated. An error status would make the sender repeat a delivery that has run."""
    assert accepted.reply
    names, response = client.deliveries.names_for_reply(accepted) | {"output": output}, None
    files = client.deliveries.files_for_reply(accepted)
    found: dict[WarningCode, str] = {}
    try:
        with noting_nulls(lambda message: found.setdefault(WarningCode.NULL_IN_TEXT, message)):
            response = await asyncio.to_thread(build_reply, accepted.reply, names, files)
    except StepError as error:
        found = {WarningCode.REPLY_FAILED: f"The sender got a 202 in place of the webhook's `reply`: {error.message}"}
    if found:
        await client.deliveries.warn(accepted, found)
    return response


async def _report_when_ended(client: Client, accepted: Accepted, request: Request) -> RunReport | None:
    """Returns None if the sender leaves or the server stops. The run goes on, so that is not an error."""
    waiting = asyncio.create_task(client.wait_for_delivery(accepted.run))
    others = [asyncio.ensure_future(one) for one in (request.receive(), request.app.state.stopping.wait())]
    try:
        await asyncio.wait([waiting, *others], return_when=asyncio.FIRST_COMPLETED)
        with contextlib.suppress(UnavailableError):
            return waiting.result() if waiting.done() else None
        return None
    finally:
        for task in (waiting, *others):
            task.cancel()
