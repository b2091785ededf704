"""Access and refresh tokens, encrypted, and the lease that lets one worker at a time fetch new ones."""

import time
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, select

from surefoot.store import secrets
from surefoot.store.database import lock_name, upsert
from surefoot.store.tables.of_credentials import oauth_tokens

CONSENTED = "consented"  # the one purpose of a grant that a person authorizes
_MOST_PURPOSES = 256  # a login may differ in each run, and every step masks all the tokens


class Access(NamedTuple):
    token: str
    fetched_at: float  # tells two issues apart, since a server may issue the same token again
    renew_at: float | None


class Tokens(msgspec.Struct, frozen=True):
    refresh: str | None = None  # the newest, once the configured one has been rotated
    access: dict[str, Access] = {}  # by purpose
    former: tuple[str, ...] = ()  # the ones just replaced, which a late reply may still echo
    generation: int = 0  # how often a person has authorized the grant. Each time may be for another account

    @property
    def texts(self) -> list[str]:
        return [*filter(None, [self.refresh]), *(one.token for one in self.access.values()), *self.former]

    def renewed(self, purpose: str, access: Access | None, refresh: str | None) -> "Tokens":
        others = [pair for pair in self.access.items() if not (access and pair[0] == purpose)]
        newest = [*others, *([(purpose, access)] if access else [])][-_MOST_PURPOSES:]
        return self._followed_by(Tokens(refresh or self.refresh, dict(newest), generation=self.generation))

    def reauthorized(self, access: Access, refresh: str | None) -> "Tokens":
        """Keeps nothing, not even a refresh token for lack of a new one, since it may be another person's."""
        return self._followed_by(Tokens(refresh, {CONSENTED: access}, generation=self.generation + 1))

    def _followed_by(self, new: "Tokens") -> "Tokens":
        replaced = tuple(text for text in Tokens(self.refresh, self.access).texts if text not in new.texts)
        return msgspec.structs.replace(new, former=replaced or self.former)


def get(connection: Connection, key: str) -> Tokens | None:
    """Returns None if they were stored with another encryption key."""
    ciphertext = connection.scalar(select(oauth_tokens.c.ciphertext).where(oauth_tokens.c.key == key))
    if ciphertext is None:
        return Tokens()
    text = secrets.decrypt(ciphertext)
    return None if text is None else msgspec.json.decode(text, type=Tokens)


def lock(connection: Connection, key: str) -> str | None:
    """Locks the key until the transaction ends, and returns who holds its lease."""
    lock_name(connection, f"oauth2/{key}")
    is_held = oauth_tokens.c.held_until > time.time()
    holder: str | None = connection.scalar(select(oauth_tokens.c.holder).where(oauth_tokens.c.key == key, is_held))
    return holder


def save(connection: Connection, key: str, tokens: Tokens) -> None:
    ciphertext = secrets.encrypt(msgspec.json.encode(tokens).decode())
    update = oauth_tokens.update().where(oauth_tokens.c.key == key)
    if not connection.execute(update, {"ciphertext": ciphertext}).rowcount:
        connection.execute(oauth_tokens.insert(), {"key": key, "ciphertext": ciphertext, "held_until": 0})


def reauthorize(connection: Connection, key: str, access: Access, refresh: str | None) -> None:
    lock(connection, key)
    save(connection, key, (get(connection, key) or Tokens()).reauthorized(access, refresh))


def lease(connection: Connection, key: str, holder: str | None, until: float) -> None:
    upsert(connection, oauth_tokens, {"key": key, "holder": holder, "held_until": until})
