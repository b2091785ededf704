"""A query with its values, and the database that it is for."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from surefoot.flow.sql.statements import Statement
from surefoot.flow.sql.url import DatabaseUrl
from surefoot.flow.values import Json


@dataclass(frozen=True)
class SqlDatabase:
    """A connection with its expressions evaluated."""

    name: str
    url: DatabaseUrl
    is_trusted: bool  # if not, its host or its file came from data


@dataclass(frozen=True, repr=False)
class Query:
    database: SqlDatabase
    text: str  # as it was written
    statements: Sequence[Statement]
    params: Mapping[str, Json] | Sequence[Mapping[str, Json]]
    is_read: bool
    param_types: Mapping[str, str] = field(default_factory=dict)
    role: str = "request"  # what its step runs it for: `update` and `delete` are an export's
    sets_per_record: Sequence[int] = ()  # of a batch in which each record has `params` and an outcome of its own

    @property
    def must_match(self) -> bool:
        """An update that finds no row has not stored its record. A procedure does not say what it found."""
        return self.role == "update" and all(statement.is_plain for statement in self.statements)

    @property
    def param_sets(self) -> Sequence[Mapping[str, Json]]:
        return [self.params] if isinstance(self.params, Mapping) else self.params

    def to_json(self) -> Json:
        return {"query": self.text, "params": self.params}

    def typed(self, params: Mapping[str, Json]) -> dict[str, object]:
        """Applies `param_types`. Raises ValueError."""
        typed = dict(params)
        for name, kind in self.param_types.items():
            read, form = _PARAM_TYPES[kind]
            try:
                typed[name] = None if params[name] is None else read(params[name])
            except (ValueError, TypeError, OverflowError):
                raise ValueError(f"the param `{name}` must be {form}") from None
        return typed


def read_time(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment


_PARAM_TYPES: dict[str, tuple[Callable[[str], object], str]] = {
    "bytes": (lambda text: base64.b64decode(text, validate=True), "Base64 text"),
    "time": (read_time, "a time in ISO 8601"),
}
