"""The function that a transaction runs, and what is to follow its commit."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection

from surefoot.store import actors
from surefoot.store.engines import allow_longer_pauses

T = TypeVar("T")
_after_commit: ContextVar[list[Callable[[], object]]] = ContextVar("after_commit")


class Work(Generic[T]):
    def __init__(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> None:
        self._function, self._args, self._kwargs = function, args, kwargs
        self._actor = actors.current()  # a transaction's thread does not have the caller's context
        self._after_commit: list[Callable[[], object]] = []
        self.may_pause_longer = False  # a try lost its connection, perhaps only because it had much to compute

    def __call__(self, connection: Connection) -> T:
        if self.may_pause_longer:
            allow_longer_pauses(connection)
        self._after_commit.clear()  # of a try that was rolled back
        token = _after_commit.set(self._after_commit)
        try:
            with actors.acting_as(self._actor):
                return self._function(connection, *self._args, **self._kwargs)
        finally:
            _after_commit.reset(token)

    def committed(self, result: T) -> T:
        for action in self._after_commit:
            action()
        return result


def after_commit(action: Callable[[], object]) -> None:
    """For what must not outlive a rollback, such as a cache's entry. It is left out if the caller stops waiting."""
    _after_commit.get().append(action)
