"""The Python client."""

from __future__ import annotations

import builtins
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from surefoot.client import bulk_resume, doubts, redeliveries, reports, run_log
from surefoot.client.arguments import read_run_filter
from surefoot.client.audit import Audit
from surefoot.client.authorizations import Authorizations
from surefoot.client.connections import Connections
from surefoot.client.context import Context
from surefoot.client.editor import Editor
from surefoot.client.error_queue import bulk
from surefoot.client.error_queue.service import Errors
from surefoot.client.files import Files
from surefoot.client.flows import Flows, StoredFlow
from surefoot.client.histories import Histories
from surefoot.client.inbox import Inbox
from surefoot.client.jobs import Job, Jobs
from surefoot.client.monitoring import Monitoring
from surefoot.client.overview import Overview
from surefoot.client.records import Records
from surefoot.client.reports import RunReport, RunSummary
from surefoot.client.reviews import Review, Reviews
from surefoot.client.secrets import Secrets
from surefoot.client.sync import Sync
from surefoot.client.users import Users
from surefoot.client.values import Values
from surefoot.client.waits import Waits
from surefoot.exceptions import BadInputError, Problem, RefusedError
from surefoot.flow import values
from surefoot.flow.checks import find_risks
from surefoot.flow.errors import format_count
from surefoot.flow.loading import FlowSource, LoadedFlow
from surefoot.flow.plan import RunStatus
from surefoot.flow.values import Json, load
from surefoot.plugins import PluginSource
from surefoot.settings import Settings
from surefoot.starter import admission, undoing
from surefoot.starter.admission import NewRun
from surefoot.starter.deliveries import Accepted, Deliveries, Delivery, Handshake
from surefoot.starter.settling import Settlement
from surefoot.store import flows, runs, undos, warnings
from surefoot.store.database import Database
from surefoot.store.runs import Run

if TYPE_CHECKING:
    from temporalio.client import Client as TemporalClient

    from surefoot.activities.runtime.services import MakeServices, Services
    from surefoot.worker import Activity, RunningWorker


