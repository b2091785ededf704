"""Reads a flow's definition without validating it.

A stored definition may use plugins that this process has not loaded, or may no longer pass `check`. Its runs must
still be shown, ended and retried, so the code that does this reads a `Definition` and not a `Flow`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from surefoot.flow.model import Flow
from surefoot.flow.times import parse_duration
from surefoot.flow.values import Json, KeyPath, as_text, leaves

SECTIONS = ("steps", "on_failure", "on_pause")


@dataclass(frozen=True)
class Entry:
    """One step, as it is written."""

    id: str
    type: str
    parent: str | None  # the path or loop that it is in
    group: str | None  # its branch, or "on_failure" or "on_pause"
    written: Json
    path: KeyPath

    @property
    def notify(self) -> dict[str, Json]:
        """The steps that an approval or a callback runs. A plugin of that name may have a `notify` of another shape."""
        steps = self.written.get("notify") if self.type in ("approval", "callback") else None
        return dict(steps) if isinstance(steps, dict) and has_outline({"steps": steps}) else {}

    @property
    def queues_items(self) -> bool:
        return str(self.written.get("on_item_error")).lower() == "queue"

    def exports_from(self, collection: str | None) -> bool:
        """Whether it is an export of this collection, or with None, an export of `items`."""
        return self.type == "export" and self.written.get("collection") == collection

    @property
    def trace_key(self) -> str | None:
        return None if (key := self.written.get("trace_key")) is None else as_text(key)

    @property
    def renamed_from(self) -> str | None:
        return None if (old := self.written.get("renamed_from")) is None else str(old)


@dataclass(frozen=True)
class Definition:
    data: Json

    @cached_property
    def steps(self) -> dict[str, Entry]:
        return {entry.id: entry for entry in outline(self.data)}

    @property
    def steps_by_path(self) -> dict[tuple[str, ...], Entry]:
        """Each key holds the ids of the loops around a step, and then the step's own."""
        around: dict[str | None, tuple[str, ...]] = {None: ()}
        for entry in self.steps.values():
            around[entry.id] = (*around[entry.parent], entry.id) if entry.type == "loop" else around[entry.parent]
        return {(*around[entry.parent], entry.id): entry for entry in self.steps.values()}

    @property
    def loops(self) -> list[str]:
        """The ids of the loops, each before those inside it."""
        return [entry.id for entry in self.steps.values() if entry.type == "loop"]

    @property
    def timeout(self) -> float:
        return parse_duration(self.data.get("timeout", Flow.model_fields["timeout"].default))

    @property
    def used_connections(self) -> set[str]:
        return {name for path, name in leaves(self.data) if path[-1] == "connection"}

    def section(self, name: str) -> dict[str, Json]:
        """A top-level mapping such as `inputs` or `on_failure`, which is empty if it is left out or blank."""
        return self.data.get(name) or {}


def outline(definition: Json) -> list[Entry]:
    return [
        entry
        for name in SECTIONS
        for entry in _entries(definition.get(name) or {}, (name,), None, None if name == "steps" else name)
    ]


def has_outline(draft: Json) -> bool:
    """Whether something that may not be a valid flow has steps in the right shape."""
    try:
        return bool(outline(draft) and draft["steps"])
    except (AttributeError, KeyError, TypeError):
        return False


def _entries(steps: Json, at: KeyPath, parent: str | None, group: str | None) -> Iterator[Entry]:
    for step_id, step in steps.items():
        step_type, path = step["type"].lower(), (*at, step_id)
        yield (entry := Entry(step_id, step_type, parent, group, step, path))
        yield from _entries(entry.notify, (*path, "notify"), step_id, "notify")
        if step_type == "loop":
            yield from _entries(step["steps"], (*path, "steps"), step_id, None)
        elif step_type == "path":
            for name, branch in step["branches"].items():
                yield from _entries(branch.get("steps", {}), (*path, "branches", name, "steps"), step_id, name)
