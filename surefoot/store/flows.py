"""Flow definitions, and the values that a flow keeps across runs."""

import hashlib
import time

from sqlalchemy import Connection, bindparam, select

from surefoot.flow import limits, values
from surefoot.flow.values import Json
from surefoot.store.database import insert_new, upsert
from surefoot.store.tables import definitions, flow_values, flows

_VALUE = select(flow_values.c.value).where(
    flow_values.c.flow == bindparam("flow"), flow_values.c.key == bindparam("key")
)


def save_definition(connection: Connection, name: str, definition: Json) -> str:
    """Makes this the flow's newest definition, and returns its digest."""
    digest = hashlib.sha256(values.dump(definition)).hexdigest()
    insert_new(connection, definitions, {"digest": digest, "body": definition})
    upsert(connection, flows, {"name": name, "definition": digest, "updated_at": time.time()})
    return digest


def get_definition(connection: Connection, digest: str) -> Json:
    return connection.scalar(select(definitions.c.body).where(definitions.c.digest == digest))


def newest_definition(connection: Connection, name: str) -> Json:
    digest = connection.scalar(select(flows.c.definition).where(flows.c.name == name))
    return digest and get_definition(connection, digest)


def get_value(connection: Connection, flow: str, key: str, default: Json = None) -> Json:
    stored = connection.scalar(_VALUE, {"flow": flow, "key": key})
    return default if stored is None else values.load(stored)


def set_value(connection: Connection, flow: str, key: str, value: Json) -> None:
    upsert(connection, flow_values, {"flow": flow, "key": key, "value": values.dump(value)})


def is_value_key(key: str) -> bool:
    return 0 < len(key) <= limits.VALUE_KEY_CHARACTERS and key.isprintable()
