"""The locks of a home folder, which the system releases however a process ends."""

import contextlib
import fcntl
from collections.abc import Iterator

from surefoot.exceptions import RefusedError
from surefoot.settings import Settings


@contextlib.contextmanager
def maintaining(settings: Settings) -> Iterator[None]:
    """Keeps a backup from pairing the database with a key that a rotation replaces meanwhile."""
    with (settings.folder() / "maintenance.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"A backup, a restore or a key rotation is under way in {settings.home}. Try again after it"
            raise RefusedError(message) from None
        yield
