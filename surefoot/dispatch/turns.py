"""Tells runs that their turn has come, and frees the turns of dead runs."""

import contextlib
import fcntl

from temporalio.client import Client

from surefoot.dispatch import executions
from surefoot.dispatch.rpc import RPC_TIMEOUT, MissingError, plain_rpc_errors
from surefoot.flow.errors import Failure
from surefoot.logs import get_logger
from surefoot.protocol import TURN_SIGNAL
from surefoot.settings import Settings
from surefoot.store import endings, runs, turns
from surefoot.store.database import Database
from surefoot.store.runs import Run

log = get_logger(__name__)
_ABANDONED = Failure.lost_run("The command that ran it has gone, and another run was waiting for its turn")


async def call_next(temporal: Client, database: Database, flow: str | None = None) -> None:
    """A call can be repeated. A run that has no workflow yet finds its turn when it begins."""
    called: set[str] = set()
    while due := set(await database.read(turns.to_call, flow)) - called:
        called |= due
        for run_id in due:
            if run := await database.read(runs.get, run_id):
                await _call(temporal, database, run)


async def free_abandoned(temporal: Client, database: Database, settings: Settings) -> None:
    """Ends the killed local runs that others wait for. Any other can still be continued by joining it."""
    while True:
        holders = [await database.read(runs.get, run_id) for run_id in await database.read(turns.waited_for)]
        abandoned = [run for run in holders if run and _is_abandoned(run, settings)]
        if not any([await _end_lost(temporal, database, run, _ABANDONED) for run in abandoned]):
            return


async def _call(temporal: Client, database: Database, run: Run) -> None:
    try:
        with plain_rpc_errors():
            await temporal.get_workflow_handle(run.id).signal(TURN_SIGNAL, rpc_timeout=RPC_TIMEOUT)
    except MissingError:
        if run.awaits_turn and not run.is_local:  # a local run may be on another server
            await _end_lost(temporal, database, run, Failure.lost_run("Temporal closed the run while it waited"))


async def _end_lost(temporal: Client, database: Database, run: Run, error: Failure) -> bool:
    if has_ended := await database.write(endings.end_lost, run, error):
        log.warning("run lost", run=run.id, flow=run.flow, cause=error.message)
        await executions.terminate(temporal, run, error.message)
    return has_ended


def _is_abandoned(run: Run, settings: Settings) -> bool:
    """The process of a local run holds a lock on a file. Without that file, the run belongs to another home."""
    if run.is_local:
        file = settings.run_lock_file(run.task_queue.removeprefix(runs.own_queue("")))
        with contextlib.suppress(FileNotFoundError, BlockingIOError), file.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return True
    return False
