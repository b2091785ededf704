"""Temporal's histories of runs, and their replay."""

from __future__ import annotations

import contextlib
import json
from collections.abc import AsyncGenerator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from surefoot.client.context import Service
from surefoot.exceptions import BadInputError, NotFoundError, RefusedError
from surefoot.flow import limits
from surefoot.store import runs
from surefoot.store.runs import Run

if TYPE_CHECKING:
    from surefoot.starter.replay import ReplayReport


class RunHistory(msgspec.Struct, rename="camel"):
    """Temporal's own tools read `events`, and pass over the rest."""

    workflow_id: str
    events: list[dict[str, Any]]
    children: list[dict[str, Any]] = []  # `{workflowId, events}` of each loop, child flow, undo and retry, at any depth
    missing: list[str] = []  # the ids of those that Temporal no longer keeps


class SavedHistories(msgspec.Struct):
    files: list[str] = []
    missing: list[str] = []


class Histories(Service):
    async def get(self, run_id: str) -> RunHistory:
        """The history of a run's workflow so far, with those of the workflows under it."""
        missing: list[str] = []
        async with contextlib.aclosing(self._fetch(run_id, missing)) as histories:
            own = await anext(histories)
            found, events = RunHistory(own["workflowId"], own["events"], missing=missing), 0
            async for history in histories:
                found.children.append(history)
                if (events := events + len(history["events"])) > limits.CHILD_HISTORY_EVENTS:
                    raise RefusedError(
                        f"The workflows under the run have more than {limits.CHILD_HISTORY_EVENTS:,} events. "
                        f"Save them one to a file, with `surefoot runs history {run_id} -o FOLDER`"
                    )
        return found

    async def save(self, run_id: str, folder: str | PathLike[str]) -> SavedHistories:
        """Like `get`, but writes a file for each workflow, so that there may be any number."""
        saved = SavedHistories()
        async for history in self._fetch(run_id, saved.missing):
            execution = history["events"][0]["workflowExecutionStartedEventAttributes"]["originalExecutionRunId"]
            file = Path(folder, f"{quote(history['workflowId'].replace('/', '.'), safe='')[:200]}.{execution}.json")
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(json.dumps(history) + "\n")
            except OSError as error:
                raise BadInputError(f"{file} cannot be written: {error.strerror}") from None
            saved.files.append(str(file))
        return saved

    async def replay(self, path: str | PathLike[str]) -> ReplayReport:
        """Replays a file, or the .json files in a folder. It needs neither `async with` nor a server."""
        from surefoot.starter.data_converters import data_converter
        from surefoot.starter.replay import replay_files

        temporal = self._context.given_temporal
        return await replay_files(Path(path), temporal.data_converter if temporal else data_converter(self._settings))

    async def replay_running(self) -> ReplayReport:
        """Replays Surefoot's open workflows. Before an upgrade, call it without `async with`, which would migrate."""
        from surefoot.starter.replay import replay_open
        from surefoot.starter.temporal_connection import TemporalConnection

        with contextlib.closing(TemporalConnection(self._settings, self._context.given_temporal)) as connection:
            return await replay_open(await connection.client())

    async def _fetch(self, run_id: str, missing: list[str]) -> AsyncGenerator[dict[str, Any]]:
        """Yields the run's own history first, and notes in `missing` the others that are gone."""
        from surefoot.dispatch import executions, histories
        from surefoot.starter.history_files import to_json

        run = await self._database.read(runs.require, run_id)
        temporal, first = await self._context.engine.temporal(), []
        for one in (run, *await self._database.read(runs.follow_ups_of, run_id)):
            if description := await executions.describe(temporal, one):
                first.append(histories.Execution(one.id, description.run_id))
            elif one is run:
                raise _no_history(run)
            elif one.has_begun:
                missing.append(one.id)
        async for execution, history in histories.with_descendants(temporal, first):
            if history:
                yield to_json(history)
            elif execution == first[0]:
                raise _no_history(run)
            else:
                missing.append(execution.workflow_id)


def _no_history(run: Run) -> NotFoundError:
    if not run.has_begun:
        return NotFoundError(f"The run {run.id} has no history, since it has not begun")
    return NotFoundError(
        f"This Temporal server has no history of the run {run.id}. It keeps an ended run's for the namespace's "
        f"retention period, which is one day on the local server. `surefoot runs logs {run.id}` still works"
    )
