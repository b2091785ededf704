"""Lists what has changed in a collection, or has left it, into a manifest. It goes in slices, and survives a crash."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection, func, literal, select, tuple_

from surefoot.flow.queueing import RecordStatus
from surefoot.store import changes
from surefoot.store.database import upsert
from surefoot.store.exports import claims, manifests, synced, watermarks
from surefoot.store.exports.manifests import Manifest, ManifestEntry
from surefoot.store.records import Matcher, present
from surefoot.store.tables.of_records import manifest_entries, records
from surefoot.store.tables.of_sync import listings, rechecks
from surefoot.store.tables.of_sync import synced as synced_table

SLICE = 2_000
_MOST_RECHECKS = 10_000  # with more left over, the watermark stays where it is


class Phase(StrEnum):
    RECORDS = "records"
    RECHECKS = "rechecks"
    REMOVALS = "removals"
    DONE = "done"


@dataclass
class Listing:
    manifest: str
    epoch: str  # of the step's watermark
    since: int | None  # None lists every record
    until: int
    phase: str = Phase.RECORDS
    after_change: int = 0
    after_key: str = ""
    listed: int = 0
    unlisted: int = 0  # the matching records that have no entry, as they have not changed


def get(connection: Connection, manifest: Manifest) -> Listing | None:
    row = connection.execute(select(listings).filter_by(manifest=manifest.id)).first()
    return Listing(*row) if row else None


def save(connection: Connection, listing: Listing) -> None:
    upsert(connection, listings, vars(listing))


def add_slice(connection: Connection, manifest: Manifest, matcher: Matcher, *, with_removals: bool) -> bool:
    """Returns whether there is more to list."""
    listing = get(connection, manifest)
    if listing is None or listing.phase == Phase.DONE:
        return False
    if listing.phase == Phase.REMOVALS:
        keys = _next_known(connection, manifest, listing) if with_removals else []
        subjects = _removals(connection, manifest, keys)
    else:
        is_first_phase = listing.phase == Phase.RECORDS
        keys = (_next_changed if is_first_phase else _next_rechecked)(connection, manifest, listing)
        matching = matcher.versions(connection, keys)
        subjects = [f"{manifest.collection}/{key}" for key in keys if key in matching]
    manifests.add(
        connection, manifest, (ManifestEntry(n, n, one, one) for n, one in enumerate(subjects, listing.listed))
    )
    listing.listed += len(subjects)
    if len(keys) < SLICE:
        phases = [one for one in Phase if one is not Phase.RECHECKS or listing.since is not None]
        listing.phase, listing.after_key = phases[phases.index(Phase(listing.phase)) + 1], ""
    else:
        listing.after_key = keys[-1]
    save(connection, listing)
    return listing.phase != Phase.DONE


def _next_changed(connection: Connection, manifest: Manifest, listing: Listing) -> Sequence[str]:
    """A record that changes meanwhile moves past `until`, so none is listed twice."""
    query = select(records.c.change, records.c.key).filter_by(collection=manifest.collection).limit(SLICE)
    if listing.since is None:
        query = query.where(records.c.key > listing.after_key).order_by(records.c.key)
    else:
        after = tuple_(literal(max(listing.after_change, listing.since + 1)), literal(listing.after_key))
        query = query.where(tuple_(records.c.change, records.c.key) > after, records.c.change <= listing.until)
        query = query.order_by(records.c.change, records.c.key)
    rows = connection.execute(query).all()
    listing.after_change = rows[-1].change if rows else listing.after_change
    return [row.key for row in rows]


def _next_rechecked(connection: Connection, manifest: Manifest, listing: Listing) -> Sequence[str]:
    """Leaves out the records that have changed too, which are listed for that."""
    change = select(records.c.change).filter_by(collection=manifest.collection, key=rechecks.c.record_key)
    query = select(key := rechecks.c.record_key).filter_by(flow=manifest.flow, step=manifest.step)
    query = query.where(key > listing.after_key, change.scalar_subquery() <= listing.since)
    return connection.scalars(query.order_by(key).limit(SLICE)).all()


def _next_known(connection: Connection, manifest: Manifest, listing: Listing) -> Sequence[str]:
    """The keys that may have left the collection."""
    key = (synced_table if listing.since is None else rechecks).c.record_key
    query = select(key).filter_by(flow=manifest.flow, step=manifest.step).where(key > listing.after_key)
    return connection.scalars(query.distinct().order_by(key).limit(SLICE)).all()


def _removals(connection: Connection, manifest: Manifest, keys: Sequence[str]) -> list[str]:
    """One whose create is in doubt is listed too. It is then held, and looked at again by each run."""
    collection = manifest.collection or ""
    gone = set(keys) - present(connection, collection, keys)
    known = synced.of_records(connection, manifest.flow, manifest.step, collection, gone)
    claimed = claims.get_many(connection, manifest.flow, manifest.step, (one.identity for one in known))
    wanted = (one for one in known if one.remote_id is not None or one.identity in claimed)
    return [manifests.removal_subject(one) for one in sorted(wanted, key=lambda one: one.record_key or "")]


def count_unlisted(connection: Connection, manifest: Manifest, matcher: Matcher) -> int:
    listing, entry = get(connection, manifest), manifest_entries.c
    if listing is None or listing.since is None:
        return 0
    is_record = entry.subject.startswith(f"{manifest.collection}/", autoescape=True)
    listed = connection.execute(select(func.count()).where(entry.manifest == manifest.id, is_record)).scalar_one()
    return max(matcher.count(connection) - listed, 0)


def set_unlisted(connection: Connection, manifest: Manifest, number: int) -> None:
    connection.execute(listings.update().filter_by(manifest=manifest.id).values(unlisted=number))


def advance_watermark(connection: Connection, manifest: Manifest) -> None:
    """For an export that has been through its whole list. What it could not finish, the next run looks at again."""
    if (listing := get(connection, manifest)) is None or not manifest.collection:
        return
    is_open = manifest_entries.c.status.not_in([RecordStatus.SENT, RecordStatus.UNCHANGED])
    query = select(manifest_entries.c.subject).filter_by(manifest=manifest.id).where(is_open)
    keys = [manifests.record_key(subject) for subject in connection.scalars(query.limit(_MOST_RECHECKS + 1))]
    if len(keys) <= _MOST_RECHECKS:
        changes.recheck(connection, manifest.collection, keys, (manifest.flow, manifest.step))
        watermarks.advance(connection, manifest.flow, manifest.step, listing.epoch, listing.until)


def is_current(connection: Connection, manifest: Manifest) -> bool:
    """Whether the manifest's requests are those that the step's watermark stands for."""
    listing, mark = get(connection, manifest), watermarks.get(connection, manifest.flow, manifest.step)
    return listing is not None and mark is not None and listing.epoch == mark.epoch
