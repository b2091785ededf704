"""The events that start an alert flow, and what such a run reads as `trigger`."""

from dataclasses import dataclass, field
from enum import StrEnum

from surefoot.flow.errors import Code, ErrorJson, Failure
from surefoot.flow.values import Json


class EventKind(StrEnum):
    RUN_FAILED = "run_failed"
    RUN_WARNED = "run_warned"
    FLOW_PAUSED = "flow_paused"
    ERRORS_QUEUED = "errors_queued"
    CONNECTION_DOWN = "connection_down"


@dataclass(frozen=True)
class Event:
    kind: str
    flow: str
    run_id: str
    error: ErrorJson
    count: int = 1
    step: str | None = None  # that queued the errors
    connection: str | None = None  # that is down
    warnings: list[Json] = field(default_factory=list)

    def to_trigger(self, url: str) -> dict[str, Json]:
        """Every event has every key, so that one message can serve them all."""
        about = {"event": str(self.kind), "flow": self.flow, "runId": self.run_id, "url": url, "count": self.count}
        error = {"step": None} | self.error
        return about | {"error": error, "step": self.step, "connection": self.connection, "warnings": self.warnings}


def example_trigger(kind: str, flow: str) -> dict[str, Json]:
    """For a drill."""
    error = Failure(Code.HTTP_ERROR, "The drill's example of a failure", step="example").to_json()
    step = "example" if kind == EventKind.ERRORS_QUEUED else None
    connection = "example" if kind == EventKind.CONNECTION_DOWN else None
    return Event(kind, flow, "example", error, 1, step, connection).to_trigger("https://surefoot.invalid/runs/example")
