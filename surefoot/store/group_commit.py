"""Lets the writes that wait for SQLite's one writer share a commit, and so one wait for the disk."""

import contextlib
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import Connection

from surefoot.store.engines import savepoint

T = TypeVar("T")
_Write: TypeAlias = tuple[Callable[[Connection], Any], "Future[Any]"]
_End: TypeAlias = tuple[Callable[[Any], None], Any]  # a future's `set_result` or `set_exception`, and its argument
_GROUP_SECONDS = 0.01  # no write joins after this, so that the first is answered soon


class GroupCommit:
    """A write that fails changes nothing, and leaves the others as they are. None is answered before the commit."""

    def __init__(self, writer: Executor, begin: Callable[[], contextlib.AbstractContextManager[Connection]]) -> None:
        self._writer, self._begin = writer, begin
        self._waiting: deque[_Write] = deque()

    def submit(self, work: Callable[[Connection], T]) -> "Future[T]":
        future: Future[T] = Future()
        self._waiting.append((work, future))
        self._writer.submit(self._commit_group)
        return future

    def _commit_group(self) -> None:
        if (write := self._take()) is None:  # an earlier group has taken it
            return
        group = [write[1]]
        ends: list[_End] = []
        try:
            with self._begin() as connection:
                until = time.monotonic() + _GROUP_SECONDS
                ends.append((write[1].set_result, write[0](connection)))  # if the first fails, all is rolled back
                while time.monotonic() < until and (write := self._take()):
                    group.append(write[1])
                    ends.append(self._try(connection, write))
        except BaseException as error:
            ends = [(future.set_exception, error) for future in group]
        for end, outcome in ends:
            end(outcome)

    def _take(self) -> _Write | None:
        while self._waiting:
            if (write := self._waiting.popleft())[1].set_running_or_notify_cancel():
                return write
        return None

    def _try(self, connection: Connection, write: _Write) -> _End:
        """Raises only if the savepoint is gone, as SQLite has then rolled back the whole transaction."""
        work, future = write
        with savepoint(connection) as roll_back:
            try:
                return future.set_result, work(connection)
            except Exception as error:
                roll_back()
                return future.set_exception, error
