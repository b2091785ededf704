"""The steps of a stored definition, for showing a run where the flow's plugins are not loaded."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from surefoot.flow.values import Json


@dataclass(frozen=True)
class Entry:
    id: str
    type: str
    parent: str | None  # the path or loop that it is in
    group: str | None  # its branch, or "on_failure" or "on_pause"
    written: Json


def outline(definition: Json) -> list[Entry]:
    handlers = (_entries(definition.get(section) or {}, None, section) for section in ("on_failure", "on_pause"))
    return list(chain(_entries(definition["steps"], None, None), *handlers))


def steps_by_path(definition: Json) -> dict[tuple[str, ...], Json]:
    """Each step as it is written, under the ids of the loops that it is in and its own."""
    around: dict[str | None, tuple[str, ...]] = {None: ()}
    entries = outline(definition)
    for entry in entries:
        around[entry.id] = (*around[entry.parent], entry.id) if entry.type == "loop" else around[entry.parent]
    return {(*around[entry.parent], entry.id): entry.written for entry in entries}


def _entries(steps: Json, parent: str | None, group: str | None) -> Iterator[Entry]:
    for step_id, step in steps.items():
        step_type = step["type"].lower()
        yield Entry(step_id, step_type, parent, group, step)
        if step_type == "loop":
            yield from _entries(step["steps"], step_id, None)
        elif step_type == "path":
            for name, branch in step["branches"].items():
                yield from _entries(branch.get("steps", {}), step_id, name)
