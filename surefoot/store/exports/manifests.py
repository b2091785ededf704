"""A **manifest** is the fixed list of what an export or a queueing loop has to send, with an **entry** per record."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, exists, false, func, literal, select

from surefoot.flow import values
from surefoot.flow.errors import Failure, Outcome
from surefoot.flow.queueing import QueueRules, RecordStatus
from surefoot.flow.record_edits import Edit, apply_edits, standing_edits
from surefoot.flow.sync_rule import Synced, SyncPlan
from surefoot.flow.values import Json, digest
from surefoot.store import ledger, records
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import lock_name
from surefoot.store.places import Place, place_of
from surefoot.store.prepared import execute
from surefoot.store.runs import Run
from surefoot.store.step_ids import StepIds
from surefoot.store.tables.of_records import errors, events, manifest_entries, manifests
from surefoot.store.tables.of_records import records as records_table
from surefoot.store.tables.of_runs import runs
from surefoot.store.tables.of_sync import listings

_RUN_KEY_LENGTH = 12


class Purpose(StrEnum):
    RUN = "run"
    RETRY = "retry"
    AUTO_RETRY = "auto_retry"
    BACKLOG = "backlog"


@dataclass(frozen=True)
class Manifest:
    id: str
    run_id: str
    loop: str
    position: int
    step: str
    flow: str
    purpose: str
    origin: str  # the run whose values its expressions read. A follow-up run reads those of the original run
    work_time: float  # the value of `now`, which a retry keeps
    collection: str | None
    is_loop: bool
    rules: QueueRules
    requested_by: str | None = None
    resend: bool = False
    is_open: bool = True

    @property
    def place(self) -> Place:
        return place_of(self)

    @property
    def retries_errors(self) -> bool:
        return self.purpose in (Purpose.RETRY, Purpose.AUTO_RETRY)

    def edits_to_send(self, edits: Json, record: Json) -> Json:
        """A manual retry sends all the edits. Any other send leaves out those whose field has a newer value."""
        return edits if self.purpose == Purpose.RETRY else standing_edits(edits, record)

    def is_of_same_run(self, other_id: str | None) -> bool:
        return other_id is not None and other_id[:_RUN_KEY_LENGTH] == self.id[:_RUN_KEY_LENGTH]


@dataclass(slots=True, eq=False)
class ManifestEntry:
    n: int
    first_n: int  # its position in the first manifest that listed it
    work: str  # identifies it across resumes and retries
    subject: str  # the record's collection and key, or the item's content
    error_id: str | None = None  # it is sent only while this error is open
    from_backlog: bool = False  # it is sent only while it is in the backlog
    attempts: int = 0
    seen_version: int | None = None  # of its record, when a person asked for the retry. No later one is sent
    data: Json = None
    version: int | None = None  # the record's version when `data` was read
    identity: str = ""  # the key of its claim: a digest of the trace key, else the subject
    trace_key: str | None = None
    fix: Sequence[Edit] = ()  # the edits in its open errors, which a run has applied to `data`
    plan: SyncPlan | None = None  # in a step that remembers what it has sent

    @property
    def is_removal(self) -> bool:
        return bool(removed_identity(self.subject))

    @property
    def is_unseen(self) -> bool:
        return self.seen_version is not None and (self.version or 0) > self.seen_version

    @property
    def key(self) -> str:
        return record_key(self.subject)

    def for_history(self, status: RecordStatus) -> dict[str, str | None]:
        """The columns by which its outcome is found from a key. That a record was unchanged is not worth an index."""
        is_traced = self.trace_key not in (None, self.key) and status is not RecordStatus.UNCHANGED
        return {
            "identity": self.identity if is_traced else None,
            "removed": f"{self.subject.partition(':')[0]}/{self.key}" if self.is_removal else None,
            "action": self.plan.action if self.plan else None,
        }

    def trace(self, value: Json) -> None:
        text = None if value in (None, "") else values.as_text(value)
        self.identity = self.subject if text is None else digest(text)
        self.trace_key = text and shown_trace_key(text)


_MANIFESTS = select(*(manifests.c[field.name] for field in fields(Manifest)))
_ONE = _MANIFESTS.where(manifests.c.id == bindparam("id"))
_OF_RUN = _MANIFESTS.where(manifests.c.run_id == bindparam("run"))
_entry = manifest_entries.c
_IS_OF = _entry.manifest == bindparam("of")
_STORED = ("n", "first_n", "work", "subject", "error_id", "from_backlog", "attempts", "seen_version")
_ENTRIES = select(*(_entry[name] for name in _STORED), _entry.item)
_UNSENT = _ENTRIES.where(_entry.status == RecordStatus.UNSENT)
_UNSENT_AFTER = _UNSENT.where(_IS_OF, _entry.n > bindparam("after")).order_by(_entry.n).limit(bindparam("limit"))
_IS_AMONG = IsAmongKeys(_entry.n, _IS_OF)
_SOME, _SOME_UNSENT = _ENTRIES.where(_IS_AMONG).order_by(_entry.n), _UNSENT.where(_IS_AMONG)
_IS_IN_DOUBT = exists().where(errors.c.id == _entry.error_id, errors.c.outcome == Outcome.UNKNOWN)
_IS_WRITTEN = _entry.status.in_([RecordStatus.SENT, RecordStatus.HANDLED]) | _IS_IN_DOUBT
_UPDATE = manifest_entries.update().where(_IS_OF, _entry.n == bindparam("at"))
_RETRY_DATA = select(errors.c.id, errors.c.identity, errors.c.trace_key, errors.c.edits, errors.c.data)
_RETRY_DATA = _RETRY_DATA.where(IsAmongKeys(errors.c.id))


def shown_trace_key(text: str) -> str:
    return text[:500].replace("\0", "")


def record_key(subject: str) -> str:
    """The key of a collection's record. It is empty for an item, whose subject is a digest."""
    return subject.partition("/")[2]


