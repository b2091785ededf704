"""Replays histories against the installed workflow code. Nothing is sent, and the database is not opened."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

import msgspec
from temporalio.client import Client, WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.worker import Replayer

from surefoot.dispatch.histories import of_open_workflows
from surefoot.protocol import WORKFLOW_PREFIX
from surefoot.starter import history_files
from surefoot.worker import BUILD_ID, WORKFLOW_RUNNER
from surefoot.workflows import WORKFLOWS
from surefoot.workflows.decoding import with_fast_decoding

_CODEC_HINT = "If a codec wrote it, set SUREFOOT_DATA_CONVERTER to your data converter, as module:name"


class Mismatch(msgspec.Struct, rename="camel"):
    run_id: str | None  # None for a workflow that is part of no run, such as a flow's retry scheduler
    workflow_id: str
    workflow_type: str
    cause: str
    file: str | None


class Unusable(msgspec.Struct):
    file: str
    cause: str


class ReplayReport(msgspec.Struct, rename="camel"):
    replayed: int = 0
    mismatches: list[Mismatch] = []
    unusable: list[Unusable] = []  # files that are not histories of Surefoot's workflows
    ignored: list[str] = []  # files whose names do not end in .json

    @property
    def passed(self) -> bool:
        return not (self.mismatches or self.unusable)


async def replay_files(path: Path, converter: DataConverter) -> ReplayReport:
    files, others = history_files.find(path)
    replay = _Replay(converter)
    replay.report.ignored = [str(one) for one in others]
    return await replay.run(replay.read(files))


async def replay_open(temporal: Client) -> ReplayReport:
    return await _Replay(temporal.data_converter).run(of_open_workflows(temporal))


class _Replay:
    def __init__(self, converter: DataConverter) -> None:
        self.report = ReplayReport()
        self._converter = with_fast_decoding(converter)
        self._file: str | None = None  # of the history that is being replayed

    async def read(self, files: Iterable[Path]) -> AsyncIterator[WorkflowHistory]:
        for file in files:
            self._file = str(file)
            try:
                histories = await asyncio.to_thread(history_files.read, file)
            except ValueError as error:
                self.report.unusable.append(Unusable(self._file, f"It is not a Temporal history: {error}"))
                continue
            for history in histories:
                if (kind := _type_of(history)).startswith(WORKFLOW_PREFIX):
                    yield history
                else:
                    self.report.unusable.append(Unusable(self._file, f"The workflow `{kind}` is not Surefoot's"))

    async def run(self, histories: AsyncIterator[WorkflowHistory]) -> ReplayReport:
        replayer = Replayer(
            build_id=BUILD_ID,
            workflows=WORKFLOWS,
            workflow_runner=WORKFLOW_RUNNER,
            data_converter=self._converter,
            runtime=Runtime(telemetry=TelemetryConfig(logging=None)),  # it would log each mismatch again
        )
        async with replayer.workflow_replay_iterator(self._with_a_task(histories)) as results:
            async for result in results:
                self.report.replayed += 1
                if failure := result.replay_failure:
                    self.report.mismatches.append(self._mismatch(result.history, failure))
        return self.report

    async def _with_a_task(self, histories: AsyncIterator[WorkflowHistory]) -> AsyncIterator[WorkflowHistory]:
        """A child that has only just started has nothing to replay, and the SDK would wait for ever."""
        async for history in histories:
            if any(event.HasField("workflow_task_scheduled_event_attributes") for event in history.events):
                yield history
            else:
                self.report.replayed += 1

    def _mismatch(self, history: WorkflowHistory, failure: Exception) -> Mismatch:
        owner = history.workflow_id.partition("/")[0]
        run_id = None if history.workflow_id.startswith("surefoot/") else owner
        return Mismatch(run_id, history.workflow_id, _type_of(history), _cause_of(failure), self._file)


def _type_of(history: WorkflowHistory) -> str:
    return history.events[0].workflow_execution_started_event_attributes.workflow_type.name


def _cause_of(failure: Exception) -> str:
    """The SDK's text is a dump of Rust values, in which the messages are all that a person can use."""
    messages = re.findall(r'\bmessage: "((?:[^"\\]|\\.)+)"', str(failure))
    cause = re.sub(r"\\([\"'\\])", r"\1", ": ".join(messages)) or str(failure)
    return f"{cause}. {_CODEC_HINT}" if "Unknown payload encoding" in cause else cause
