"""Transfers, lists and moves files. A transfer is whole or not at all, within limits of time and size."""

import asyncio
import contextlib
import pkgutil
import posixpath
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, cast
from weakref import WeakValueDictionary

from surefoot.activities.net.address_guard import AllowList
from surefoot.activities.net.dry_guard import require_real_run
from surefoot.activities.net.file_servers import moves
from surefoot.activities.net.file_servers.session import (
    LOCAL,
    Bucket,
    FileServer,
    OpenSession,
    RefusalError,
    RenamingSession,
    Session,
)
from surefoot.activities.net.send_failures import describe_cause
from surefoot.flow import limits
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.folders import Entry, Pattern
from surefoot.flow.steps.connection import FILE_SERVER_TYPES

_BLOCK_BYTES = limits.MB
_TEMPORARY = ".surefoot-{:.16}.part"
_NETWORK_HINT = "Check the host and port, and that the server is up and can be reached from the worker."


class PendingRename(NamedTuple):
    """A rename that an earlier try asked for, and that the server did not confirm."""

    try_id: str
    path: str
    size: int


@dataclass(frozen=True)
class Upload:
    path: str
    content: BinaryIO
    tries: Sequence[str]  # the id of each try at this file, this one last. Each names a temporary file
    choose_path: Callable[[], Awaitable[str]]  # gives the final path, in the same folder, once the content is there
    unconfirmed: PendingRename | None = None  # if set, it is settled and the content is not sent again
    final_path: Callable[[], Awaitable[str]] | None = None  # what `choose_path` will give, if that may not be `path`
    encoding: str | None = None  # of content that is text, if not UTF-8


class FileServers:
    """All traffic with file servers. Each call is one try, on a connection of its own, and raises StepError."""

    def __init__(self, allow_hosts: Iterable[str]) -> None:
        self._allowed = AllowList(allow_hosts)
        self._moves_to: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def download(self, server: FileServer, path: str, into: BinaryIO, limit: int, deadline: float) -> None:
        def require_within_limit(size: int) -> None:
            if size > limit:
                hint = "Split the file. `import` and `format: file` take larger files than other downloads."
                raise StepError(Code.TOO_LARGE, f"{path} is larger than the limit of {limit // limits.MB} MB", hint)

        def take(block: bytes) -> None:
            require_within_limit(into.tell() + len(block))
            into.write(block)
            transfer.note_progress()

        async with self._open(transfer := Transfer(server, f"download of {path}", deadline)) as session:
            require_within_limit((size := await session.size(path)) or 0)
            await session.read(path, take)
            if size and into.tell() != size:
                raise RefusalError(f"{into.tell()} bytes came, and the file had {size}", is_temporary=True)

    async def upload(self, server: FileServer, upload: Upload, deadline: float) -> str:
        """Returns the path at which the file is in place."""
        require_real_run()

        def blocks() -> Iterator[bytes]:
            upload.content.seek(0)
            while block := upload.content.read(_BLOCK_BYTES):
                yield block
                transfer.note_progress()

        async with self._open(transfer := Transfer(server, f"upload of {upload.path}", deadline)) as session:
            if isinstance(session, Bucket):
                return await _put(session, upload, blocks(), transfer)
            return await _write_and_rename(cast(RenamingSession, session), upload, blocks(), transfer)

    async def list(self, server: FileServer, pattern: Pattern, deadline: float) -> Sequence[Entry]:
        """Returns the files and folders that match, in the order of their names."""
        found: dict[str, Entry] = {}
        async with self._open(transfer := Transfer(server, f"listing of {pattern}", deadline)) as session:
            async for entry in session.list(pattern):
                transfer.note_progress()
                # In a bucket, a file and a folder can have the same name.
                if pattern.matches(entry.name) and not (entry.is_folder and entry.name in found):
                    found[entry.name] = entry
                if len(found) > limits.LISTED_FILES:
                    message = f"{pattern} matches more than the limit of {limits.LISTED_FILES:,} files"
                    raise StepError(Code.TOO_LARGE, message, "Narrow the pattern, or move old files away.")
        return sorted(found.values())

    async def log_in(self, server: FileServer, deadline: float) -> None:
        async with self._open(Transfer(server, "login", deadline)):
            pass

    async def stat(self, server: FileServer, path: str, deadline: float) -> Entry | None:
        async with self._open(Transfer(server, f"look at {path}", deadline)) as session:
            return await session.stat(path)

    async def move(self, server: FileServer, move: moves.Move, deadline: float) -> str | None:
        require_real_run()
        purpose = f"move of {move.path} to {move.targets[0]}"
        # FTP cannot rename only if the name is free, so moves to one name take turns.
        turn = self._moves_to.setdefault((str(server), move.targets[0]), asyncio.Lock())
        async with turn, self._open(transfer := Transfer(server, purpose, deadline)) as session:
            try:
                return await moves.move(session, move, transfer.begin_renaming)
            except RefusalError:
                transfer.is_renaming = False
                raise

    async def was_moved(self, server: FileServer, path: str, to: str, size: int, stamp: str, deadline: float) -> bool:
        async with self._open(Transfer(server, f"look at {path}", deadline)) as session:
            return await moves.was_moved(session, path, to, size, stamp)

    @contextlib.asynccontextmanager
    async def _open(self, transfer: "Transfer") -> AsyncIterator[Session]:
        # A protocol's library is an extra, and slow to import.
        module = LOCAL if transfer.server.type == LOCAL else FILE_SERVER_TYPES[transfer.server.type].module
        name = f"{__package__}.{module}:open_session"
        open_session: OpenSession = await asyncio.to_thread(pkgutil.resolve_name, name)
        try:
            async with transfer.timeout:
                transfer.note_progress()
                async with open_session(transfer.server, self._allowed) as session:
                    transfer.has_logged_in = True
                    transfer.note_progress()
                    yield session
        except (OSError, RefusalError) as error:
            raise transfer.explain(error) from None


