"""Replaces the encryption key while workers go on. Each stage can be repeated, so a killed rotation is run again."""

import contextlib

from msgspec import Struct
from sqlalchemy import Connection

from surefoot.exceptions import BadInputError, RefusedError
from surefoot.flow.errors import StepError
from surefoot.settings import Settings
from surefoot.store import audit, dry_runs, encryption, encryption_keys, home, reencryption, scratch, secrets
from surefoot.store.database import Database
from surefoot.store.encryption import KEY_FILE, NEW_KEY_FILE, OLD_KEY_FILE, Cipher
from surefoot.store.reencryption import Ciphertexts, Survey


class Rotation(Struct, frozen=True, kw_only=True, rename="camel"):
    reencrypted: int
    unreadable: int
    """The values that neither key opens. They are left as they are."""
    old_key_file: str | None
    """Where the old key has been put. Null if the keys are in variables, which are now to be swapped."""


async def rotate(database: Database, settings: Settings) -> Rotation:
    if settings.encryption_key or settings.new_encryption_key:
        old, new = encryption.current_key(settings), encryption.new_key(settings)
        if new is None:
            raise BadInputError(
                "The key is in SUREFOOT_ENCRYPTION_KEY. Make a new one with `openssl rand -base64 32`, restart every "
                "worker and server with it in SUREFOOT_NEW_ENCRYPTION_KEY, and run this command with both variables"
            )
        await database.write(_begin, old, new)
        reencrypted, unreadable = await _move_all(database, old, new)
        return Rotation(reencrypted=reencrypted, unreadable=unreadable, old_key_file=None)
    try:
        with home.maintaining(settings):
            return await _rotate_files(database, settings)
    except OSError as error:
        raise RefusedError(f"The key files in {settings.home} cannot be changed: {error.strerror}") from None


async def _rotate_files(database: Database, settings: Settings) -> Rotation:
    folder, old = settings.home, encryption.current_key(settings)
    await database.read(secrets.require_own_key, old)
    state = (await database.read(encryption_keys.get_all)).get(old.fingerprint)
    if not (state and state.replaced_by):
        encryption.create_key_file(folder / NEW_KEY_FILE)
    if (new := encryption.new_key(settings)) is None:
        raise encryption.replaced_key(old)
    await database.write(_begin, old, new)
    reencrypted, unreadable = await _move_all(database, old, new)
    kept = folder / f"{OLD_KEY_FILE}{old.fingerprint[:8]}"
    encryption.create_key_file(kept, (folder / KEY_FILE).read_bytes())
    (folder / NEW_KEY_FILE).replace(folder / KEY_FILE)
    encryption.sync(folder)
    return Rotation(reencrypted=reencrypted, unreadable=unreadable, old_key_file=str(kept))


def _begin(connection: Connection, old: Cipher, new: Cipher) -> None:
    if old.fingerprint == new.fingerprint:
        raise BadInputError(f"{new.source}: this is the same key as {old.source}")
    secrets.require_own_key(connection, old)
    states = encryption_keys.lock_all(connection, old.fingerprint, new.fingerprint)
    if states[new.fingerprint].replaced_by:
        raise BadInputError(f"{new.source}: this key has been replaced before. Make a new one")
    if (replaced_by := states[old.fingerprint].replaced_by) not in (None, new.fingerprint):
        raise BadInputError(f"{new.source}: a rotation to another new key has begun. Go on with that key")
    if replaced_by is None:
        encryption_keys.replace(connection, old.fingerprint, new.fingerprint)
        audit.note(connection, "key.rotate", old.fingerprint[:8], new_key=new.fingerprint[:8])


async def _move_all(database: Database, old: Cipher, new: Cipher) -> tuple[int, int]:
    """Returns how many values it has changed, and how many neither key opens."""
    changed, left = await _move(database, old, new)
    await database.write(dry_runs.drop_unused_copies)
    for key in await database.read(scratch.keys):
        with contextlib.suppress(StepError):  # its dry run has ended
            changed += (await _move(database.with_scratch(key), old, new))[0]
    await database.write(encryption_keys.retire_for, new.fingerprint)
    return changed, left.unreadable


async def _move(database: Database, old: Cipher, new: Cipher) -> tuple[int, Survey]:
    """Goes round again if a worker has copied an old value into rows that were done."""
    changed = 0
    while True:
        for found in reencryption.everywhere():
            changed += await _move_column(database, found, old, new)
        for name in {one.table.name for one in reencryption.everywhere()}:
            await database.write(reencryption.wait_for_writers, name)
        if not (left := await database.read(reencryption.survey, old, new)).old:
            return changed, left


async def _move_column(database: Database, found: Ciphertexts, old: Cipher, new: Cipher) -> int:
    changed, after = 0, None
    while True:
        changes, after = await database.read(found.next_changes, after, old, new)
        if changes:
            changed += await database.write_in_background(found.apply, changes)
        if after is None:
            return changed
