"""Decides what an export does with a record, from what it has sent for that trace key before."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from surefoot.flow import limits, values
from surefoot.flow.errors import Failure, Recourse
from surefoot.flow.queueing import Classification, Source, classify, source_of
from surefoot.flow.values import Json

DELETION = "deletion"  # stands for the digest of a delete
_ABOUT_THE_DATA = (Classification.VALUE, Classification.DUPLICATE, Classification.MISSING, Classification.TOO_LARGE)
_PASSING_STATUSES = (402, 407, 421, 423, 425)  # about the account, a proxy or a lock


class SyncAction(StrEnum):
    CREATE = "create"  # the step's own `request`
    UPDATE = "update"
    DELETE = "delete"
    UNCHANGED = "unchanged"
    REFUSED_BEFORE = "refused_before"
    SUPERSEDED = "superseded"

    @property
    def is_request(self) -> bool:
        return self in (SyncAction.CREATE, SyncAction.UPDATE, SyncAction.DELETE)


class SyncStatus(StrEnum):
    """What became of the last request."""

    ACCEPTED = "accepted"
    REFUSED = "refused"
    UNCONFIRMED = "unconfirmed"  # it is in flight or in doubt, or it failed for a passing reason


@dataclass(frozen=True, slots=True)
class Synced:
    """What a step knows about one trace key at its target."""

    identity: str
    trace_key: str | None = None
    remote_id: Json = None
    action: str | None = None  # of the last request
    status: str | None = None
    digest: str | None = None  # of what the last request sent
    updated_digest: str | None = None  # counts as the same: after a create, or after the step's own update
    collection: str | None = None
    record_key: str | None = None
    listed_at: float = 0  # with `position`, orders the versions of an item
    position: int = 0
    sent_at: float | None = None


@dataclass(frozen=True, slots=True)
class SyncPlan:
    action: SyncAction
    known: Synced  # what it was decided from. If the record's trace key has changed, this is under the earlier one
    after: Synced  # what is stored with its claim


@dataclass(frozen=True, kw_only=True)
class SyncRule:
    only_changed: bool = False
    keeps_ids: bool = False
    can_update: bool = False
    can_delete: bool = False
    is_retry: bool = False  # from the error queue, so it sends what was refused
    is_resend: bool = False  # a person has asked for it, whatever was sent since

    def request_for(self, known: Synced) -> SyncAction:
        """The request that the record would go by, whose digest `for_record` takes."""
        return SyncAction.UPDATE if self.can_update and known.remote_id is not None else SyncAction.CREATE

    def for_record(self, known: Synced, digest: str, order: tuple[float, int] | None = None) -> SyncAction:
        """`order` is given for an item. A collection's record is always its own newest version."""
        if self.keeps_ids and known.remote_id is not None and not self.can_update:
            return SyncAction.UNCHANGED
        send = self.request_for(known)
        if self.is_resend:
            return send
        is_same = digest in (known.digest, known.updated_digest)
        if is_same and self.only_changed and known.status == SyncStatus.ACCEPTED:
            return SyncAction.UNCHANGED
        if is_same and self.only_changed and known.status == SyncStatus.REFUSED and not self.is_retry:
            return SyncAction.REFUSED_BEFORE
        is_outdated = not is_same and order is not None and order < (known.listed_at, known.position)
        return SyncAction.SUPERSEDED if is_outdated else send

    def for_removed(self, known: Synced, *, is_back: bool) -> SyncAction:
        """For a record that was listed because it had left its collection."""
        if is_back or known.remote_id is None or not self.can_delete:
            return SyncAction.UNCHANGED
        was_refused = (known.digest, known.status) == (DELETION, SyncStatus.REFUSED)
        return SyncAction.REFUSED_BEFORE if was_refused and not self.is_retry else SyncAction.DELETE


def is_remote_id(value: Json) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        return False
    text = values.as_text(value)
    return bool(text.strip()) and len(text) <= limits.KEY_CHARACTERS and "\0" not in text


def is_refusal(failure: Failure, recourse: Recourse | None, status: int | None) -> bool:
    """Whether the target has turned down this very data, so that sending it again unchanged would be no use."""
    is_final = recourse is None and not failure.is_unknown and status not in _PASSING_STATUSES
    return is_final and source_of(failure) is Source.SEND and classify(failure, status) in _ABOUT_THE_DATA
