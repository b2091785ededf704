"""Connections that flows share."""

import builtins
import re
import time
from collections.abc import Callable
from datetime import datetime
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from surefoot.client.authorizations import LOOPBACK_URI, WAIT_SECONDS, Authorization, Authorizations
from surefoot.client.context import Service
from surefoot.client.editor import Editor
from surefoot.client.flows import Flows
from surefoot.client.reports import to_datetime
from surefoot.exceptions import NotFoundError, RefusedError
from surefoot.flow.authoring import yaml_patch
from surefoot.flow.connections import ConnectionsSource, load_connections
from surefoot.flow.document import parse_document
from surefoot.flow.loading import FlowSource
from surefoot.flow.masking import MASK, conceal_origin
from surefoot.flow.outline import Definition
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.flow.values import Json
from surefoot.store import connections, deployments, flows, limiters
from surefoot.store.exports import backlog

State: TypeAlias = Literal["ok", "rate_limited", "down"]


class ConnectionSummary(Struct, frozen=True, kw_only=True, rename="camel"):
    """A connection without its headers and `auth`, which may hold credentials."""

    name: str
    base_url: str | None
    concurrency: int
    used_by: list[str]
    auto_recover: bool
    flow: str | None = None
    """The flow that it is written in, unless it is shared."""
    needs_consent: bool = False
    """Whether it has an `authorize_url`."""
    state: State = "ok"
    wait_until: datetime | None = None

    def with_state(self, pressures: "list[Pressure]") -> "ConnectionSummary":
        pressure = self.pressure_among(pressures)
        return replace(self, state=pressure.state, wait_until=pressure.wait_until) if pressure else self

    def pressure_among(self, pressures: "list[Pressure]") -> "Pressure | None":
        """The limiter state that is slowing it down. An address with an expression matches any origin."""
        host = "" if "{{" in (self.base_url or "") else re.sub(r"^.*://|[:/].*", "", self.base_url or "").lower()
        own = (one for one in pressures if one.name == self.name and (host in one.origin or MASK in one.origin))
        return next((one for one in own if one.is_throttled), None)


class Pressure(Struct, frozen=True, kw_only=True, rename="camel"):
    """The state of the limiter for one origin under one connection's name."""

    name: str
    origin: str
    target: int
    current: int
    wait_until: datetime | None
    is_in_use: bool
    is_down: bool = False

    @property
    def state(self) -> State:
        return "down" if self.is_down else "rate_limited" if self.wait_until else "ok"

    @property
    def is_throttled(self) -> bool:
        return self.current < self.target or self.wait_until is not None


class Connections(Service):
    async def deploy(self, source: ConnectionsSource) -> builtins.list[ConnectionSummary]:
        """Adds or replaces each connection in a file or a mapping. Runs that start from now on use it."""
        written = load_connections(source)
        await self._database.write(connections.save, written)
        return [summary for summary in await self.shared() if summary.name in written]

    async def list(self) -> builtins.list[ConnectionSummary]:
        """The shared connections, and any other that is rate limited or down."""
        pressures = await self.pressures()
        own = (one.with_state(pressures) for one in await self.of_flows())
        unnamed = (_unnamed(one) for one in pressures if not one.name)
        shared = [one.with_state(pressures) for one in await self.shared()]
        return [*shared, *(one for one in (*own, *unnamed) if one.state != "ok")]

    async def shared(self) -> builtins.list[ConnectionSummary]:
        return await self._database.read(_summarise)

    async def reset(self, name: str) -> None:
        """Ends the wait of a connection that is rate limited or down, and has its deferred records sent."""
        is_known = any(one.name == name for one in (*await self.shared(), *await self.of_flows()))
        for flow in await self._database.write(_reset, name, is_known):
            await self._context.engine.wake_retry_scheduler(flow)

    async def delete(self, name: str) -> None:
        await self._database.write(_delete, name)

    async def authorize(
        self,
        name: str,
        *,
        show: Callable[[str], object] = print,
        flow: FlowSource | None = None,
        redirect_uri: str | None = LOOPBACK_URI,
        timeout: float = WAIT_SECONDS,
    ) -> Authorization:
        """Gives `show` the address at which a person consents, and waits until the tokens are stored.

        It listens at `redirect_uri` on this machine. With None, `serve` takes the provider's redirect.
        """
        return await Authorizations(self._context).run(name, show, flow, redirect_uri, timeout)

    async def of_flows(self) -> builtins.list[ConnectionSummary]:
        """The connections that are written in flows, and not shared."""
        return await self._database.read(_summarise_own)

    async def pressures(self) -> builtins.list[Pressure]:
        found = await self._database.show(limiters.list_all)
        return [
            Pressure(
                name=one.name,
                origin=conceal_origin(one.origin, self._database.keyring.secrets),  # it may have become a secret since
                target=one.target,
                current=one.current,
                wait_until=to_datetime(one.wait_until) if one.wait_until > time.time() else None,
                is_down=one.is_down,
                is_in_use=any(expiry > time.time() for _, _, expiry in one.leases.values()),
            )
            for one in found
        ]

    async def set_auto_recover(self, name: str, is_on: bool, *, flow: str | None = None, by: str | None = None) -> None:
        """Affects the runs that start from now on. With `flow`, it deploys a new version of that flow."""
        if flow is None:
            return await self._database.write(_set_auto_recover, name, is_on)
        source = await Editor(self._context).source(flow)
        if name not in Definition(parse_document(source.text, "flow").data).section("connections"):
            raise NotFoundError(f"The flow {flow} has no connection {name} of its own")
        if source.version is None:
            raise RefusedError(f"The flow {flow} is not deployed. Change `auto_recover` in its file")
        changed = yaml_patch.put(source.text, ("connections", name, "auto_recover"), is_on)
        await Flows(self._context).deploy(parse_document(changed, "flow"), by=by, over=source.version)
        return None


