"""The activities behind `run_flow`: one records the run, and the other gives its report."""

import contextlib
import json
import os
from collections.abc import Container, Iterator

import msgspec
from msgspec import structs
from sqlalchemy import Connection
from temporalio import activity

from surefoot.activities.runtime.services import Services
from surefoot.client import reports
from surefoot.client.context import Context
from surefoot.client.flows import Flows
from surefoot.client.reports import RunReport, RunWarning, StepReport
from surefoot.dispatch import search_attributes, sweeper
from surefoot.exceptions import BadInputError, RefusedError
from surefoot.flow import limits, values
from surefoot.flow.child_flows import unknown_inputs
from surefoot.flow.errors import Code, StepError, suggest
from surefoot.flow.plan import TriggerKind
from surefoot.flow.warnings import WarningCode
from surefoot.protocol import Bookkeeping, CallState, FlowCall, RunRef
from surefoot.starter import admission
from surefoot.starter.admission import NewRun
from surefoot.store import runs
from surefoot.store.runs import Run

_WARNING_BYTES = 200  # an output that is smaller than its warning is always kept


class FlowCalls:
    def __init__(self, context: Context, services: Services) -> None:
        self._context, self._services = context, services

    @activity.defn(name=Bookkeeping.ADMIT_CALL.value)
    async def admit(self, call: FlowCall) -> CallState:
        """A repeat finds the run before anything can refuse, since that run must get to its end."""
        database = self._services.real_database
        with _as_step_error():
            if (run := await database.read(_find, call)) is None:
                run = await database.write(_admit, call, await self._prepare(call))
        ref = RunRef(run.id, run.key, run.trigger, flow=run.flow) if run.key == call.key else None
        attributes = await search_attributes.of_flow(self._services.temporal, run.flow)
        return CallState(ref, has_search_attributes=bool(attributes))

    @activity.defn(name=Bookkeeping.REPORT_CALL.value)
    async def report(self, call: FlowCall) -> CallState:
        database = self._services.real_database
        with _as_step_error():
            if (run := await database.read(_find, call)) is None:
                return CallState()
        ref = RunRef(run.id, run.key, run.trigger, flow=run.flow)
        if run.is_running and not run.is_held:  # its workflow may have been terminated
            await sweeper.check_run(self._services.temporal, database, run)
            run = await database.read(runs.require, run.id)
        if run.is_running:
            return CallState(ref)
        return CallState(ref, await database.show(_report_text, run.id))

    async def _prepare(self, call: FlowCall) -> NewRun:
        loaded = await self._context.load(await Flows(self._context).stored(call.flow), is_new=False)
        given = values.load(call.input)
        if isinstance(given, dict) and (unknown := unknown_inputs(loaded, given)):
            raise BadInputError(f"{call.flow} has no input `{unknown[0]}`. {suggest(unknown[0], loaded.flow.inputs)}")
        data, queue = admission.encode_input(loaded, given), activity.info().task_queue
        loaded.read_vars(os.environ)
        return NewRun(call.run_id, loaded, data, queue, is_stored=True, trigger=TriggerKind.WORKFLOW, key=call.key)


@contextlib.contextmanager
def _as_step_error() -> Iterator[None]:
    try:
        yield
    except (BadInputError, RefusedError) as error:
        raise StepError(Code.CONFIG_ERROR, str(error)) from None


def _find(connection: Connection, call: FlowCall) -> Run | None:
    if not admission.is_taken(connection, call.run_id, is_dry=False):
        return None
    if (run := runs.require(connection, call.run_id)).flow != call.flow:
        raise RefusedError(f"The id {run.id} is that of a run of {run.flow}, not of {call.flow}")
    return run


def _admit(connection: Connection, call: FlowCall, new: NewRun) -> Run:
    if admission.admit(connection, new):
        runs.update(connection, new.id, has_begun=True)  # so that nobody starts a second workflow for it
    run = _find(connection, call)
    assert run
    return run


def _report_text(connection: Connection, run_id: str) -> str:
    return fitted(reports.report(connection, run_id, with_outputs=True, decode=msgspec.Raw), limits.PAYLOAD_BYTES)


def fitted(report: RunReport, limit: int) -> str:
    """The report as JSON that fits a payload. The largest outputs of steps go first, and the run's own last."""
    room = limit - _size(structs.replace(report, output=None, steps=_without_outputs(report, report.steps)))
    sizes: dict[str | None, int] = {step: _size(one.output) for step, one in report.steps.items()}
    left_out = []
    for step, size in [(None, _size(report.output)), *sorted(sizes.items(), key=lambda pair: pair[1])]:
        if size <= max(room, _WARNING_BYTES):
            room -= size
        else:
            left_out.append(step)
    message = f"The output is too large for Temporal's history. Read it with Client.get({report.run_id!r})"
    warnings = [*report.warnings, *(RunWarning(step, WarningCode.OUTPUT_LEFT_OUT, message) for step in left_out)]
    output = None if None in left_out else report.output
    steps = _without_outputs(report, left_out)
    return values.dump_text(
        structs.replace(report, output=output, steps=steps, warnings=warnings, warning_count=len(warnings))
    )


def _without_outputs(report: RunReport, left_out: Container[str | None]) -> dict[str, StepReport]:
    return {step: structs.replace(one, output=None) if step in left_out else one for step, one in report.steps.items()}


def _size(value: object) -> int:
    """As text inside a message, where it is escaped once more."""
    return len(json.dumps(values.dump_text(value)))
