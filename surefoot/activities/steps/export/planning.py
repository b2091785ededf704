"""For an export that remembers what it has sent, works out which request each record needs, if any."""

import asyncio
import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from sqlalchemy import Connection

from surefoot.activities.runtime import overwriting
from surefoot.activities.steps import listing
from surefoot.activities.steps.export.context import ExportContext
from surefoot.activities.steps.export.preparation import PreparationError, call_hook, prepare_record
from surefoot.flow.errors import Code, StepError
from surefoot.flow.queueing import RecordStatus, Source
from surefoot.flow.sync_rule import DELETION, SyncAction, Synced, SyncPlan, SyncRule, SyncStatus
from surefoot.flow.values import Json
from surefoot.store import records
from surefoot.store.exports import synced
from surefoot.store.exports.manifests import Manifest, ManifestEntry
from surefoot.store.exports.outcomes import Result

Prepared: TypeAlias = dict[str, Json] | PreparationError
_PLANNED_AT_ONCE = 250


async def plan(export: ExportContext, entries: Sequence[ManifestEntry]) -> dict[int, Prepared]:
    """Prepares the entries, and gives a `plan` to each that has not failed. Its claim checks that the plan stands."""
    found: dict[int, Prepared] = {}
    for start in range(0, len(entries), _PLANNED_AT_ONCE):
        # An earlier version of a record may just have been settled. The wait also keeps transactions small.
        await export.flush()
        found |= await _Planner(export, export.manifest).plan(entries[start : start + _PLANNED_AT_ONCE])
    return found


def plan_one(
    connection: Connection, export: ExportContext, manifest: Manifest, entry: ManifestEntry, names: dict[str, Json]
) -> dict[str, Json]:
    """Like `plan`, for an entry that is prepared, and by the rule for `manifest`. Raises PreparationError."""
    planner = _Planner(export, manifest)
    known, owners = planner.read_known(connection, [entry])
    return planner.decide(entry, known[entry.n], names, owners)


def restore_plans(connection: Connection, export: ExportContext, entries: Sequence[ManifestEntry]) -> None:
    """For a request in doubt, which stays what it was."""
    manifest = export.manifest
    rows = synced.get_many(connection, manifest.flow, manifest.step, (entry.identity for entry in entries))
    for entry in entries:
        known = rows.get(entry.identity) or Synced(entry.identity, entry.trace_key)
        entry.plan = SyncPlan(SyncAction(known.action or SyncAction.CREATE), known, known)


async def digest_updates(export: ExportContext, results: Sequence[Result], prepared: Mapping[int, Json]) -> None:
    """Notes what each record would send once the step's own update is applied, which must not count as a change."""
    for number, result in enumerate((one for one in results if one.update and one.entry.plan), 1):
        if number % _PLANNED_AT_ONCE == 0:
            await asyncio.sleep(0)  # heartbeats must go on
        is_created = result.status is RecordStatus.SENT and export.step.update
        names = prepared.get(result.entry.n, {}) | {"record": (result.entry.data or {}) | result.update}
        with contextlib.suppress(StepError):  # the outcome must be stored. At worst the record goes once more
            if export.step.hook:
                names["record"] = await call_hook(export, export.step.hook, names)
            action = SyncAction.UPDATE if is_created else export.action_of(result.entry)
            result.updated_digest = export.contents.digest_of(action, names)


