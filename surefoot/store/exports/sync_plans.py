"""Checks and stores the plans of records that are being claimed."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from surefoot.flow.sync_rule import Synced
from surefoot.store import records
from surefoot.store.exports import synced
from surefoot.store.exports.manifests import Manifest, ManifestEntry


def outdated(connection: Connection, manifest: Manifest, entries: Sequence[ManifestEntry]) -> set[int]:
    """The entries whose plan was made before another send, or whose record has since left or come back."""
    plans = [(entry, entry.plan.known) for entry in entries if entry.plan]
    identities = {one for entry, known in plans for one in (entry.identity, known.identity)}
    rows = synced.get_many(connection, manifest.flow, manifest.step, identities)
    back = records.present(connection, manifest.collection or "", (one.key for one, _ in plans if one.is_removal))
    return {
        entry.n
        for entry, known in plans
        if (rows.get(entry.identity) or rows.get(known.identity) or Synced(entry.identity)) != known
        or (entry.is_removal and (entry.key in back) != (entry.version is not None))
    }


def store(connection: Connection, manifest: Manifest, claimed: Iterable[ManifestEntry]) -> None:
    plans = [entry.plan for entry in claimed if entry.plan and entry.plan.after != entry.plan.known]
    moved = (plan.known.identity for plan in plans if plan.known.identity != plan.after.identity)
    synced.delete(connection, manifest.flow, manifest.step, moved)
    synced.save(connection, manifest.flow, manifest.step, (plan.after for plan in plans))
