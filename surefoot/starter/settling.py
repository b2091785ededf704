"""Applies a person's word on writes of unknown outcome, and on undos that failed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from sqlalchemy import Connection

from surefoot.exceptions import BadInputError, RefusedError
from surefoot.flow.errors import suggest
from surefoot.flow.values import Json
from surefoot.store import ledger, undos
from surefoot.store.ledger import LedgerEntry
from surefoot.store.places import Place, place_of
from surefoot.store.runs import Run

_WORDS = {"done": True, "not-applied": False, "not_applied": False}
_MAX_NAMED = 20


class Doubt(NamedTuple):
    """A write of unknown outcome, or an undo that has failed: its step may stand, or be undone in part."""

    name: str
    entry: LedgerEntry | None
    failed_undo: Place | None = None


@dataclass(frozen=True)
class Settlement:
    """Says of writes whether they were applied."""

    by_name: Mapping[str, bool] = field(default_factory=dict)
    of_the_rest: bool | None = None

    @classmethod
    def read(cls, settle: Mapping[str, str] | None, of_the_rest: bool | None) -> Self:
        for name, word in (settle or {}).items():
            if word not in _WORDS:
                raise BadInputError(f"Settle {name} as `done` or `not-applied`, not as `{word}`")
        return cls({name: _WORDS[word] for name, word in (settle or {}).items()}, of_the_rest)

    def named_among(self, doubts: Sequence[Doubt]) -> list[tuple[Doubt, bool]]:
        """A name may leave out the loops and subflows around its step, if only one write is then meant."""
        found: dict[str, bool] = {}
        names = dict.fromkeys(doubt.name for doubt in doubts)
        for name, was_applied in self.by_name.items():
            meant = [name] if name in names else [one for one in names if one.endswith(f"/{name}")]
            if not meant:
                raise RefusedError(f"{name} is not a write of unknown outcome in this run. {suggest(name, names)}")
            if meant[1:]:
                raise RefusedError(f"{name} stands for several writes. Settle each by its name: {listed(meant)}")
            if found.setdefault(meant[0], was_applied) != was_applied:
                raise BadInputError(f"{meant[0]} is settled both as done and as not applied")
        return [(doubt, found[doubt.name]) for doubt in doubts if doubt.name in found]


def doubts_of(connection: Connection, run: Run, in_doubt: Sequence[LedgerEntry] | None = None) -> list[Doubt]:
    """Leaves out the writes that belong to a queued error, which are settled in the error queue."""
    entries = ledger.in_doubt(connection, run.lineage) if in_doubt is None else in_doubt
    found = [Doubt(place_of(entry).name, entry) for entry in entries if entry.error_id is None]
    unknown = {doubt.name for doubt in found}
    return found + [Doubt(name, None, place) for name, place in undos.failed(connection, run) if name not in unknown]


def counted(decided: Sequence[tuple[Doubt, bool]]) -> dict[str, Json]:
    """The decisions, for the audit list."""
    done = sum(is_done for _, is_done in decided)
    return {"settled_as_done": done or None, "settled_as_not_applied": len(decided) - done or None}


def record(connection: Connection, decided: Iterable[tuple[Doubt, bool]]) -> None:
    for doubt, was_applied in decided:
        if doubt.entry:
            ledger.decide(connection, [doubt.entry], arrived=was_applied)
        elif doubt.failed_undo and was_applied:
            undos.assume_done(connection, doubt.failed_undo)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more
