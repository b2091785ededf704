"""Tells a waiting workflow that the database holds its decision or its call."""

import contextlib

from sqlalchemy import Connection
from temporalio.client import Client

from surefoot.dispatch.rpc import RPC_TIMEOUT, MissingError, plain_rpc_errors
from surefoot.flow.plan import TriggerKind
from surefoot.protocol import ANSWER_SIGNAL, RunRef, StepCall
from surefoot.store import child_runs, runs, waits
from surefoot.store.database import Database
from surefoot.store.places import place_of
from surefoot.store.waits import WaitRow


async def signal(temporal: Client, database: Database, wait: WaitRow) -> None:
    """A second signal does no harm, so it is marked as sent only afterwards."""
    if wait.workflow_id:
        call = StepCall(RunRef(wait.run_id, ""), wait.step, place_of(wait).scope.iterations)
        with contextlib.suppress(MissingError), plain_rpc_errors():  # the run has ended, and a resume finds the answer
            handle = temporal.get_workflow_handle(wait.workflow_id)
            if await database.read(_is_called_by_workflow, wait.run_id):
                await handle.signal(call.answer_signal, rpc_timeout=RPC_TIMEOUT)
            else:  # which a worker of an earlier version knows
                await handle.signal(ANSWER_SIGNAL, call.address, rpc_timeout=RPC_TIMEOUT)
    await database.write(waits.mark_signalled, wait)


def _is_called_by_workflow(connection: Connection, run_id: str) -> bool:
    run = runs.require(connection, run_id)
    return [run, *child_runs.callers(connection, run)][-1].trigger == TriggerKind.WORKFLOW
