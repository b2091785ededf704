"""Finds a connection by its name, and the values that it reads outside a run."""

import os
import time

from sqlalchemy import Connection

from surefoot.client.context import Context
from surefoot.client.flows import Flows
from surefoot.exceptions import NotFoundError, RefusedError
from surefoot.flow.accounts import as_shared
from surefoot.flow.errors import join_words
from surefoot.flow.expressions import compile_template
from surefoot.flow.fields import expressions_in
from surefoot.flow.loading import FlowSource, LoadedFlow
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.flow.times import format_time
from surefoot.flow.values import Json
from surefoot.store import connections, deployments, flows, secrets

NO_RUN_HINT = "There is no run yet, so the connection can read only secrets, vars and the defaults of inputs."


async def find_connection(
    context: Context, name: str, flow: FlowSource | None
) -> tuple[ConnectionSettings, LoadedFlow | None]:
    """Returns the connection that a step would get by this name, and the flow that was given or that has it."""
    shared, loaded = await context.database.read(connections.get_all), None
    if flow is None and name not in shared:
        flow = await Flows(context).stored(await context.database.read(_only_flow_with, name))
    elif flow is not None:
        flow = await Flows(context).find(flow)
    if flow is not None:
        loaded = await context.load(flow, is_new=False)
        if name in loaded.flow.connections:
            return loaded.flow.connections[name], loaded
        if name not in shared:
            raise NotFoundError(f"The flow {loaded.flow.name} has no connection {name}")
    return ConnectionSettings.model_validate(as_shared(name, shared[name])), loaded


def written_values(loaded: LoadedFlow | None) -> tuple[dict[str, Json], dict[str, Json]]:
    """The defaults of a flow's inputs, and its vars."""
    return (loaded.defaults, loaded.read_vars(os.environ)) if loaded else ({}, {})


async def names_for(context: Context, written: Json, input: Json, constants: Json) -> dict[str, Json]:
    reads = (read for _, text in expressions_in(written) for read in compile_template(text).reads)
    known = await context.database.read(secrets.resolve, {one.secret for one in reads if one.secret})
    return {"secrets": known, "input": input, "vars": constants, "now": format_time(time.time())}


def own_connections(connection: Connection) -> list[tuple[str, str, Json, Json]]:
    """Each connection that is written in a stored flow: the flow, the name, its keys, and the flow's vars."""
    deployed, found = deployments.all_current(connection), []
    for state in flows.list_all(connection):
        definition = flows.get_definition(connection, deployed.get(state.name, state).definition)
        for name, written in definition.section("connections").items():
            found.append((state.name, name, written, definition.section("vars")))
    return found


def _only_flow_with(connection: Connection, name: str) -> str:
    found = [flow for flow, own, _, _ in own_connections(connection) if own == name]
    if not found:
        raise NotFoundError(f"There is no connection {name}. If it is written in a flow's file, add --flow FILE")
    if len(found) > 1:
        raise RefusedError(f"The flows {join_words(found, 'and')} each have a connection {name}. Name one with --flow")
    return found[0]
