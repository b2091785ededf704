"""Connections: storing those that flows share, and testing, authorizing and resetting any."""

import builtins
import dataclasses
import time
from collections.abc import Callable

from msgspec import Struct
from sqlalchemy import Connection

from surefoot.client.authorizations import LOOPBACK_URI, WAIT_SECONDS, Authorization, Authorizations
from surefoot.client.connection_lookup import own_connections
from surefoot.client.connection_states import ConnectionSummary, ConnectionTest, Key, Pressure, Written, with_states
from surefoot.client.context import Service
from surefoot.client.editor import Editor
from surefoot.client.flows import Flows
from surefoot.client.reports import to_datetime
from surefoot.exceptions import BadInputError, FlowError, NameTakenError, NotFoundError, Problem, RefusedError
from surefoot.flow.authoring import yaml_patch
from surefoot.flow.connection_edits import concealed, in_clear, require_same_server, restored
from surefoot.flow.connections import ConnectionsSource, load_connections
from surefoot.flow.document import parse_document
from surefoot.flow.loading import FlowSource
from surefoot.flow.masking import Mask, conceal_origin
from surefoot.flow.outline import Definition
from surefoot.flow.values import Json
from surefoot.flow.yaml_output import format_yaml
from surefoot.store import audit, connections, deployments, limiters
from surefoot.store.exports import backlog
from surefoot.store.keyring import Keyring


class ConnectionText(Struct, frozen=True):
    text: str
    """YAML, with `***` for each credential that is written in it."""
    version: str
    """Pass it as `over` to store a change."""


class Connections(Service):
    async def deploy(self, source: ConnectionsSource, *, replace: bool = True) -> builtins.list[ConnectionSummary]:
        """Adds or replaces each connection in a file or a mapping. Runs that start from now on use it.

        Without `replace`, it raises NameTakenError and stores none of them if one exists.
        """
        written = load_connections(source)
        await self._database.write(_deploy, written, replace)
        return [summary for summary in await self.shared() if summary.name in written]

    async def source(self, name: str) -> ConnectionText:
        """A shared connection, for `edit`."""
        written, version = await self._database.show(connections.require, name)
        return ConnectionText(format_yaml({name: concealed(written, self._database.keyring.mask)}), version)

    async def edit(self, name: str, text: str, *, over: str | None = None) -> ConnectionSummary:
        """Stores a changed `source`, where a `***` keeps its credential. `over` is the version that it edits."""
        await self._database.write(_edit, name, text, over, self._database.keyring)
        return next(summary for summary in await self.shared() if summary.name == name)

    async def list(self) -> builtins.list[ConnectionSummary]:
        """The shared connections, and any other that is rate limited or down."""
        return [one for one in await self.all() if (one.is_stored and not one.flow) or one.state != "ok"]

    async def all(self) -> builtins.list[ConnectionSummary]:
        """The shared connections, those of each flow, and any wait that belongs to neither."""
        stored = await self._database.read(_stored)
        pressures = [one for one in await self.pressures() if one.is_throttled or one.is_down]
        origins: dict[Key, str | None] = {}
        for written in stored:
            if any(one.name == written.name for one in pressures):
                from surefoot.client.connection_tests import find_origin

                origins[written.flow, written.name] = await find_origin(self._context, written)
        return with_states([written.summary() for written in stored], pressures, origins)

    async def shared(self) -> builtins.list[ConnectionSummary]:
        return [written.summary() for written in await self._database.read(_shared)]

    async def test(self, name: str, *, flow: FlowSource | None = None) -> ConnectionTest:
        """Tries a connection from this process, with no write. One that fails gives a result, and raises nothing."""
        from surefoot.client.connection_tests import run_test

        return await run_test(self._context, name, flow)

    async def reset(self, name: str, *, origin: str | None = None) -> None:
        """Ends the wait of a connection that is rate limited or down, and has its deferred records sent.

        Without the `origin` of one of its `throttles`, this is done for every connection of that name.
        """
        for flow in await self._database.write(_reset, name, origin, self._database.keyring):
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


def _shared(connection: Connection) -> list[Written]:
    deployed = deployments.all_current(connection)
    return [
        Written(name, keys, sorted(flow for flow, one in deployed.items() if name in one.borrows))
        for name, keys in connections.get_all(connection).items()
    ]


def _stored(connection: Connection) -> list[Written]:
    own = (Written(name, keys, [flow], flow, constants) for flow, name, keys, constants in own_connections(connection))
    return [*_shared(connection), *own]


def _deploy(connection: Connection, written: dict[str, Json], replace: bool) -> None:
    connections.lock(connection)
    taken = sorted(written.keys() & connections.get_all(connection).keys())
    if taken and not replace:
        raise NameTakenError("connection", taken)
    connections.save(connection, written)
    audit.note(connection, "connection.add", *(name for name in written if name not in taken))
    audit.note(connection, "connection.change", *taken)


def _edit(connection: Connection, name: str, text: str, over: str | None, keyring: Keyring) -> None:
    connections.lock(connection)
    before, version = connections.require(connection, name)
    if over not in (None, version):
        raise RefusedError(f"Someone has changed {name} since you opened it. Copy your change, and open it again")
    document = parse_document(text, "connection")
    if not isinstance(document.data, dict) or [*document.data] != [name]:
        raise BadInputError(f"The text must hold the connection {name} and nothing else. To rename it, add another")
    edited = {name: restored(document.data[name], before, keyring.mask)}
    try:
        load_connections(dataclasses.replace(document, data=edited))
    except FlowError as error:  # it may quote a value that has just been put back
        hidden = Mask.of([*in_clear(before), *keyring.distinctive])
        raise FlowError(Problem(one.place, hidden.apply(one.message)) for one in error.problems) from None
    require_same_server(document.data[name], edited[name], before)
    connections.save(connection, edited)
    audit.note(connection, "connection.change", name)


def _reset(connection: Connection, name: str, origin: str | None, keyring: Keyring) -> set[str]:
    """Returns the flows whose records no longer wait."""
    shown = ((one, conceal_origin(one.origin, keyring.secrets)) for one in limiters.list_all(connection))
    states = [
        one for one, at in shown if name in ({one.name} if one.name else {one.origin, at}) and origin in (None, at)
    ]
    if not (states or any(one.name == name for one in _stored(connection))):
        raise NotFoundError(f"There is no connection {name}")
    for state in states:
        limiters.reset(connection, state.name, state.origin)
    audit.note(connection, "connection.reset", conceal_origin(name, keyring.secrets))
    return backlog.make_due(connection, max((one.wait_until for one in states), default=0))


def _set_auto_recover(connection: Connection, name: str, is_on: bool) -> None:
    connections.lock(connection)
    connections.save(connection, {name: connections.require(connection, name)[0] | {"auto_recover": is_on}})
    audit.note(connection, "connection.change", name, auto_recover=is_on)


def _delete(connection: Connection, name: str) -> None:
    connections.lock(connection)
    if used_by := next((one.used_by for one in _shared(connection) if one.name == name), None):
        raise RefusedError(f"The connection {name} is used by {', '.join(used_by)}. Change or delete those flows first")
    if not connections.delete(connection, name):
        raise NotFoundError(f"There is no shared connection {name}")
    audit.note(connection, "connection.delete", name)
