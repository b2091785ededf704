"""Runs one case of a drill. Each gets its own database and worker, so that cases cannot affect each other."""

import asyncio
import contextlib
import functools
import shutil
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection
from temporalio.client import Client as TemporalClient

from surefoot.client.records import Records
from surefoot.dispatch import executions
from surefoot.dispatch.rpc import MissingError, plain_rpc_errors
from surefoot.drill.analysis import RunAnalysis
from surefoot.drill.answers import Answers
from surefoot.drill.clock import REAL_LIMIT_SECONDS, DrillClock
from surefoot.drill.deployed_flows import deploy_children
from surefoot.drill.fake_secrets import fake_secrets
from surefoot.drill.fake_services import DrillServices, Fakes
from surefoot.drill.fixtures import Fixtures
from surefoot.drill.redaction import keys_in_clear
from surefoot.drill.responder import Responder
from surefoot.drill.scenarios import Case
from surefoot.drill.targets import imports_with_cursor
from surefoot.drill.whole_flow import owner_of, whole_report
from surefoot.exceptions import BadInputError, UnavailableError
from surefoot.flow import values
from surefoot.flow.child_flows import descendants
from surefoot.flow.errors import WHOLE_RUN, Code, Failure
from surefoot.flow.events import example_trigger
from surefoot.flow.loading import LoadedFlow, with_connections
from surefoot.flow.masking import Mask
from surefoot.flow.plan import RunStatus, TriggerKind
from surefoot.flow.steps import Catalog
from surefoot.flow.streak import pause_reason
from surefoot.flow.times import format_duration, format_time
from surefoot.flow.values import Json
from surefoot.formats.kinds import type_by_name
from surefoot.settings import Settings
from surefoot.starter import admission
from surefoot.store import cursors, endings, errors, files, flows, follow_ups, runs
from surefoot.store.database import Database
from surefoot.store.runs import Run
from surefoot.worker import run_worker
from surefoot.workflows.endings import HALT_SIGNAL, Cause, Ending

# A run is stalled after this long without activity: the first if no work is pending, the second in any case.
_QUIET_SECONDS, _LONG_QUIET_SECONDS = 1, 5


@dataclass(frozen=True)
class CaseRunner:
    loaded: LoadedFlow
    fixtures: Fixtures
    catalog: Catalog
    scratch: Settings  # its home holds an empty database, which each case copies
    temporal: TemporalClient

    async def run(self, case: Case) -> RunAnalysis:
        async with contextlib.AsyncExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.scratch.home)))
            shutil.copy(self.scratch.home / "surefoot.db", home)
            settings = self.scratch.model_copy(update={"home": home})
            database = await Database.open(settings)
            stack.push_async_callback(database.close)
            return await _CaseRun(self, case, settings, database).run()


