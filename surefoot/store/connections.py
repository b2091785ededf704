"""The connections that flows share, stored as they were written."""

import time
from collections.abc import Collection

from sqlalchemy import Connection, select

from surefoot.exceptions import NotFoundError
from surefoot.flow.loading import with_connections
from surefoot.flow.outline import Definition
from surefoot.flow.values import Json
from surefoot.store.database import lock_name, upsert
from surefoot.store.tables.of_flows import connections

_ALL = select(connections.c.name, connections.c.definition)


def lock(connection: Connection) -> None:
    lock_name(connection, "connections")


def require(connection: Connection, name: str) -> tuple[Json, str]:
    """Returns it with its version. That is its time, since a digest would let a short password be guessed."""
    if (row := connection.execute(select(connections).where(connections.c.name == name)).first()) is None:
        raise NotFoundError(f"There is no shared connection {name}")
    return row.definition, f"{row.updated_at:.6f}"


def save(connection: Connection, definitions: dict[str, Json]) -> None:
    for name, definition in sorted(definitions.items()):
        upsert(connection, connections, {"name": name, "definition": definition, "updated_at": time.time()})


def get_all(connection: Connection) -> dict[str, Json]:
    return dict(sorted((row.name, row.definition) for row in connection.execute(_ALL)))


def copy_into(connection: Connection, definition: Definition, names: Collection[str]) -> Json:
    """The definition with the named shared connections written into it, which is how a run stores it."""
    return with_connections(definition.data, {name: one for name, one in get_all(connection).items() if name in names})


def delete(connection: Connection, name: str) -> bool:
    return connection.execute(connections.delete().where(connections.c.name == name)).rowcount == 1
