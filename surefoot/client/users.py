"""Who may use the server."""

import builtins
import itertools
import re
import secrets
import unicodedata

from msgspec import structs
from sqlalchemy import Connection

from surefoot.client.arguments import read_choice
from surefoot.client.context import Service
from surefoot.exceptions import BadInputError, NotFoundError, RefusedError, UnauthorizedError
from surefoot.store import audit, users
from surefoot.store.users import Role, User

LINK_SECONDS = 24 * 3600
SESSION_SECONDS = 14 * 24 * 3600
_FIRST_ADMIN = ""  # the user name in the link that creates the first admin


class NewUser(User, frozen=True, kw_only=True, rename="camel"):
    token: str
    """It is shown only this once."""


class Users(Service):
    async def add(self, name: str, role: Role | str, *, can_edit_retry_data: bool = False) -> NewUser:
        user = User(_read_name(name), Role(read_choice("role", role, Role)), can_edit_retry_data)
        await self._database.write(_add, user, token := _new_token())
        return NewUser(**structs.asdict(user), token=token)

    async def list(self) -> builtins.list[User]:
        return await self._database.read(users.list_all)

    async def update(
        self, name: str, *, role: Role | str | None = None, can_edit_retry_data: bool | None = None
    ) -> User:
        """Changes what is given, at once, also in open sessions. The last admin stays one."""
        if role is None and can_edit_retry_data is None:
            raise BadInputError("Give a role, or say whether the user may edit retry data")
        chosen = None if role is None else Role(read_choice("role", role, Role))
        return await self._database.write(_update, name, chosen, can_edit_retry_data)

    async def renew(self, name: str) -> NewUser:
        """Gives the user a new token. The old one, their sessions and their links stop working."""
        user = await self._database.write(_renew, name, token := _new_token())
        return NewUser(**structs.asdict(user), token=token)

    async def delete(self, name: str) -> None:
        """The last admin cannot be deleted."""
        await self._database.write(_delete, name)

    async def with_token(self, token: str) -> User | None:
        return await self._database.read(users.with_token, token)

    async def link(self, name: str) -> str:
        """An address that signs the user in to the console, once."""
        await self._database.write(_add_link, name, token := _new_token())
        return self._address(token)

    async def first_link(self) -> str | None:
        """While there is no admin, an address that makes its visitor one."""
        if any(user.role is Role.ADMIN for user in await self.list()):
            return None
        await self._database.write(users.add_session, _FIRST_ADMIN, token := _new_token(), LINK_SECONDS, is_link=True)
        return self._address(token)

    def _address(self, token: str) -> str:
        # The token is in the fragment, so that no proxy logs it and no chat preview uses it up.
        return f"{self._settings.public_url.rstrip('/')}/sign-in#{token}"

    async def sign_in(self, token: str) -> str:
        """Exchanges the token of a link or of a user for a session token."""
        await self._database.write(_sign_in, token.strip(), session := _new_token())
        return session

    async def with_session(self, session: str) -> User | None:
        return await self._database.read(users.with_session, session)

    async def sign_out(self, session: str) -> None:
        await self._database.write(users.end_session, session)


def _new_token() -> str:
    return f"sf_{secrets.token_urlsafe(32)}"


def _read_name(given: str) -> str:
    name = users.normal_name(given)
    unmarked = "".join(one for one in name if not unicodedata.category(one).startswith("M"))  # as Hindi's vowels are
    if not (re.fullmatch(r"\w[\w .@+'\u2019-]*(?<! )", unmarked) and name[0] == unmarked[0] and len(name) <= 100):
        raise BadInputError("A user's name is up to 100 letters, digits, spaces and _ . @ + - '")
    return name


def _lock(connection: Connection, name: str) -> User:
    users.lock(connection)
    if (user := users.find(connection, name)) is None:
        raise NotFoundError(f"There is no user {name}")
    return user


def _refuse_last_admin(connection: Connection, user: User) -> None:
    if [one for one in users.list_all(connection) if one.role is Role.ADMIN] == [user]:
        raise RefusedError(f"{user.name} is the only admin. Make someone else an admin first")


def _add(connection: Connection, user: User, token: str) -> None:
    users.lock(connection)
    if users.find(connection, user.name):
        raise RefusedError(f"There is already a user {user.name}. If their token is lost, renew it")
    users.add(connection, user, token)
    audit.note(connection, "user.add", user.name, role=user.role, edits_retry_data=user.can_edit_retry_data or None)


def _update(connection: Connection, name: str, role: Role | None, can_edit: bool | None) -> User:
    before = _lock(connection, name)
    user = User(before.name, role or before.role, before.can_edit_retry_data if can_edit is None else can_edit)
    if user.role is not Role.ADMIN:
        _refuse_last_admin(connection, before)
    users.update(connection, user)
    grant = None if user.can_edit_retry_data == before.can_edit_retry_data else can_edit
    audit.note(connection, "user.change", user.name, was=before.role, role=user.role, edits_retry_data=grant)
    return user


def _renew(connection: Connection, name: str, token: str) -> User:
    user = _lock(connection, name)
    users.renew(connection, user.name, token)
    audit.note(connection, "user.renew", user.name)
    return user


def _delete(connection: Connection, name: str) -> None:
    _refuse_last_admin(connection, user := _lock(connection, name))
    users.delete(connection, user.name)
    audit.note(connection, "user.delete", user.name)


def _add_link(connection: Connection, name: str, token: str) -> None:
    user = _lock(connection, name)
    users.add_session(connection, user.name, token, LINK_SECONDS, is_link=True)
    audit.note(connection, "user.link", user.name)


def _sign_in(connection: Connection, token: str, session: str) -> None:
    users.lock(connection)  # or a session could outlive the renewal of the token that began it
    user = users.with_token(connection, token)
    name = user.name if user else users.take_link(connection, token)
    if name == _FIRST_ADMIN:
        name = _add_first_admin(connection)
    if name is None:
        raise UnauthorizedError("This token or link is not valid. A link works once, and for a day")
    users.add_session(connection, name, session, SESSION_SECONDS)


def _add_first_admin(connection: Connection) -> str | None:
    if any(user.role is Role.ADMIN for user in users.list_all(connection)):
        return None
    names = itertools.chain(["admin"], (f"admin-{number}" for number in itertools.count(2)))
    name = next(name for name in names if users.add(connection, User(name, Role.ADMIN), _new_token()))
    audit.note(connection, "user.add", name, by=name, role=Role.ADMIN)
    return name