class _Planner:
    def __init__(self, export: ExportContext, manifest: Manifest) -> None:
        self._export, self._step, self._manifest = export, export.step, manifest
        self._turns = asyncio.Semaphore(export.concurrency)
        self._rule = SyncRule(
            only_changed=self._step.only_changed,
            keeps_ids=self._step.remote_id is not None,
            can_update=self._step.update is not None,
            can_delete=self._step.delete is not None,
            is_retry=self._manifest.retries_errors,
            is_resend=self._manifest.resend,
        )

    async def plan(self, entries: Sequence[ManifestEntry]) -> dict[int, Prepared]:
        if self._step.lookup or self._step.hook:
            outcomes = await asyncio.gather(*map(self._prepare, entries))
        else:
            outcomes = [await self._prepare(entry) for entry in entries]
        found = {entry.n: outcome for entry, outcome in zip(entries, outcomes, strict=True)}
        known, owners = await self._export.database.read(self.read_known, entries)
        for entry in entries:
            entry.plan = None
            if isinstance(names := found[entry.n], PreparationError):
                continue
            try:
                found[entry.n] = self.decide(entry, known[entry.n], names, owners)
            except PreparationError as failure:
                found[entry.n] = failure
        return found

    def decide(
        self, entry: ManifestEntry, known: Synced, names: dict[str, Json], owners: Mapping[str, records.Record]
    ) -> dict[str, Json]:
        return self._remove(entry, known) if entry.is_removal else self._send(entry, known, names, owners)

    async def _prepare(self, entry: ManifestEntry) -> Prepared:
        try:
            async with self._turns:
                return {} if entry.is_removal else await prepare_record(self._export, entry)
        except PreparationError as failure:
            return failure

    def read_known(
        self, connection: Connection, entries: Sequence[ManifestEntry]
    ) -> tuple[dict[int, Synced], dict[str, records.Record]]:
        """What is known of each entry, and the other records that had its trace key when it was last sent."""
        flow, step, collection = self._manifest.flow, self._manifest.step, self._manifest.collection
        rows = synced.get_many(connection, flow, step, (entry.identity for entry in entries))
        former, owners = {}, {}
        if collection and self._rule.keeps_ids and self._step.trace_key and self._step.traces_by_record:
            # A record whose trace key has changed keeps its remote id.
            unknown = (entry.key for entry in entries if entry.identity not in rows and not entry.is_removal)
            former = {one.record_key: one for one in synced.of_records(connection, flow, step, collection, unknown)}
            keys = {
                one.record_key for entry in entries if (one := rows.get(entry.identity)) and one.record_key != entry.key
            }
            owners = records.get_many(connection, collection, filter(None, keys))
        known = {one.n: rows.get(one.identity) or former.get(one.key) or Synced(one.identity) for one in entries}
        return known, owners

    def _remove(self, entry: ManifestEntry, known: Synced) -> dict[str, Json]:
        action = self._rule.for_removed(known, is_back=entry.version is not None or known.record_key != entry.key)
        entry.plan = SyncPlan(action, known, _sending(known, action, DELETION) if action.is_request else known)
        entry.trace_key, entry.data = known.trace_key, {"remote_id": known.remote_id, "trace_key": known.trace_key}
        return dict(entry.data)

    def _send(
        self, entry: ManifestEntry, known: Synced, names: dict[str, Json], owners: Mapping[str, records.Record]
    ) -> dict[str, Json]:
        contents, collection = self._export.contents, self._manifest.collection
        if self._rule.keeps_ids:
            self._require_own_trace_key(entry, known, owners)
        digest = contents.digest_of(self._rule.request_for(known), names)
        order = None if collection else (self._manifest.work_time, entry.first_n)
        if (action := self._rule.for_record(known, digest, order)) is SyncAction.SUPERSEDED:
            raise PreparationError(overwriting.superseded(), Source.SEND)
        listed_at, position = max((known.listed_at, known.position), order or (0, 0))
        after = replace(
            known,
            identity=entry.identity,
            trace_key=entry.trace_key,
            collection=collection,
            record_key=entry.key or None,
            listed_at=listed_at,
            position=position,
        )
        if action.is_request:
            will_update = action is SyncAction.CREATE and self._rule.can_update
            as_update = contents.digest_of(SyncAction.UPDATE, names) if will_update else None
            after = _sending(after, action, digest, as_update)
        entry.plan = SyncPlan(action, known, after)
        return names | {"remote_id": known.remote_id} if action is SyncAction.UPDATE else names

    def _require_own_trace_key(self, entry: ManifestEntry, known: Synced, owners: Mapping[str, records.Record]) -> None:
        if entry.trace_key is None:
            message = "The record has no trace key to keep its remote id under"
        elif known.record_key != entry.key and (owner := owners.get(known.record_key or "")):
            subject = f"{self._manifest.collection}/{known.record_key}"
            other = listing.traced(self._export.context, ManifestEntry(0, 0, subject, subject, data=owner.data))
            if other.identity != entry.identity:
                return
            message = f"The record {known.record_key} has the same trace key, and the two would overwrite each other"
        else:
            return
        hint = "Make `trace_key` give each record a value of its own. Without it, an item needs an `id`."
        raise PreparationError(StepError(Code.CONFIG_ERROR, message, hint), Source.MAPPING)


def _sending(known: Synced, action: SyncAction, digest: str, as_update: str | None = None) -> Synced:
    """From its claim on, nothing may be assumed about what the target holds."""
    status = SyncStatus.UNCONFIRMED
    return replace(known, action=action, status=status, digest=digest, updated_digest=as_update, sent_at=time.time())
