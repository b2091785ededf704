"""Decides what an export does with a record, from what it has sent for that trace key before."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from surefoot.flow import limits, values
from surefoot.flow.values import Json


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
    updated_digest: str | None = None  # the same, for the record as the step's own update has left it
    collection: str | None = None
    record_key: str | None = None
    listed_at: float = 0  # with `position`, orders the versions of an item
    position: int = 0
    sent_at: float | None = None


@dataclass(frozen=True, kw_only=True)
class SyncRule:
    only_changed: bool = False
    keeps_ids: bool = False
    can_update: bool = False
    can_delete: bool = False
    is_retry: bool = False  # from the error queue, so it sends what was refused
    is_resend: bool = False  # a person has asked for it, whatever was sent since

    def for_record(self, known: Synced, digest: str, order: tuple[float, int] | None = None) -> SyncAction:
        """`order` is given for an item. A collection's record is always its own newest version."""
        exists = self.keeps_ids and known.remote_id is not None
        if exists and not self.can_update:
            return SyncAction.UNCHANGED
        send = SyncAction.UPDATE if exists else SyncAction.CREATE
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


DELETION = "deletion"  # stands for the digest of a delete


def is_remote_id(value: Json) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        return False
    text = values.as_text(value)
    return bool(text.strip()) and len(text) <= limits.KEY_CHARACTERS and "\0" not in text