def removal_subject(known: Synced) -> str:
    """For a record that has left its collection. With no data left to trace, it carries its identity."""
    return f"{known.collection}:{known.identity}/{known.record_key}"


def removed_identity(subject: str) -> str:
    """Empty unless the subject is that of a removal."""
    return subject.partition("/")[0].partition(":")[2]


def id_of(run: Run, place: Place) -> str:
    return run.key[:_RUN_KEY_LENGTH] + digest(place.name)[:12]


def lock_flow(connection: Connection, flow: str) -> None:
    """Must be held to change a flow's claims, errors or backlog. Take it after the run's lock."""
    lock_name(connection, f"queue/{flow}")


def create(connection: Connection, manifest: Manifest) -> None:
    connection.execute(manifests.insert(), vars(manifest))


def get(connection: Connection, manifest_id: str) -> Manifest | None:
    row = execute(connection, _ONE, {"id": manifest_id}).first()
    return Manifest(*row) if row else None


def require(connection: Connection, manifest_id: str) -> Manifest:
    return Manifest(*connection.execute(_ONE, {"id": manifest_id}).one())


def of_run(connection: Connection, run_id: str) -> list[Manifest]:
    return [Manifest(*row) for row in execute(connection, _OF_RUN, {"run": run_id})]


def update(connection: Connection, manifest: Manifest, **changes: Any) -> None:
    connection.execute(manifests.update().where(manifests.c.id == manifest.id).values(changes))


def add(connection: Connection, manifest: Manifest, new: Iterable[ManifestEntry]) -> None:
    has_items = manifest.collection is None and not manifest.retries_errors
    shared = {"manifest": manifest.id, "status": RecordStatus.UNSENT}
    rows = [
        shared | {name: getattr(one, name) for name in _STORED} | {"item": values.dump(one.data) if has_items else None}
        for one in new
    ]
    if rows:
        connection.execute(manifest_entries.insert(), rows)


def add_matching(connection: Connection, manifest: Manifest, matcher: records.Matcher) -> None:
    """Adds the records that match now. The database copies them, so they are not loaded into this process."""
    n = func.row_number().over(order_by=records_table.c.key) - 1
    subject = f"{manifest.collection}/" + records_table.c.key
    columns = {"manifest": literal(manifest.id), "n": n, "first_n": n, "work": subject, "subject": subject}
    columns |= {"from_backlog": false(), "attempts": literal(0), "status": literal(RecordStatus.UNSENT.value)}
    condition, keys = matcher.condition(connection)
    query = select(*(column.label(name) for name, column in columns.items())).where(condition)
    with_keys(connection, manifest_entries.insert().from_select(list(columns), query), keys)


