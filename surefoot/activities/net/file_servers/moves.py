"""Moves a file within a server, never onto another, and finds out afterwards whether that happened."""

import contextlib
import posixpath
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from surefoot.activities.net.file_servers.session import Bucket, RefusalError, Session
from surefoot.flow import folders
from surefoot.flow.errors import Code, StepError
from surefoot.flow.folders import Entry


@dataclass(frozen=True)
class Move:
    path: str
    targets: Sequence[str]  # in one folder. The first that is free is taken
    approve: Callable[[Entry | None], Awaitable[bool]]  # is shown the source before anything changes, or is left alone


async def move(session: Session, request: Move, ready: Callable[[], None]) -> str | None:
    """Returns where the file now is, or None if the move was not approved."""
    source = await session.stat(request.path)
    source = None if source and source.is_folder else source
    if not await request.approve(source) or source is None:
        return None
    for to in request.targets:
        if await session.stat(to) is None:
            await _make_folders(session, posixpath.dirname(to))
            ready()
            await session.move(request.path, to)
            return to
        if isinstance(session, Bucket) and await session.finish_move(request.path, source, to):
            return to
    hint = "Nothing was moved. Choose another name, such as one with `{{ run.id }}`. For a folder, end it in a slash."
    raise StepError(Code.CONFIG_ERROR, f"There is already a file or folder {request.targets[0]}", hint)


async def was_moved(session: Session, path: str, to: str, size: int, stamp: str) -> bool:
    """A bucket's move that has got as far as the copy is finished here."""
    source, target = await session.stat(path), await session.stat(to)
    if isinstance(session, Bucket) and source and source.stamp == stamp and target:
        return await session.finish_move(path, source, to)
    if (answer := folders.was_moved(size, stamp, source, target)) is None:
        found = "something is at both paths" if source and target else "it is not there. It may have been collected"
        raise StepError(Code.OUTCOME_UNKNOWN, f"The move to {to} was not confirmed, and {found}", maybe_applied=True)
    return answer


async def _make_folders(session: Session, folder: str) -> None:
    """Servers have no one way to say that a folder exists. If it could not be made, the move is refused."""
    parts = folder.split("/")
    for count, part in enumerate(parts, 1):
        if part not in ("", ".", ".."):
            with contextlib.suppress(RefusalError):
                await session.make_folder("/".join(parts[:count]))
