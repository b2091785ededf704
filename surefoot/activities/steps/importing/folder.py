"""Imports the files that a pattern matches: each once, in the order of their names, and then moves them away."""

import asyncio
import contextlib
import hashlib
import posixpath
import tempfile
from collections.abc import Sequence
from typing import BinaryIO

from sqlalchemy import Connection

from surefoot.activities.connectors.files.remote import Folder, checked_path
from surefoot.activities.connectors.files.steps import format_errors_of
from surefoot.activities.net.file_servers.moves import Move
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.runtime import withholding
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation, Preview
from surefoot.activities.steps.importing.folder_lease import FolderLease
from surefoot.activities.steps.importing.operation import ImportOperation, read_file
from surefoot.flow import limits
from surefoot.flow.errors import Code, StepError
from surefoot.flow.folders import Entry, archive_names, is_same_folder, unchanged_start
from surefoot.flow.steps import ImportStep
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.flow.values import Json, digest
from surefoot.formats import Format, format_of
from surefoot.protocol import StepResult
from surefoot.store import imported_files, records, sealing
from surefoot.store.imported_files import FolderId, ImportedFile
from surefoot.store.importing import Import, map_fields


class FolderImport(Operation):
    """A file is noted in the transaction that commits its records. Whoever finds it noted only has it left to move."""

    def __init__(self, context: StepContext[ImportStep]) -> None:
        super().__init__(context)
        self._step = step = context.step
        assert step.file
        self.timeout = context.run.seconds_left
        self._database, self._servers = context.database, context.services.file_servers
        self._folder = Folder(context, step.connection, step.file)
        self._pattern, self._server = self._folder.pattern, self._folder.server
        self._archive = None if step.move_to is None else checked_path(context, step.move_to, may_be_folder=True)
        if self._archive and is_same_folder(self._archive, self._pattern.folder):
            message = f"`move_to` is the folder that {self._pattern} reads, so its files would be found again"
            raise StepError(Code.CONFIG_ERROR, message)
        self._id = FolderId(context.run.flow, context.call.step, digest(self._folder.identity(), step.collection))
        self._lease = FolderLease(context, self._id)
        # A file can have `*` or `?` in its name. It is then the one file that the step reads, on every run.
        self._literal = None if self._archive else ImportOperation(context)
        self._is_literal = False
        self._skipped: list[str] = []

    def slot(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Each call to the server takes its own."""
        return contextlib.nullcontext()

    def limiter(self, default: ConnectionSettings | None = None) -> Limiter | None:
        return self._folder.limiter()

    def describe(self) -> str:
        return f"DOWNLOAD {self._folder}"

    async def send(self, deadline: float) -> list[Entry]:
        """Returns the files that it has left."""
        async with self._lease.held():
            found = await self._list(deadline)
            if self._literal and any(entry.name == self._pattern.name for entry in found):
                self._is_literal, self._literal.closing = True, self.closing
                await self._literal.send(deadline)
                return []
            await self._finish_merges()
            if not (first := await self._waiting(found)):
                return []
            waiting = first
            if self._step.stable_for:
                await self.clock.sleep(self._step.stable_for)
                waiting = await self._waiting(await self._list(deadline))
            taken = 0
            for entry in unchanged_start(first, waiting):
                if not await self._take(entry, deadline):
                    break
                taken += 1
            return waiting[taken:]

    def save(self, connection: Connection, output: Sequence[Entry], in_attempt: int) -> tuple[StepResult, bytes]:
        """The files are those of all attempts, and of the runs that this one resumes."""
        if self._literal and self._is_literal:
            return self._literal.save(connection, None, in_attempt)
        own, folder = imported_files.of_work(connection, self._id, self._context.key), self._pattern.folder
        result = {
            "created": sum(file.created or 0 for file in own),
            "updated": sum(file.updated or 0 for file in own),
            "files": [folder + file.name for file in own],
            "left": [folder + entry.name for entry in output],
            "skipped": self._skipped,
        }
        return super().save(connection, result, in_attempt)

    async def _list(self, deadline: float) -> list[Entry]:
        async with super().slot():
            return await self._folder.files(deadline)

    async def _waiting(self, found: list[Entry]) -> list[Entry]:
        """The files that have to be read. One that is to be moved always is, as it may be new under an old name."""
        stamps = {file.name: file.stamp for file in await self._database.read(imported_files.present, self._id)}
        gone = set(filter(self._pattern.matches, stamps)) - {entry.name for entry in found}
        await self._database.write(imported_files.note_gone, self._id, gone)
        await self._database.write(imported_files.delete_old)
        return [one for one in found if self._archive or one.modified is None or stamps.get(one.name) != one.stamp]

    async def _take(self, entry: Entry, deadline: float) -> bool:
        """Returns False if the file turns out to be still changing."""
        path = self._pattern.folder + entry.name
        with tempfile.TemporaryFile() as copy:
            async with super().slot():
                await self._servers.download(self._server, path, copy, limits.TRANSFER_BYTES, deadline)
            async with super().slot():
                if not entry.is_unchanged_in(await self._servers.stat(self._server, path, deadline)):
                    return False
            copy.seek(0)
            sha256 = (await asyncio.to_thread(hashlib.file_digest, copy, "sha256")).hexdigest()
            known = await self._database.read(imported_files.get, self._id, entry.name)
            if known is None or known.sha256 != sha256:
                await self._import(ImportedFile(entry.name, entry.stamp, sha256, self._context.key), copy)
            else:
                await self._database.write(self._note, known._replace(stamp=entry.stamp))
                if known.work != self._context.key:
                    self._skipped.append(path)
        return await self._move(entry, sha256, deadline) if self._archive else True

    async def _import(self, file: ImportedFile, copy: BinaryIO) -> None:
        step, job = self._step, self._job(file)
        names = set() if step.field_map else await self._database.read(records.field_names, step.collection)
        hint = "Nothing of this file or of later ones was imported. Fix it, or take it out of the folder."
        with format_errors_of(self._pattern.folder + file.name, hint):
            rows = read_file(step, copy, Format(step.format) if step.format else format_of(file.name), names)
            await job.load(map_fields(rows, step.field_map, step.key) if step.field_map else rows)
        await self._database.write(self._finish, job, file)

    async def _finish_merges(self) -> None:
        """For a large file that an earlier attempt committed, and did not live to count."""
        for file in await self._database.read(imported_files.of_work, self._id, self._context.key):
            if file.created is None and await self._database.read((job := self._job(file)).find_committed):
                await job.merge()
                await self._database.write(self._finish, job, file)

    def _job(self, file: ImportedFile) -> Import:
        step, work = self._step, digest(file.work, file.name, file.sha256)
        job = Import(self._database, step.collection, step.key, work, self._context.mask.secrets)
        job.on_commit = lambda connection: self._note(connection, file)
        return job

    def _note(self, connection: Connection, file: ImportedFile) -> Json:
        self._lease.require(connection)
        sealing.watch_for(self._context.mask.secrets)
        imported_files.save(connection, self._id, file)

    def _finish(self, connection: Connection, job: Import, file: ImportedFile) -> None:
        self._lease.require(connection)
        known = imported_files.get(connection, self._id, file.name)
        # The connection may have been lost just after this was committed.
        if not (known and known.sha256 == file.sha256 and known.created is not None):
            imported_files.update(connection, self._id, file.name, **job.finish(connection))

    async def _move(self, entry: Entry, sha256: str, deadline: float) -> bool:
        """A file that has changed since it was read stays, or what was added to it would be lost."""

        async def is_what_was_read(source: Entry | None) -> bool:
            await self._database.write(self._lease.require)
            return entry.is_unchanged_in(source)

        assert self._archive
        context, path = self._context, self._pattern.folder + entry.name
        targets = [posixpath.join(self._archive, name) for name in archive_names(entry.name, sha256, context.run.key)]
        if context.run.is_dry:
            await self._database.write(
                withholding.note, context, Preview("MOVE", self._folder.url(path), {"to": targets[0]})
            )
            return True
        async with super().slot():
            moved = await self._servers.move(self._server, Move(path, targets, is_what_was_read), deadline)
        if moved:
            await self._database.write(imported_files.note_gone, self._id, [entry.name])
        return moved is not None
