"""The ledger of records. A **claim** is committed before a record's request leaves, and stays while it is in doubt.

A record has at most one claim for each flow and step, whether a run, a retry or the backlog sends it.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from enum import Enum, auto

from sqlalchemy import Connection, bindparam, select

from surefoot.flow import values
from surefoot.flow.queueing import RecordStatus
from surefoot.flow.write_protocol import Abilities, Action, StoredWrite, WriteState, next_action
from surefoot.store import errors, records
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import upsert
from surefoot.store.exports import backlog, holds, manifests, sync_plans
from surefoot.store.exports.manifests import Manifest, ManifestEntry, Purpose
from surefoot.store.exports.open_errors import OpenErrors
from surefoot.store.exports.url_versions import UrlDecision, UrlVersions, UrlWrite
from surefoot.store.records import Matcher
from surefoot.store.tables.of_records import claims


@dataclass(frozen=True, slots=True)
class Claim:
    identity: str
    trace_key: str | None
    subject: str
    token: str  # identifies the request. Only a result with this token can settle the claim
    manifest: str | None
    n: int
    error_id: str | None
    deadline: float  # the request does not leave after this
    repeatable_until: float | None  # the same request may be sent again until then, under its idempotency key
    can_verify: bool
    shape: str  # a digest of the request as it is written in the flow
    members: int
    sent: bytes | None  # what the request was built from, if it may have to be built again
    record: bytes | None = None  # a collection's record, as it was sent
    record_version: int = 0
    key_salt: str = ""  # makes its idempotency key differ from that of an earlier, refused request
    writes_url: bool = False  # it has a row in `url_versions`

    @property
    def url_write_id(self) -> str:
        return url_write_id(self.token, self.n)

    @property
    def stored(self) -> StoredWrite:
        return StoredWrite(WriteState.UNKNOWN, self.repeatable_until)

    def is_safe_to_retry(self, at: float, *, is_same_request: bool = True) -> bool:
        return next_action(self.stored, Abilities(is_same_request, self.can_verify), at) is not Action.GIVE_UP


def url_write_id(token: str, n: int) -> str:
    return f"{token}/{n}"


@dataclass
class ClaimRequest:
    """Asks for the right to send some entries in one request."""

    entries: Sequence[ManifestEntry]
    token: str
    deadline: float
    repeatable_until: float | None = None
    can_verify: bool = False
    shape: str = ""
    sent: dict[int, bytes] = field(default_factory=dict)
    is_in_doubt: bool = False  # the entries have claims already, and this request repeats an earlier one
    key_salt: str = ""
    url_writes: dict[int, UrlWrite] = field(default_factory=dict)


class ClaimResult(Enum):
    TAKEN = auto()
    HELD = auto()
    LATER = auto()  # this run is sending another record with its trace key
    CHANGED = auto()  # the record, its edits or what was last sent for it have changed since it was read
    WAIT = auto()  # another version is on its way to the same URL
    SUPERSEDED = auto()  # claimed, but only to be queued: a newer version has gone to the same URL
    OVERTAKEN = auto()  # an earlier attempt, thought lost, has settled it


_NAMES = [field.name for field in fields(Claim)]
_IS_AMONG = IsAmongKeys(claims.c.identity, claims.c.flow == bindparam("of_flow"), claims.c.step == bindparam("of_step"))
_CLAIMS = select(*(claims.c[name] for name in _NAMES))
_SOME, _DELETE = _CLAIMS.where(_IS_AMONG), claims.delete().where(_IS_AMONG)


def get_many(connection: Connection, flow: str, step: str, identities: Iterable[str]) -> dict[str, Claim]:
    return {row.identity: Claim(*row) for row in with_keys(connection, _SOME, identities, of_flow=flow, of_step=step)}


def in_flight(connection: Connection, manifest: Manifest) -> list[Claim]:
    return [Claim(*row) for row in connection.execute(_CLAIMS.where(claims.c.manifest == manifest.id))]


def trace_key_of(connection: Connection, manifest: Manifest, n: int) -> str | None:
    """The trace key of an entry that is being sent."""
    return connection.scalars(select(claims.c.trace_key).filter_by(manifest=manifest.id, n=n)).first()


def save(connection: Connection, manifest: Manifest, changed: Iterable[Claim]) -> None:
    where = {"flow": manifest.flow, "step": manifest.step}
    upsert(connection, claims, *(where | {name: getattr(claim, name) for name in _NAMES} for claim in changed))


def delete(connection: Connection, flow: str, step: str, identities: Iterable[str]) -> None:
    with_keys(connection, _DELETE, identities, of_flow=flow, of_step=step)


def take(
    connection: Connection, manifest: Manifest, requests: Sequence[ClaimRequest], matching: Matcher | None = None
) -> dict[int, ClaimResult]:
    """Claims the entries that may be sent. Needs the flow's lock. `matching` tests the records again."""
    entries = [entry for request in requests for entry in request.entries]
    decider, results, taken = _ClaimDecider(connection, manifest, entries, matching), dict[int, ClaimResult](), []
    urls = UrlVersions(connection, (write.url for request in requests for write in request.url_writes.values()))
    for request in requests:
        own = {entry.n: decider.decide(entry, request) for entry in request.entries}
        if request.is_in_doubt and set(own.values()) != {ClaimResult.TAKEN}:  # a repeat must have all its records
            own = dict.fromkeys(own, ClaimResult.HELD if ClaimResult.HELD in own.values() else ClaimResult.OVERTAKEN)
        own |= _check_urls(urls, request, [n for n, result in own.items() if result is ClaimResult.TAKEN])
        members = sum(result is ClaimResult.TAKEN for result in own.values())
        for entry in (one for one in request.entries if own[one.n] in (ClaimResult.TAKEN, ClaimResult.SUPERSEDED)):
            earlier = decider.claims.get(entry.identity)
            claim = Claim(
                identity=entry.identity,
                trace_key=entry.trace_key,
                subject=entry.subject,
                token=request.token,
                manifest=manifest.id,
                n=entry.n,
                error_id=earlier.error_id if earlier else None,
                deadline=request.deadline,
                repeatable_until=request.repeatable_until,
                can_verify=request.can_verify,
                shape=request.shape,
                members=members,
                sent=request.sent.get(entry.n),
                record=values.dump(entry.data) if manifest.collection else None,
                record_version=entry.version or 0,
                key_salt=request.key_salt,
                writes_url=entry.n in request.url_writes,
            )
            taken.append(claim)
        results |= own
    save(connection, manifest, taken)
    sync_plans.store(connection, manifest, (entry for entry in entries if results[entry.n] is ClaimResult.TAKEN))
    urls.save()
    ended = {"status": RecordStatus.HELD, "ended_at": time.time()}
    held = (entry for entry in entries if results[entry.n] is ClaimResult.HELD)
    changes = {one.n: ended | one.for_history(RecordStatus.HELD) | {"log": {"traceKey": one.trace_key}} for one in held}
    manifests.update_entries(connection, manifest, changes)
    return results


