"""What a person must say before a run can be resumed or undone, with enough to recognise each write."""

from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection

from surefoot.flow import values
from surefoot.flow.undoing import is_undo_id
from surefoot.flow.values import Json
from surefoot.starter import admission, settling
from surefoot.store import attempts, iterations, ledger, lineages, runs
from surefoot.store.places import place_of

AT_ONCE = 100
_ITEM_CHARACTERS = 200


class Doubt(Struct, frozen=True):
    name: str
    """Its key in `settle`, such as `each[3]/call/pay`."""
    kind: str
    """`write` or `undo`, whose outcome is unknown, or `failed-undo`."""
    request: str | None = None
    item: Json = None
    """The start of its loop's item."""


class Questions(Struct, frozen=True):
    items: list[Doubt]
    more: int
    """How many are beyond the limit."""


class Doubts(Struct, frozen=True):
    resume: Questions
    undo: Questions
    """An undo among these needs no answer if it can be tried again safely."""
    queued: list[str]
    """Writes of unknown outcome that are settled in the error queue. They hold back an undo."""


NO_DOUBTS = Doubts(Questions([], 0), Questions([], 0), [])


def of_run(connection: Connection, run_id: str, limit: int) -> Doubts:
    run = runs.require(connection, run_id)
    if run.is_running or run.follow_up or runs.successor(connection, run_id):
        return NO_DOUBTS
    entries = ledger.in_doubt(connection, run.lineage)
    queued, found = (
        [place_of(one).name for one in entries if one.error_id],
        settling.doubts_of(connection, run, entries),
    )
    return Doubts(
        _describe_all(connection, list(filter(admission.needs_decision, found)), limit),
        _describe_all(connection, found, limit),
        queued[:limit] or lineages.steps_with_unknown_records(connection, run.lineage),
    )


def _describe_all(connection: Connection, found: Sequence[settling.Doubt], limit: int) -> Questions:
    """Failed undos come first, since no answer for all the others covers them."""
    ordered = sorted({one.name: one for one in found}.values(), key=lambda one: one.entry is not None)
    return Questions([_describe(connection, one) for one in ordered[:limit]], len(ordered[limit:]))


def _describe(connection: Connection, doubt: settling.Doubt) -> Doubt:
    if doubt.entry is None:
        return Doubt(doubt.name, "failed-undo")
    own = place_of(ledger.get(connection, doubt.entry.work) or doubt.entry)  # in a child, where it was really made
    last = attempts.last(connection, own)
    request = last.request.partition("\n")[0] if last and last.request else None
    if is_undo_id(own.step):
        return Doubt(doubt.name, "undo", request)
    in_loop = next((place for place in (own, place_of(doubt.entry)) if place.loop), None)
    item = in_loop and iterations.find_item(connection, in_loop.scope)
    return Doubt(doubt.name, "write", request, values.excerpt(values.load(item), _ITEM_CHARACTERS) if item else None)
