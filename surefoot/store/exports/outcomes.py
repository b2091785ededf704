"""Settles claims. A record's outcome, its update and its error are stored in one transaction."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection

from surefoot.flow import values
from surefoot.flow.error_reasons import reason_of
from surefoot.flow.errors import Code, Failure, Outcome
from surefoot.flow.queueing import Classification, RecordStatus, Source, classify, hint_in_queue, source_of
from surefoot.flow.record_edits import apply_edits
from surefoot.flow.record_updates import RecordUpdater
from surefoot.flow.sync_rule import SyncAction, Synced, SyncStatus
from surefoot.flow.values import Json
from surefoot.flow.warnings import record_warnings
from surefoot.store import changes, dry_runs, errors, ledger, records, runs, scratch, steps, warnings
from surefoot.store.errors import ErrorRow, State
from surefoot.store.events import raising
from surefoot.store.exports import backlog, claims, listings, manifests, synced, url_versions
from surefoot.store.exports.claims import Claim
from surefoot.store.exports.manifests import LastAttempt, Manifest, ManifestEntry, Purpose
from surefoot.store.exports.open_errors import OpenErrors

_LEFTOVER_SECONDS = 60  # the wait before the records that a follow-up run did not reach are tried again


@dataclass
class Result:
    """The outcome of one attempt to send an entry. The status `unsent` means that another attempt will follow."""

    entry: ManifestEntry
    token: str
    status: RecordStatus
    update: dict[str, Json] = field(default_factory=dict)
    error: Failure | None = None
    source: Source | None = None
    status_code: int | None = None
    response: Json = None
    rule: int | None = None
    request: Json = None  # masked, of a record that has failed
    # These are for a step that remembers what it has sent.
    remote_id: Json = None
    is_refused: bool = False
    is_missing: bool = False  # the target no longer has what its remote id stood for
    updated_digest: str | None = None

    @property
    def is_unknown(self) -> bool:
        return self.error is not None and self.error.is_unknown

    @property
    def is_superseded(self) -> bool:
        return self.error is not None and self.error.code is Code.SUPERSEDED

    @property
    def is_done(self) -> bool:
        return self.status in (RecordStatus.SENT, RecordStatus.HANDLED, RecordStatus.UNCHANGED)

    @property
    def leaves_errors(self) -> bool:
        """It is not final, or the refusal in the queue still stands."""
        plan = self.entry.plan
        return self.status is RecordStatus.UNSENT or (plan is not None and plan.action is SyncAction.REFUSED_BEFORE)

    def to_log(self) -> Json:
        entry: dict[str, Json] = {"traceKey": self.entry.trace_key, "statusCode": self.status_code, "rule": self.rule}
        entry |= {"error": self.error and self.error.to_json(), "body": values.excerpt(self.response)}
        return {name: value for name, value in entry.items() if value is not None}


def settle(
    connection: Connection, manifest: Manifest, results: Sequence[Result], updater: RecordUpdater | None = None
) -> list[Result]:
    """Stores and returns the results that still hold their claim. Needs the flow's lock, and `updater` for updates."""
    held = claims.get_many(connection, manifest.flow, manifest.step, (result.entry.identity for result in results))
    own = [(one, claim) for one in results if (claim := held.get(one.entry.identity)) and claim.token == one.token]
    # A record that is in the error queue already accepts only a retry's result or a late success.
    unsent = manifests.unsent_among(connection, manifest, (one.entry.n for one, claim in own if claim.manifest is None))
    own = [(one, claim) for one, claim in own if claim.manifest or one.is_done or one.entry.n in unsent]
    if own:
        _Settlement(connection, manifest, own).store(updater)
    return [result for result, _ in own]