def _check_urls(urls: UrlVersions, request: ClaimRequest, granted: list[int]) -> dict[int, ClaimResult]:
    """The results that change because another version was, or is being, sent to the same URL."""
    decisions = {n: urls.decide(request.url_writes[n]) for n in granted if n in request.url_writes}
    if UrlDecision.WAIT in decisions.values():
        return dict.fromkeys(granted, ClaimResult.WAIT)
    superseded = [n for n, decision in decisions.items() if decision is UrlDecision.SUPERSEDED]
    superseded = granted if superseded and request.is_in_doubt else superseded
    for n in decisions.keys() - superseded:
        urls.add(request.url_writes[n])
    return dict.fromkeys(superseded, ClaimResult.SUPERSEDED)


def _earlier_identity(entry: ManifestEntry) -> str:
    """The one that it was last sent under, which differs if its trace key has changed."""
    return entry.plan.known.identity if entry.plan else entry.identity


class _ClaimDecider:
    def __init__(
        self, connection: Connection, manifest: Manifest, entries: Sequence[ManifestEntry], matching: Matcher | None
    ) -> None:
        self._connection, self._manifest = connection, manifest
        identities = [entry.identity for entry in entries]
        identities += (entry.plan.known.identity for entry in entries if entry.plan)
        self.claims = get_many(connection, manifest.flow, manifest.step, set(identities))
        self._taken: set[str] = set()
        self._errors = OpenErrors(connection, manifest, entries)
        self._backlog = backlog.among(connection, manifest, (entry.subject for entry in entries if entry.from_backlog))
        self._versions = None
        if matching is not None and manifest.collection:
            records.lock(connection, manifest.collection)
            self._versions = matching.versions(connection, (entry.key for entry in entries))
        self._on_hold = set() if manifest.purpose == Purpose.RETRY else holds.among(connection, manifest, entries)
        self._outdated = sync_plans.outdated(connection, manifest, entries)

    def decide(self, entry: ManifestEntry, request: ClaimRequest) -> ClaimResult:
        identities = {entry.identity, _earlier_identity(entry)}
        result = ClaimResult.LATER if identities & self._taken else self._decide(entry, request)
        if result is ClaimResult.TAKEN:
            self._taken |= identities
        return result

    def _decide(self, entry: ManifestEntry, request: ClaimRequest) -> ClaimResult:
        manifest, claim = self._manifest, self.claims.get(entry.identity)
        queued = self._errors.under(entry.identity)
        if claim and (claim.manifest, claim.n) == (manifest.id, entry.n):
            return ClaimResult.TAKEN
        if claim and manifest.retries_errors and (claim.manifest, claim.error_id) == (None, entry.error_id):
            may_send = (self._is_wanted(entry) or manifest.resend) and not entry.is_unseen
            return ClaimResult.TAKEN if may_send else self._drop(entry, is_in_doubt=True)
        if request.is_in_doubt:
            return ClaimResult.OVERTAKEN
        if entry.is_unseen or not self._is_wanted(entry):
            return self._drop(entry, is_in_doubt=False)
        if self._versions is not None and not entry.is_removal and self._versions[entry.key] != entry.version:
            return ClaimResult.CHANGED
        claim = claim or self.claims.get(_earlier_identity(entry))
        own = next((error for error in queued if error.id == entry.error_id), None)
        if entry.error_id and (own is None or (own.superseded and not manifest.resend)):
            return ClaimResult.HELD
        if entry.from_backlog and entry.subject not in self._backlog:
            return ClaimResult.HELD
        if claim and manifest.is_of_same_run(claim.manifest):
            return ClaimResult.LATER
        retried_elsewhere = (error for error in queued if error.follow_up not in (None, manifest.run_id))
        if blocker := claim or next(retried_elsewhere, None):
            is_new = manifest.collection is None and not manifest.retries_errors and blocker.subject != entry.subject
            if is_new or entry.from_backlog:
                backlog.add(self._connection, manifest, entry)
            return ClaimResult.HELD
        is_current = self._errors.fix_for(entry) == list(entry.fix) and entry.n not in self._outdated
        return ClaimResult.TAKEN if is_current else ClaimResult.CHANGED

    def _is_wanted(self, entry: ManifestEntry) -> bool:
        is_listed = self._versions is None or entry.is_removal or entry.key in self._versions
        return is_listed and entry.subject not in self._on_hold

    def _drop(self, entry: ManifestEntry, *, is_in_doubt: bool) -> ClaimResult:
        """The record is on hold or no longer matches the search, so its backlog entry and automatic retry go."""
        if entry.from_backlog:
            backlog.remove(self._connection, self._manifest, [entry.subject])
        if entry.error_id and self._manifest.purpose == Purpose.AUTO_RETRY:
            errors.update(self._connection, [entry.error_id], next_retry_at=None)
            errors.resolve(self._connection, [] if is_in_doubt else [entry.error_id], errors.State.AUTO)
        return ClaimResult.HELD
