"""Tells a waiting workflow that the database holds its decision or its call."""

import contextlib

from temporalio.client import Client

from surefoot.dispatch.rpc import RPC_TIMEOUT, MissingError, plain_rpc_errors
from surefoot.protocol import ANSWER_SIGNAL, RunRef, StepCall
from surefoot.store import waits
from surefoot.store.database import Database
from surefoot.store.places import place_of
from surefoot.store.waits import WaitRow


async def signal(temporal: Client, database: Database, wait: WaitRow) -> None:
    """A second signal does no harm, so it is marked as sent only afterwards."""
    if wait.workflow_id:
        call = StepCall(RunRef(wait.run_id, ""), wait.step, place_of(wait).scope.iterations)
        with contextlib.suppress(MissingError), plain_rpc_errors():  # the run has ended, and a resume finds the answer
            handle = temporal.get_workflow_handle(wait.workflow_id)
            await handle.signal(ANSWER_SIGNAL, call.address, rpc_timeout=RPC_TIMEOUT)
    await database.write(waits.mark_signalled, wait)
