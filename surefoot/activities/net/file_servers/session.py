"""The interface that every type of file server implements."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Set
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol, TypeAlias, runtime_checkable

from surefoot.activities.net.address_guard import AllowList
from surefoot.flow.folders import Entry, Pattern

LOCAL = "local"  # the type of the server that stands for the worker's own files


@dataclass(frozen=True, repr=False)
class FileServer:
    """A connection with its expressions evaluated."""

    type: str
    host: str  # or what else the type's first key names, such as a bucket
    port: int  # 0 for a type that has none
    settings: Mapping[str, str]  # every key of the type. One that is not set is empty
    trusted_hosts: Set[str]  # any other host came from data, and must pass the address guard

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else self.host


@dataclass(eq=False)
class RefusalError(Exception):
    """The server refused a command. The session is still usable."""

    reason: str
    is_temporary: bool = False


class Session(Protocol):
    """Each command raises RefusalError, or OSError when the connection is lost."""

    async def size(self, path: str) -> int | None:
        """Returns None if there is no such plain file, or the server does not tell."""

    async def stat(self, path: str) -> Entry | None:
        """Returns None only if the server says that there is no such file."""

    def list(self, pattern: Pattern) -> AsyncIterator[Entry]:
        """Gives at least the matches, in any order."""

    async def read(self, path: str, take: Callable[[bytes], None]) -> None: ...

    async def make_folder(self, path: str) -> None: ...

    async def move(self, path: str, to: str) -> None:
        """Does not replace a file, if the protocol has a way to say so."""


class RenamingSession(Session, Protocol):
    """A server on which a file can be seen while it is being written."""

    async def write(self, path: str, blocks: Iterable[bytes]) -> None: ...

    async def rename(self, path: str, to: str) -> None: ...

    async def remove(self, path: str) -> None: ...


@runtime_checkable
class Bucket(Session, Protocol):
    """A server on which a file appears whole, and cannot be renamed."""

    async def put(self, path: str, blocks: Iterable[bytes], origin: str, ready: Callable[[], Awaitable[None]]) -> None:
        """Calls `ready` just before the request that makes the file appear."""

    async def origin(self, path: str) -> str | None:
        """What `put` was given for the file that is there."""

    async def finish_move(self, path: str, source: Entry, to: str) -> bool:
        """Deletes the source if an earlier move has copied it to `to`, and returns whether it had."""


OpenSession: TypeAlias = Callable[[FileServer, AllowList], AbstractAsyncContextManager[Session]]
