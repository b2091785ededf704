"""Records the run of a schedule's firing or a webhook's delivery."""

import time
import uuid

from sqlalchemy import Connection

from surefoot.exceptions import PausedError
from surefoot.flow.loading import with_connections
from surefoot.flow.plan import TriggerKind
from surefoot.store import connections, flows, runs
from surefoot.store.deployments import Deployment
from surefoot.store.runs import PATIENCE_SECONDS, Run


def admit(
    connection: Connection,
    deployment: Deployment,
    run_id: str,
    kind: TriggerKind,
    data: bytes,
    dedupe: str | None = None,
) -> Run:
    """The new run, or the one that an earlier delivery with this `dedupe` got. Raises PausedError."""
    if dedupe and (earlier := runs.of_delivery(connection, dedupe)):
        return earlier
    flow = flows.require(connection, deployment.flow)
    if flow.pause_reason is not None:
        raise PausedError(flow.pause_reason)
    key, now = uuid.uuid4().hex, time.time()
    run = Run(
        id=run_id,
        key=key,
        lineage=key,
        resumed_from=None,
        flow=flow.name,
        definition=_standalone_definition(connection, deployment),
        file=None,
        trigger=kind,
        task_queue=deployment.task_queue,
        started_at=now,
        deadline=now + deployment.timeout + (PATIENCE_SECONDS if kind is TriggerKind.WEBHOOK else 0),
        epoch=flow.epoch,
        dedupe=dedupe,
    )
    if runs.create(connection, run, {"input": deployment.input, "trigger": data}):
        return run
    return (runs.of_delivery(connection, dedupe) if dedupe else None) or runs.require(connection, run_id)


def _standalone_definition(connection: Connection, deployment: Deployment) -> str:
    if not deployment.borrows:
        return deployment.definition
    borrowed = {
        name: written for name, written in connections.get_all(connection).items() if name in deployment.borrows
    }
    return flows.save_definition(
        connection, with_connections(flows.get_definition(connection, deployment.definition), borrowed)
    )
