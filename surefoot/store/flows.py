"""Flows: their definitions, whether they are paused, and the values that they keep across runs."""

import hashlib
import time
import uuid
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, select

from surefoot.exceptions import NotFoundError
from surefoot.flow import limits, values
from surefoot.flow.child_flows import descendants
from surefoot.flow.errors import suggest
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.outline import Definition
from surefoot.flow.values import Json
from surefoot.store import runs
from surefoot.store.database import insert_new, upsert
from surefoot.store.prepared import execute
from surefoot.store.tables.of_flows import definitions, deployments, flow_values, flows, held_deliveries


@dataclass(frozen=True)
class FlowState:
    name: str
    definition: str
    updated_at: float
    version: int | None
    pause_reason: str | None
    failure_streak: int
    epoch: str

    @property
    def is_paused(self) -> bool:
        return self.pause_reason is not None


_ONE = select(flows).where(flows.c.name == bindparam("flow"))
_NAMES = select(flows.c.name)
_LOCKED = _ONE.with_for_update()
_UPDATE = flows.update().where(flows.c.name == bindparam("flow"))
_DEFINITION = select(definitions.c.body).where(definitions.c.digest == bindparam("digest"))
_VALUE = select(flow_values.c.value).filter_by(flow=bindparam("flow"), key=bindparam("key"))


def get(connection: Connection, name: str, *, lock: bool = False) -> FlowState | None:
    row = execute(connection, _LOCKED if lock else _ONE, {"flow": name}).first()
    return FlowState(*row) if row else None


def require(connection: Connection, name: str, *, lock: bool = False) -> FlowState:
    if (state := get(connection, name, lock=lock)) is None:
        raise NotFoundError(f"There is no flow {name}. {suggest(name, names(connection))}")
    return state


def list_all(connection: Connection) -> list[FlowState]:
    return sorted((FlowState(*row) for row in connection.execute(select(flows))), key=lambda state: state.name)


def names(connection: Connection) -> list[str]:
    return sorted(connection.scalars(_NAMES))


def update(connection: Connection, name: str, **changes: Any) -> None:
    execute(connection, _UPDATE, {"flow": name, **changes})


def pause(connection: Connection, name: str, reason: str) -> None:
    """A flow that is paused already keeps its first reason."""
    if not require(connection, name, lock=True).is_paused:
        update(connection, name, pause_reason=reason)


def enable(connection: Connection, name: str) -> None:
    require(connection, name, lock=True)
    update(connection, name, pause_reason=None, failure_streak=0, epoch=uuid.uuid4().hex)


def delete(connection: Connection, name: str) -> None:
    """Keeps the flow's runs and values, because losing a cursor would have everything sent again."""
    require(connection, name, lock=True)
    connection.execute(deployments.delete().where(deployments.c.flow == name))
    connection.execute(held_deliveries.delete().where(held_deliveries.c.flow == name))
    connection.execute(flows.delete().where(flows.c.name == name))


def save_definition(connection: Connection, definition: Json) -> str:
    """Returns the definition's digest."""
    digest = hashlib.sha256(values.dump(definition)).hexdigest()
    insert_new(connection, definitions, {"digest": digest, "body": definition})
    return digest


def save_newest(connection: Connection, name: str, definition: Json) -> FlowState:
    row = {"name": name, "definition": save_definition(connection, definition), "updated_at": time.time()}
    if not insert_new(connection, flows, row | {"epoch": uuid.uuid4().hex}):
        upsert(connection, flows, row)
    return require(connection, name)


def save_files(connection: Connection, loaded: LoadedFlow) -> None:
    """Makes the files that a flow names the newest of their flows, for retries. A deployed flow is left alone."""
    for child in descendants(loaded, only_files=True):
        if (state := get(connection, child.flow.name)) is None or state.version is None:
            save_newest(connection, child.flow.name, child.document.data)


def get_definition(connection: Connection, digest: str) -> Definition:
    return Definition(execute(connection, _DEFINITION, {"digest": digest}).scalar())


def definition_of_run(connection: Connection, run_id: str) -> Definition:
    return get_definition(connection, runs.require(connection, run_id).definition)


def get_value(connection: Connection, flow: str, key: str, default: Json = None) -> Json:
    stored = execute(connection, _VALUE, {"flow": flow, "key": key}).scalar()
    return default if stored is None else values.load(stored)


def set_value(connection: Connection, flow: str, key: str, value: Json) -> None:
    upsert(connection, flow_values, {"flow": flow, "key": key, "value": values.dump(value)})


def is_value_key(key: str) -> bool:
    return 0 < len(key) <= limits.VALUE_KEY_CHARACTERS and key.isprintable()


def all_values(connection: Connection, flow: str) -> dict[str, Json]:
    rows = connection.execute(select(flow_values.c.key, flow_values.c.value).where(flow_values.c.flow == flow))
    return {key: values.load(value) for key, value in rows}