class Client:
    """Starts and manages runs. Use it with `async with`.

    With a `temporal` client, TEMPORAL_ADDRESS or a Temporal profile, runs go to the workers of that server. Without,
    they use the home's local server, and a worker in this process unless `hosts_runs` is false.
    """

    def __init__(
        self,
        temporal: TemporalClient | None = None,
        *,
        settings: Settings | None = None,
        plugins: Iterable[PluginSource] = (),
        hosts_runs: bool = True,
    ) -> None:
        self.settings = settings or Settings.from_environment()
        self._context = context = Context(temporal, self.settings, plugins, hosts_runs=hosts_runs)
        self.audit = Audit(context)
        self.authorizations = Authorizations(context)
        self.connections = Connections(context)
        self.editor = Editor(context)
        self.errors = Errors(context)
        self.files = Files(context)
        self.flows = Flows(context)
        self.histories = Histories(context)
        self.inbox = Inbox(context)
        self.jobs = Jobs(context)
        self.jobs.handlers[bulk.JOB_KIND] = self.errors.bulk.carry_out
        self.monitoring = Monitoring(context)
        self.overview = Overview(context)
        self.secrets = Secrets(context)
        self.sync = Sync(context)
        self.users = Users(context)
        self.values = Values(context)
        self.waits = Waits(context)
        self.jobs.handlers[bulk_resume.KIND] = bulk_resume.BulkResume(context, self.resume).carry_out

    async def __aenter__(self) -> Self:
        await self._context.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._context.close()

    async def run(
        self,
        flow: FlowSource,
        input: Mapping[str, Any] | None = None,
        *,
        run_id: str | None = None,
        dry_run: bool = False,
    ) -> RunReport:
        """Starts a run and waits for it. If no worker takes it, nothing is left queued."""
        return await self.wait(await self.start(flow, input, run_id=run_id, dry_run=dry_run), withdraw=True)

    async def start(
        self,
        flow: FlowSource,
        input: Mapping[str, Any] | None = None,
        *,
        run_id: str | None = None,
        dry_run: bool = False,
        on_risk: Callable[[Problem], None] | None = None,
    ) -> str:
        """Starts a file, a dict, a model, or a stored flow by name, and returns the run's id.

        An id that exists starts nothing. `on_risk` is told what `check` would warn of. A dry run makes the reads
        and no write, and reports what it would send.
        """
        new_id = admission.new_run_id(run_id)
        if run_id is not None and await self._database.read(admission.is_taken, run_id, is_dry=dry_run):
            return run_id
        flow = await self.find_flow(flow)
        new = await self._prepare(new_id, flow, {} if input is None else input, on_risk, is_dry=dry_run)
        if run := await self._database.write(admission.admit, new):
            await self._context.engine.launch(run)
        return new.id

    async def wait(self, run_id: str, *, withdraw: bool = False, decode: reports.Decode = load) -> RunReport:
        """Waits until the run has ended, in any status, and any undoing too, and returns its report.

        Raises NoWorkerError if no worker begins it. With `withdraw`, a run that this client started is then forgotten.
        `decode` is given the JSON of each step's output, for a caller that does not need a large one in memory.
        """
        await self._follow(await self._find_working(run_id), withdraw=withdraw)
        return await self._database.show(reports.report, run_id, with_outputs=True, decode=decode)

    async def wait_for_delivery(self, run: Run) -> RunReport:
        """Like `wait`, for a run that has just been read."""
        await self._follow(run, withdraw=False)
        return await self._database.show(reports.report, run.id, with_outputs=True)

    async def _follow(self, run: Run, *, withdraw: bool) -> None:
        if run.is_running or self._context.has_engine:
            if not (is_own := self._context.engine.launched.pop(run.id, False)):
                await self._context.engine.join(run)
            await self._context.engine.follow(run, withdraw=withdraw and is_own)

    async def get(
        self, run_id: str, *, outputs: bool = True, masked: bool = True, decode: reports.Decode = load
    ) -> RunReport:
        """The report so far. Without `outputs`, the steps' outputs are left empty, which is quicker.

        Without `masked`, outputs are exact, for a program that passes them on.
        """
        await self._context.end_overdue_runs()
        read = self._database.show if masked else self._database.read
        return await read(reports.report, run_id, with_outputs=outputs, decode=decode)

    async def list(
        self,
        *,
        flow: str | None = None,
        status: RunStatus | str | None = None,
        trigger: str | None = None,
        since: str | None = None,
        until: str | None = None,
        error_code: str | None = None,
        resumable: bool = False,
        limit: int = 100,
        before: str | None = None,
    ) -> builtins.list[RunSummary]:
        """Lists runs, newest first. For the next page, pass the last run's id as `before`.

        `resumable` keeps the failed runs that `resume_all` would take.
        """
        wanted = read_run_filter(
            flow=flow,
            status=status,
            trigger=trigger,
            since=since,
            until=until,
            error_code=error_code,
            resumable=resumable,
        )
        await self._context.end_overdue_runs()
        last = None if before is None else await self._find(before)
        return await self._database.show(reports.summarise_newest, wanted, limit, last)

    async def logs(self, run_id: str) -> builtins.list[dict[str, Any]]:
        return await self._database.show(run_log.entries, run_id)

    async def cancel(self, run_id: str) -> None:
        """Asks the run to stop. Use `wait` to learn when it has."""
        run = await self._find_working(run_id)
        if not run.is_running:
            raise RefusedError(f"The run {run_id} has already ended, as {run.status}")
        await self._context.engine.cancel(run)

    async def approve(self, run_id: str, step: str, *, comment: str = "", by: str | None = None) -> reports.Wait:
        """Approves a step that waits, which is `each[3]/step` in a loop. Only the first decision is taken."""
        return await self.waits.approve(run_id, step, comment=comment, by=by)

    async def reject(self, run_id: str, step: str, *, comment: str = "", by: str | None = None) -> reports.Wait:
        """Like `approve`, but fails the step with REJECTED."""
        return await self.waits.reject(run_id, step, comment=comment, by=by)

    async def resume(
        self, run_id: str, *, resend: bool = False, assume_done: bool = False, settle: Mapping[str, str] | None = None
    ) -> str:
        """Starts a run that reuses what succeeded and was not undone, and returns its id.

        `settle` maps writes of unknown outcome to "done" or "not-applied". The flags settle all the others.
        """
        if resend and assume_done:
            raise BadInputError("Choose either --resend or --assume-done")
        settlement = Settlement.read(settle, assume_done if assume_done or resend else None)
        await self._context.end_overdue_runs()
        previous = await self._database.read(admission.require_resumable, run_id, settlement)
        input = values.load(await self._database.read(runs.get_value, run_id, "input"))
        new = await self._prepare_successor(previous, input)
        successor = await self._database.write(admission.admit_successor, new, run_id, settlement)
        await self._context.engine.launch(successor)
        return new.id

    async def resume_all(
        self,
        run_ids: Iterable[str] | None = None,
        *,
        flow: str | None = None,
        trigger: str | None = None,
        since: str | None = None,
        until: str | None = None,
        error_code: str | None = None,
        by: str | None = None,
    ) -> Job:
        """Starts a job that resumes these runs, or else each failed run that matches and has not been resumed.

        The job needs a worker, and `jobs.wait` waits for it. It refuses a run that has a write of unknown outcome.
        """
        filters = {"flow": flow, "trigger": trigger, "since": since, "until": until, "error_code": error_code}
        if run_ids is not None and any(value is not None for value in filters.values()):
            raise BadInputError("Choose either ids or filters")
        await self._context.end_overdue_runs()
        wanted = read_run_filter(**filters, resumable=True)
        ids = await self._database.read(runs.oldest_ids, wanted) if run_ids is None else [*dict.fromkeys(run_ids)]
        title = f"Resume {format_count(len(ids), 'run')}"
        return await self.jobs.start(
            bulk_resume.KIND, title, ids, by=by, selection=filters if run_ids is None else None
        )

    async def deliver(self, delivery: Delivery) -> Accepted | Handshake:
        """Accepts a webhook's delivery. One that repeats a delivery whose run has timed out resumes that run."""
        accepted = await self.deliveries.accept(delivery)
        if isinstance(accepted, Handshake):
            return accepted
        return replace(accepted, run=await redeliveries.run_to_share(self._database, accepted.run, self.resume))

    async def doubts(self, run_id: str, *, limit: int = doubts.AT_ONCE) -> doubts.Doubts:
        """What `settle` must answer before the run can be resumed or undone."""
        return await self._database.show(doubts.of_run, run_id, limit)

    async def undo(
        self,
        run_id: str,
        *,
        assume_done: bool = False,
        not_applied: bool = False,
        settle: Mapping[str, str] | None = None,
    ) -> None:
        """Starts to undo what is left of a run that failed or was cancelled. Use `wait` to learn how that went.

        `settle` and the flags are as for `resume`. If the run is being undone already, nothing more is started.
        """
        if assume_done and not_applied:
            raise BadInputError("Choose either --assume-done or --not-applied")
        settlement = Settlement.read(settle, assume_done if assume_done or not_applied else None)
        if (await self._find_working(run_id)).is_undoing:
            return
        run = await self._database.read(undoing.require_undoable, run_id)
        then = await self._database.read(flows.get_definition, run.definition)
        loaded = await self._context.load(await self._newest_flow(run), is_new=False, earlier=then.data)
        _require_same_flow(loaded, run)
        engine, own_id = self._context.engine, f"undo-{admission.new_run_id()}"
        await engine.prepare(own_id)
        new = undoing.NewUndo(own_id, loaded, engine.queue_for(own_id))
        if maker := await self._database.write(undoing.admit_undo, new, run_id, settlement):
            await engine.launch(maker)
        else:
            await engine.local_workers.release(own_id)

    @contextlib.asynccontextmanager
    async def worker(self, *, sweep: bool = True) -> AsyncIterator[RunningWorker]:
        """Runs a worker on the shared task queue while the block lasts, and then lets its sends finish."""
        from surefoot.dispatch.schedules import sweeper_scheduled

        engine, settings = self._context.engine, self.settings
        worker = engine.local_workers.worker(settings.task_queue, self._activities)
        async with worker as running, contextlib.AsyncExitStack() as stack:
            if sweep:
                temporal = await engine.temporal()
                await stack.enter_async_context(sweeper_scheduled(temporal, settings.task_queue, settings.sweep_every))
            yield running

    async def sweep_now(self) -> None:
        """Asks the workers to repair what a crash has left behind, without waiting for the next sweep."""
        from surefoot.dispatch.schedules import sweep_now

        await sweep_now(await self._context.engine.temporal(), self.settings.task_queue)

    async def check(
        self, flow: FlowSource, *, strict: bool = False, connections: bool = False, beside: Iterable[FlowSource] = ()
    ) -> Review:
        """What `surefoot check` finds. With `connections`, it tries each connection and secret, and makes no write."""
        return await Reviews(self._context).review(flow, beside, strict=strict, connections=connections)

    async def find_flow(self, flow: FlowSource) -> FlowSource:
        """Treats text that names no file as the name of a stored flow."""
        return await self.flows.find(flow)

    def host_with(self, make_services: MakeServices) -> bool:
        """Sets how this process's workers get their services. Returns whether its runs go to those workers."""
        self._context.engine.local_workers.make_services = make_services
        return self._context.engine.queue_for("") != self.settings.task_queue

    async def check_health(self) -> None:
        """Raises UnavailableError unless the database and Temporal both answer."""
        await self._database.read(runs.get, "")
        await self._context.engine.check_health()

    async def temporal_ui(self) -> str | None:
        """The address at which Temporal's UI lists this namespace's workflows, if it is known."""
        return await self._context.engine.workflows_page()

    async def count_runs(self) -> builtins.list[tuple[str, str, int]]:
        """Counts the stored runs by flow and status."""
        return await self._database.read(runs.count_by_status)

    async def count_warnings(self) -> builtins.list[tuple[str, str, int]]:
        """Counts the stored runs' warnings by flow and code."""
        return await self._database.read(warnings.count_by_code)

    @property
    def records(self) -> Records:
        return Records(self._database, self.settings.retention)

    @property
    def deliveries(self) -> Deliveries:
        return Deliveries(self.settings, self._database, self._context.engine)

    @property
    def _database(self) -> Database:
        return self._context.database

    def _activities(self, services: Services) -> builtins.list[Activity]:
        """Those of a shared worker that do their work through this client."""
        from surefoot.activities.bookkeeping.jobs import job_activity
        from surefoot.client.flow_calls import FlowCalls

        calls = FlowCalls(self._context, services)
        return [job_activity(services, self.jobs.carry_out), calls.admit, calls.report]

    async def _prepare(
        self,
        run_id: str,
        given: FlowSource,
        input: Mapping[str, Any],
        on_risk: Callable[[Problem], None] | None = None,
        *,
        resumes: Json = None,  # the definition of the run that it resumes
        is_dry: bool = False,
    ) -> NewRun:
        loaded = await self._context.load(given, is_new=not (resumes or isinstance(given, StoredFlow)), earlier=resumes)
        if on_risk:
            for risk in find_risks(loaded):
                on_risk(risk)
        data = admission.encode_input(loaded, input)
        loaded.read_vars(os.environ)  # a bad override is refused before there is a run
        engine = self._context.engine
        await engine.prepare(run_id)
        if runs.own_queue(run_id) == (task_queue := engine.queue_for(run_id)) and not is_dry:
            await engine.give_up_abandoned(loaded.flow.name)
        return NewRun(run_id, loaded, data, task_queue, is_stored=isinstance(given, StoredFlow), is_dry=is_dry)

    async def _prepare_successor(self, previous: Run, input: Mapping[str, Any]) -> NewRun:
        then = await self._database.read(flows.get_definition, previous.definition)
        new = await self._prepare(admission.new_run_id(), await self._newest_flow(previous), input, resumes=then.data)
        _require_same_flow(new.loaded, previous)
        return new

    async def _newest_flow(self, previous: Run) -> FlowSource:
        """The deployed version of a run's flow, else its file."""
        state, file = await self._database.read(flows.get, previous.flow), Path(previous.file or "")
        stored = None
        if state and state.version and previous.file is None:  # ignores a draft that someone has run since
            stored = await self.flows.stored(previous.flow)
        elif (state and state.version) or not file.is_file():
            stored = StoredFlow((await self._database.read(flows.get_definition, (state or previous).definition)).data)
        return stored or file

    async def _find_working(self, run_id: str) -> Run:
        """The run, or the follow-up run that is undoing it."""
        run = await self._find(run_id)
        undoing_it = None if run.is_running else await self._database.read(undos.under_way, run)
        return undoing_it or run

    async def _find(self, run_id: str) -> Run:
        await self._context.end_overdue_runs()
        return await self._database.read(runs.require, run_id)


def _require_same_flow(loaded: LoadedFlow, run: Run) -> None:
    if loaded.flow.name != run.flow:
        raise RefusedError(f"{run.file} now holds the flow {loaded.flow.name}, not {run.flow}")