class _Settlement:
    def __init__(self, connection: Connection, manifest: Manifest, results: list[tuple[Result, Claim]]) -> None:
        self._connection, self._manifest, self._results, self._now = connection, manifest, results, time.time()
        self._queued = OpenErrors(connection, manifest, [result.entry for result, _ in results])
        self._new_errors: list[dict[str, Any]] = []
        self._edits: dict[int, Json] = {}

    def store(self, updater: RecordUpdater | None) -> None:
        connection, manifest = self._connection, self._manifest
        entries, unknown, settled = {}, [], []
        for result, claim in self._results:
            if manifest.is_loop and result.status is RecordStatus.FAILED:
                claim = self._take_outcome_from_ledger(result, claim)
            error_id = None if result.leaves_errors else self._update_errors(result, claim)
            if not result.is_unknown:
                settled.append(claim.identity)
                if claim.error_id and result.status is RecordStatus.UNSENT:  # `verify` found it not applied
                    errors.update(connection, [claim.error_id], outcome=Outcome.NOT_APPLIED)
            elif error_id:
                unknown.append(replace(claim, manifest=None, error_id=error_id))
            entries[result.entry.n] = {
                "status": result.status,
                "attempts": result.entry.attempts,
                "error_id": error_id or result.entry.error_id,
                "ended_at": self._now,
                "log": result.to_log(),
                **result.entry.for_history(result.status),
            }
        errors.add(connection, self._new_errors)
        claims.save(connection, manifest, unknown)
        claims.delete(connection, manifest.flow, manifest.step, settled)
        ended = (one.entry.subject for one, _ in self._results if one.status is not RecordStatus.UNSENT)
        backlog.remove(connection, manifest, ended)
        manifests.update_entries(connection, manifest, entries)
        written = [(result, claim.url_write_id) for result, claim in self._results if claim.writes_url]
        accepted = [one for result, one in written if result.status is RecordStatus.SENT]
        refused = [one for result, one in written if result.status is not RecordStatus.SENT and not result.is_unknown]
        url_versions.settle(connection, accepted=accepted, refused=refused)
        self._update_synced()
        if updater:
            self._update_records(updater)

    def _update_synced(self) -> None:
        connection, manifest = self._connection, self._manifest
        sent = [one for one, _ in self._results if one.entry.plan and one.entry.plan.action.is_request]
        rows = synced.get_many(connection, manifest.flow, manifest.step, (one.entry.identity for one in sent))
        after = {one.entry.identity: _synced_after(one, rows.get(one.entry.identity)) for one in sent}
        synced.save(connection, manifest.flow, manifest.step, filter(None, after.values()))
        synced.delete(connection, manifest.flow, manifest.step, (key for key, one in after.items() if one is None))
        if sent and manifest.collection and not listings.is_current(connection, manifest):
            # A retry or an older run may have sent something other than what the watermark stands for.
            changes.recheck(
                connection, manifest.collection, [one.entry.key for one in sent], (manifest.flow, manifest.step)
            )

    def _take_outcome_from_ledger(self, result: Result, claim: Claim) -> Claim:
        """An iteration's outcome is unknown if any of its writes is in doubt."""
        assert result.error
        in_doubt = ledger.in_doubt_for(self._connection, self._manifest.place, result.entry.n, result.entry.error_id)
        result.error = replace(result.error, outcome=Outcome.UNKNOWN if in_doubt else Outcome.NOT_APPLIED)
        return replace(claim, repeatable_until=min((entry.repeatable_until or 0 for entry in in_doubt), default=None))

    def _update_errors(self, result: Result, claim: Claim) -> str | None:
        """Opens, updates or resolves the record's errors. Returns the id of the one that is left open."""
        manifest, entry = self._manifest, result.entry
        resolves = manifest.rules.auto_resolve and claim.trace_key is not None
        # A resumed run's new error replaces the old one if that is auto-resolved. If not, the old one is updated.
        is_replaced = resolves and not (manifest.retries_errors or result.is_done)
        own_id = claim.error_id or (None if is_replaced else entry.error_id)
        own = next((error for error in self._queued.under(claim.identity) if error.id == own_id), None)
        sent = values.load(claim.record) if claim.record else entry.data
        edits = manifest.edits_to_send(self._queued.fix_for(entry) or (own and own.edits), sent)
        # With `verify`, or after a lost worker, the result may be that of a request from before the edits.
        were_sent = apply_edits(sent, edits) == sent
        self._close_others(result, own, resolves=resolves)
        if own and manifest.retries_errors:
            self._count_retry(own, result)
        if result.is_done:
            self._edits[entry.n] = edits if were_sent else None
            by = State.USER if manifest.purpose == Purpose.RETRY else State.AUTO
            errors.resolve(self._connection, {error.id for error in (own, *self._queued.fixed(entry)) if error}, by)
            return None
        # A write in doubt may go again under its key only while its data is not marked as edited.
        is_edited = bool(edits) and not (were_sent and (manifest.retries_errors or result.is_unknown))
        data = {"edits": edits or None, "edited": is_edited, "data": values.dump(apply_edits(sent, edits))}
        data["superseded"] = result.is_superseded or bool(own and own.superseded)
        if result.request or not own:
            data["request"] = result.request
        if own:
            auto_retries = own.auto_retries + (manifest.purpose == Purpose.AUTO_RETRY)
            errors.update(self._connection, [own.id], **data, **self._describe(result, claim, auto_retries))
        error_id = str(own.id) if own else self._add_error(result, claim, data)
        if manifest.is_loop:
            ledger.link_to_error(self._connection, manifest.place, entry.n, error_id)
        return error_id

    def _close_others(self, result: Result, own: ErrorRow | None, *, resolves: bool) -> None:
        """Resolves or supersedes the record's other open errors."""
        if result.is_superseded:  # this version is the outdated one, so the other errors stand
            return
        others = [error for error in self._queued.about(result.entry) if error is not own]
        older = {error.id for error in others if own is None or error.id < own.id}
        if resolves:
            errors.resolve(self._connection, older, State.AUTO)
        else:  # they stay open, but an automatic retry of them would repeat this send
            errors.update(self._connection, older, next_retry_at=None)
        if result.status in (RecordStatus.SENT, RecordStatus.UNCHANGED):
            newer = {error.id for error in others if error.subject == result.entry.subject} - older
            errors.supersede(self._connection, newer if resolves else older | newer)

    def _count_retry(self, error: ErrorRow, result: Result) -> None:
        action = "retried" if self._manifest.purpose == Purpose.RETRY else "retried automatically"
        rule = {"rule": result.rule} if result.status is RecordStatus.HANDLED else {}
        history, count = errors.history_with(error, action, self._manifest.requested_by, **rule), error.retry_count + 1
        errors.update(self._connection, [error.id], retry_count=count, edited=False, follow_up=None, history=history)

    def _add_error(self, result: Result, claim: Claim, data: dict[str, Any]) -> str:
        manifest, entry, error_id = self._manifest, result.entry, errors.new_id(now := time.time())
        state = {"id": error_id, "state": State.OPEN, "expired": False, "retry_count": 0, "created_at": now}
        step = {"flow": manifest.flow, "step": manifest.step, "collection": manifest.collection}
        origin = {"origin": manifest.origin, "manifest": manifest.id, "n": entry.first_n, "work": entry.work}
        record = {"identity": claim.identity, "trace_key": claim.trace_key, "subject": entry.subject}
        self._new_errors.append(state | step | origin | record | data | self._describe(result, claim, 0))
        return error_id

    def _describe(self, result: Result, claim: Claim, auto_retries: int) -> dict[str, Any]:
        error, rules = result.error, self._manifest.rules
        assert error
        kind, due = classify(error, result.status_code), None
        if rules.auto_resolve and kind is Classification.INTERMITTENT and auto_retries < len(rules.auto_retry):
            due = self._now + rules.auto_retry[auto_retries]
        return {
            "classification": kind,
            "source": result.source or source_of(error),
            "code": error.code,
            "message": error.message.replace("\0", ""),
            "reason": reason_of(error.message, result.response, result.entry.data),
            "outcome": error.outcome,
            "hint": hint_in_queue(error).replace("\0", ""),
            "status_code": result.status_code,
            "response": result.response,
            "auto_retries": auto_retries,
            "next_retry_at": due if due and (not result.is_unknown or claim.is_safe_to_retry(due)) else None,
        }

    def _update_records(self, updater: RecordUpdater) -> None:
        updates = [(one, claim) for one, claim in self._results if one.update or self._edits.get(one.entry.n)]
        if not (updates and (collection := self._manifest.collection)):
            return
        records.lock(self._connection, collection)
        current = records.get_many(self._connection, collection, (result.entry.key for result, _ in updates))
        for result, claim in updates:
            if record := current.get(result.entry.key):
                if edits := self._edits.get(result.entry.n):
                    record = record.with_edits(edits, keep_newer=record.version != result.entry.version)
                imported = record.imported_since(claim.record_version)
                sent = values.load(claim.record) if claim.record and imported else {}
                data, _ = updater.apply(result.update, sent=sent, current=record.data, imported=imported)
                current[result.entry.key] = record._replace(data=data)
        records.save(self._connection, collection, current)


