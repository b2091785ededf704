"""Records the run of a schedule's firing or a webhook's delivery, and releases the runs that were held."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection

from surefoot.exceptions import PausedError
from surefoot.flow import limits
from surefoot.flow.files import File
from surefoot.flow.plan import TriggerKind
from surefoot.store import connections, deployments, files, flows, held_deliveries, runs
from surefoot.store.deployments import Deployment
from surefoot.store.flows import FlowState
from surefoot.store.runs import NO_DEADLINE, WORKER_WAIT_SECONDS, Run


@dataclass(frozen=True)
class NewDelivery:
    run_id: str
    key: str  # of its run, by which a transaction that is repeated finds what it has committed
    data: bytes
    dedupe: str | None
    files: Sequence[File]
    trace_parent: str | None
    is_promised: bool  # its sender will be answered before its workflow has started


def admit(connection: Connection, deployment: Deployment, run_id: str, kind: TriggerKind, data: bytes) -> Run:
    """For a firing or an event. Raises PausedError."""
    if (flow := flows.require(connection, deployment.flow)).is_paused:
        raise PausedError(flow.pause_reason)
    key, start = uuid.uuid4().hex, _starting_now(connection, flow, deployment, kind)
    run = Run(id=run_id, key=key, lineage=key, flow=flow.name, trigger=kind, **start)
    is_new = runs.create(connection, run, {"input": deployment.input, "trigger": data})
    return run if is_new else runs.require(connection, run_id)


def admit_delivery(connection: Connection, deployment: Deployment, new: NewDelivery) -> Run:
    """Returns the new run, which may be held, or the run of an earlier delivery with this `dedupe`.

    Only a new run adopts the files. Raises PausedError.
    """
    flow = flows.require(connection, deployment.flow)
    # The lock would make all deliveries wait for each other, so it is taken only if this one may be held.
    if must_wait := _must_wait(connection, flow):
        flow = flows.require(connection, deployment.flow, lock=True)
        must_wait = _must_wait(connection, flow)
    if new.dedupe and (earlier := runs.of_delivery(connection, new.dedupe)):
        return earlier
    if flow.is_paused and not (deployment.webhook and deployment.webhook.holds):
        raise PausedError(flow.pause_reason)
    start = _starting_now(connection, flow, deployment, TriggerKind.WEBHOOK)
    start.update(is_promised=new.is_promised, trace_parent=new.trace_parent)
    run = Run(new.run_id, new.key, new.key, flow.name, trigger=TriggerKind.WEBHOOK, dedupe=new.dedupe, **start)
    size = len(new.data) + sum(file.size for file in new.files)
    if must_wait:
        if not held_deliveries.has_room(connection, flow.name, size):
            raise PausedError(f"{flow.pause_reason or 'The flow is catching up'}, and no more deliveries can be held")
        run = replace(run, deadline=NO_DEADLINE, is_promised=True)
    while not runs.create(connection, run, {"input": deployment.input, "trigger": new.data}):
        if new.dedupe and (earlier := runs.of_delivery(connection, new.dedupe)):
            return earlier
        if (same_id := runs.get(connection, run.id)) and same_id.key == new.key:
            return same_id
        run = replace(run, id=runs.new_id())  # in a burst, two deliveries can draw the same id
    files.adopt(connection, [file.id for file in new.files], run.lineage)
    if must_wait:
        held_deliveries.add(connection, flow.name, run.id, size, is_paused=flow.is_paused)
    return run


def release(connection: Connection, name: str) -> list[Run] | None:
    """Returns the runs that may start now. Those that were still held get the version that is deployed now.

    Returns None if the flow is paused or has no more. The lock stops a delivery from joining the queue unseen.
    """
    flow = flows.get(connection, name, lock=True)
    if flow is None or flow.is_paused or held_deliveries.is_empty(connection, name):
        return None
    deployment, released = deployments.current(connection, name), []
    for entry in _next_entries(connection, name):
        if deployment and not entry.is_released:
            changes = _starting_now(connection, flow, deployment, TriggerKind.WEBHOOK)
            if runs.update(connection, entry.run_id, **changes):  # unless it has just been cancelled
                runs.replace_value(connection, entry.run_id, "input", deployment.input)
                held_deliveries.mark_released(connection, entry.run_id)
                runs.queue_up(connection, runs.require(connection, entry.run_id))
        released.append(runs.require(connection, entry.run_id))
    return released


def _must_wait(connection: Connection, flow: FlowState) -> bool:
    return flow.is_paused or not held_deliveries.is_empty(connection, flow.name)


def _next_entries(connection: Connection, flow: str) -> list[held_deliveries.Entry]:
    """A delivery from a pause runs alone. Later ones may overlap, or a busy flow would never catch up."""
    extra_runs = held_deliveries.count_waiting(connection, flow) // limits.HELD_PER_EXTRA_RUN
    entries = held_deliveries.first(connection, flow, 1 + extra_runs)
    first_alone = next((n for n, entry in enumerate(entries) if entry.came_while_paused), len(entries))
    return entries[: max(first_alone, 1)]


def _starting_now(connection: Connection, flow: FlowState, deployment: Deployment, kind: TriggerKind) -> dict[str, Any]:
    """The fields of a run that depend on when it starts."""
    now = time.time()
    return {
        "definition": _standalone_definition(connection, deployment),
        "task_queue": deployment.task_queue,
        "started_at": now,
        "deadline": now + deployment.timeout + (0 if kind is TriggerKind.SCHEDULE else WORKER_WAIT_SECONDS),
        "epoch": flow.epoch,
    }


def _standalone_definition(connection: Connection, deployment: Deployment) -> str:
    if not deployment.borrows:
        return deployment.definition
    definition = flows.get_definition(connection, deployment.definition)
    return flows.save_definition(connection, connections.copy_into(connection, definition, deployment.borrows))
