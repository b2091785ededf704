"""Turns a run's stored files into those of a plugin, and back."""

import asyncio
import contextlib
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Any

from surefoot.activities.runtime.context import StepContext
from surefoot.flow import files, limits, values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.values import Json
from surefoot.plugin_api import File, files_in, replace_files


class PluginFiles:
    """A function reads temporary copies, so that it needs no database and may use any library that takes a stream."""

    def __init__(self, context: StepContext[Any]) -> None:
        self._context = context
        self._folder = Path(tempfile.gettempdir()) / f"surefoot-{uuid.uuid4().hex}"  # made when it is first needed
        self._stored: dict[File, files.File] = {}
        self._to_copy: dict[Path, files.File] = {}

    def find(self, value: Json) -> File | None:
        """The file can be read once `copy_found` has returned."""
        if (stored := self._context.files.find(value)) is None:
            return None
        file = File(path := self._folder / stored.id, stored.name, stored.content_type)
        self._stored[file] = self._to_copy[path] = stored
        return file

    async def copy_found(self) -> None:
        for path, stored in list(self._to_copy.items()):
            if not path.exists():
                self._folder.mkdir(mode=0o700, exist_ok=True)
                with (draft := path.with_suffix(f".{uuid.uuid4().hex}")).open("wb") as copy:
                    await self._context.files.copy(stored, copy)
                draft.replace(path)

    async def to_json(self, value: object) -> Json:
        """Stores the new files in a value. Raises ValueError if it is not JSON."""
        with contextlib.suppress(ValueError):  # most values have no file
            return await asyncio.to_thread(values.from_python, value)
        described = {file: await self._describe(file) for file in await asyncio.to_thread(files_in, value)}
        try:
            value = await asyncio.to_thread(replace_files, value, described.__getitem__) if described else value
        except (TypeError, RecursionError) as error:
            raise ValueError(str(error)) from None
        return await asyncio.to_thread(values.from_python, value)

    async def _describe(self, file: File) -> Json:
        stored, context = self._stored.get(file), self._context
        if stored and (stored.name, stored.content_type) == (file.name, file.content_type):
            return stored.to_json()
        try:
            if file.size > limits.TRANSFER_BYTES:
                message = f"{file.name} is larger than the limit of {limits.TRANSFER_BYTES // limits.MB:,} MB"
                raise StepError(Code.TOO_LARGE, message)
            with file.open() as content:
                return (await context.files.save(content, file.name, file.content_type, context.mask.secrets)).to_json()
        except OSError as error:
            raise StepError(Code.CODE_ERROR, f"The plugin's file cannot be read: {error}") from None

    def delete_copies(self) -> None:
        if self._to_copy:
            shutil.rmtree(self._folder, ignore_errors=True)
