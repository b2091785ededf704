"""Who may use the server."""

import builtins
import re
import secrets

from msgspec import structs

from surefoot.exceptions import BadInputError, NotFoundError, RefusedError
from surefoot.store import users
from surefoot.store.database import Database
from surefoot.store.users import Role, User


class NewUser(User, frozen=True, kw_only=True, rename="camel"):
    token: str
    """Shown this once."""


class Users:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, name: str, role: Role | str, *, can_edit_retry_data: bool = False) -> NewUser:
        if not re.fullmatch(r"\w[\w .@+-]{0,99}(?<! )", name):
            raise BadInputError("A user's name is up to 100 letters, digits, spaces and _ . @ + -")
        if role.lower() not in tuple(Role):
            raise BadInputError(f"`{role}` is not a role. Choose from {', '.join(Role)}")
        user, token = User(name, Role(role.lower()), can_edit_retry_data), f"sf_{secrets.token_urlsafe(32)}"
        if not await self._database.write(users.add, user, token):
            raise RefusedError(f"There is already a user {name}. To replace the token, delete the user first")
        return NewUser(**structs.asdict(user), token=token)

    async def list(self) -> builtins.list[User]:
        return await self._database.read(users.list_all)

    async def delete(self, name: str) -> None:
        if not await self._database.write(users.delete, name):
            raise NotFoundError(f"There is no user {name}")

    async def with_token(self, token: str) -> User | None:
        return await self._database.read(users.with_token, token)
