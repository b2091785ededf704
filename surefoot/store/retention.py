"""Deletes old runs."""

from sqlalchemy import Connection, exists, or_, select

from surefoot.flow.write_protocol import WriteState
from surefoot.store.tables.of_imports import import_keys, imports
from surefoot.store.tables.of_records import backlog, errors, events, manifest_entries, manifests
from surefoot.store.tables.of_runs import (
    attempts,
    child_runs,
    iterations,
    ledger,
    notices,
    pages,
    renamed_steps,
    retired_work,
    run_values,
    runs,
    steps,
    undos,
    warnings,
)
from surefoot.store.tables.of_sync import listings
from surefoot.store.tables.of_waits import queued_steps, waits

_RUNS_AT_ONCE = 50


def delete_some_runs(connection: Connection, ended_before: float) -> bool:
    """Returns whether any were deleted. A chain of resumes is kept whole, as all its ledger rows guard its writes."""
    related = runs.alias("related")
    is_recent = or_(related.c.ended_at.is_(None), related.c.ended_at >= ended_before)
    needs = (  # a retry reads the values of the run that queued the error
        (errors.c.origin == related.c.id, errors.c.resolved_at.is_(None), ~errors.c.expired),
        (manifests.c.run_id == related.c.id, backlog.c.manifest == manifests.c.id),
        # If the run were deleted, starting the same run id could repeat a write that is in doubt.
        (ledger.c.run_id == related.c.id, ledger.c.state.in_([WriteState.SENDING, WriteState.UNKNOWN])),
    )
    query = select(runs.c.id).where(
        runs.c.started_at < ended_before,
        ~exists().where(related.c.lineage == runs.c.lineage, is_recent),
        ~exists().where(related.c.parent == runs.c.id, is_recent),
        # A run and its children are kept for each other, since a resume of it reads their ledger rows.
        ~exists().where(related.c.family == runs.c.lineage, is_recent),
        ~exists().where(related.c.lineage == runs.c.family),
        *(
            ~exists().where(is_related, *is_needed)
            for is_related in (
                related.c.lineage == runs.c.lineage,
                related.c.parent == runs.c.id,
                related.c.family == runs.c.lineage,
            )
            for is_needed in needs
        ),
    )
    expired = list(connection.scalars(query.order_by(runs.c.started_at).limit(_RUNS_AT_ONCE)))
    if not expired:
        return False
    lineages = select(runs.c.lineage).where(runs.c.id.in_(expired))
    expired = list(connection.scalars(select(runs.c.id).where(runs.c.lineage.in_(lineages)).with_for_update()))
    for table in (manifest_entries, events, listings):
        own = select(manifests.c.id).where(manifests.c.run_id.in_(expired))
        connection.execute(table.delete().where(table.c.manifest.in_(own)))
    own_imports = select(imports.c.id).where(imports.c.run_id.in_(expired))
    connection.execute(import_keys.delete().where(import_keys.c.import_id.in_(own_imports)))
    for table in (
        queued_steps,
        imports,
        manifests,
        steps,
        attempts,
        iterations,
        pages,
        ledger,
        child_runs,
        run_values,
        undos,
        warnings,
        notices,
    ):
        connection.execute(table.delete().where(table.c.run_id.in_(expired)))
    connection.execute(waits.delete().where(waits.c.run_id.in_(expired)))
    for table in (renamed_steps, retired_work):
        connection.execute(table.delete().where(table.c.lineage.in_(lineages)))
    connection.execute(runs.delete().where(runs.c.id.in_(expired)))
    return True
