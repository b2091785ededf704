"""Backs up and restores a home folder. These take settings and no client, which would open and migrate the database."""

import asyncio
import contextlib
import shutil
import sqlite3
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from surefoot.exceptions import BadInputError, RefusedError
from surefoot.flow.values import digest
from surefoot.settings import Settings
from surefoot.starter.devserver.local_server import wait_until_stopped
from surefoot.store import archives, encryption, home, restores, secrets
from surefoot.store.database import Database
from surefoot.store.encryption import KEY_FILE, OLD_KEY_FILE, EncryptionKeyError
from surefoot.store.restores import Stopped

_FORGOTTEN = (
    "The database has forgotten every write made after the backup, and would send those again.\n"
    "Compare with the other systems before you enable a flow, resume a run or retry an error."
)
_ELSEWHERE = (
    "This serves the database in the home folder, and SUREFOOT_DATABASE_URL names another. Back that up and restore it "
    "with its own tools, such as `pg_dump`, or `.backup` in `sqlite3`. Then run `surefoot restore --in-place`, before "
    "any worker"
)


class Backup(Struct, frozen=True, kw_only=True, rename="camel"):
    file: str
    size: int
    created_at: datetime
    has_key: bool


class Restore(Struct, frozen=True, kw_only=True, rename="camel"):
    stopped: Stopped
    backed_up_at: datetime | None = None
    replaced: str | None = None
    """The folder that holds what the home had before. It is a home itself."""
    warning: str = _FORGOTTEN


async def back_up(settings: Settings, file: Path, *, with_key: bool = True, replace: bool = False) -> Backup:
    """The file gets its name only when it is whole. If it is a folder, a file in it is named for the time.

    A key that is in a variable is never included.
    """
    if settings.database_url:
        raise RefusedError(_ELSEWHERE)
    return await asyncio.to_thread(_back_up, settings, file, with_key and not settings.encryption_key, replace)


def _back_up(settings: Settings, file: Path, with_key: bool, replace: bool) -> Backup:
    now = datetime.now(UTC)
    with _failing_as("No backup was made"), home.using(settings), home.maintaining(settings):
        if not (settings.home / home.DATABASE).exists():
            raise RefusedError(f"There is no database in {settings.home}. Check SUREFOOT_HOME")
        file = file / f"surefoot-{now:%Y%m%d-%H%M%S}.zip" if file.is_dir() else file
        if not file.parent.is_dir():
            raise BadInputError(f"There is no folder {file.parent}")
        if file.exists() and not (replace and archives.is_archive(file)):
            raise RefusedError(f"{file} exists. Choose another name, or if it is a backup, add --replace")
        with _scratch_folder(file.with_name(f".surefoot-backup-{digest(str(settings.home))[:8]}")) as folder:
            manifest = archives.write(settings.home, draft := folder / "draft", now.timestamp(), with_key=with_key)
            draft.replace(file)
        encryption.sync(file.parent)
        return Backup(file=str(file), size=file.stat().st_size, created_at=now, has_key=KEY_FILE in manifest.files)


async def restore(
    settings: Settings, file: Path, *, replace: bool = False, key_file: Path | None = None, needs_key: bool = True
) -> Restore:
    """Nothing in the home changes until the backup has been checked, and all that would send by itself is stopped."""
    if settings.database_url:
        raise RefusedError(_ELSEWHERE)
    if key_file and settings.encryption_key:
        raise BadInputError("SUREFOOT_ENCRYPTION_KEY is set, and would be used in place of --key. Choose one")
    with _failing_as("The restore failed"), home.alone(settings):
        if (settings.home / home.DATABASE).exists() and not replace:
            raise RefusedError(
                f"{settings.home} has a database already. With --replace, that is moved to a folder beside the new one"
            )
        await wait_until_stopped(settings)
        with _scratch_folder(settings.home / "restore.partial") as folder:
            manifest = await asyncio.to_thread(archives.unpack, file, folder)
            prepared = settings.model_copy(update={"home": folder})
            if not await _take_key(prepared, key_file, settings.home) and needs_key:
                raise _wrong_key(settings, file, key_file)
            stopped = await _stop_all(prepared, manifest.created_at)
            kept = home.commit_restore(settings.home, folder)
    return Restore(
        stopped=stopped,
        backed_up_at=datetime.fromtimestamp(manifest.created_at, UTC),
        replaced=str(kept) if kept else None,
    )


async def restore_in_place(settings: Settings) -> Restore:
    """For a database that has been restored by other means. Call it before any worker or server starts."""
    return Restore(stopped=await _stop_all(settings, None))


@contextlib.asynccontextmanager
async def _opened(settings: Settings) -> AsyncIterator[Database]:
    database = await Database.open(settings)
    try:
        yield database
    finally:
        await database.close()


async def _stop_all(settings: Settings, backed_up_at: float | None) -> Stopped:
    async with _opened(settings) as database:
        return await database.write(restores.stop_all, backed_up_at)


async def _take_key(prepared: Settings, given: Path | None, real_home: Path) -> bool:
    """Leaves the database's key in the prepared home, if it is given, in the backup, or among the home's own."""
    own, home_keys = prepared.home / KEY_FILE, [*real_home.glob(KEY_FILE), *real_home.glob(f"{OLD_KEY_FILE}*")]
    if prepared.encryption_key or (own.exists() and not given):
        return await _has_matching_key(prepared)
    for file in [given] if given else home_keys:
        encryption.read_key_file(file)  # so that a malformed one is refused under its own name
        own.unlink(missing_ok=True)
        encryption.create_key_file(own, file.read_bytes())
        if await _has_matching_key(prepared):
            return True
    own.unlink(missing_ok=True)
    return await _has_matching_key(prepared)  # a new key will do if nothing is encrypted


async def _has_matching_key(settings: Settings) -> bool:
    encryption.current_key(settings)  # one that is malformed is refused as that
    async with _opened(settings) as database:
        try:
            await database.read(secrets.require_matching_key)
        except EncryptionKeyError:
            return False
        return True


def _wrong_key(settings: Settings, file: Path, key_file: Path | None) -> EncryptionKeyError:
    tried = "SUREFOOT_ENCRYPTION_KEY" if settings.encryption_key else key_file
    problem = f"{tried} is not the encryption key of {file}" if tried else f"{file} needs its encryption key"
    return EncryptionKeyError(
        f"{problem}, so nothing was restored. Give the key of that time with --key FILE or in SUREFOOT_ENCRYPTION_KEY. "
        "If it is lost, --without-key restores all but the secrets and the data that holds one"
    )


@contextlib.contextmanager
def _scratch_folder(folder: Path) -> Iterator[Path]:
    """Its name is always the same, so that what a killed command has left goes too."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def _failing_as(outcome: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise BadInputError(f"{outcome}: there is no {error.filename}") from None
    except (OSError, sqlite3.Error) as error:
        raise RefusedError(f"{outcome}: {error}") from None
