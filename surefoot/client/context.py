"""What the services of one client share."""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from surefoot.flow.child_flows import Load, by_name, with_children
from surefoot.flow.loading import FlowSource, LoadedFlow, check_flow, load_flow
from surefoot.flow.steps import Catalog
from surefoot.flow.values import Json
from surefoot.plugins import PluginSource, load_catalog
from surefoot.settings import Settings
from surefoot.starter import admission
from surefoot.store import connections, deployments, once_calls
from surefoot.store.database import Database

if TYPE_CHECKING:
    from temporalio.client import Client as TemporalClient

    from surefoot.activities.runtime.services import Services
    from surefoot.starter.engine import Engine


class Context:
    def __init__(
        self, temporal: TemporalClient | None, settings: Settings, plugins: Iterable[PluginSource], *, hosts_runs: bool
    ) -> None:
        self.settings = settings
        self.given_temporal, self._plugins, self._hosts_runs = temporal, [*settings.plugins, *plugins], hosts_runs
        self._database: Database | None = None
        self._closing = contextlib.AsyncExitStack()

    async def open(self) -> None:
        self.use_database(await Database.open(self.settings))

    def use_temporal(self, temporal: TemporalClient) -> None:
        assert not self.has_engine
        self._temporal = temporal

    def use_database(self, database: Database) -> None:
        self._database = database
        self._closing.push_async_callback(database.close)

    async def close(self) -> None:
        await self._closing.aclose()
        self._database = None
        vars(self).pop("engine", None)
        vars(self).pop("services", None)

    @property
    def database(self) -> Database:
        if self._database is None:
            raise RuntimeError("Use the client as `async with surefoot.Client() as client`")
        return self._database

    @cached_property
    def catalog(self) -> Catalog:
        return load_catalog(self._plugins)

    @cached_property
    def engine(self) -> Engine:
        from surefoot.starter.engine import Engine

        engine = Engine(self.settings, self.database, self.catalog, self.given_temporal, hosts_runs=self._hosts_runs)
        self._closing.push_async_callback(engine.close)
        return engine

    @cached_property
    def services(self) -> Services:
        """Those of a worker, for what the client does with a step's own code."""
        from surefoot.activities.runtime.services import Services

        services = Services(self.settings, self.database, self.catalog)
        self._closing.push_async_callback(services.close)
        return services

    @property
    def has_engine(self) -> bool:
        return "engine" in vars(self)

    async def load(
        self, flow: FlowSource, *, is_new: bool = True, beside: Iterable[FlowSource] = (), earlier: Json = None
    ) -> LoadedFlow:
        """`beside` has the flows that are being deployed with it. For `earlier`, see `with_children`."""
        shared = await self.database.read(connections.get_all)
        load = partial(check_flow if is_new else load_flow, catalog=self.catalog, shared=shared)
        if not (loaded := load(flow)).flow_steps:
            return loaded
        return await self.database.read(link_children, loaded, load, beside, is_new=is_new, earlier=earlier)

    async def end_overdue_runs(self) -> None:
        if await self.database.read(admission.overdue_runs):
            await self.database.write(admission.end_overdue_runs)

    async def end_overdue_work(self) -> None:
        """Both runs and `once` calls. There usually is none, which one transaction finds."""
        if await self.database.read(lambda at: admission.overdue_runs(at) or once_calls.abandoned(at)):
            await self.end_overdue_runs()
            await self.give_up_abandoned_calls()

    async def give_up_abandoned_calls(self) -> None:
        if await self.database.read(once_calls.abandoned):
            await self.database.write(once_calls.give_up_abandoned)


def link_children(
    connection: Connection,
    loaded: LoadedFlow,
    load: Load,
    beside: Iterable[FlowSource] = (),
    *,
    is_new: bool = True,
    earlier: Json = None,
) -> LoadedFlow:
    """A flow that has come without a folder, as from the editor, keeps the files that were deployed with it."""
    deployed = deployments.Definitions(connection)
    if is_new and loaded.document.folder is None:
        earlier = deployed.get(loaded.flow.name)
    known = ChainMap(by_name(beside), deployed)  # type: ignore[arg-type]
    return with_children(loaded, load, known, is_new=is_new, earlier=earlier)


class Service:
    """The base of each group of the client's methods, such as `client.flows`."""

    def __init__(self, context: Context) -> None:
        self._context, self._settings = context, context.settings

    @property
    def _database(self) -> Database:
        return self._context.database
