"""Runs a flow from a team's own workflow. This is workflow code, which their histories replay."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
from temporalio import workflow
from temporalio.exceptions import ApplicationError, ChildWorkflowError, WorkflowAlreadyStartedError
from temporalio.workflow import ParentClosePolicy

from surefoot.client.report_payloads import RunReport
from surefoot.exceptions import BadInputError
from surefoot.flow import labels, limits, values
from surefoot.protocol import CALL_WORKFLOW, NOT_STARTED, REPORT_WORKFLOW, TASK_TIMEOUT, FlowCall
from surefoot.starter import admission
from surefoot.workflows.flow_call import outlast


async def run_flow(
    flow: str,
    input: Mapping[str, Any] | None = None,
    *,
    run_id: str | None = None,
    task_queue: str | None = None,
    parent_close_policy: ParentClosePolicy = ParentClosePolicy.REQUEST_CANCEL,
) -> RunReport:
    """Runs a stored flow as a child workflow, and returns its report, in any status.

    A `run_id` that exists starts nothing, and gives that run's report. If the caller is cancelled, so is the run, and
    CancelledError is raised once its undos have ended. Raises a non-retryable ApplicationError of the type NOT_STARTED
    for an unknown flow or a bad input.
    """
    if not workflow.in_workflow():
        raise BadInputError("run_flow is for workflow code. Elsewhere, use surefoot.Client().run")
    try:
        call = _describe_call(flow, {} if input is None else input, run_id)
    except BadInputError as error:
        raise ApplicationError(str(error), type=NOT_STARTED, non_retryable=True) from None
    options: dict[str, Any] = {"task_queue": task_queue, "task_timeout": TASK_TIMEOUT}
    options |= {"static_summary": labels.summary(flow), "static_details": labels.details(flow=flow, run=call.run_id)}
    report = None
    try:
        report = await _child(CALL_WORKFLOW, call, id=call.run_id, parent_close_policy=parent_close_policy, **options)
    except WorkflowAlreadyStartedError:
        pass
    except ChildWorkflowError as error:  # the database has how the run ended
        if isinstance(error.cause, ApplicationError) and error.cause.type == NOT_STARTED:
            raise error.cause from None
    if report is None:
        own_id = f"{call.run_id}/report/{workflow.uuid4().hex}"
        try:
            report = await _child(REPORT_WORKFLOW, replace(call, input=""), id=own_id, **options)
        except ChildWorkflowError as error:
            raise (error.cause if isinstance(error.cause, ApplicationError) else error) from None
    return msgspec.convert(values.load(report), RunReport)


def _describe_call(flow: str, input: Mapping[str, Any], run_id: str | None) -> FlowCall:
    if not (isinstance(flow, str) and flow.isprintable() and 0 < len(flow) <= limits.KEY_CHARACTERS):
        raise BadInputError("run_flow takes the name of a flow. Deploy it first, with `surefoot flows deploy`")
    try:
        text = values.dump_text(values.from_python(dict(input) if isinstance(input, Mapping) else input))
    except ValueError as error:
        raise BadInputError(f"The input is not JSON: {error}") from None
    if len(json.dumps(text)) > limits.PAYLOAD_BYTES:
        raise BadInputError(f"The input is larger than the limit of {limits.PAYLOAD_BYTES // limits.MB} MB")
    fresh = f"{workflow.now():%Y%m%d-%H%M%S}-{workflow.uuid4().hex[:12]}"
    return FlowCall(flow, admission.new_run_id(fresh if run_id is None else str(run_id)), text)


async def _child(name: str, call: FlowCall, **options: Any) -> Any:
    """The SDK would swallow the caller's cancellation if the child still completed."""
    child = asyncio.create_task(workflow.execute_child_workflow(name, call, **options))
    if await outlast(child, passes_cancellation_on=True):
        _ = child.cancelled() or child.exception()  # or asyncio would log it
        raise asyncio.CancelledError
    return child.result()
