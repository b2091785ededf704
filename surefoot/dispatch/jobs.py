"""Starts the workflow of a bulk action."""

import contextlib

from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError

from surefoot.dispatch.rpc import RPC_TIMEOUT, plain_rpc_errors
from surefoot.flow import labels
from surefoot.protocol import JOB_WORKFLOW, TASK_TIMEOUT
from surefoot.store.jobs import JobRow


async def start(temporal: Client, job: JobRow) -> None:
    """Does nothing if it is running."""
    with plain_rpc_errors(), contextlib.suppress(WorkflowAlreadyStartedError):
        await temporal.start_workflow(
            JOB_WORKFLOW,
            job.id,
            id=f"surefoot/{job.task_queue}/jobs/{job.id}",
            task_queue=job.task_queue,
            task_timeout=TASK_TIMEOUT,
            static_summary=labels.summary(job.title),
            rpc_timeout=RPC_TIMEOUT,
        )
