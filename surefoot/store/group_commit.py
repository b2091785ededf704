"""Lets the writes that wait for SQLite's one writer share a commit, and so one wait for the disk."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Connection

from surefoot.store.engines import savepoint

T = TypeVar("T")
_GROUP_SECONDS = 0.01  # no write joins after this, so that the first is answered soon


@dataclass(slots=True)
class _Write:
    work: Callable[[Connection], Any]
    future: "asyncio.Future[Any]"
    result: Any = None
    error: BaseException | None = None


class GroupCommit:
    """A write that fails changes nothing, and leaves the others as they are. None is answered before the commit.

    Waking a thread costs as much as a small write, so the writer and the event loop are each woken once for a group.
    """

    def __init__(self, writer: Executor, begin: Callable[[], contextlib.AbstractContextManager[Connection]]) -> None:
        self._writer, self._begin = writer, begin
        self._waiting: deque[_Write] = deque()
        self._is_scheduled = False  # a group has yet to begin, and will take what is waiting

    def submit(self, work: Callable[[Connection], T]) -> "asyncio.Future[T]":
        write = _Write(work, asyncio.get_running_loop().create_future())
        self._waiting.append(write)
        if not self._is_scheduled:
            self._schedule()
        return write.future

    def _schedule(self) -> None:
        self._is_scheduled = True
        try:
            self._writer.submit(self._commit_waiting)
        except RuntimeError:  # the database is closed
            self._is_scheduled = False
            raise

    def _commit_waiting(self) -> None:
        """Later writes have a job of their own, behind any that waits in the background."""
        self._is_scheduled = False
        due = deque(self._waiting.popleft() for _ in range(len(self._waiting)))
        while first := _take(due):
            group = [first]
            self._commit(group, due)
            for loop in {write.future.get_loop() for write in group}:
                with contextlib.suppress(RuntimeError):  # the loop is closed, so nobody waits
                    loop.call_soon_threadsafe(_answer, [one for one in group if one.future.get_loop() is loop])

    def _commit(self, group: list[_Write], due: deque[_Write]) -> None:
        try:
            with self._begin() as connection:
                until = time.monotonic() + _GROUP_SECONDS
                group[0].result = group[0].work(connection)  # if the first fails, all is rolled back
                while time.monotonic() < until and (write := _take(due) or _take(self._waiting)):
                    group.append(write)
                    _try(connection, write)
        except BaseException as error:
            for write in group:
                write.error = error


def _take(writes: deque[_Write]) -> _Write | None:
    while writes:
        if not (write := writes.popleft()).future.cancelled():
            return write
    return None


def _try(connection: Connection, write: _Write) -> None:
    """Raises only if the savepoint is gone, as SQLite has then rolled back the whole transaction."""
    with savepoint(connection) as roll_back:
        try:
            write.result = write.work(connection)
        except Exception as error:
            roll_back()
            write.error = error


def _answer(group: list[_Write]) -> None:
    for write in (one for one in group if not one.future.cancelled()):
        if write.error is None:
            write.future.set_result(write.result)
        elif isinstance(write.error, StopIteration):  # a future refuses it, and the rest would not be answered
            write.future.set_exception(RuntimeError("A transaction raised StopIteration"))
        else:
            write.future.set_exception(write.error)
