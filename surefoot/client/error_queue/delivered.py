"""Applies `success_update` to a record that a person says has arrived.

There is no reply, and the flow's plugins may not be loaded, so this cannot use the flow's graph as a worker does.
"""

import time

from sqlalchemy import Connection

from surefoot.exceptions import RefusedError
from surefoot.flow import values
from surefoot.flow.errors import StepError
from surefoot.flow.expressions import compile_template, render
from surefoot.flow.outline import Entry
from surefoot.flow.record_edits import apply_edits
from surefoot.flow.record_updates import RecordUpdater
from surefoot.flow.search import Search, search_of
from surefoot.flow.step_names import step_names
from surefoot.flow.steps import ExportStep
from surefoot.flow.times import format_time
from surefoot.flow.values import Json
from surefoot.settings import Settings
from surefoot.store import errors, flows, records, run_vars, runs, search, steps
from surefoot.store.errors import ErrorRow
from surefoot.store.exports import manifests
from surefoot.store.exports.claims import Claim
from surefoot.store.exports.manifests import Manifest
from surefoot.store.places import place_of
from surefoot.store.runs import Run

UNSENT_EDITS = "its edits were never sent, and are dropped"


def mark_delivered(
    connection: Connection, error: ErrorRow, claim: Claim | None, remote_id: Json, settings: Settings
) -> str:
    """Returns a remark for the person, or "" if the record was simply updated."""
    key = manifests.record_key(error.subject)
    records.lock(connection, error.collection)
    manifest = manifests.get(connection, error.manifest)
    record = records.get_many(connection, error.collection, [key]).get(key)
    if manifest is None or record is None or manifests.removed_identity(error.subject):
        return ""
    origin = runs.require(connection, manifest.origin)
    step = ExportStep.model_validate(newest_step(connection, error, manifest).written | {"type": "export"})
    edited = apply_edits(record.data, error.edits)
    supplied = {edit["at"][0] for edit in error.edits or () if "value" in edit} & edited.keys()
    if not error.edited:  # the edits were part of the send
        record = record.with_edits(error.edits)
    kept = (claim and claim.record) or errors.get_data(connection, error.id)
    sent = values.load(kept) if kept else record.data
    update, left_out = dict[str, Json](), []
    names = _names(connection, origin, step, settings) | {"record": sent}
    names |= {} if remote_id is None else {"remote_id": remote_id}
    for field, value in step.success_update.items():
        try:
            update |= render({field: value}, lambda template: template.evaluate(names))
        except StepError:
            if field in supplied:
                update[field] = edited[field]
            else:
                left_out.append(field)
    wanted = _search(step, names)

    def is_wanted(data: dict[str, Json]) -> bool:
        # If only a run can evaluate the search, assume that any change to an updated field ends the match.
        unknown = wanted is None and all(data.get(field) == record.data.get(field) for field in update)
        return unknown if wanted is None else search.matches(wanted, data)

    updater = RecordUpdater(step, is_wanted, names)
    imported = record.imported_since(claim.record_version if claim else 0)
    data, has_changed = updater.apply(update, sent=sent, current=record.data, imported=imported)
    # Without a search, every run sends every record anyway.
    if left_out and not (has_changed or step.only_changed) and (wanted is None or (wanted and is_wanted(data))):
        raise RefusedError(
            f"Without a reply, {', '.join(left_out)} cannot be updated, so the next run would send the record "
            f"again. Edit the error to set {left_out[0]}, and then resolve it"
        )
    records.save(connection, error.collection, {key: record._replace(data=data)})
    if has_changed:
        return "the record has changed since it was sent, so the next run sends it again"
    if error.edited and supplied - update.keys():
        return UNSENT_EDITS
    return f"without a reply these fields were not updated: {', '.join(left_out)}" if left_out else ""


def keep_edits(connection: Connection, error: ErrorRow) -> None:
    """Saves the error's edits in the record, for the next run to send."""
    key = manifests.record_key(error.subject)
    records.lock(connection, error.collection)
    for record in records.get_many(connection, error.collection, [key]).values():
        records.save(connection, error.collection, {key: record.with_edits(error.edits)})


def newest_step(connection: Connection, error: ErrorRow, manifest: Manifest) -> Entry:
    """The step as the flow has it now. If it is gone or exports something else, the step as it ran."""
    if flow := flows.get(connection, manifest.flow):
        step = flows.get_definition(connection, flow.definition).steps.get(error.step)
        if step and step.exports_from(manifest.collection):
            return step
    return flows.definition_of_run(connection, manifest.run_id).steps[manifest.step]


def _names(connection: Connection, origin: Run, step: ExportStep, settings: Settings) -> dict[str, Json]:
    names: dict[str, Json] = {"now": format_time(time.time()), "run": origin.describe(settings), "steps": {}}
    names |= {name: values.load(runs.get_value(connection, origin.id, name)) for name in ("input", "trigger")}
    names["vars"] = run_vars.get(connection, origin.id, flows.definition_of_run(connection, origin.id).section("vars"))
    if "steps" in values.dump_text([step.success_update, step.search]):
        loops = flows.get_definition(connection, origin.definition).loops
        for name, row in steps.shown(connection, origin.id, loops).items():
            output = values.load(steps.output_of(connection, place_of(row)))
            names["steps"][name] = step_names(name, row.status, row.error, output)
    return names


def _search(step: ExportStep, names: dict[str, Json]) -> Search | None:
    """Returns None if the search reads what only a run has, such as a loop's item."""
    try:
        return search_of(compile_template(step.search).pieces(names)) if step.search else []
    except (StepError, ValueError):
        return None