def carry_over(connection: Connection, manifest: Manifest, earlier_manifests: Sequence[str]) -> None:
    """For a resumed run, keeps what was sent. A queued or deferred entry is sent only if it is still waiting there."""
    past = select(_entry.work, _entry.status, _entry.error_id).where(_entry.manifest.in_(earlier_manifests))
    past = past.where(_entry.status.not_in([RecordStatus.UNSENT, RecordStatus.HELD])).order_by(_entry.ended_at)
    changes: dict[str, dict[str, Any]] = {}
    for work, status, error_id in connection.execute(past):
        if changes.get(work, {}).get("status", RecordStatus.UNSENT) == RecordStatus.UNSENT:
            is_done = status in (RecordStatus.SENT, RecordStatus.HANDLED)
            changes[work] = {
                "status": status if is_done else RecordStatus.UNSENT,
                "error_id": error_id,
                "from_backlog": status == RecordStatus.DEFERRED,
            }
    own = connection.execute(select(_entry.n, _entry.work).where(_IS_OF), {"of": manifest.id}).all()
    update_entries(connection, manifest, {n: changes[work] for n, work in own if work in changes})


def works(connection: Connection, manifest_ids: Sequence[str]) -> tuple[set[str], set[str]]:
    """The work keys of all the entries, and of those that were applied or may have been."""
    query = select(_entry.work, _IS_WRITTEN).where(_entry.manifest.in_(manifest_ids))
    rows = connection.execute(query).all()
    return {work for work, _ in rows}, {work for work, is_written in rows if is_written}


def written_paths(connection: Connection, lineage: str) -> set[tuple[str, ...]]:
    """The paths of the steps at which a chain of resumes has exported or written something, or may have."""
    is_related = manifests.c.run_id.in_(select(runs.c.id).where(runs.c.lineage == lineage))
    has_written = exists().where(_entry.manifest == manifests.c.id, _IS_WRITTEN)
    exports = map(place_of, connection.execute(_MANIFESTS.where(is_related, ~manifests.c.is_loop, has_written)))
    return {place.path for place in (*exports, *ledger.written_places(connection, lineage))}


def has_written_within(connection: Connection, place: Place) -> bool:
    """Whether an export at this place, or in the loop there, has sent a record or may have. Its retries count too."""
    is_here = (manifests.c.loop == place.loop) & (manifests.c.position == place.position)
    is_inside = (manifests.c.loop == place.name) | manifests.c.loop.startswith(f"{place.name}[", autoescape=True)
    has_written = exists().where(_entry.manifest == manifests.c.id, _IS_WRITTEN)
    query = select(manifests.c.id).where(manifests.c.origin == place.run_id, ~manifests.c.is_loop, has_written)
    return connection.scalar(query.where((is_here & (manifests.c.step == place.step)) | is_inside).limit(1)) is not None


def of_lineage(connection: Connection, origins: Iterable[Place], ids: StepIds) -> list[str]:
    """The manifests of the same work in earlier runs, and in the follow-up runs of those."""
    found = []
    for origin in origins:
        is_there = (manifests.c.origin == origin.run_id, manifests.c.position == origin.position)
        rows = connection.execute(_MANIFESTS.where(*is_there, manifests.c.step.in_(ids.all_ids(origin.step))))
        found += [row.id for row in rows if place_of(row).renamed(ids.first).name == origin.renamed(ids.first).name]
    return found


def unsent_after(connection: Connection, manifest: Manifest, after: int, limit: int) -> list[ManifestEntry]:
    rows = connection.execute(_UNSENT_AFTER, {"of": manifest.id, "after": after, "limit": limit}).all()
    return _with_data(connection, manifest, rows)


def some(connection: Connection, manifest: Manifest, numbers: Iterable[int]) -> list[ManifestEntry]:
    """In the manifest's order. A batch that is repeated must be the same, as its results are matched by position."""
    return _with_data(connection, manifest, with_keys(connection, _SOME, numbers, of=manifest.id))


