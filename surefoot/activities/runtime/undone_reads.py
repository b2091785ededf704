"""A retry from the error queue must not ship an order whose charge has been refunded since."""

from sqlalchemy import Connection

from surefoot.activities.runtime.names import NameLoader
from surefoot.activities.runtime.services import Services
from surefoot.flow.errors import Code, StepError
from surefoot.store import child_runs, steps, undos
from surefoot.store.places import Place
from surefoot.store.runs import Run


def refuse_reading_undone(connection: Connection, services: Services, run: Run, place: Place) -> None:
    """In a child, to read `input` is to read what the parent's `flow` step has read."""
    loaded = services.flow(connection, run.definition)
    graph, undoable = loaded.graph, [*loaded.graph.undoable, *loaded.flow_steps]
    if not (undoable or run.family):
        return
    loader, vertex = NameLoader(services, connection, run, graph), graph.vertices[place.step]
    sources = graph.sources(*vertex.loops, vertex)
    for step in sorted(sources.intersection(undoable)):
        row = steps.get(connection, loader.place_of_step(step, place.scope.iterations))
        if row and row.work and undos.is_undone(connection, row.work):
            message = f"It reads the step {step} of {run.flow}, which has been undone"
            raise StepError(Code.CONFIG_ERROR, message, "Resume the run, which does that step again.")
    readers = (*vertex.loops, vertex, *(graph.vertices[step] for step in sources))
    reads_input = any(one.read.path[0] == "input" for reader in readers for one in reader.references)
    if reads_input and (caller := child_runs.caller_of(connection, loader.subject)):
        refuse_reading_undone(connection, services, caller, Place.named(caller.id, str(loader.subject.caller_step)))
