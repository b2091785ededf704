"""Deploying, pausing and enabling flows."""

import builtins
import contextlib
import os
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct
from sqlalchemy import Connection

from surefoot.client.context import Service
from surefoot.exceptions import BadInputError, NotFoundError, Problem, RefusedError, UnavailableError
from surefoot.flow import values
from surefoot.flow.document import Document
from surefoot.flow.errors import format_count, suggest
from surefoot.flow.expressions import has_expression
from surefoot.flow.loading import FlowSource, LoadedFlow
from surefoot.flow.masking import MASK
from surefoot.flow.values import Json
from surefoot.logs import get_logger
from surefoot.store import audit, deployments, endings, errors, flows, held_deliveries, turns
from surefoot.store.deployments import Deployment
from surefoot.store.events import alerts, listeners
from surefoot.store.exports import backlog, renames
from surefoot.store.flows import FlowState

log = get_logger(__name__)


class FlowSummary(Struct, frozen=True, kw_only=True, rename="camel"):
    name: str
    version: int | None
    """Null for a flow that has only been run, and never deployed."""
    trigger: Json
    paused: bool
    pause_reason: str | None
    failure_streak: int
    next_run_at: datetime | None
    open_errors: int
    held_deliveries: int
    """How many deliveries wait for `enable`, or for their turn after it."""


class StoredFlow(Document):
    """A definition read from the database. Running it does not make it the flow's newest."""


class Flows(Service):
    async def check(self, flow: FlowSource, *, beside: Iterable[FlowSource] = ()) -> LoadedFlow:
        """Checks a flow against this client's plugins and the shared connections. Raises FlowError.

        It may name the flows `beside` it as if they were deployed.
        """
        return await self._context.load(flow, beside=beside)

    async def deploy(
        self, flow: FlowSource | LoadedFlow, *, by: str | None = None, over: int | None = None
    ) -> FlowSummary:
        """Stores a new version, and makes its trigger live. With `over`, only if that is still the deployed version."""
        loaded = flow if isinstance(flow, LoadedFlow) else await self.check(flow)
        name, task_queue = loaded.flow.name, self._settings.task_queue
        before = await self._database.read(deployments.current, name)
        if loaded.flow.trigger and loaded.flow.trigger.is_schedule:
            await self._context.engine.temporal()  # fails here, before anything is stored, if Temporal is down
        await self._reconcile(before, await self._database.write(_deploy, loaded, task_queue, by, over))
        if await self._has_events(name):  # they may be due sooner now, or on another task queue
            await self._context.engine.wake_retry_scheduler(name)
        if await self._database.read(turns.to_call, name):
            await self._context.engine.pass_on_turns()
        return await self.get(name)

    async def unknown_sources(self, loaded: LoadedFlow) -> builtins.list[Problem]:
        """Warns of each name in `trigger.flows` that no flow has. It is no error, since one may be deployed later."""
        if not (named := loaded.flow.trigger and loaded.flow.trigger.flows):
            return []
        known = [state.name for state in await self._database.read(flows.list_all)]
        unknown = (f"there is no flow `{name}` yet. {suggest(name, known)}" for name in named if name not in known)
        return [loaded.document.problem(("trigger", "flows"), message) for message in unknown]

    async def get(self, name: str) -> FlowSummary:
        return await self._database.read(_summarise_one, name)

    async def stored(self, name: str, *, version: int | None = None) -> StoredFlow:
        """What `start` runs for this name: the deployed version, else the one that was last run.

        With `version`, it is refused unless that is the deployed one. 0 stands for none.
        """
        return await self._database.read(_stored, name, version)

    async def find(self, flow: FlowSource) -> FlowSource:
        """Treats text that names no file as the name of a stored flow."""
        if isinstance(flow, str) and not os.path.isfile(flow) and flow.isprintable():  # noqa: PTH113
            with contextlib.suppress(NotFoundError):  # it is then reported as a file that cannot be read
                flow = await self.stored(flow)
        return flow

    async def list(self) -> builtins.list[FlowSummary]:
        return await self._database.read(_summarise_all)

    async def pause(self, name: str, *, by: str | None = None) -> FlowSummary:
        """Stops the flow's trigger from firing. The flow can still be run by hand."""
        pause = audit.noting(flows.pause, "flow.pause", name, flow=name, by=by)
        await self._database.write(pause, name, f"Paused by {by or 'hand'}")
        await self._reconcile(await self._database.read(deployments.current, name))
        return await self.get(name)

    async def enable(self, name: str, *, resend: bool = False, assume_done: bool = False) -> FlowSummary:
        """Lifts a pause, clears the streak, and lets the held deliveries run.

        After a restore, one of the flags must say whether the records that were deferred then are still to be sent.
        """
        if resend and assume_done:
            raise BadInputError("Choose either --resend or --assume-done")
        await self._database.write(_enable, name, assume_done if assume_done or resend else None)
        if resend or await self._database.read(held_deliveries.is_draining, name) or await self._has_events(name):
            await self._context.engine.wake_retry_scheduler(name)
        await self._reconcile(await self._database.read(deployments.current, name))
        return await self.get(name)

    async def delete(self, name: str, *, cancel_held: bool = False) -> None:
        """Deletes a flow. This is refused while it has held deliveries, unless `cancel_held` is set."""
        before = await self._database.read(deployments.current, name)
        await self._database.write(_delete, name, cancel_held)
        await self._reconcile(before)

    async def _has_events(self, name: str) -> bool:
        return await self._database.read(alerts.next_due, name) is not None

    async def _reconcile(self, *versions: Deployment | None) -> None:
        """Updates the flow's Schedule. If Temporal is down, the change stays stored and the sweeper does this later."""
        for task_queue, name in {(one.task_queue, one.flow) for one in versions if one and one.schedule}:
            from surefoot.dispatch import schedules  # imports Temporal's SDK, which is slow

            try:
                await schedules.reconcile(await self._context.engine.temporal(), self._database, task_queue, name)
            except UnavailableError as error:
                log.warning(
                    "the change is stored, and the sweeper will update the Schedule", flow=name, cause=str(error)
                )


