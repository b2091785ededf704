"""Uses a connection in this process, as a step would. Importing it loads Temporal's SDK, which is slow."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator

from surefoot.activities.connectors.connection_test import limiter_origin, try_connection
from surefoot.activities.net.standalone import Standalone
from surefoot.activities.runtime.failures import to_failure
from surefoot.activities.runtime.services import Services
from surefoot.client.connection_lookup import NO_RUN_HINT, find_connection, names_for, written_values
from surefoot.client.connection_states import ConnectionTest, SecretTest, Status, Written
from surefoot.client.context import Context
from surefoot.client.secret_tests import try_secrets
from surefoot.exceptions import BadInputError
from surefoot.flow.accounts import as_shared
from surefoot.flow.child_flows import descendants
from surefoot.flow.connection_edits import in_clear
from surefoot.flow.errors import HINTS, Code, StepError
from surefoot.flow.loading import FlowSource, LoadedFlow
from surefoot.flow.steps import BUILT_IN
from surefoot.flow.steps.connection import Connection
from surefoot.flow.values import Json
from surefoot.flow.variables import in_environment
from surefoot.store import audit, sealing
from surefoot.store.run_files import RunFiles

_AT_ONCE = 8
_HINTS = {  # the usual ones speak of a step, or of a run
    Code.CONFIG_ERROR: "Check the connection's settings.",
    Code.TIMEOUT: "Check the address, and that the server is up and can be reached from here.",
}


async def run_test(context: Context, name: str, flow: FlowSource | None) -> ConnectionTest:
    return await _test(context, name, *await find_connection(context, name, flow))


async def try_all(context: Context, loaded: LoadedFlow) -> tuple[list[SecretTest], list[ConnectionTest]]:
    """Tries the secrets and connections of a flow, and of those that it runs."""
    flows, turn = [loaded, *descendants(loaded)], asyncio.Semaphore(_AT_ONCE)
    wanted: dict[object, tuple[str, Connection, LoadedFlow]] = {}
    for one in flows:
        used = one.shared_connections.items()
        shared = {name: Connection.model_validate(as_shared(name, keys)) for name, keys in used}
        for name, connection in (shared | one.flow.connections).items():
            # A shared connection is the same for all the flows that have no values of their own for it to read.
            is_same_for_all = name in shared and not any(written_values(one))
            wanted.setdefault((name, None if is_same_for_all else one.flow.name), (name, connection, one))

    async def test(name: str, connection: Connection, flow: LoadedFlow) -> ConnectionTest:
        async with turn:
            try:
                return await _test(context, name, connection, flow)
            except BadInputError as error:  # a secret was stored with another key
                return ConnectionTest(
                    name=name,
                    flow=flow.flow.name,
                    type=connection.type,
                    status="failed",
                    message=str(error),
                    hint="Store that secret again.",
                    code=Code.CREDENTIAL_ERROR,
                    seconds=0,
                )

    secrets = await context.database.read(try_secrets, flows)
    return secrets, await asyncio.gather(*(test(*one) for one in wanted.values()))


async def _test(context: Context, name: str, connection: Connection, loaded: LoadedFlow | None) -> ConnectionTest:
    status: Status
    flow_name, began = loaded.flow.name if loaded else None, time.monotonic()
    async with _standing_in(context, connection, *written_values(loaded)) as (services, caller):

        def masked(text: str) -> str:
            return sealing.conceal_message(text, caller.mask, context.database.keyring)

        try:
            message, hint = await try_connection(services, caller, name, connection)
            status, code, message = "warning" if hint else "ok", None, masked(message)
        except StepError as error:
            failure = to_failure(error, masked(error.message))
            status, code, message, hint = "failed", failure.code, failure.message, masked(_hint(error))
            if error.is_missing_value:
                status, code, hint = "warning", None, NO_RUN_HINT
    await context.database.write(audit.note, "connection.test", name, flow=flow_name, result=status)
    return ConnectionTest(
        name=name,
        flow=flow_name,
        type=connection.type,
        status=status,
        message=message,
        hint=hint,
        code=code,
        seconds=round(time.monotonic() - began, 3),
    )


def _hint(error: StepError) -> str:
    own = "" if error.code is Code.TIMEOUT else error.hint
    return own or _HINTS.get(error.code) or HINTS[error.code]


async def find_origin(context: Context, written: Written) -> str | None:
    """None if it is known only in a run, or only to another process."""
    connection = Connection.model_validate(written.keys)
    address = {"base_url", "url", "type", "host", "port", "tls", "bucket"}  # a login that is missing must not matter
    connection = Connection.model_construct(**{key: getattr(connection, key) for key in address})
    with contextlib.suppress(StepError, BadInputError):
        async with _standing_in(context, connection, {}, in_environment(written.vars, os.environ)) as (_, caller):
            return limiter_origin(caller, written.name, connection)
    return None


@contextlib.asynccontextmanager
async def _standing_in(
    context: Context, connection: Connection, input: Json, constants: Json
) -> AsyncIterator[tuple[Services, Standalone]]:
    written = connection.model_dump(by_alias=True, exclude_unset=True)
    names = await names_for(context, written, input, constants)
    services, no_files = Services(context.settings, context.database, BUILT_IN), RunFiles(context.database, lineage="")
    caller = Standalone(connection, names, services.network, services.tokens, no_files)
    for credential in in_clear(written):
        caller.mask.learn(credential)
    try:
        yield services, caller
    finally:
        await services.close()
