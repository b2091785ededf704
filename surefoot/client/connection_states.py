"""What is shown of a connection, and which limiter is whose."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from surefoot.flow.masking import hidden_origin
from surefoot.flow.steps.connection import Connection
from surefoot.flow.values import Json

State: TypeAlias = Literal["ok", "rate_limited", "down"]
Status: TypeAlias = Literal["ok", "warning", "failed"]
Key: TypeAlias = tuple[str | None, str]  # of a connection: its flow, unless it is shared, and its name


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
        """Only replies raise the concurrency again, so an idle connection's lower one holds nothing back."""
        return self.wait_until is not None or (self.is_in_use and self.current < self.target)

    def is_at(self, origin: str | None) -> bool:
        return origin is not None and self.origin in (origin, hidden_origin(origin))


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
    throttles: list[Pressure] = []
    """Each origin at which it is slowed down or down."""
    is_stored: bool = True
    """False for a wait that belongs to no stored connection, such as that of an export without one."""

    def with_throttles(self, throttles: list[Pressure]) -> "ConnectionSummary":
        if not throttles:
            return self
        worst = max(throttles, key=lambda one: (one.is_down, one.wait_until.timestamp() if one.wait_until else 0))
        return replace(self, throttles=throttles, state=worst.state, wait_until=worst.wait_until)


class ConnectionTest(Struct, frozen=True, kw_only=True, rename="camel"):
    name: str
    flow: str | None
    type: str
    status: Status
    """With `warning`, nothing failed, but the connection has not been shown to work."""
    message: str
    hint: str
    code: str | None
    """The error that a step would get."""
    seconds: float


class SecretTest(Struct, frozen=True, kw_only=True):
    name: str
    flows: list[str]
    """Those that read it."""
    status: Status
    message: str
    hint: str


class Written(NamedTuple):
    name: str
    keys: Json
    used_by: list[str]
    flow: str | None = None
    vars: Mapping[str, Json] = {}

    def summary(self) -> ConnectionSummary:
        model = Connection.model_validate(self.keys)
        base_url = model.base_url and re.sub(r"(?<=://)[^/]*@|\?.*", "", model.base_url)
        base_url = base_url or model.url_without_login
        return ConnectionSummary(
            name=self.name,
            base_url=f"{model.type}://{model.server}" if model.server else base_url,
            concurrency=model.concurrency,
            used_by=self.used_by,
            auto_recover=model.auto_recover,
            flow=self.flow,
            needs_consent=bool(model.auth and model.auth.needs_consent),
        )


def owners_of(pressure: Pressure, origins: Mapping[Key, str | None]) -> list[Key]:
    """Connections with one name and one origin share a limiter. An origin is None if only a run can know it."""
    namesakes = {key: origin for key, origin in origins.items() if key[1] == pressure.name}
    unknown = [key for key, origin in namesakes.items() if origin is None]
    return [key for key, origin in namesakes.items() if pressure.is_at(origin)] or (unknown * (len(unknown) == 1))


def with_states(
    stored: Sequence[ConnectionSummary], pressures: Sequence[Pressure], origins: Mapping[Key, str | None]
) -> list[ConnectionSummary]:
    """A limiter whose connection cannot be told is listed by itself."""
    owned = [(pressure, owners_of(pressure, origins)) for pressure in pressures]
    return [
        *(one.with_throttles([own for own, keys in owned if (one.flow, one.name) in keys]) for one in stored),
        *(_by_itself(one) for one, keys in owned if not keys),
    ]


def _by_itself(pressure: Pressure) -> ConnectionSummary:
    """An export without a connection has a limiter for its origin, which is listed under that."""
    return ConnectionSummary(
        name=pressure.name or pressure.origin,
        base_url=pressure.origin,
        concurrency=pressure.target,
        used_by=[],
        auto_recover=True,
        is_stored=False,
    ).with_throttles([pressure])