def _deploy(
    connection: Connection, loaded: LoadedFlow, task_queue: str, by: str | None, over: int | None
) -> Deployment:
    flow, document = loaded.flow, loaded.document
    state = flows.save_newest(connection, flow.name, document.data)
    if over is not None and over != (state.version or 0):
        raise RefusedError(explain_conflict(flow.name, state.version, over))
    deployment = Deployment(
        flow=flow.name,
        version=(state.version or 0) + 1,
        definition=state.definition,
        task_queue=task_queue,
        trigger=document.data.get("trigger"),
        timeout=flow.timeout,
        pause_after=flow.failures_to_pause,
        borrows=list(loaded.shared_connections),
        input=values.dump(loaded.defaults),
        deployed_at=time.time(),
        deployed_by=by,
    )
    if not deployment.webhook:
        _refuse_if_holding(connection, flow.name, "This version has no webhook. Enable the flow first, or cancel them")
    flows.save_files(connection, loaded)
    deployments.add(connection, deployment, document.text)
    listeners.replace(connection, flow.name, flow.trigger)
    renames.carry_state_over(connection, loaded.graph, deployment.definition)
    turns.set_limit(connection, flow.name, flow.concurrency)
    if document.starts_paused:
        flows.pause(connection, flow.name, "The automation is not active")
    audit.note(connection, "flow.deploy", flow.name, flow=flow.name, by=by, version=deployment.version)
    return deployment


def explain_conflict(name: str, deployed: int | None, over: int) -> str:
    """Says why a text that began as version `over`, or with 0 as a new flow, may not replace the deployed one."""
    if not over:
        return f"There is already a flow named {name}. Choose another name, or open that flow to change it"
    if deployed is None:
        return f"The flow {name} has been deleted since version {over}, which this one edits"
    if deployed <= over:
        return f"The flow {name} has been deleted and deployed again since version {over}, which this one edits"
    return f"Version {deployed} of {name} was deployed after version {over}, which this one edits"


def _enable(connection: Connection, name: str, have_arrived: bool | None) -> None:
    flows.enable(connection, name)
    if count := backlog.count_parked(connection, name):
        if have_arrived is None:
            raise RefusedError(
                f"The flow {name} had deferred {format_count(count, 'record')} when it was backed up, and may have "
                f"sent them since. Check at the other end, then use `surefoot flows enable {name}` with --assume-done "
                "if they arrived, or with --resend if they did not"
            )
        backlog.settle_parked(connection, name, arrived=have_arrived)
    settled = {"settled_as_done" if have_arrived else "settled_as_not_applied": count or None}
    audit.note(connection, "flow.enable", name, flow=name, by=None, **settled)


def _delete(connection: Connection, name: str, cancel_held: bool) -> None:
    flows.require(connection, name, lock=True)
    if not cancel_held:
        _refuse_if_holding(connection, name, "Enable the flow to run them, or delete it with --cancel-held")
    for run_id in held_deliveries.waiting_runs(connection, name):
        endings.request_cancel(connection, run_id)
    listeners.replace(connection, name, None)
    flows.delete(connection, name)
    audit.note(connection, "flow.delete", name, flow=name, cancel_held=cancel_held or None)


def _refuse_if_holding(connection: Connection, name: str, remedy: str) -> None:
    if count := held_deliveries.count_waiting(connection, name):
        raise RefusedError(f"The flow {name} has held deliveries ({count:,}), which would be lost. {remedy}")


def _stored(connection: Connection, name: str, version: int | None) -> StoredFlow:
    known = deployments.current(connection, name) or flows.require(connection, name)
    if version is not None and version != (known.version or 0):
        raise RefusedError(f"Version {version} of {name} is not the deployed one, so nothing was started")
    return StoredFlow(flows.get_definition(connection, known.definition).data)


def _summarise_one(connection: Connection, name: str) -> FlowSummary:
    open_errors = sum(row.number for row in errors.count_by(connection, errors.Filter(flow=name)))
    state, deployment = flows.require(connection, name), deployments.current(connection, name)
    return _summarise(state, deployment, open_errors, held_deliveries.count_waiting(connection, name))


def _summarise_all(connection: Connection) -> list[FlowSummary]:
    deployed = deployments.all_current(connection)
    open_errors = {row.flow: row.number for row in errors.count_by(connection, errors.Filter(), "flow")}
    waiting = held_deliveries.count_waiting_by_flow(connection)
    return [
        _summarise(one, deployed.get(one.name), open_errors.get(one.name, 0), waiting.get(one.name, 0))
        for one in flows.list_all(connection)
    ]


def _summarise(state: FlowState, deployment: Deployment | None, open_errors: int, held_deliveries: int) -> FlowSummary:
    schedule = deployment.schedule if deployment and not state.is_paused else None
    return FlowSummary(
        name=state.name,
        version=state.version,
        trigger=deployment and _without_credential(deployment.trigger),
        paused=state.is_paused,
        pause_reason=state.pause_reason,
        failure_streak=state.failure_streak,
        next_run_at=schedule.next_firing(datetime.now(UTC)) if schedule else None,
        open_errors=open_errors,
        held_deliveries=held_deliveries,
    )


def _without_credential(trigger: Json) -> Json:
    if not isinstance(trigger, dict):
        return trigger
    return {
        key: MASK if key in ("token", "secret") and not has_expression(value) else _without_credential(value)
        for key, value in trigger.items()
    }
