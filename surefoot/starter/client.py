"""The Python client. The command line is a shell over it."""

from __future__ import annotations

import builtins
import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from surefoot.exceptions import BadInputError, Problem, RefusedError
from surefoot.flow import values
from surefoot.flow.loading import FlowSource, LoadedFlow, load_flow
from surefoot.flow.plan import RunStatus
from surefoot.flow.review import find_risks
from surefoot.flow.steps import Catalog
from surefoot.plugins import PluginSource, load_catalog
from surefoot.settings import Settings
from surefoot.starter import admission, reports
from surefoot.starter.admission import Decision, NewRun
from surefoot.starter.reports import RunReport, RunSummary
from surefoot.starter.vault import Secrets, Values
from surefoot.store import flows, runs
from surefoot.store.database import Database
from surefoot.store.runs import Run

if TYPE_CHECKING:
    from temporalio.client import Client as TemporalClient

    from surefoot.starter.engine import Engine
    from surefoot.worker import RunningWorker


class Client:
    """Starts and manages runs. Use it with `async with`.

    With a `temporal` client, TEMPORAL_ADDRESS or a Temporal profile, runs go to the workers of that server. Without,
    they use the home's local server, and a worker in this process.
    """

    def __init__(
        self,
        temporal: TemporalClient | None = None,
        *,
        settings: Settings | None = None,
        plugins: Iterable[PluginSource] = (),
    ) -> None:
        self.settings = settings or Settings.from_environment()
        self._temporal, self._plugins = temporal, [*self.settings.plugins, *plugins]
        self._open: Database | None = None
        self._closing = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        self._open = await Database.open(self.settings)
        self._closing.push_async_callback(self._open.close)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()
        self._open = None
        vars(self).pop("_engine", None)

    async def run(
        self, flow: FlowSource, input: Mapping[str, Any] | None = None, *, run_id: str | None = None
    ) -> RunReport:
        """Starts a run and waits for it. If no worker takes it, nothing is left queued."""
        return await self.wait(await self.start(flow, input, run_id=run_id), withdraw=True)

    async def start(
        self,
        flow: FlowSource,
        input: Mapping[str, Any] | None = None,
        *,
        run_id: str | None = None,
        on_risk: Callable[[Problem], None] | None = None,
    ) -> str:
        """Starts a file, a dict, a model, or a stored flow by name, and returns the run's id.

        An id that exists starts nothing. `on_risk` is told what `check` would warn of.
        """
        new_id = admission.new_run_id(run_id)
        if run_id is not None and await self._database.read(runs.get, run_id) is not None:
            return run_id
        loaded = await self.load(flow)
        if on_risk:
            for risk in find_risks(loaded):
                on_risk(risk)
        new = await self._prepare(new_id, loaded, {} if input is None else input)
        if run := await self._database.write(admission.admit, new):
            await self._engine.launch(run)
        return new.id

    async def wait(self, run_id: str, *, withdraw: bool = False) -> RunReport:
        """The report, once the run has ended, however it ended.

        Raises NoWorkerError if no worker begins it. With `withdraw`, a run that this client started is then forgotten.
        """
        run = await self._find(run_id)
        if run.is_running or "_engine" in vars(self):
            await self._engine.follow(run, withdraw=withdraw)
        return await self._database.read(reports.report, run_id, with_outputs=True)

    async def get(self, run_id: str, *, outputs: bool = True) -> RunReport:
        """The report as it stands. Without `outputs`, the steps' are left empty, which is quicker."""
        await self._end_overdue_runs()
        return await self._database.read(reports.report, run_id, with_outputs=outputs)

    async def list(
        self,
        *,
        flow: str | None = None,
        status: RunStatus | str | None = None,
        limit: int = 100,
        before: str | None = None,
    ) -> builtins.list[RunSummary]:
        """Newest first. For the next page, pass the last run's id as `before`."""
        if status is not None and status not in tuple(RunStatus):
            raise BadInputError(f"`{status}` is not a run's status. Choose from {', '.join(RunStatus)}")
        await self._end_overdue_runs()
        last = None if before is None else await self._find(before)
        return await self._database.read(
            lambda connection: [
                reports.summarise(connection, run) for run in runs.newest(connection, flow, status, limit, last)
            ]
        )

    async def logs(self, run_id: str) -> builtins.list[dict[str, Any]]:
        return await self._database.read(reports.log_entries, run_id)

    async def cancel(self, run_id: str) -> None:
        """Asks the run to stop. `wait` says when it has."""
        run = await self._find(run_id)
        if not run.is_running:
            raise RefusedError(f"The run {run_id} has already ended, as {run.status}")
        await self._engine.cancel(run)

    async def resume(self, run_id: str, *, resend: bool = False, assume_done: bool = False) -> str:
        """Starts a run that reuses what succeeded, and returns its id. The flags settle unknown outcomes."""
        if resend and assume_done:
            raise BadInputError("Choose either --resend or --assume-done")
        decision: Decision | None = "resend" if resend else "assume_done" if assume_done else None
        await self._end_overdue_runs()
        previous = await self._database.read(admission.require_resumable, run_id, decision)
        input = values.load(await self._database.read(runs.get_value, run_id, "input"))
        new = await self._prepare(admission.new_run_id(), await self._newest_definition(previous), input)
        await self._engine.launch(await self._database.write(admission.admit_successor, new, run_id, decision))
        return new.id

    def worker(self) -> contextlib.AbstractAsyncContextManager[RunningWorker]:
        """Works on the shared task queue for as long as the block lasts, and then lets sends finish."""
        return self._engine.hosts.worker(self.settings.task_queue)

    async def load(self, flow: FlowSource) -> LoadedFlow:
        """Checks a flow against this client's plugins. Raises FlowError."""
        if isinstance(flow, str) and not os.path.isfile(flow) and flow.isprintable():  # noqa: PTH113
            flow = await self._database.read(flows.newest_definition, flow) or flow
        return load_flow(flow, self._catalog)

    @property
    def secrets(self) -> Secrets:
        return Secrets(self.settings, self._database)

    @property
    def values(self) -> Values:
        return Values(self._database)

    @property
    def _database(self) -> Database:
        if self._open is None:
            raise RuntimeError("Use the client as `async with surefoot.Client() as client`")
        return self._open

    @cached_property
    def _catalog(self) -> Catalog:
        return load_catalog(self._plugins)

    @cached_property
    def _engine(self) -> Engine:
        from surefoot.starter.engine import Engine

        engine = Engine(self.settings, self._database, self._catalog, self._temporal)
        self._closing.push_async_callback(engine.close)
        return engine

    async def _prepare(self, run_id: str, loaded: LoadedFlow, input: Mapping[str, Any]) -> NewRun:
        data = admission.encode_input(loaded, input)
        await self._engine.prepare(run_id)
        return NewRun(run_id, loaded, data, self._engine.queue_for(run_id))

    async def _newest_definition(self, run: Run) -> LoadedFlow:
        if run.file is None or not Path(run.file).is_file():
            return await self.load(await self._database.read(flows.newest_definition, run.flow))
        loaded = await self.load(Path(run.file))
        if loaded.flow.name != run.flow:
            raise RefusedError(f"{run.file} now holds the flow {loaded.flow.name}, not {run.flow}")
        return loaded

    async def _find(self, run_id: str) -> Run:
        await self._end_overdue_runs()
        return await self._database.read(runs.require, run_id)

    async def _end_overdue_runs(self) -> None:
        if await self._database.read(admission.overdue_runs):
            await self._database.write(admission.end_overdue_runs)
