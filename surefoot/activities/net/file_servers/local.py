"""The files under the worker's SUREFOOT_FILES_DIR, as a session."""

import asyncio
import contextlib
import os
import stat
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

from surefoot.activities.net.address_guard import AllowList
from surefoot.activities.net.file_servers.session import FileServer, RefusalError, Session
from surefoot.flow import limits
from surefoot.flow.folders import Entry, Pattern


@contextlib.asynccontextmanager
async def open_session(server: FileServer, allowed: AllowList) -> AsyncIterator[Session]:
    yield _LocalSession(Path(server.settings["folder"]).resolve())


class _LocalSession:
    def __init__(self, root: Path) -> None:
        self._root = root

    async def size(self, path: str) -> int | None:
        return found.size if (found := await self.stat(path)) else None

    async def stat(self, path: str) -> Entry | None:
        with _translating():
            return _entry(self._inside(path))

    async def list(self, pattern: Pattern) -> AsyncIterator[Entry]:
        def scan() -> list[Entry | None]:
            named = (file for file in self._inside(pattern.folder).iterdir() if pattern.matches(file.name))
            return [_entry(file) for file in named if file.resolve().is_relative_to(self._root)]

        with _translating():
            for entry in filter(None, await asyncio.to_thread(scan)):
                yield entry

    async def read(self, path: str, take: Callable[[bytes], None]) -> None:
        with _translating(), self._inside(path).open("rb") as file:
            while block := await asyncio.to_thread(file.read, limits.MB):
                take(block)

    async def make_folder(self, path: str) -> None:
        with _translating():
            self._inside(path).mkdir()

    async def move(self, path: str, to: str) -> None:
        with _translating():
            self._inside(path).rename(self._inside(to))

    def _inside(self, path: str) -> Path:
        if not (file := self._root / path).resolve().is_relative_to(self._root):
            raise RefusalError(f"{path} is outside it")
        return file


def _entry(file: Path) -> Entry | None:
    try:
        found = file.stat()
    except FileNotFoundError:
        return None
    name = os.fsencode(file.name).decode(errors="replace")
    return Entry(name, found.st_size, found.st_mtime, is_folder=not stat.S_ISREG(found.st_mode))


@contextlib.contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RefusalError(error.strerror or str(error)) from None
