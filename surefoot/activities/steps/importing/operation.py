"""Imports a list, or one file."""

import asyncio
import contextlib
import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Connection

from surefoot.activities.connectors.files.remote import RemoteFile
from surefoot.activities.connectors.files.steps import format_errors_of
from surefoot.activities.net.http.escaping import media_type_of
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.failures import stop_error
from surefoot.activities.runtime.operation import Operation
from surefoot.activities.steps.importing.intake import Intake, import_id
from surefoot.flow import limits
from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import field_text
from surefoot.flow.plan import StepStatus
from surefoot.flow.steps import ImportStep
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.flow.values import Json, as_text, digest, dump
from surefoot.formats import Format, FormatError, format_of, read_records
from surefoot.formats.kinds import MEDIA_TYPES
from surefoot.protocol import StepResult, StopReason
from surefoot.store import records, runs, steps
from surefoot.store.importing import Import, map_fields

_FORMATS_BY_TYPE = {media_type: kind for kind, media_type in MEDIA_TYPES.items()}
_TABLES = (Format.CSV, Format.TSV, Format.XLSX)


def read_file(step: ImportStep, file: BinaryIO, kind: Format, names: set[str]) -> Iterator[tuple[str, Json]]:
    file.seek(0)
    key = step.field_map.get(step.key, step.key) if kind in _TABLES or not step.field_map else None
    options = step.read_options(step.field_map)
    return read_records(file, kind, key, names, required=step.field_map.values(), options=options)


class ImportOperation(Operation):
    """A repeat cannot undo a later change: the import commits with the step's end, or by a mark that it finds."""

    def __init__(self, context: StepContext[ImportStep]) -> None:
        super().__init__(context)
        self._step = step = context.step
        self.timeout = context.run.seconds_left
        self._intake = Intake(context) if step.cursor or step.deletes else None
        self._name = None if step.file is None else field_text(step.file, context.evaluate(step.file))
        self._items = [] if step.items is None else context.evaluate_list("items", step.items)
        self._content = context.evaluate(step.content)
        self._stored = context.files.find(self._content)
        if self._stored:
            self._name, self._content = self._stored.name, None
        context.files.refuse_keeping([self._items, self._content], "a record")
        self._remote = RemoteFile(context, step.connection, step.file) if step.connection and step.file else None
        self._row = steps.get(context.connection, context.place)
        # A resumed run reads the source again if it has to learn the keys or the cursor from it.
        work = digest(
            import_id(context) if self._intake else context.key,
            step.collection,
            dump([self._name, self._content, self._items]),
        )
        self._import = Import(context.database, step.collection, step.key, work, context.mask.secrets)
        self._import.on_commit = self._on_commit
        if self._intake:
            self._import.is_always_staged = True
            self._import.on_keys, self._import.before_commit = self._intake.note_keys, self._intake.require_plausible
        self._is_committed = self._import.find_committed(context.connection)

    def slot(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Only the download takes one."""
        return contextlib.nullcontext()

    def limiter(self, default: ConnectionSettings | None = None) -> Limiter | None:
        return self._remote.limiter() if self._remote else None

    def describe(self) -> str | None:
        return f"DOWNLOAD {self._remote}" if self._remote else None

    async def send(self, deadline: float) -> None:
        await (self._import.merge() if self._is_committed else self._load(deadline))
        if self._intake:
            await self._intake.complete()

    async def _load(self, deadline: float) -> None:
        step, file = self._step, await self._fetch(deadline)
        reads_names = step.items is None and not step.field_map
        names = await self._context.database.read(records.field_names, step.collection) if reads_names else set()
        source = self._name or ("content" if step.content else "items")
        with format_errors_of(source, "Nothing was imported. Fix the data."):
            rows = self._rows(file, names)
            rows = self._intake.watch(rows) if self._intake else rows
            await self._import.load(map_fields(rows, step.field_map, step.key) if step.field_map else rows)

    def _on_commit(self, connection: Connection) -> Json:
        """What is stored here is stored if and only if the import is. The result is kept as the import's `note`."""
        runs.lock(connection, self._context.run.id)
        row, own = steps.get(connection, self._context.place), self._row
        if not (row and own and (row.status, row.attempts) == (StepStatus.RUNNING, own.attempts)):
            raise stop_error(StopReason.INTERRUPTED, "The step has ended, or another attempt has taken it over")
        if self._intake:
            self._intake.note_committed(connection)
        return None

    async def _fetch(self, deadline: float) -> BinaryIO | None:
        if self._name is None:
            return None
        if self._stored:
            copy = self.closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            await self._context.files.copy(self._stored, copy)
            return copy
        if self._remote:
            async with super().slot():
                return await self._remote.fetch(self.closing, limits.TRANSFER_BYTES, deadline)
        return self.closing.enter_context(await asyncio.to_thread(self._open, self._name))

    def _open(self, name: str) -> BinaryIO:
        folder = self._context.services.settings.files_dir.resolve()
        try:
            if not (file := Path(folder, name).resolve()).is_relative_to(folder) or not file.is_file():
                hint = "Put the file under the worker's SUREFOOT_FILES_DIR, which is its folder unless set."
                raise StepError(Code.CONFIG_ERROR, f"There is no file {name} among the worker's files", hint)
            return file.open("rb")
        except (OSError, ValueError) as error:
            raise StepError(Code.CONFIG_ERROR, f"{name} cannot be read: {getattr(error, 'strerror', error)}") from None

    def save(self, connection: Connection, output: None, in_attempt: int) -> tuple[StepResult, bytes]:
        tracked = self._intake.end(connection) if self._intake else {}
        return super().save(connection, tracked | self._import.finish(connection), in_attempt)

    def _rows(self, file: BinaryIO | None, names: set[str]) -> Iterator[tuple[str, Json]]:
        step = self._step
        if self._content is not None:
            step = step.model_copy(update={"encoding": None})  # the text has been decoded already
            file = io.BytesIO(as_text(self._content).encode())
            kind = Format(step.format or Format.CSV) if isinstance(self._content, str) else Format.JSON
        elif file is None:
            return ((f"item {number}", item) for number, item in enumerate(self._items, 1))
        else:
            kind = Format(step.format) if step.format else self._format_by_name()
        return read_file(step, file, kind, names)

    def _format_by_name(self) -> Format:
        """A reply's name, such as `export.php`, often tells nothing, and then its type may."""
        try:
            return format_of(self._name or "")
        except FormatError:
            if kind := self._stored and _FORMATS_BY_TYPE.get(media_type_of(self._stored.content_type)):
                return kind
            raise
