"""The deployed versions of flows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property

from sqlalchemy import Connection, bindparam, select

from surefoot.flow.triggers import Trigger
from surefoot.flow.values import Json
from surefoot.flow.webhooks import Webhook
from surefoot.store import flows
from surefoot.store.prepared import execute
from surefoot.store.tables.of_flows import deployments
from surefoot.store.tables.of_flows import flows as flows_table


@dataclass(frozen=True)
class Deployment:
    flow: str
    version: int
    definition: str
    task_queue: str
    trigger: Json
    timeout: float
    pause_after: int
    borrows: list[str]  # the names of shared connections
    input: bytes  # the inputs' defaults, since a trigger gives no input
    deployed_at: float
    deployed_by: str | None

    @cached_property
    def parsed_trigger(self) -> Trigger | None:
        return None if self.trigger is None else Trigger.model_validate(self.trigger)

    @property
    def schedule(self) -> Trigger | None:
        return self.parsed_trigger if self.parsed_trigger and self.parsed_trigger.is_schedule else None

    @property
    def webhook(self) -> Webhook | None:
        return self.parsed_trigger.webhook if self.parsed_trigger else None


_CURRENT = select(*(deployments.c[field.name] for field in fields(Deployment))).join(
    flows_table, (flows_table.c.name == deployments.c.flow) & (flows_table.c.version == deployments.c.version)
)
_ONE = _CURRENT.where(deployments.c.flow == bindparam("flow"))


def add(connection: Connection, deployment: Deployment, source: str | None) -> None:
    row = {field.name: getattr(deployment, field.name) for field in fields(Deployment)}
    connection.execute(deployments.insert(), row | {"source": source})
    flows.update(connection, deployment.flow, version=deployment.version)


def current(connection: Connection, flow: str) -> Deployment | None:
    row = execute(connection, _ONE, {"flow": flow}).first()
    return Deployment(*row) if row else None


def all_current(connection: Connection) -> dict[str, Deployment]:
    return {row.flow: Deployment(*row) for row in execute(connection, _CURRENT)}


def source_of(connection: Connection, deployment: Deployment) -> str | None:
    query = select(deployments.c.source).filter_by(flow=deployment.flow, version=deployment.version)
    return connection.scalars(query).first()


class Definitions(Mapping[str, Json]):
    """The deployed definitions by name, each read when it is asked for."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __getitem__(self, name: str) -> Json:
        if (deployment := current(self._connection, name)) is None:
            raise KeyError(name)
        return flows.get_definition(self._connection, deployment.definition).data

    def __iter__(self) -> Iterator[str]:
        return iter(all_current(self._connection))

    def __len__(self) -> int:
        return len(all_current(self._connection))
