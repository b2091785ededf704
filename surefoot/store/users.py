"""The people and programs that may use the server. Only a hash of each token is kept."""

import hashlib
import time
import unicodedata
from enum import StrEnum

from msgspec import Struct, structs
from sqlalchemy import Connection, bindparam, false, select, true

from surefoot.store.database import insert_new, lock_name
from surefoot.store.tables.of_credentials import sessions, users


class Role(StrEnum):
    ADMIN = "admin"
    MANAGE = "manage"
    MONITOR = "monitor"


class User(Struct, frozen=True, rename="camel"):
    name: str
    role: Role
    can_edit_retry_data: bool = False


_USERS = select(users.c.name, users.c.role, users.c.can_edit_retry_data)
_WITH_TOKEN = _USERS.where(users.c.token_hash == bindparam("hash"))
_IS_LIVE = (sessions.c.token_hash == bindparam("hash")) & (sessions.c.expires_at > bindparam("now"))
_WITH_SESSION = _USERS.join(sessions, sessions.c.user == users.c.name).where(_IS_LIVE, sessions.c.is_link == false())
_TAKE_LINK = sessions.delete().where(_IS_LIVE, sessions.c.is_link == true()).returning(sessions.c.user)


def normal_name(name: str) -> str:
    """`Zoë` is one name, whether its `ë` is one character or two."""
    return unicodedata.normalize("NFC", name)


def hash_token(token: str) -> str:
    """A token is long and random, so a fast hash without salt is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def add(connection: Connection, user: User, token: str) -> bool:
    row = structs.asdict(user) | {"token_hash": hash_token(token), "created_at": time.time()}
    return insert_new(connection, users, row)


def with_token(connection: Connection, token: str) -> User | None:
    row = connection.execute(_WITH_TOKEN, {"hash": hash_token(token)}).first()
    return User(row.name, Role(row.role), row.can_edit_retry_data) if row else None


def list_all(connection: Connection) -> list[User]:
    return [User(name, Role(role), can_edit) for name, role, can_edit in sorted(connection.execute(_USERS))]


def lock(connection: Connection) -> None:
    """Changes to users take turns, so that two cannot each leave the other as the last admin."""
    lock_name(connection, "users")


def find(connection: Connection, name: str) -> User | None:
    """An earlier version stored a name as it was typed, so two may have one normal form."""
    alike = [user for user in list_all(connection) if normal_name(user.name) == normal_name(name)]
    return min(alike, key=lambda user: user.name != name, default=None)


def update(connection: Connection, user: User) -> None:
    connection.execute(users.update().where(users.c.name == user.name).values(structs.asdict(user)))


def renew(connection: Connection, name: str, token: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.user == name))
    connection.execute(users.update().where(users.c.name == name).values(token_hash=hash_token(token)))


def delete(connection: Connection, name: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.user == name))
    connection.execute(users.delete().where(users.c.name == name))


def add_session(connection: Connection, name: str, token: str, seconds: float, *, is_link: bool = False) -> None:
    connection.execute(sessions.delete().where(sessions.c.expires_at < time.time()))
    row = {"token_hash": hash_token(token), "user": name, "is_link": is_link, "expires_at": time.time() + seconds}
    insert_new(connection, sessions, row)


def with_session(connection: Connection, token: str) -> User | None:
    row = connection.execute(_WITH_SESSION, {"hash": hash_token(token), "now": time.time()}).first()
    return User(row.name, Role(row.role), row.can_edit_retry_data) if row else None


def take_link(connection: Connection, token: str) -> str | None:
    """Deletes a one-time link, and returns the name of the user that it was made for."""
    return connection.scalars(_TAKE_LINK, {"hash": hash_token(token), "now": time.time()}).first()


def end_session(connection: Connection, token: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.token_hash == hash_token(token)))
