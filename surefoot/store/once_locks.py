"""Tells a frozen worker from a dead one. A `once` attempt locks a file in the home, which the system frees at death."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from surefoot.exceptions import BadInputError
from surefoot.flow.once_rule import Process
from surefoot.settings import Settings

_FOLDER = "once"


@contextlib.contextmanager
def holding(settings: Settings, claim: str) -> Iterator[None]:
    """A worker on PostgreSQL needs no home that it can write, and is then like one on another machine."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(BadInputError, OSError):
            lock = stack.enter_context((draft := settings.folder(_FOLDER) / f"{claim}.new").open("w"))
            stack.callback(draft.unlink, missing_ok=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
            stack.callback(draft.rename(_file(settings, claim)).unlink, missing_ok=True)  # so it is never seen free
        yield


def process_of(settings: Settings, claim: str) -> Process:
    try:
        with _file(settings, claim).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return Process.ALIVE
    except OSError:
        return Process.UNSEEN
    return Process.DEAD


def forget(settings: Settings, claim: str) -> None:
    with contextlib.suppress(OSError):
        _file(settings, claim).unlink()


def _file(settings: Settings, claim: str) -> Path:
    return settings.home / _FOLDER / claim
