"""The files that runs have fetched or received."""

import asyncio
import builtins
import os
import re
import uuid
from collections.abc import AsyncIterator, Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct
from sqlalchemy import Connection

from surefoot.client.context import Service
from surefoot.exceptions import BadInputError, NotFoundError
from surefoot.flow import values
from surefoot.flow.errors import join_words, suggest
from surefoot.flow.files import File, file_shapes
from surefoot.flow.values import Json
from surefoot.store import files, flows, runs, sealing, steps
from surefoot.store.places import Place, place_of
from surefoot.store.runs import Run

_MAX_LISTED = 100
_MAX_NAMED = 10
_IN_ITERATION = re.compile(r"([\w-]+\[[0-9]{1,9}]/)+[\w-]+")


class RunFile(Struct, frozen=True, rename="camel"):
    at: str
    """Where it is in the step's output or the trigger's data, such as `body`."""
    file: str
    name: str
    content_type: str
    size: int
    sha256: str
    holds_secret: bool


class Files(Service):
    """`step` is a step's id, an iteration's step such as `each[3]/label`, or `trigger` for a webhook's files."""

    async def list(self, run_id: str, step: str) -> builtins.list[RunFile]:
        """The first hundred files in the step's output."""
        return await self._database.read(_find, run_id, step, None)

    async def of_run(self, run_id: str) -> dict[str, builtins.list[RunFile]]:
        """The files of the trigger and of each step. In a loop, those of the iteration that the report shows."""
        return await self._database.read(_of_run, run_id)

    async def get(self, run_id: str, step: str, *, at: str | None = None) -> RunFile:
        """The step's only file, or the one that is `at` this path of its output."""
        found = await self._database.read(_find, run_id, step, at)
        if not found:
            where = "" if at is None else f" at `{at}`"
            raise NotFoundError(f"{step} has no file{where} in the run {run_id}. `parse: file` keeps text as one")
        if len({one.file for one in found}) > 1:
            paths = join_words([one.at for one in found[:_MAX_NAMED]], "or")
            raise BadInputError(f"{step} has several files. Say with `at` which one, such as {paths}")
        return found[0]

    def read(self, file: RunFile) -> AsyncIterator[bytes]:
        """Yields the exact content, in blocks."""
        return files.read(self._database, File(file.file, file.name, file.content_type, file.size, file.sha256))

    async def save(self, file: RunFile, path: str | os.PathLike[str]) -> Path:
        """Writes the file whole or not at all, and returns its path. In a folder it gets its own name."""
        target = Path(path)
        try:
            if await asyncio.to_thread(target.is_dir) and (target := target / file.name).exists():
                raise BadInputError(f"{target} exists already. To replace it, name the file and not its folder")
            # A device or a pipe must be written to, and not replaced.
            is_special = target.exists() and not target.is_file()
            draft = target if is_special else target.with_name(f".surefoot-{uuid.uuid4().hex}.part")
            try:
                with draft.open("wb") as opened:
                    async for block in self.read(file):
                        await asyncio.to_thread(opened.write, block)
                if not is_special:
                    draft.replace(target)
            finally:
                if not is_special:
                    draft.unlink(missing_ok=True)
        except OSError as error:
            raise BadInputError(f"{target} cannot be written: {error.strerror}") from None
        return target


def _find(connection: Connection, run_id: str, step: str, at: str | None) -> list[RunFile]:
    run = runs.require(connection, run_id)
    return list(
        islice(_files_in(connection, _lineage_of(connection, run), _data_of(connection, run, step), at), _MAX_LISTED)
    )


def _of_run(connection: Connection, run_id: str) -> dict[str, list[RunFile]]:
    run = runs.require(connection, run_id)
    if not files.has_any(connection, _lineage_of(connection, run)):  # so that no output is read in vain
        return {}
    definition = flows.get_definition(connection, run.definition)
    begun = steps.shown(connection, run_id, definition.loops)
    found = {
        step: _find(connection, run_id, step, None)
        for step in ("trigger", *definition.steps)
        if step in begun or step == "trigger"
    }
    return {step: own for step, own in found.items() if own}


def _lineage_of(connection: Connection, run: Run) -> str:
    while run.parent:
        run = runs.require(connection, run.parent)
    return run.file_lineage


def _files_in(connection: Connection, lineage: str, data: Json, at: str | None) -> Iterator[RunFile]:
    for path, shape in file_shapes(data):
        if at in (None, where := values.format_path(path)) and (file := files.find(connection, lineage, shape)):
            where, name, content_type = sealing.as_shown([where, file.name, file.content_type])
            yield RunFile(where, file.id, name, content_type, file.size, file.sha256, file.holds_secret)


def _data_of(connection: Connection, run: Run, step: str) -> Json:
    definition = flows.get_definition(connection, run.definition)
    if step == "trigger" and step not in definition.steps:
        return values.load(runs.get_value(connection, run.id, "trigger"))
    is_in_iteration = _IN_ITERATION.fullmatch(step)
    if not is_in_iteration and step not in definition.steps:
        raise NotFoundError(f"The run {run.id} has no step {step}. {suggest(step, [*definition.steps, 'trigger'])}")
    for part in (run, *runs.sections_of(connection, run.id)):
        if is_in_iteration:
            row = steps.get(connection, Place.named(part.id, step))
        else:
            row = steps.shown(connection, part.id, definition.loops).get(step)
        if row:
            return values.load(steps.output_of(connection, place_of(row)))
    raise NotFoundError(f"{step} has not run in the run {run.id}")