def _summarise(connection: Connection) -> list[ConnectionSummary]:
    shared = connections.get_all(connection)
    return [_summary(name, written, _used_by(connection, name), None) for name, written in shared.items()]


def _summarise_own(connection: Connection) -> list[ConnectionSummary]:
    deployed, summaries = deployments.all_current(connection), []
    for state in flows.list_all(connection):
        definition = flows.get_definition(connection, deployed.get(state.name, state).definition)
        for name, written in definition.section("connections").items():
            summaries.append(_summary(name, written, [state.name], state.name))
    return summaries


def _summary(name: str, written: Json, used_by: list[str], flow: str | None) -> ConnectionSummary:
    model = ConnectionSettings.model_validate(written)
    base_url = model.base_url and re.sub(r"(?<=://)[^/]*@|\?.*", "", model.base_url)
    base_url = base_url or model.url_without_login
    return ConnectionSummary(
        name=name,
        base_url=f"{model.type}://{model.server}" if model.server else base_url,
        concurrency=model.concurrency,
        used_by=used_by,
        auto_recover=model.auto_recover,
        flow=flow,
        needs_consent=bool(model.auth and model.auth.needs_consent),
    )


def _unnamed(pressure: Pressure) -> ConnectionSummary:
    """An export without a connection has a limiter for its origin, which is listed under that."""
    return ConnectionSummary(
        name=pressure.origin,
        base_url=pressure.origin,
        concurrency=pressure.target,
        used_by=[],
        auto_recover=True,
        state=pressure.state,
        wait_until=pressure.wait_until,
    )


def _reset(connection: Connection, name: str, is_known: bool) -> set[str]:
    """Returns the flows whose records no longer wait."""
    states = [one for one in limiters.list_all(connection) if name == (one.name or one.origin)]
    if not (states or is_known):
        raise NotFoundError(f"There is no connection {name}")
    for state in states:
        limiters.reset(connection, state.name, state.origin)
    return backlog.make_due(connection, max((one.wait_until for one in states), default=0))


def _set_auto_recover(connection: Connection, name: str, is_on: bool) -> None:
    if (written := connections.get_all(connection).get(name)) is None:
        raise NotFoundError(f"There is no shared connection {name}")
    connections.save(connection, {name: written | {"auto_recover": is_on}})


def _used_by(connection: Connection, name: str) -> list[str]:
    return sorted(flow for flow, one in deployments.all_current(connection).items() if name in one.borrows)


def _delete(connection: Connection, name: str) -> None:
    if used_by := _used_by(connection, name):
        raise RefusedError(f"The connection {name} is used by {', '.join(used_by)}. Change or delete those flows first")
    if not connections.delete(connection, name):
        raise NotFoundError(f"There is no shared connection {name}")
