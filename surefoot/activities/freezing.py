"""Makes the manifest of an export, or of a loop that queues."""

from collections import Counter
from collections.abc import Iterator, Sequence

from surefoot.activities.work import Work
from surefoot.flow import values
from surefoot.flow.steps.base import QueueingStep
from surefoot.flow.values import Json, digest
from surefoot.store import manifests
from surefoot.store.manifests import Manifest, Parcel, Purpose
from surefoot.store.places import place_of


def find_manifest(work: Work[QueueingStep]) -> Manifest | None:
    return manifests.get(work.connection, manifests.id_of(work.run, work.place))


def create_manifest(work: Work[QueueingStep], collection: str | None) -> Manifest:
    earlier = work.in_earlier_runs()
    manifest = Manifest(
        manifests.id_of(work.run, work.place),
        *work.place,
        flow=work.run.flow,
        purpose=Purpose.RUN,
        origin=work.run.id,
        work_time=earlier[0].started_at if earlier else work.now,
        collection=collection,
        is_loop=work.step.type == "loop",
        rules={"autoResolve": work.loaded.flow.auto_resolve, "autoRetry": work.step.auto_retry},
    )
    manifests.create(work.connection, manifest)
    return manifest


def carry_over(work: Work[QueueingStep], manifest: Manifest) -> None:
    if earlier := manifests.of_lineage(work.connection, manifest, map(place_of, work.in_earlier_runs())):
        manifests.carry_over(work.connection, manifest, earlier)


def parcels_of(items: Sequence[Json], around: str) -> Iterator[Parcel]:
    """For a resume, an item is known by an `id` that no other has, else by its content. Equal ones go by their turn."""
    ids = [values.dump(item.get("id") if isinstance(item, dict) else None) for item in items]
    uses, seen = Counter(ids), Counter[str]()
    for n, (item, own_id) in enumerate(zip(items, ids, strict=True)):
        content = digest(values.dump(item, sort_keys=True))
        seen[content] += 1
        subject = digest(around, content, str(seen[content]))
        has_id = uses[own_id] == 1 and own_id != b"null"
        yield Parcel(n, n, digest(around, digest("id", own_id), "1") if has_id else subject, subject, data=item)


def trace(work: Work[QueueingStep], parcel: Parcel, **names: Json) -> None:
    """Raises StepError, and then leaves the parcel with its default trace key."""
    if not parcel.identity:
        parcel.trace(parcel.key or (parcel.data.get("id") if isinstance(parcel.data, dict) else None))
        if work.step.trace_key is not None:
            parcel.trace(work.evaluate(work.step.trace_key, record=parcel.data, **names))
