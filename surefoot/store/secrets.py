"""Secrets, encrypted with a key that the database never holds."""

import contextlib
import os
import tempfile
import time
from collections.abc import Collection
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from sqlalchemy import Connection, Row, select

from surefoot.exceptions import BadInputError
from surefoot.settings import SECRET_PREFIX, Settings
from surefoot.store.database import upsert
from surefoot.store.tables import secrets


def save(connection: Connection, settings: Settings, name: str, value: str) -> None:
    upsert(connection, secrets, {"name": name, "ciphertext": encrypt(settings, value), "updated_at": time.time()})


def resolve(connection: Connection, settings: Settings, names: Collection[str]) -> dict[str, str]:
    """From this process's variables, else the store. Raises BadInputError if they were stored with another key."""
    revealed = {name: value for name in names if (value := os.environ.get(SECRET_PREFIX + name))}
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
    return _cipher(settings).encrypt(text.encode()).decode()


def decrypt(settings: Settings, ciphertext: str) -> str | None:
    """None if it was encrypted with another key."""
    try:
        return _cipher(settings).decrypt(ciphertext).decode()
    except InvalidToken:
        return None


def _cipher(settings: Settings) -> Fernet:
    key = settings.encryption_key.get_secret_value() if settings.encryption_key else _key_in_home(settings)
    try:
        return Fernet(key)
    except ValueError:
        source = "SUREFOOT_ENCRYPTION_KEY" if settings.encryption_key else settings.home / "encryption.key"
        raise BadInputError(f"{source}: a key is 32 bytes in base64, as from `openssl rand -base64 32`") from None


def _key_in_home(settings: Settings) -> str:
    file = settings.folder() / "encryption.key"
    if not file.exists():
        # Linked into place, so that of two processes one wins and neither reads half a key.
        with tempfile.NamedTemporaryFile(dir=file.parent, buffering=0) as draft, contextlib.suppress(FileExistsError):
            draft.write(Fernet.generate_key())
            os.fsync(draft.fileno())
            os.link(draft.name, file)
    return file.read_text()
