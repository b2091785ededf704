"""Closes the workflows that a restore has left without a run. A firing's would hold up its Schedule."""

import contextlib
import time

from temporalio.client import Client

from surefoot.dispatch.rpc import RPC_TIMEOUT, MissingError, plain_rpc_errors
from surefoot.flow.times import format_time
from surefoot.protocol import CALL_WORKFLOW, FIRING_WORKFLOW, RUN_WORKFLOW
from surefoot.settings import Settings
from surefoot.store import restores, runs
from surefoot.store.database import Database


async def terminate_leftovers(temporal: Client, database: Database, task_queue: str, settings: Settings) -> None:
    """They can send nothing meanwhile, since every step asks the database whether its run is running."""
    if (restored_at := await database.read(restores.last, time.time() - settings.retention)) is None:
        return
    query = f"ExecutionStatus = 'Running' AND StartTime < '{format_time(restored_at)}'"
    query += f" AND WorkflowType IN {RUN_WORKFLOW, FIRING_WORKFLOW, CALL_WORKFLOW}"
    with plain_rpc_errors():
        found = [one async for one in temporal.list_workflows(query, rpc_timeout=RPC_TIMEOUT)]
    for one in (one for one in found if one.task_queue == task_queue or one.task_queue.startswith(runs.own_queue(""))):
        if not ((run := await database.read(runs.get, one.id)) and run.is_running):  # as when clocks differ
            with contextlib.suppress(MissingError), plain_rpc_errors():
                handle = temporal.get_workflow_handle(one.id, run_id=one.run_id)
                await handle.terminate(reason="The database was restored", rpc_timeout=RPC_TIMEOUT)
