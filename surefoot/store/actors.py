"""Who is acting. The server and the command line say so once, and `Database` carries it into each transaction."""

import contextlib
import getpass
from collections.abc import Iterator
from contextvars import ContextVar
from enum import StrEnum
from typing import NamedTuple


class Via(StrEnum):
    CONSOLE = "console"
    API = "api"
    CLI = "cli"
    PYTHON = "python"


class Actor(NamedTuple):
    name: str | None = None  # None for the system's user
    via: Via = Via.PYTHON
    batch: str | None = None  # actions of one kind in one batch make one entry of the audit list


_current: ContextVar[Actor] = ContextVar("actor", default=Actor())  # noqa: B039
current = _current.get


@contextlib.contextmanager
def acting_as(actor: Actor) -> Iterator[None]:
    token = _current.set(actor)
    try:
        yield
    finally:
        _current.reset(token)


def system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user without a name
        return "unknown"
