"""Freezes the items of an export or a loop into a manifest, with keys by which a resume or a retry finds them."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from sqlalchemy import Connection

from surefoot.activities.runtime.context import StepContext, require_list
from surefoot.exceptions import RefusedError
from surefoot.flow import values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.files import without_file_ids
from surefoot.flow.queueing import QueueRules
from surefoot.flow.record_edits import apply_edits, standing_edits
from surefoot.flow.steps import LoopStep
from surefoot.flow.steps.base import QueueingStep
from surefoot.flow.stored_json import StoredList
from surefoot.flow.values import Json, digest
from surefoot.store import runs, steps
from surefoot.store.exports import manifests, renames
from surefoot.store.exports.manifests import Manifest, ManifestEntry, Purpose
from surefoot.store.exports.open_errors import OpenErrors
from surefoot.store.places import place_of

_SLICE_ITEMS = 100


def find_manifest(context: StepContext[QueueingStep]) -> Manifest | None:
    return manifests.get(context.connection, manifests.id_of(context.run, context.place))


def create_manifest(context: StepContext[QueueingStep], collection: str | None, items: Sequence[Json] = ()) -> Manifest:
    try:  # another version of the flow may have run since this run was admitted
        renames.carry_state_over(context.connection, context.loaded.graph, context.run.definition)
    except RefusedError as refusal:
        raise StepError(Code.CONFIG_ERROR, str(refusal)) from None
    earlier = context.in_earlier_runs()
    manifest = Manifest(
        manifests.id_of(context.run, context.place),
        *context.place,
        flow=context.run.flow,
        purpose=Purpose.RUN,
        origin=context.run.id,
        work_time=earlier[0].started_at if earlier else context.now,
        collection=collection,
        is_loop=context.step.type == "loop",
        rules=QueueRules(context.loaded.flow.auto_resolve, context.step.auto_retry, has_one_item=len(items) == 1),
    )
    manifests.create(context.connection, manifest)
    return manifest


def load_names_as_at_first(context: StepContext[QueueingStep]) -> None:
    """Keeps `now` and `run` as when the step first began, so that a resume or a retry gets the same items and keys."""
    has_past = context.run.resumed_from or context.run.follow_up_step
    earlier = steps.in_earlier_runs(context.connection, context.key, context.run.id) if has_past else []
    context.now = earlier[0].started_at if earlier else context.now
    context.load_names(lists_items=True)
    if earlier:
        context.names["run"] = runs.require(context.connection, earlier[0].run_id).describe(context.services.settings)


def items_of(context: StepContext[QueueingStep], field: Json) -> Sequence[Json]:
    """The value of `items`. A large stored list is decoded an item at a time."""
    items = context.evaluate(field)
    return items if isinstance(items, StoredList) else require_list("items", items)


def carry_over(context: StepContext[QueueingStep], manifest: Manifest) -> None:
    places = map(place_of, context.in_earlier_runs())
    if earlier := manifests.of_lineage(context.connection, places, context.loader.step_ids):
        if manifest.collection is None and not manifest.is_loop:
            known, written = manifests.works(context.connection, earlier)
            refuse_changed_items(known, written, manifests.works(context.connection, [manifest.id])[0])
        manifests.carry_over(context.connection, manifest, earlier)


def refuse_changed_items(known: set[str], written: set[str], present: set[str]) -> None:
    """If a written item has gone and a new one has come, they may be the same item, which would be sent twice."""
    if (gone := written - present) and (added := present - known):
        message = (
            f"Since the earlier run, {len(gone):,} of the items that were written have changed or gone, "
            f"and {len(added):,} are new. A write could be repeated"
        )
        hint = "Items are recognised by their `id`, else by their content. Make them as they were, and resume again."
        raise StepError(Code.CONFIG_ERROR, message, hint)


def entries_of(context: StepContext[QueueingStep], items: Sequence[Json]) -> Iterator[ManifestEntry]:
    """For a resume, an item is known by an `id` that no other has, else by its content. Equal ones are numbered."""
    ids = [values.dump(item.get("id") if isinstance(item, dict) else None) for item in items]
    uses, seen = Counter(ids), Counter[str]()
    around = context.item_identity
    setting = around if _reads_outer_loops(context) else ""
    for n, (item, own_id) in enumerate(zip(items, ids, strict=True)):
        content = digest(without_file_ids(values.dump(item, sort_keys=True)))
        seen[content] += 1
        by_content = (content, str(seen[content]))
        has_own_id = uses[own_id] == 1 and own_id != b"null"
        name = (digest("id", own_id), "1") if has_own_id else by_content
        yield ManifestEntry(n, n, work=digest(around, *name), subject=digest(setting, *by_content), data=item)


def in_slices(entries: Iterator[ManifestEntry]) -> Iterator[list[ManifestEntry]]:
    while some := list(islice(entries, _SLICE_ITEMS)):
        yield some


def _reads_outer_loops(context: StepContext[QueueingStep]) -> bool:
    """Whether the step reads the loops around it. If not, an item makes the same request in each iteration."""
    vertex, vertices = context.vertex, context.loaded.graph.vertices
    own = [vertex, *context.loaded.graph.inside(vertex)]
    names = {loop.step.item_name for loop in vertex.loops if isinstance(loop.step, LoopStep)}
    if isinstance(vertex.step, LoopStep):
        names.discard(vertex.step.item_name)  # its own item and index hide those around it
    else:
        names.add("index")
    beside = {one.id for one in vertices.values() if one not in own and set(one.loops) & set(vertex.loops)}
    return any(
        reference.read.path[0] in names or reference.read.step in beside
        for one in own
        for reference in one.references
        if not (one is vertex and reference.part.path[0] in ("items", "range", "when"))
    )


def traced(context: StepContext[QueueingStep], entry: ManifestEntry) -> ManifestEntry:
    """A copy with its trace key, or with the default one on an error. The error is reported when it is sent."""
    copy = replace(entry)
    with contextlib.suppress(StepError):
        trace(context, copy)
    return copy


def with_fixes(
    connection: Connection, context: StepContext[QueueingStep], manifest: Manifest, entries: list[ManifestEntry]
) -> list[ManifestEntry]:
    """Applies the edits that are saved in their open errors. A trace key is still that of the unedited data."""
    copies = [traced(context, entry) for entry in entries]
    queued = OpenErrors(connection, manifest, copies)
    for copy in copies:
        copy.fix = queued.fix_for(copy)
        copy.data = apply_edits(copy.data, standing_edits(copy.fix, copy.data))
    return [copy if copy.fix else entry for entry, copy in zip(entries, copies, strict=True)]


def trace(context: StepContext[QueueingStep], entry: ManifestEntry) -> None:
    """Sets the entry's trace key. If `trace_key` cannot be evaluated, it sets the default one and raises StepError."""
    if not entry.identity:
        entry.trace(entry.key or (entry.data.get("id") if isinstance(entry.data, dict) else None))
        if context.step.trace_key is not None:
            item_name = context.step.item_name if isinstance(context.step, LoopStep) else "record"
            entry.trace(context.evaluate(context.step.trace_key, **{"record": entry.data, item_name: entry.data}))
