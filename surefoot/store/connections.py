"""Shared connections, as they were written."""

import time

from sqlalchemy import Connection, select

from surefoot.flow.values import Json
from surefoot.store.database import upsert
from surefoot.store.tables import connections

_ALL = select(connections.c.name, connections.c.definition)


def save(connection: Connection, definitions: dict[str, Json]) -> None:
    for name, definition in sorted(definitions.items()):
        upsert(connection, connections, {"name": name, "definition": definition, "updated_at": time.time()})


def get_all(connection: Connection) -> dict[str, Json]:
    return dict(sorted((row.name, row.definition) for row in connection.execute(_ALL)))


def delete(connection: Connection, name: str) -> bool:
    return connection.execute(connections.delete().where(connections.c.name == name)).rowcount == 1
