"""Authorizations that wait for a person's consent. Any process may receive the provider's redirect."""

import time
from enum import StrEnum
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, select

from surefoot.exceptions import BadInputError
from surefoot.flow import values
from surefoot.flow.values import Json
from surefoot.store import secrets
from surefoot.store.tables.of_credentials import authorizations

_KEPT_SECONDS = 24 * 3600  # after it has expired, so that its outcome can still be asked for


class Status(StrEnum):
    WAITING = "waiting"
    EXCHANGING = "exchanging"  # the redirect has come, and its code is being exchanged for tokens
    AUTHORIZED = "authorized"
    FAILED = "failed"


class Request(msgspec.Struct, frozen=True):
    """What the exchange of the code needs."""

    connection: Json  # as it was written when the authorization began
    input: dict[str, Json]  # the defaults of its flow
    redirect_uri: str
    verifier: str
    vars: dict[str, Json] = {}


def add(connection: Connection, id: str, account: str, request: Request, expires_at: float) -> None:
    connection.execute(authorizations.delete().where(authorizations.c.expires_at < time.time() - _KEPT_SECONDS))
    row = {"id": id, "account": account, "status": Status.WAITING, "expires_at": expires_at}
    ciphertext = secrets.encrypt(values.dump_text(request))
    connection.execute(authorizations.insert(), row | {"ciphertext": ciphertext})


def get(connection: Connection, id: str) -> Row[Any, Any] | None:
    return connection.execute(select(authorizations).where(authorizations.c.id == id)).first()


def claim(connection: Connection, id: str, expires_at: float) -> Request | None:
    """Succeeds once, and only in time. `expires_at` is the new limit, for the exchange."""
    is_open = authorizations.c.status == Status.WAITING, authorizations.c.expires_at > time.time()
    claiming = authorizations.update().where(authorizations.c.id == id, *is_open)
    changes = {"status": Status.EXCHANGING, "expires_at": expires_at}
    if (ciphertext := connection.scalar(claiming.values(changes).returning(authorizations.c.ciphertext))) is None:
        return None
    if (text := secrets.decrypt(ciphertext)) is None:
        raise BadInputError("The authorization was begun with another encryption key")
    return Request(**values.parse(text))


def end(connection: Connection, id: str, status: Status, message: str | None) -> None:
    changes = {"status": status, "message": message, "ciphertext": None}
    connection.execute(authorizations.update().where(authorizations.c.id == id), changes)
