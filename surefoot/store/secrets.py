"""Secrets, encrypted with a key that the database never holds."""

import os
import time
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, select

from surefoot.exceptions import BadInputError
from surefoot.settings import SECRET_PREFIX
from surefoot.store import encryption_keys, sealing
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import upsert
from surefoot.store.encryption import Cipher, EncryptionKeyError, replaced_key
from surefoot.store.tables.of_credentials import oauth_tokens, secrets

_SOME = select(secrets).where(IsAmongKeys(secrets.c.name))


def save(connection: Connection, name: str, value: str) -> None:
    upsert(connection, secrets, {"name": name, "ciphertext": encrypt(value), "updated_at": time.time()})


def variable(name: str) -> str | None:
    return os.environ.get(SECRET_PREFIX + name) or None


def resolve(connection: Connection, names: Collection[str]) -> dict[str, str]:
    """Reads from the environment, else the store. Raises BadInputError if one was stored with another key."""
    revealed = {name: value for name in names if (value := variable(name))}
    stored = [name for name in names if name not in revealed]
    for row in with_keys(connection, _SOME, stored):
        if (secret := decrypt(row.ciphertext)) is None:
            raise BadInputError(f"The secret {row.name} was stored with another encryption key")
        revealed[row.name] = secret
    return revealed


def list_all(connection: Connection) -> list[Row[Any, Any]]:
    return list(connection.execute(select(secrets.c.name, secrets.c.updated_at).order_by(secrets.c.name)))


def delete(connection: Connection, name: str) -> bool:
    return connection.execute(secrets.delete().where(secrets.c.name == name)).rowcount == 1


def encrypt(text: str) -> str:
    return sealing.encrypt(text.encode()).decode()


def decrypt(ciphertext: str) -> str | None:
    """Returns None if it was encrypted with another key."""
    data = sealing.current.get().keyring.decrypt(ciphertext)
    return None if data is None else data.decode()


def require_matching_key(connection: Connection) -> None:
    """Raises EncryptionKeyError unless this process has the database's key, and during a rotation both of them."""
    states, keyring = encryption_keys.get_all(connection), sealing.current.get().keyring
    require_own_key(connection, key := keyring.load_keys()[0])
    for fingerprint, state in states.items():
        if fingerprint == key.fingerprint and state.replaced_by and state.replaced_by not in keyring.keys:
            raise replaced_key(key)
        if state.replaced_by in keyring.keys and fingerprint not in keyring.keys and not state.retired_at:
            raise EncryptionKeyError(
                f"{key.source}: the rotation to this encryption key has not ended, so some data still needs the old "
                "one. Put both keys back where they were, and run `surefoot secrets rotate-key` again"
            )


def require_own_key(connection: Connection, key: Cipher) -> None:
    """Raises EncryptionKeyError if the database holds something encrypted, and has never had this key."""
    fingerprints = encryption_keys.get_all(connection)
    columns = (secrets.c.ciphertext, oauth_tokens.c.ciphertext)
    stored = [one for column in columns for one in connection.scalars(select(column)) if one]
    if (fingerprints or stored) and not (key.fingerprint in fingerprints or any(map(key.decrypt, stored))):
        raise EncryptionKeyError(
            f"{key.source}: this encryption key does not match the database, whose secrets were stored with "
            "another. Set SUREFOOT_ENCRYPTION_KEY to that key. If it is lost, go on with this one by storing a secret "
            "with `surefoot secrets set`"
        )
