"""An export to a file server: its records go as one file, and no file of it ever replaces another.

A retry, a resume, a second batch or a loop arrives at the same `path` with other records. Were it to replace the first
file, records that are marked as sent would be gone.
"""

import posixpath
from collections.abc import Sequence
from typing import BinaryIO

from surefoot.activities.connectors.files.steps import UploadOperation
from surefoot.activities.net.file_servers.transfers import PendingRename, Upload
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation
from surefoot.activities.steps.export.context import ExportContext
from surefoot.activities.steps.export.send import EarlierSend, ExportSend
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.steps.files import UploadStep
from surefoot.flow.values import Json, digest
from surefoot.store import ledger
from surefoot.store.exports.claims import ClaimResult
from surefoot.store.exports.manifests import ManifestEntry

_MOST_REFILLS = 5


class FileSend(ExportSend):
    def __init__(self, export: ExportContext, entries: list[ManifestEntry], earlier: EarlierSend | None = None) -> None:
        super().__init__(export, entries, earlier)
        # The token of each claim so far, which names its temporary file.
        claim = next(iter(earlier.claims.values())) if earlier else None
        self._tokens = [claim.token] if claim else []
        # Nothing is in doubt, or a person has said that the file did not arrive.
        self._starts_afresh = claim is None or (export.manifest.resend and claim.manifest is None)
        self._changed: list[int] | None = None

    def _build(self) -> Operation:
        """Leaves out the fingerprint, which only an idempotency key needs and which is slow for so many records."""
        assert self._export.step.upload
        context = self._export.context.part(self._export.step.upload, **self._batch_names())
        return _ExportedFile(context, digest(context.key, *sorted(entry.work for entry in self._entries)), self._tokens)

    async def _claim(self, operation: Operation, deadline: float) -> Operation | float | None:
        """A record that has changed since it was read is read again and joins the others, so that there is one file."""
        export, claimed = self._export, None
        for refills_left in range(_MOST_REFILLS, -1, -1):
            self._changed = [] if refills_left else None
            claimed = await super()._claim(operation, deadline)
            changed, self._changed = self._changed, None
            if not changed:
                break
            held = self._entries
            self._entries = await export.database.read(export.read, changed)
            self._prepared = {entry.n: self._prepared[entry.n] for entry in held}
            self._has_claim = False  # not all of them have
            await self._prepare_records()
            self._entries = sorted([*held, *self._entries], key=lambda entry: entry.n)
            if not self._entries:
                return None
        self._tokens.append(self._token)
        if claimed and refills_left < _MOST_REFILLS:
            claimed = await self._build_or_reject()
        if isinstance(claimed, _ExportedFile) and self._starts_afresh:
            self._starts_afresh = False
            await claimed.forget_rename()
        return claimed

    async def _send_others_later(self, entries: list[ManifestEntry], answers: dict[int, ClaimResult]) -> None:
        if self._changed is not None:
            self._changed += [entry.n for entry in entries if answers.get(entry.n) is ClaimResult.CHANGED]
            entries = [entry for entry in entries if answers.get(entry.n) is not ClaimResult.CHANGED]
        await super()._send_others_later(entries, answers)


class _ExportedFile(UploadOperation):
    """Its rename is stored before it is requested. While that row exists, the records are not uploaded again."""

    def __init__(self, context: StepContext[UploadStep], members: str, tokens: Sequence[str]) -> None:
        super().__init__(context)
        self._members, self._tokens = members, tokens
        self._database, self._rename_key = context.database, digest(members, "rename")

    async def forget_rename(self, token: str | None = None) -> None:
        await self._database.write(ledger.release, self._rename_key, token)

    async def _deliver(self, content: BinaryIO, size: int, deadline: float) -> Json:
        noted = await self._database.read(ledger.get, self._rename_key)
        earlier = PendingRename(noted.claim, await self._choose_path(), noted.note) if noted else None
        tries = [token for token in self._tokens if not (earlier and token == earlier.try_id)]
        upload = Upload(
            self._file.path,
            content,
            tries,
            lambda: self._note_rename(size),
            earlier,
            self._choose_path,
            self._step.encoding,
        )
        try:
            path = await self._context.services.file_servers.upload(self._file.server, upload, deadline)
        except StepError as error:
            if not error.maybe_applied:
                await self.forget_rename(self._tokens[-1])
            raise
        return {"path": path, "bytes": earlier.size if earlier else size}

    async def _note_rename(self, size: int) -> str:
        """Stores that the rename is next, and returns the path, which is not stored because it may hold a secret."""
        token, path = self._tokens[-1], await self._choose_path()
        if await self._reserve(self._rename_key, token, size) != token:
            message = "A worker that had been given up is renaming the same file"
            raise StepError(Code.TIMEOUT, message, recourse=Recourse.TRANSIENT, maybe_applied=True)
        return path

    async def _choose_path(self) -> str:
        """The path belongs to the first set of records that gets this far. Any other set has a name of its own."""
        path = self._file.path
        key = digest(self._context.lineage, str(self._file), self._file.server.settings.get("username", ""))
        owner = await self._reserve(key, self._members)
        stem, suffix = posixpath.splitext(path)
        return path if owner == self._members else f"{stem}-{self._members[:12]}{suffix}"

    async def _reserve(self, key: str, owner: str, note: Json = None) -> str:
        return await self._database.write(ledger.reserve, key, self._context.lineage, self._context.place, owner, note)
