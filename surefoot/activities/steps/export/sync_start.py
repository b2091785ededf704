"""Begins an export that remembers what it has sent: guards that memory, and lists the records to compare."""

from sqlalchemy import Connection

from surefoot.activities.runtime.context import StepContext
from surefoot.activities.steps.export.contents import Contents
from surefoot.activities.steps.export.context import ExportContext
from surefoot.flow.errors import Code, StepError
from surefoot.flow.steps import ExportStep
from surefoot.store import changes
from surefoot.store.exports import listings, manifests, synced, watermarks
from surefoot.store.exports.listings import Listing, Phase
from surefoot.store.exports.manifests import Manifest
from surefoot.store.exports.watermarks import Watermark

_LINK = "load its pairs with `surefoot sync link`"


def guard_memory(context: StepContext[ExportStep]) -> None:
    """Refuses a change to the step by which it would lose sight of its remote ids, and create the records again."""
    connection, step, flow, step_id = context.connection, context.step, context.run.flow, context.vertex.id
    if not (marks := {mark.step: mark for mark in watermarks.of_flow(connection, flow)}):
        return
    manifests.lock_flow(connection, flow)

    def has_ids(of_step: str) -> bool:
        return synced.any_remote_id(connection, flow, of_step) is not None

    if (own := marks.get(step_id)) and not step.remembers:  # what it sends from now on goes unrecorded
        synced.forget_sent(connection, flow, step_id)
    if step.remote_id is None:
        return
    if own and own.trace_key != step.trace_key and has_ids(step_id):
        message = "The step has remote ids under its earlier `trace_key`. With this one it would create them again"
        raise StepError(Code.CONFIG_ERROR, message, f"Undo the change, or give the step a new id and {_LINK}.")
    for mark in () if own or has_ids(step_id) else marks.values():
        if mark.step not in context.loaded.graph.vertices and mark.collection == step.collection and has_ids(mark.step):
            message = (
                f"The step {mark.step} has remote ids and is no longer in the flow. This one could create them again"
            )
            hint = f"If it was renamed, add `renamed_from: {mark.step}`. If not, keep it with `disabled: true`."
            raise StepError(Code.CONFIG_ERROR, message, hint)


def begin_listing(context: StepContext[ExportStep], manifest: Manifest) -> None:
    """Without `only_changed`, the manifest has its records already, and only the removals are left to list."""
    connection, step = context.connection, context.step
    basis = Contents(context).basis(manifest.id) if step.lists_changes else None
    mark = watermarks.begin(connection, Watermark(manifest.flow, manifest.step, step.trace_key, step.collection, basis))
    if step.collection:
        listing = Listing(manifest.id, mark.epoch, mark.change, changes.last(connection, step.collection))
        if not step.lists_changes:
            listing.phase, listing.listed = Phase.REMOVALS, manifests.count(connection, manifest)["total"]
        listings.save(connection, listing)


async def finish_listing(export: ExportContext) -> None:
    database, manifest, matcher = export.database, export.manifest, export.matcher
    if matcher is None or not export.step.remembers:
        return

    def add_slice(connection: Connection) -> bool:
        if refusal := export.find_refusal(connection):
            raise refusal
        return listings.add_slice(connection, manifest, matcher, with_removals=export.step.delete is not None)

    await database.write_all(add_slice)
    if unlisted := await database.read(listings.count_unlisted, manifest, matcher):
        await database.write(listings.set_unlisted, manifest, unlisted)
    export.counts = await database.read(manifests.count, manifest)
