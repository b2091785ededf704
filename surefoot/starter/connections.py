"""Connections that flows share."""

import builtins
import re

from msgspec import Struct
from sqlalchemy import Connection

from surefoot.exceptions import NotFoundError, RefusedError
from surefoot.flow.connections import ConnectionsSource, load_connections
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.store import connections, deployments
from surefoot.store.database import Database


class ConnectionSummary(Struct, frozen=True, kw_only=True, rename="camel"):
    """Without its headers and `auth`, which may hold credentials."""

    name: str
    base_url: str | None
    concurrency: int
    used_by: list[str]


class Connections:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def deploy(self, source: ConnectionsSource) -> builtins.list[ConnectionSummary]:
        """Adds or replaces each connection in a file or a mapping. Runs that start from now on use it."""
        written = load_connections(source)
        await self._database.write(connections.save, written)
        return [summary for summary in await self.list() if summary.name in written]

    async def list(self) -> builtins.list[ConnectionSummary]:
        return await self._database.read(_summarise)

    async def delete(self, name: str) -> None:
        await self._database.write(_delete, name)


def _summarise(connection: Connection) -> list[ConnectionSummary]:
    summaries = []
    for name, written in connections.get_all(connection).items():
        model = ConnectionSettings.model_validate(written)
        base_url = model.base_url and re.sub(r"(?<=://)[^/]*@|\?.*", "", model.base_url)
        base_url = f"{model.type}://{model.host}" if model.is_for_files else base_url
        summaries.append(
            ConnectionSummary(
                name=name, base_url=base_url, concurrency=model.concurrency, used_by=_users(connection, name)
            )
        )
    return summaries


def _users(connection: Connection, name: str) -> list[str]:
    return sorted(
        flow for flow, deployment in deployments.all_current(connection).items() if name in deployment.borrows
    )


def _delete(connection: Connection, name: str) -> None:
    if used_by := _users(connection, name):
        raise RefusedError(f"The connection {name} is used by {', '.join(used_by)}. Change or delete those flows first")
    if not connections.delete(connection, name):
        raise NotFoundError(f"There is no shared connection {name}")
