"""The `export` step: the one activity that makes many requests.

An activity for each record would cost several trips to Temporal per record. This one can be run again at any moment,
because its whole state is in the database: the manifest, and a claim for each record that may have been sent.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from sqlalchemy import Connection
from temporalio import activity

from surefoot.activities.net.waiter import MustWaitError
from surefoot.activities.runtime import queueing
from surefoot.activities.runtime.attempt import Prepare, with_heartbeats
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.services import Services
from surefoot.activities.steps import listing
from surefoot.activities.steps.export import sync_start
from surefoot.activities.steps.export.context import ExportContext
from surefoot.activities.steps.export.dispatcher import Dispatcher
from surefoot.activities.steps.export.dry_run import require_harmless_hook
from surefoot.flow.errors import Code, StepError
from surefoot.flow.plan import StepStatus
from surefoot.flow.search import search_of
from surefoot.flow.steps import ExportStep
from surefoot.protocol import StepCall, StepResult, Ticket
from surefoot.store import records, steps
from surefoot.store.exports import manifests, outcomes


def export_activity(services: Services, senders: Mapping[str, Prepare]) -> Callable[..., Awaitable[Any]]:
    @activity.defn(name="export")
    async def run(call: StepCall) -> StepResult | Ticket:
        with services.queues.redeeming(call.ticket):
            export = await with_heartbeats(services.database.write(begin_export, services, call, senders), services)
            if export:
                await with_heartbeats(sync_start.finish_listing(export), services)
                dispatcher = Dispatcher(export)
                try:
                    with export.context.span(), export.context.noting_nulls():
                        await with_heartbeats(dispatcher.run(), services, dispatcher.interrupt, call.run.id)
                except MustWaitError as wait:
                    return await with_heartbeats(queueing.join_queue(export.context, wait), services)
        return StepResult()

    return run


def begin_export(
    connection: Connection, services: Services, call: StepCall, senders: Mapping[str, Prepare]
) -> ExportContext | None:
    context: StepContext[ExportStep] = StepContext(services, connection, call)
    step, row = context.step, context.begin()
    if row and row.status == StepStatus.SUCCEEDED:
        return None
    if row is None and (output := context.earlier_output()) is not None:
        context.reuse(output)
        return None
    if context.run.is_dry:
        require_harmless_hook(context)
    manifest = listing.find_manifest(context)
    listing.load_names_as_at_first(context)
    context.load_secrets()
    try:
        with context.noting_nulls():
            search = search_of(context.pieces(step.search))
    except ValueError as error:
        raise StepError(Code.CONFIG_ERROR, f"`search` cannot be used: {error}") from None
    if manifest is None:
        with context.noting_nulls():
            items = [] if step.collection else listing.items_of(context, step.items)
        manifest = listing.create_manifest(context, step.collection, items)
        sync_start.guard_memory(context)
        if step.remembers:
            manifests.lock_flow(connection, manifest.flow)
        if step.collection:
            records.lock(connection, step.collection)
        if not step.lists_changes:  # changes are listed in slices, and what was sent is known without a resume's help
            if step.collection:
                manifests.add_matching(connection, manifest, records.Matcher(connection, step.collection, search))
            for entries in listing.in_slices(listing.entries_of(context, items)):
                manifests.add(connection, manifest, entries)
            listing.carry_over(context, manifest)
        if step.remembers:
            sync_start.begin_listing(context, manifest)
    else:
        sync_start.guard_memory(context)
    # From here on, an earlier attempt that is still alive gets no more claims.
    steps.update(connection, context.place, attempts=(attempt := row.attempts + 1 if row else 1))
    if context.run.is_dry and row:  # what an earlier attempt had claimed is not in doubt
        outcomes.give_up_in_flight(connection, manifest, "")
    export = ExportContext(context, manifest, search, attempt, senders)
    if export.dry:
        export.dry.save(connection, [], [])  # so that an export with nothing to send has every count
    return export
