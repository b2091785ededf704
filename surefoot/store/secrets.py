"""Secrets, encrypted with a key that the database never holds."""

import os
import time
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, select

from surefoot.exceptions import BadInputError
from surefoot.settings import SECRET_PREFIX, Settings
from surefoot.store.database import upsert
from surefoot.store.encryption import Cipher, EncryptionKeyError
from surefoot.store.tables.of_credentials import encryption_keys, oauth_tokens, secrets


def save(connection: Connection, settings: Settings, name: str, value: str) -> None:
    upsert(connection, secrets, {"name": name, "ciphertext": encrypt(settings, value), "updated_at": time.time()})


def variable(name: str) -> str | None:
    return os.environ.get(SECRET_PREFIX + name) or None


def resolve(connection: Connection, settings: Settings, names: Collection[str]) -> dict[str, str]:
    """Reads from the environment, else the store. Raises BadInputError if one was stored with another key."""
    revealed = {name: value for name in names if (value := variable(name))}
    stored = [name for name in names if name not in revealed]
    for row in connection.execute(select(secrets).where(secrets.c.name.in_(stored))) if stored else ():
        if (secret := decrypt(settings, row.ciphertext)) is None:
            raise BadInputError(f"The secret {row.name} was stored with another encryption key")
        revealed[row.name] = secret
    return revealed


def list_all(connection: Connection) -> list[Row[Any, Any]]:
    return list(connection.execute(select(secrets.c.name, secrets.c.updated_at).order_by(secrets.c.name)))


def delete(connection: Connection, name: str) -> bool:
    return connection.execute(secrets.delete().where(secrets.c.name == name)).rowcount == 1


def encrypt(settings: Settings, text: str) -> str:
    return Cipher(settings).encrypt(text.encode()).decode()


def decrypt(settings: Settings, ciphertext: str) -> str | None:
    """Returns None if it was encrypted with another key."""
    data = Cipher(settings).decrypt(ciphertext)
    return None if data is None else data.decode()


def require_matching_key(connection: Connection, settings: Settings) -> None:
    """Raises EncryptionKeyError if the database holds something encrypted, and none of it with this key."""
    fingerprints = set(connection.scalars(select(encryption_keys.c.fingerprint)))
    columns = (secrets.c.ciphertext, oauth_tokens.c.ciphertext)
    stored = [one for column in columns for one in connection.scalars(select(column)) if one]
    cipher = Cipher(settings)
    if (fingerprints or stored) and not (cipher.fingerprint in fingerprints or any(map(cipher.decrypt, stored))):
        raise EncryptionKeyError(
            f"{cipher.source}: this encryption key does not match the database, whose secrets were stored with "
            "another. Set SUREFOOT_ENCRYPTION_KEY to that key. If it is lost, go on with this one by storing a secret "
            "with `surefoot secrets set`"
        )
