"""A run's own spans. A span is sent only when it ends, and a run can wait for days, so it has two."""

from sqlalchemy import Connection

from surefoot import tracing
from surefoot.flow.errors import Failure
from surefoot.store import runs
from surefoot.store.runs import Run


def begin(connection: Connection, run: Run) -> None:
    """The first is the time until a worker begins the run. It is the parent of the others."""
    if run.trace or tracing.tracer() is None:
        return
    previous = runs.get(connection, run.resumed_from) if run.resumed_from else None
    with tracing.span(
        f"start {_name_of(run)}",
        attributes_of(run),
        parent=run.trace_parent,
        since=run.started_at,
        link=previous.trace if previous else None,
    ):
        runs.update(connection, run.id, trace=tracing.current())


def end(run: Run, status: str, error: Failure | None) -> None:
    """The second is the whole run, with how it ended."""
    if parent := run.trace or run.trace_parent:
        attributes = attributes_of(run) | {"surefoot.run.status": str(status)}
        with tracing.span(_name_of(run), attributes, parent=parent, since=run.started_at) as span:
            if error:
                span.fail(error.code)


def attributes_of(run: Run) -> dict[str, str | int | None]:
    return {"surefoot.flow": run.flow, "surefoot.run.id": run.id, "surefoot.trigger": str(run.trigger)}


def _name_of(run: Run) -> str:
    return f"{run.flow} ({run.follow_up})" if run.follow_up else run.flow