class _CaseRun:
    def __init__(self, runner: CaseRunner, case: Case, settings: Settings, database: Database) -> None:
        self._runner, self._case, self._settings, self._database = runner, case, settings, database
        self._loaded, self._fixtures = runner.loaded, runner.fixtures
        self._clock = DrillClock(runner.loaded)
        self._responder = Responder([case.calls, runner.fixtures.calls], case.replies, self._clock)
        answers = Answers(runner.fixtures.answers | case.answers, self._responder.missing)
        self._fakes = Fakes(
            runner.loaded, fake_secrets(runner.loaded) | runner.fixtures.secrets, self._responder, answers
        )

    async def run(self) -> RunAnalysis:
        runner, database, flow = self._runner, self._database, self._loaded.flow
        await self._load_collections()
        key = uuid.uuid4().hex
        run = await database.write(self._admit, key, await self._trigger_files(key))
        services = functools.partial(DrillServices, fakes=self._fakes)
        async with run_worker(runner.temporal, run.task_queue, self._settings, database, runner.catalog, services):
            run = await self._run_to_end(run)
            if self._case.pauses and flow.on_pause and run.status == RunStatus.FAILED:
                await self._run_to_end(await database.write(self._pause, run))
        report = await database.show(whole_report, self._loaded, run.id)
        queued = await database.read(errors.count_by, errors.Filter(), "step", "outcome")
        queue = {(row.step, row.outcome): row.number for row in queued}
        missing = Mask.of(keys_in_clear(self._loaded)).apply(list(self._responder.missing))
        return RunAnalysis(self._loaded, report, self._responder.log, queue, self._clock.seconds, missing)

    async def _load_collections(self) -> None:
        records = Records(self._database, self._settings.retention)
        for name, given in (self._fixtures.collections | self._case.collections).items():
            try:
                for source in filter(None, (given.file, given.records)):
                    await records.load(name, source, key=given.key)  # type: ignore[arg-type]
            except BadInputError as error:
                raise BadInputError(f"collections.{name}: {error}") from None

    async def _trigger_files(self, lineage: str) -> dict[str, Json]:
        stored = {}
        for field, path in (self._fixtures.trigger.files | self._case.trigger.files).items():
            content = await asyncio.to_thread(Path(path).read_bytes)
            file = await files.save(self._database, content, path, type_by_name(path), lineage=lineage)
            stored[field] = file.to_json()
        return stored

    def _admit(self, connection: Connection, key: str, trigger_files: dict[str, Json]) -> Run:
        loaded, flow, now = self._loaded, self._loaded.flow, time.time()
        definition = with_connections(loaded.document.data, loaded.shared_connections)
        state = flows.save_newest(connection, flow.name, definition)
        deploy_children(connection, loaded, f"drill-{key}")
        for name, value in (self._fixtures.values | self._case.values).items():
            for one in (loaded, *descendants(loaded)):
                flows.set_value(connection, one.flow.name, name, value)
        self._store_cursors(connection)
        kind, trigger = trigger_of(loaded)
        run_id = f"drill-{key}"
        run = Run(run_id, key, key, flow.name, state.definition, kind, run_id, now, now + REAL_LIMIT_SECONDS)
        given = admission.encode_input(loaded, self._fixtures.input | self._case.input)
        trigger |= self._fixtures.trigger.stated | self._case.trigger.stated
        if trigger_files and isinstance(body := trigger.get("body") or {}, dict):
            trigger["body"] = body | trigger_files
        runs.create(connection, run, {"input": given, "trigger": values.dump(trigger)})
        return run

    def _store_cursors(self, connection: Connection) -> None:
        for name, given in (self._fixtures.cursors | self._case.cursors).items():
            step = imports_with_cursor(self._loaded)[name]
            assert step.cursor
            owner, step_id = owner_of(self._loaded, name)
            for per, value in (given if isinstance(given, dict) else {"": given}).items():
                if value is not None:
                    cursor = cursors.Cursor(per, step.collection, step.cursor.field, value, time.time())
                    cursors.save(connection, cursors.CursorId(owner.flow.name, step_id, per), cursor)

    def _pause(self, connection: Connection, run: Run) -> Run:
        failures = self._loaded.flow.pause_after
        follow_up = follow_ups.new_run(run, f"{run.id}~on_pause", "on_pause")
        runs.create(connection, follow_up, {"reason": values.dump(pause_reason(failures, failures))})
        return follow_up

    async def _run_to_end(self, run: Run) -> Run:
        await executions.start(self._runner.temporal, run)
        watchdog = asyncio.create_task(self._enforce_timeout(run))
        try:
            error = await executions.wait_for_close(self._runner.temporal, run, 2 * REAL_LIMIT_SECONDS)
        finally:
            watchdog.cancel()
        if error is None:
            raise UnavailableError("The drill's run did not end")
        await self._database.write(endings.end_lost, run, error)
        return await self._database.read(runs.require, run.id)

    async def _enforce_timeout(self, run: Run) -> None:
        clock = self._clock
        while True:
            await asyncio.sleep(0.1)
            if (stuck := clock.overdue) and await self._is_stalled(run):
                clock.overdue, clock.last_activity_at = None, time.monotonic()
                vertex = self._loaded.graph.vertices[stuck.step]
                message = f"The run reached its limit of {format_duration(self._loaded.flow.timeout)}"
                # The workflow uses the step to tell whether the timeout hit `on_failure`.
                error = Failure(
                    Code.RUN_TIMEOUT, message, step=vertex.id if vertex.in_on_failure or vertex.undoes else WHOLE_RUN
                )
                with contextlib.suppress(MissingError), plain_rpc_errors():
                    handle = self._runner.temporal.get_workflow_handle(run.id)
                    await handle.signal(HALT_SIGNAL, Ending(Cause.TIMEOUT, error.to_payload()))

    async def _is_stalled(self, run: Run) -> bool:
        clock, seen_at = self._clock, self._clock.last_activity_at
        if (quiet := time.monotonic() - seen_at) > _LONG_QUIET_SECONDS:
            return True
        if quiet < _QUIET_SECONDS or clock.is_busy:
            return False
        state = await executions.describe(self._runner.temporal, run)
        has_work = state and (
            state.raw_description.HasField("pending_workflow_task") or executions.seconds_unattended(state) > 0
        )
        return not has_work and seen_at == clock.last_activity_at


def trigger_of(loaded: LoadedFlow) -> tuple[TriggerKind, dict[str, Json]]:
    """Returns how the flow starts once it is deployed, and a minimal `trigger` value for that kind of start."""
    if loaded.flow.trigger is None:
        return TriggerKind.MANUAL, {}
    if events := loaded.flow.trigger.events:
        return TriggerKind.EVENT, example_trigger(events[0], (loaded.flow.trigger.flows or ["example"])[0])
    if loaded.flow.trigger.is_schedule:
        return TriggerKind.SCHEDULE, {"firedAt": format_time(time.time())}
    return TriggerKind.WEBHOOK, {"body": {}, "headers": {}, "query": {}}
