"""Stored secrets."""

import builtins
import re
from typing import Any

from sqlalchemy import Connection

from surefoot.client.context import Service
from surefoot.client.key_rotation import Rotation, rotate
from surefoot.client.reports import to_datetime
from surefoot.exceptions import BadInputError, NameTakenError, NotFoundError
from surefoot.flow import limits
from surefoot.store import audit, secrets
from surefoot.store.database import lock_name


class Secrets(Service):
    """The encrypted store. A secret can be set, but never read back."""

    async def set(self, name: str, value: str, *, replace: bool = True) -> None:
        """Without `replace`, it raises NameTakenError if the secret exists."""
        if not re.fullmatch(r"[A-Za-z_]\w{0,127}", name, re.ASCII):
            raise BadInputError(f"`{name}` cannot name a secret. Use letters, digits and _, as in SHOP_TOKEN")
        if not 0 < len(value) <= limits.SECRET_CHARACTERS:
            raise BadInputError(f"A secret's value must be 1 to {limits.SECRET_CHARACTERS:,} characters")
        await self._database.write(_set, name, value, replace)
        self._database.keyring.expire()

    async def check_key(self) -> None:
        """Raises BadInputError if the encryption key is malformed, or is not the database's."""
        await self._database.read(secrets.require_matching_key)

    async def rotate_key(self) -> Rotation:
        """Encrypts everything again under a new key, while workers go on. If it is cut short, call it again."""
        return await rotate(self._database, self._settings)

    async def list(self) -> builtins.list[dict[str, Any]]:
        """One is `shadowed` if this process has a variable for it. That of another process cannot be seen."""
        rows = await self._database.read(secrets.list_all)
        return [
            {"name": name, "updatedAt": to_datetime(at), "shadowed": bool(secrets.variable(name))} for name, at in rows
        ]

    async def delete(self, name: str) -> None:
        await self._database.write(_delete, name)


def _set(connection: Connection, name: str, value: str, replace: bool) -> None:
    lock_name(connection, f"secrets/{name}")
    exists = any(row.name == name for row in secrets.list_all(connection))
    if exists and not replace:
        raise NameTakenError("secret", [name])
    secrets.save(connection, name, value)
    audit.note(connection, "secret.change" if exists else "secret.add", name)


def _delete(connection: Connection, name: str) -> None:
    if not secrets.delete(connection, name):
        raise NotFoundError(f"There is no stored secret {name}")
    audit.note(connection, "secret.delete", name)
