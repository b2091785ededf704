"""One attempt of a `download` or an `upload`."""

import asyncio
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import BinaryIO

from surefoot.activities.connectors.files.folders import ListOperation, MoveOperation
from surefoot.activities.connectors.files.remote import RemoteFile
from surefoot.activities.net.file_servers.transfers import Upload
from surefoot.activities.net.http.csv_template import SEPARATORS, table_text
from surefoot.activities.net.http.escaping import body_text
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.runtime.attempt import Prepare
from surefoot.activities.runtime.context import StepContext, require_storable
from surefoot.activities.runtime.operation import Operation, Preview
from surefoot.flow import limits, values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.fields import is_one_expression
from surefoot.flow.files import File
from surefoot.flow.steps.connection import Connection
from surefoot.flow.steps.files import DownloadStep, UploadStep
from surefoot.flow.tables import find_misfit
from surefoot.flow.values import Json, digest
from surefoot.formats import (
    Format,
    FormatError,
    TooLargeError,
    format_of,
    read_records,
    read_text,
    write_records,
    write_text,
)
from surefoot.formats.kinds import type_by_name

_MEDIA_TYPES = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "json": "application/json",
    "jsonl": "application/json",
    "xml": "application/xml",
}


@contextlib.contextmanager
def format_errors_of(name: str, hint: str) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        code = Code.TOO_LARGE if isinstance(error, TooLargeError) else Code.PARSE_ERROR
        raise StepError(code, f"{name}: {error}", hint) from None


class _Transfer(Operation):
    def __init__(self, context: StepContext[DownloadStep] | StepContext[UploadStep]) -> None:
        super().__init__(context)
        self.timeout = context.step.timeout
        self._file = RemoteFile(context, context.step.connection, context.step.path)

    def limiter(self, default: Connection | None = None) -> Limiter | None:
        return self._file.limiter()

    def describe(self) -> str:
        return f"{self._context.step.type.upper()} {self._file}"


class DownloadOperation(_Transfer):
    _context: StepContext[DownloadStep]

    async def send(self, deadline: float) -> Json:
        context, name = self._context, PurePosixPath(self._file.path).name
        if context.step.format == "file":
            copy = await self._file.fetch(self.closing, limits.TRANSFER_BYTES, deadline)
            file = await context.files.save(copy, name, type_by_name(name), context.mask.secrets)
            return {"content": file.to_json()}
        copy = await self._file.fetch(self.closing, limits.DOWNLOAD_BYTES, deadline)
        with format_errors_of(self._file.path, "Fix the file, or the step's `format`."):
            return await asyncio.to_thread(self._read, copy)

    def _read(self, copy: BinaryIO) -> Json:
        step = self._context.step
        if step.format is None:
            return {"content": read_text(copy, step.encoding)}
        items, size = [], 0
        for _, record in read_records(copy, Format(step.format), options=step.read_options()):
            items.append(record)
            require_storable(size := size + len(values.dump(record)))  # a small file can unpack to a great deal
        return {"items": items}


class UploadOperation(_Transfer):
    def __init__(self, context: StepContext[UploadStep]) -> None:
        super().__init__(context)
        self._step = step = context.step
        self._stored: File | None = None
        if step.content is not None:
            # Content that is one expression is the whole document, so there is nothing around it to escape for.
            kind = step.format or PurePosixPath(self._file.path).suffix[1:].lower()
            self._media_type = "" if is_one_expression(step.content) else _MEDIA_TYPES.get(kind, "")
            self._pieces = context.pieces(step.content)
            self._stored = context.files.whole_file(step.content, self._pieces, "`content`")
            if self._stored and step.encoding:
                message = f"{self._file.path}: `encoding` goes with text, and `content` is a file"
                raise StepError(Code.CONFIG_ERROR, message, "A file is uploaded byte for byte. Leave out `encoding`.")
            self._require_options_that_fit(kind)
            return
        self._items = context.evaluate_list("items", step.items)
        context.files.refuse_as_text(self._items, "`items`")
        for number, item in enumerate(self._items, 1):
            if not isinstance(item, dict):
                message = f"Item {number} must be a mapping, not {values.kind_of(item)}"
                raise StepError(Code.EXPRESSION_ERROR, message, "`items` takes records. For plain text use `content`.")
        try:
            self._format = Format(step.format) if step.format else format_of(self._file.path)
        except FormatError as error:
            raise StepError(Code.CONFIG_ERROR, f"{self._file.path}: {error}", "Or set `format`.") from None
        self._require_options_that_fit(self._format)

    def _require_options_that_fit(self, format: str) -> None:
        if misfit := find_misfit(self._step.format_options(), format):
            raise StepError(Code.CONFIG_ERROR, f"{self._file.path}: {misfit[1]}")

    def preview(self) -> Preview:
        if self._step.content is None:
            return super().preview()._replace(body=self._items)
        body = self._stored.to_json() if self._stored else body_text(self._pieces, self._media_type)
        return super().preview()._replace(body=body)

    async def send(self, deadline: float) -> Json:
        with tempfile.TemporaryFile() as content:
            if self._stored:
                await self._context.files.copy(self._stored, content)
                return await self._deliver(content, self._stored.size, deadline)
            with format_errors_of(self._file.path, "Nothing was uploaded. Fix the data, or choose another `format`."):
                size = await asyncio.to_thread(self._write, content)
            return await self._deliver(content, size, deadline)

    async def _deliver(self, content: BinaryIO, size: int, deadline: float) -> Json:
        async def own_path() -> str:
            return self._file.path

        context = self._context
        tries = [digest(context.run.key, context.place.name, str(one["attempt"])) for one in self.attempts()]
        upload = Upload(self._file.path, content, tries, own_path, encoding=self._step.encoding)
        return {"path": await context.services.file_servers.upload(self._file.server, upload, deadline), "bytes": size}

    def _write(self, content: BinaryIO) -> int:
        if self._step.content is not None:
            return content.write(write_text(self._text(), self._step.encoding))
        for block in write_records(self._items, self._format, self._step.columns, self._step):
            content.write(block)
            if content.tell() > limits.TRANSFER_BYTES:
                raise TooLargeError(f"it is larger than the limit of {limits.TRANSFER_BYTES // limits.MB} MB")
        return content.tell()

    def _text(self) -> str:
        if separators := SEPARATORS.get(self._media_type):
            step = self._step
            return table_text(self._pieces, step.delimiter or separators, escape_formulas=step.escape_formulas)
        return body_text(self._pieces, self._media_type)


STEPS: dict[str, Prepare] = {
    "download": DownloadOperation,
    "upload": UploadOperation,
    "list_files": ListOperation,
    "move": MoveOperation,
}