def _synced_after(result: Result, stored: Synced | None) -> Synced | None:
    """What is known of the record after this result. None if it has been deleted."""
    plan = result.entry.plan
    assert plan
    known, is_sent = stored or plan.after, result.status is RecordStatus.SENT
    if is_sent and plan.action is SyncAction.DELETE:
        return None
    if result.is_missing:
        return replace(known, remote_id=None, digest=None, updated_digest=None)
    if result.remote_id is not None:
        known = replace(known, remote_id=result.remote_id)
    if not (is_sent or result.is_refused):
        return known
    if result.updated_digest and known.digest:  # an accepted create is compared as an update from now on
        digest = (is_sent and known.updated_digest) or known.digest
        known = replace(known, digest=digest, updated_digest=result.updated_digest)
    return replace(known, status=SyncStatus.ACCEPTED if is_sent else SyncStatus.REFUSED)


def give_up_in_flight(connection: Connection, manifest: Manifest, cause: str) -> None:
    """Settles the claims whose replies nobody waits for any more. Those that may have been sent become errors."""
    manifests.lock_flow(connection, manifest.flow)
    in_flight, results = {claim.n: claim for claim in claims.in_flight(connection, manifest)}, []
    for entry in manifests.some(connection, manifest, in_flight):
        claim, last = in_flight[entry.n], manifests.last_attempt(connection, manifest, entry.n)
        entry.identity, entry.trace_key = claim.identity, claim.trace_key
        if scratch.is_used_by(connection) or (  # a dry run has sent nothing
            manifest.is_loop and not (claim.error_id or ledger.in_doubt_for(connection, manifest.place, entry.n, None))
        ):
            results.append(Result(entry, claim.token, RecordStatus.UNSENT))
        else:
            if not (last.error and last.error.is_unknown):
                last = LastAttempt(Failure.unknown_outcome(cause), None, None)
            failed = Result(entry, claim.token, RecordStatus.FAILED, error=last.error)
            results.append(replace(failed, status_code=last.status_code, response=last.body))
    settle(connection, manifest, results)


