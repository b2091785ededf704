"""The rules of `undo`: how an undo is named and keyed, and what has become of it."""

import uuid
from collections.abc import Iterable
from enum import StrEnum

from surefoot.flow.plan import StepStatus
from surefoot.flow.values import digest
from surefoot.flow.write_protocol import WriteState

UNDO = "undo"  # also the job of the follow-up run that `runs undo` starts
_SUFFIX = ".undo"  # a step's id has no dot


class UndoStatus(StrEnum):
    """The one that most needs a person's attention comes first."""

    FAILED = "failed"
    RUNNING = "running"
    PENDING = "pending"
    SUCCEEDED = "succeeded"


def undo_id(step: str) -> str:
    return step + _SUFFIX


def is_undo_id(step: str) -> bool:
    return step.endswith(_SUFFIX)


def undone_id(undo: str) -> str:
    return undo.removesuffix(_SUFFIX)


def undo_work(work: str) -> str:
    """The ledger's key for the undo of a piece of work."""
    return digest(work, UNDO)


def status_of(step: str | None, write: str | None, *, is_assumed_done: bool) -> UndoStatus:
    """`step` is the status of the undo's latest try, and `write` its state in the ledger."""
    if is_assumed_done or step == StepStatus.SUCCEEDED or write == WriteState.APPLIED:
        return UndoStatus.SUCCEEDED
    if step == StepStatus.RUNNING:
        return UndoStatus.RUNNING
    return UndoStatus.FAILED if step == StepStatus.FAILED or write == WriteState.UNKNOWN else UndoStatus.PENDING


def most_urgent(statuses: Iterable[UndoStatus]) -> UndoStatus:
    return min(statuses, key=list(UndoStatus).index, default=UndoStatus.SUCCEEDED)


def key_in_generation(key: str, generation: int) -> str:
    """A flow's own idempotency key, for a write that is made again. The old key would get the old answer."""
    if not generation:
        return key
    try:
        is_uuid = str(uuid.UUID(key)) == key.lower()
    except ValueError:
        is_uuid = False
    return str(uuid.UUID(digest(key, str(generation)), version=4)) if is_uuid else f"{key}-redo{generation}"
