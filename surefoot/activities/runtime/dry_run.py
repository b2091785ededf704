"""Runs each activity of a dry run on its scratch copy, which is made when the run begins and dropped at its end."""

import contextlib
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection
from temporalio import activity
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from surefoot.activities.runtime.services import Services
from surefoot.exceptions import FlowError, RefusedError
from surefoot.flow import values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.loading import LoadedFlow, load_flow
from surefoot.flow.plan import TriggerKind
from surefoot.protocol import Bookkeeping, RunRef, StepResult
from surefoot.store import connections, deployments, dry_runs, runs
from surefoot.store.database import Database
from surefoot.store.exports import renames
from surefoot.store.runs import Run


class DryRunInterceptor(Interceptor):
    def __init__(self, services: Services) -> None:
        self._services = services

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _OnScratchCopy(next, self._services)


class _OnScratchCopy(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, services: Services) -> None:
        super().__init__(next)
        self._services = services

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        ref = _run_of(input.args[0]) if input.args else None
        if ref is None or ref.trigger != TriggerKind.DRY_RUN:
            return await super().execute_activity(input)
        name, real = activity.info().activity_type, self._services.real_database
        copy = real.with_scratch(ref.scratch_key)
        if name == Bookkeeping.BEGIN_RUN and not ref.called_by:
            await self._make_copy(ref, copy)
        with copy.in_use():
            result = await super().execute_activity(input)
        if name == Bookkeeping.END_RUN:
            await real.write(dry_runs.drop_unused_copies)
            return False  # nothing follows a dry run
        return replace(result, seconds=0) if isinstance(result, StepResult) else result

    async def _make_copy(self, ref: RunRef, copy: Database) -> None:
        real = self._services.real_database
        await real.write(dry_runs.drop_unused_copies)  # without a sweeper, nothing else drops those of killed runs
        run = await real.read(runs.require, ref.id)
        loaded = await real.read(self._services.flow, run.definition)
        every = await real.read(self._with_descendants, loaded)
        steps = (vertex.step for one in every for vertex in one.graph.vertices.values())
        collections = {name for step in steps if (name := getattr(step, "collection", None))}
        await real.create_scratch(ref.key, {one.flow.name for one in every}, collections)
        await copy.write(_follow_renames, loaded, run)

    def _with_descendants(self, connection: Connection, loaded: LoadedFlow) -> list[LoadedFlow]:
        """A child that cannot be loaded is left out, and fails its step."""
        deployed, found, seen = deployments.Definitions(connection), [loaded], set[bytes]()
        shared = connections.get_all(connection)
        for parent in found:
            for step in parent.flow_steps.values():
                definition = (parent.flow.flow_files if step.names_file else deployed).get(step.flow)
                if definition and (content := values.dump(definition)) not in seen:
                    seen.add(content)
                    with contextlib.suppress(FlowError):
                        found.append(load_flow(definition, self._services.catalog, shared))
        return found


def _follow_renames(connection: Connection, loaded: LoadedFlow, run: Run) -> None:
    """A real run does this when it is admitted."""
    try:
        renames.carry_state_over(connection, loaded.graph, run.definition)
    except RefusedError as refusal:
        raise StepError(Code.CONFIG_ERROR, str(refusal)) from None


def _run_of(message: object) -> RunRef | None:
    """`find_run` refuses a dry run that this has missed."""
    message = getattr(message, "call", message)
    message = getattr(message, "run", message)
    return message if isinstance(message, RunRef) else None