def unsent_among(connection: Connection, manifest: Manifest, numbers: Iterable[int]) -> set[int]:
    return {row.n for row in with_keys(connection, _SOME_UNSENT, numbers, of=manifest.id)}


def status_of(connection: Connection, manifest: Manifest, n: int) -> RecordStatus:
    return RecordStatus(connection.scalar(select(_entry.status).where(_IS_OF, _entry.n == n), {"of": manifest.id}))


def unsent_by_error(connection: Connection, manifest: Manifest) -> dict[str | None, int]:
    return {row.error_id: row.n for row in connection.execute(_UNSENT.where(_IS_OF), {"of": manifest.id})}


def _with_data(connection: Connection, manifest: Manifest, rows: Sequence[Any]) -> list[ManifestEntry]:
    found = [ManifestEntry(*row[:-1], data=row.item and values.load(row.item)) for row in rows]  # type: ignore[misc]
    if manifest.collection:
        current = records.get_many(connection, manifest.collection, (entry.key for entry in found))
        for entry in found:
            entry.identity = removed_identity(entry.subject)
            if record := current.get(entry.key):
                entry.version, entry.data = record.version, record.data
    if manifest.retries_errors:
        queued = {row.id: row for row in with_keys(connection, _RETRY_DATA, (entry.error_id for entry in found))}
        for entry in found:
            error = queued[entry.error_id]
            entry.identity, entry.trace_key = error.identity, error.trace_key
            if entry.version is not None:
                entry.data = apply_edits(entry.data, manifest.edits_to_send(error.edits, entry.data))
            else:  # an item, or a record that has left its collection
                entry.data = values.load(error.data or b"null")
    return found


def update_entries(connection: Connection, manifest: Manifest, changes: dict[int, dict[str, Any]]) -> None:
    """Every change must set the same columns, as they run as one statement."""
    if changes:
        execute(connection, _UPDATE, *({"of": manifest.id, "at": n, **change} for n, change in changes.items()))


def count(connection: Connection, manifest: Manifest) -> dict[str, int]:
    query = select(_entry.status, func.count()).where(_IS_OF).group_by(_entry.status)
    found = {row[0]: row[1] for row in connection.execute(query, {"of": manifest.id})}
    unlisted = connection.scalar(select(listings.c.unlisted).filter_by(manifest=manifest.id)) or 0
    found[RecordStatus.UNCHANGED] = found.get(RecordStatus.UNCHANGED, 0) + unlisted
    return {"total": sum(found.values())} | {status.value: found.get(status, 0) for status in RecordStatus}


def count_unknown(connection: Connection, manifest: Manifest) -> int:
    query = select(func.count()).select_from(manifest_entries).where(_IS_OF, _entry.status == RecordStatus.FAILED)
    return connection.scalar(query.where(_IS_WRITTEN), {"of": manifest.id}) or 0


def first_error(connection: Connection, manifest: Manifest) -> Json:
    """Of a manifest that has a failed entry."""
    query = select(_entry.log).where(_IS_OF, _entry.status == RecordStatus.FAILED).order_by(_entry.n).limit(1)
    return connection.execute(query, {"of": manifest.id}).scalar_one()["error"]


def logged(connection: Connection, manifest: Manifest) -> Sequence[Row[*tuple[Any, ...]]]:
    columns = (_entry.n, _entry.status, _entry.error_id, _entry.attempts, _entry.ended_at, _entry.log)
    return connection.execute(select(*columns).where(_IS_OF).order_by(_entry.n), {"of": manifest.id}).all()


class LastAttempt(NamedTuple):
    error: Failure | None
    status_code: int | None
    body: Json


def last_attempt(connection: Connection, manifest: Manifest, n: int) -> LastAttempt:
    query = select(_entry.log).where(_IS_OF, _entry.n == n)
    log = connection.scalar(query, {"of": manifest.id}) or {}
    error = Failure.from_json(log["error"]) if "error" in log else None
    return LastAttempt(error, log.get("statusCode"), log.get("body"))


def add_events(connection: Connection, manifest: Manifest, entries: Sequence[Json]) -> None:
    if rows := [{"manifest": manifest.id, "at": time.time(), "entry": entry} for entry in entries]:
        connection.execute(events.insert(), rows)