class Transfer:
    """Tracks how far a transfer has come, which decides what its failure means."""

    def __init__(self, server: FileServer, purpose: str, deadline: float) -> None:
        self.server, self._purpose, self._deadline = server, purpose, deadline
        self.timeout = asyncio.timeout(None)
        self.has_logged_in = self.is_renaming = False

    def note_progress(self) -> None:
        if not self.timeout.expired():
            left = min(self._deadline - time.time(), limits.TRANSFER_STALL_SECONDS)
            self.timeout.reschedule(asyncio.get_running_loop().time() + left)

    def begin_renaming(self) -> None:
        """The next request changes what a reader sees."""
        if time.time() >= self._deadline:  # a frozen worker can wake after its write was given up
            raise TimeoutError
        self.is_renaming = True

    def explain(self, error: OSError | RefusalError) -> StepError:
        reason = error.reason if isinstance(error, RefusalError) else describe_cause(error, "the connection was lost")
        if isinstance(error, RefusalError) and not error.is_temporary:
            what = f"the {self._purpose}" if self.has_logged_in else "the connection"
            hint = "Check the path, that its folder exists, and that the user has the rights and the space."
            return StepError(Code.CONFIG_ERROR, f"{self.server} refused {what}: {reason}", hint)
        if not self.has_logged_in:
            message = f"No connection to {self.server}: {reason}"
            return StepError(Code.NETWORK_ERROR, message, _NETWORK_HINT, Recourse.NOT_APPLIED)
        code, hint, what = Code.NETWORK_ERROR, _NETWORK_HINT, f"The {self._purpose} on {self.server}"
        if isinstance(error, TimeoutError):
            code, hint = Code.TIMEOUT, "Check that the server is up, or raise the step's `timeout`."
        if self.is_renaming:
            return StepError(code, f"{what} was not confirmed: {reason}", hint, Recourse.TRANSIENT, maybe_applied=True)
        return StepError(code, f"{what} broke off: {reason}", hint, Recourse.NOT_APPLIED)


async def _put(bucket: Bucket, upload: Upload, blocks: Iterable[bytes], transfer: Transfer) -> str:
    """A file appears whole, so it needs no temporary name. It carries the id of the try that made it."""

    async def ready() -> None:
        await upload.choose_path()
        transfer.begin_renaming()

    if earlier := upload.unconfirmed:
        transfer.is_renaming = True
        with contextlib.suppress(RefusalError):
            if await bucket.origin(earlier.path) == earlier.try_id:
                return earlier.path
        cause = f"The upload of {earlier.path} was not confirmed, and the file is not there. It may have been collected"
        raise StepError(Code.OUTCOME_UNKNOWN, cause, maybe_applied=True)
    path = await upload.final_path() if upload.final_path else upload.path
    try:
        await bucket.put(path, blocks, upload.tries[-1], ready)
    except RefusalError:
        transfer.is_renaming = False
        raise
    return path


async def _write_and_rename(
    session: RenamingSession, upload: Upload, blocks: Iterable[bytes], transfer: Transfer
) -> str:
    folder = posixpath.dirname(upload.path)
    *leftovers, temporary = (posixpath.join(folder, _TEMPORARY.format(try_id)) for try_id in upload.tries)
    for leftover in leftovers:  # this also stops a frozen worker from renaming its file when it wakes
        await _discard(session, leftover)
    if upload.unconfirmed:
        transfer.is_renaming = True
        return await _settle_rename(session, upload.unconfirmed, transfer)
    try:
        await session.write(temporary, blocks)
        if (size := await session.size(temporary)) not in (None, sent := upload.content.tell()):
            raise RefusalError(f"{size} of {sent} bytes arrived", is_temporary=True)
        path = await upload.choose_path()
        transfer.begin_renaming()
        await _replace(session, temporary, path)
    except RefusalError:
        transfer.is_renaming = False
        with contextlib.suppress(OSError):
            await _discard(session, temporary)
        raise
    return path


async def _settle_rename(session: RenamingSession, rename: PendingRename, transfer: Transfer) -> str:
    """A temporary file can be renamed only once, so asking again cannot deliver it twice."""
    temporary = posixpath.join(posixpath.dirname(rename.path), _TEMPORARY.format(rename.try_id))
    if await session.size(temporary) == rename.size:
        transfer.begin_renaming()
        await _replace(session, temporary, rename.path)
    elif await session.size(rename.path) != rename.size:
        cause = f"The rename to {rename.path} was not confirmed, and the file is not there. It may have been collected"
        raise StepError(Code.OUTCOME_UNKNOWN, cause, maybe_applied=True)
    return rename.path


async def _replace(session: RenamingSession, temporary: str, path: str) -> None:
    """Some servers do not rename onto a file. There the old one is moved aside, and kept until the new one is in."""
    try:
        await session.rename(temporary, path)
    except RefusalError as refusal:
        if refusal.is_temporary or await session.size(path) is None:
            raise
        await session.rename(path, aside := f"{temporary}.old")
        try:
            await session.rename(temporary, path)
        except RefusalError:
            await session.rename(aside, path)
            raise
        with contextlib.suppress(OSError):
            await _discard(session, aside)


async def _discard(session: RenamingSession, path: str) -> None:
    with contextlib.suppress(RefusalError):
        await session.remove(path)
