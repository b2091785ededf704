"""One attempt of a `list_files` or a `move`."""

import posixpath
import time
from dataclasses import replace

from surefoot.activities.connectors.files.remote import Folder, RemoteFile, checked_path
from surefoot.activities.net.file_servers.moves import Move
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation, Preview
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.fields import is_one_expression
from surefoot.flow.folders import Entry
from surefoot.flow.steps.connection import Connection
from surefoot.flow.steps.files import ListFilesStep, MoveStep
from surefoot.flow.times import format_time
from surefoot.flow.values import Json
from surefoot.store.ledger import LedgerEntry


class ListOperation(Operation):
    def __init__(self, context: StepContext[ListFilesStep]) -> None:
        super().__init__(context)
        step = context.step
        self.timeout = step.timeout
        self._folder = Folder(context, step.connection, step.path, is_all_pattern=is_one_expression(step.path))

    def limiter(self, default: Connection | None = None) -> Limiter | None:
        return self._folder.limiter()

    def describe(self) -> str:
        return f"LIST {self._folder}"

    async def send(self, deadline: float) -> Json:
        return {"files": [self._describe(entry) for entry in await self._folder.files(deadline)]}

    def _describe(self, entry: Entry) -> Json:
        modified = None if entry.modified is None else format_time(entry.modified)
        return {"path": self._folder.pattern.folder + entry.name, "size": entry.size, "modifiedAt": modified}


class MoveOperation(Operation):
    """The source's size and time go into the ledger before it is moved. They tell afterwards whether it was."""

    looks_up = True

    def __init__(self, context: StepContext[MoveStep]) -> None:
        super().__init__(context)
        step = context.step
        self.timeout, self.note = step.timeout, {"signature": None}
        self._servers = context.services.file_servers
        self._file = RemoteFile(context, step.connection, step.path)
        to = checked_path(context, step.to, may_be_folder=True)
        self._to = to + posixpath.basename(self._file.path) if to.endswith("/") else to
        self._output = {"path": self._to}

    def limiter(self, default: Connection | None = None) -> Limiter | None:
        return self._file.limiter()

    def describe(self) -> str:
        return f"MOVE {self._file} to {self._to}"

    def preview(self) -> Preview:
        return Preview("MOVE", str(self._file), {"to": self._to})

    async def send(self, deadline: float) -> Json:
        try:
            await self._servers.move(self._file.server, Move(self._file.path, [self._to], self._approve), deadline)
        except StepError as error:
            if not error.maybe_applied:
                raise
            if not await self._was_moved(self.note["signature"]):
                raise replace(error, recourse=Recourse.NOT_APPLIED, maybe_applied=False) from None
        return self._output

    async def look_up(self, earlier: LedgerEntry) -> Json | None:
        async with self.slot():
            noted = earlier.note["signature"]
            return {"path": noted["to"]} if await self._was_moved(noted) else None

    async def _approve(self, source: Entry | None) -> bool:
        if source is None:
            raise StepError(Code.CONFIG_ERROR, f"There is no file {self._file.path} on {self._file.server}")
        # The paths are kept too, since one with the time in it differs in a later attempt.
        self.note = {"signature": {"path": self._file.path, "to": self._to, "size": source.size, "stamp": source.stamp}}
        await self.remember(self.note)
        return True

    async def _was_moved(self, noted: Json) -> bool:
        if noted is None:
            return False
        path, to, size, stamp = (noted[key] for key in ("path", "to", "size", "stamp"))
        try:
            return await self._servers.was_moved(self._file.server, path, to, size, stamp, time.time() + self.timeout)
        except StepError as error:
            if error.maybe_applied:
                raise
            message = f"The move to {to} was not confirmed, and could not be checked: {error.message}"
            raise StepError(error.code, message, maybe_applied=True) from None
