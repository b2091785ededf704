"""The home folder: who is using it, and how a restore replaces its data in one step.

A restore prepares the new files in a folder of their own, and is committed by renaming that to `restore.ready`. Moving
them into place can be repeated, and whoever next uses the home finishes it.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from surefoot.exceptions import RefusedError
from surefoot.settings import Settings
from surefoot.store.encryption import KEY_FILE, NEW_KEY_FILE, sync

DATABASE, TEMPORAL = "surefoot.db", "temporal"
_READY, _REPLACED = "restore.ready", "before-restore-"
_DATA = (f"{DATABASE}*", KEY_FILE, NEW_KEY_FILE, TEMPORAL)


@contextlib.contextmanager
def using(settings: Settings) -> Iterator[None]:
    """Is held by each process that has the home's database open."""
    with _locked(folder := settings.folder(), fcntl.LOCK_SH, f"A backup is being restored in {folder}"):
        if (folder / _READY).exists():
            with _locked(_maintenance_file(folder), fcntl.LOCK_EX):
                _finish_restore(folder)
        yield


@contextlib.contextmanager
def alone(settings: Settings) -> Iterator[None]:
    folder = settings.folder()
    with _locked(folder, fcntl.LOCK_EX, f"{folder} is in use. Stop `surefoot serve` and any other command first"):
        _finish_restore(folder)
        yield


def maintaining(settings: Settings) -> contextlib.AbstractContextManager[None]:
    """Keeps a backup from pairing the database with a key that a rotation replaces meanwhile."""
    refusal = f"A backup or a key rotation is under way in {settings.home}. Try again after it"
    return _locked(_maintenance_file(settings.folder()), fcntl.LOCK_EX, refusal)


def commit_restore(folder: Path, prepared: Path) -> Path | None:
    """Returns the folder that now holds what the home had, if it had anything. Needs `alone`."""
    moment = time.time()
    while (kept := folder / f"{_REPLACED}{time.strftime('%Y%m%d-%H%M%S', time.gmtime(moment))}").exists():
        moment += 1
    (prepared / kept.name).mkdir(mode=0o700)
    for path in (*prepared.rglob("*"), prepared):
        sync(path)
    prepared.rename(folder / _READY)
    sync(folder)
    _finish_restore(folder)
    return kept if kept.exists() else None


def _finish_restore(folder: Path) -> None:
    if not (ready := folder / _READY).exists():
        return
    for kept in list(ready.glob(f"{_REPLACED}*")):  # while this is here, all the data in the home is the old
        for path in [path for pattern in _DATA for path in folder.glob(pattern)]:
            path.rename(kept / path.name)
        sync(kept)
        if any(kept.iterdir()):
            kept.rename(folder / kept.name)
        else:
            kept.rmdir()
        sync(ready)
    for path in list(ready.iterdir()):
        path.rename(folder / path.name)
    ready.rmdir()
    sync(folder)


def _maintenance_file(folder: Path) -> Path:
    (file := folder / "maintenance.lock").touch()
    return file


@contextlib.contextmanager
def _locked(path: Path, kind: int, refusal: str | None = None) -> Iterator[None]:
    """Without a `refusal` it waits. The system releases the lock however the process ends."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, kind | (fcntl.LOCK_NB if refusal else 0))
        except BlockingIOError:
            raise RefusedError(refusal) from None
        yield
    finally:
        os.close(descriptor)