def close(connection: Connection, manifest: Manifest, deferred_until: float | None = None) -> dict[str, int]:
    """Gives every record its final status, however the step has ended. Returns the counts."""
    give_up_in_flight(connection, manifest, "The step ended before the reply came")
    later = deferred_until or time.time() + _LEFTOVER_SECONDS
    if manifest.retries_errors:
        left = errors.of_follow_up(connection, manifest.run_id)
        errors.update(connection, (error.id for error in left), follow_up=None)
        too_soon = (error.id for error in left if (error.next_retry_at or later) < later)
        errors.update(connection, too_soon, next_retry_at=later)
    elif deferred_until:
        backlog.defer(connection, manifest, deferred_until)
    if manifest.purpose == Purpose.BACKLOG:
        backlog.unassign(connection, manifest, later)
    counts = manifests.count(connection, manifest)
    failed = 0 if manifest.retries_errors else counts[RecordStatus.FAILED]
    if failed and manifests.require(connection, manifest.id).is_open:  # a repeat of the step's end closes it again
        first = manifests.first_error(connection, manifest)
        raising.errors_queued(connection, manifest.place, manifest.origin, failed, first)
    manifests.update(connection, manifest, is_open=False)
    # The writes of a loop are in the ledger, which has warnings of its own.
    may_be_in_doubt = counts[RecordStatus.FAILED] and not manifest.is_loop
    unknown = manifests.count_unknown(connection, manifest) if may_be_in_doubt else 0
    warnings.add(connection, manifest.place, record_warnings(counts, unknown, is_dry=scratch.is_used_by(connection)))
    if not manifest.is_loop:
        shown = counts
        if scratch.is_used_by(connection):
            shown = dry_runs.counts_to_show(counts) | dry_runs.actions_of(connection, manifest.run_id, manifest.id)
        steps.update(connection, manifest.place, output=values.dump(shown))
    return counts


def close_all(connection: Connection, run_id: str) -> None:
    for manifest in manifests.of_run(connection, run_id):
        if manifest.is_open:
            close(connection, manifest)


def give_up_run(connection: Connection, run_id: str) -> None:
    """Gives up what the run's exports had in flight. The run goes on if another process joins it."""
    runs.lock(connection, run_id)
    for manifest in manifests.of_run(connection, run_id):
        if not manifest.is_loop:
            give_up_in_flight(connection, manifest, "The worker was lost during the attempt")
