"""What people decide about queued errors. Each function is one transaction."""

import time
from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import Connection

from surefoot.exceptions import BadInputError, NotFoundError, RefusedError
from surefoot.flow import limits, values
from surefoot.flow.errors import Outcome, StepError
from surefoot.flow.expressions import render
from surefoot.flow.outline import outline, steps_by_path
from surefoot.flow.queueing import Fate, add_edits, apply_edits
from surefoot.flow.times import spell_time
from surefoot.flow.values import Json
from surefoot.settings import Settings
from surefoot.starter.queued import ResolveCounts
from surefoot.store import claims, errands, errors, flows, ledger, manifests, records, runs, steps
from surefoot.store.errands import Request, grouped
from surefoot.store.errors import ErrorRow, State
from surefoot.store.manifests import Manifest
from surefoot.store.places import place_of
from surefoot.store.runs import Run


def _open_errors(connection: Connection, ids: Sequence[str], refused: dict[str, str]) -> Iterator[ErrorRow]:
    for flow in sorted({error.flow for error in errors.get_many(connection, ids)}):
        manifests.lock_flow(connection, flow)
    found = {error.id: error for error in errors.get_many(connection, ids)}
    for error_id in dict.fromkeys(ids):
        if (error := found.get(error_id)) is None:
            refused[error_id] = "There is no such error"
        elif error.state != State.OPEN:
            refused[error_id] = "It is resolved"
        elif error.errand:
            refused[error_id] = "It is being retried"
        else:
            yield error


def edit(connection: Connection, error_id: str, change: Callable[[Json], Json], by: str | None, keep: float) -> None:
    refused: dict[str, str] = {}
    if not list(_open_errors(connection, [error_id], refused)) or (error := errors.get(connection, error_id)) is None:
        kind = RefusedError if errors.get(connection, error_id) else NotFoundError
        raise kind(f"The error {error_id} cannot be edited: {refused[error_id].lower()}")
    if errors.is_expired(error, keep):
        raise RefusedError(f"The error {error_id} cannot be edited: its data is past retention")
    shown = values.load(error.data)
    edited = change(shown)
    if error.collection and not isinstance(edited, dict):
        raise BadInputError(f"A record must be a mapping, not {values.kind_of(edited)}")
    if len(data := values.dump(edited)) > limits.INPUT_BYTES:
        raise BadInputError(f"The data is larger than the limit of {limits.INPUT_BYTES // limits.MB} MB")
    edits, history = add_edits(error.edits, shown, edited), errors.noted(error, "edited", by)
    errors.update(connection, [error_id], edits=edits, edited=True, data=data, history=history)


def open_retries(
    connection: Connection, ids: Sequence[str], request: Request, keep: float
) -> tuple[list[Run], dict[str, str]]:
    refused: dict[str, str] = {}
    candidates, opened = list(_open_errors(connection, ids, refused)), []
    refused |= {error.id: "Its data is past retention" for error in candidates if errors.is_expired(error, keep)}
    for queued in grouped(
        sorted(one for one in candidates if one.id not in refused), lambda error: error.manifest
    ).values():
        run, also_refused = errands.retry(connection, queued, request)
        opened += [run] if run else []
        refused |= also_refused
    return opened, refused


def count_retried(connection: Connection, run_id: str) -> tuple[int, int, dict[str, str]]:
    """How many succeeded and failed, and why the others were not sent."""
    run = runs.require(connection, run_id)
    rows = [
        row
        for one in manifests.of_run(connection, run_id)
        if one.retries_errors
        for row in manifests.logged(connection, one)
    ]
    why = {
        Fate.HELD: "Another run is sending this record, or has settled it",
        Fate.UNSENT: run.error["message"]
        if run.error
        else "The retry ended before its turn, or a rate limit outlasted it",
    }
    succeeded, failed = (
        sum(row.fate in fates for row in rows) for fates in ((Fate.SENT, Fate.HANDLED), (Fate.FAILED,))
    )
    return succeeded, failed, {row.error_id: why[row.fate] for row in rows if row.fate in why}


def resolve(
    connection: Connection, ids: Sequence[str], delivered: bool | None, by: str | None, settings: Settings
) -> ResolveCounts:
    counts = ResolveCounts()
    for error in list(_open_errors(connection, ids, counts.reasons)):
        if error.outcome == Outcome.UNKNOWN:
            held = claims.get_many(connection, error.flow, error.step, [error.identity]).get(error.identity)
            if delivered is None:
                counts.reasons[error.id] = (
                    "Its outcome is unknown. Check whether it arrived, and add --delivered or --not-delivered"
                )
                continue
            claims.delete(
                connection, error.flow, error.step, [error.identity] if held and held.error_id == error.id else []
            )
            ledger.decide(connection, ledger.of_error(connection, error.id), arrived=delivered)
        manifest = manifests.get(connection, error.manifest)
        if (
            delivered
            and error.collection
            and manifest
            and (left_out := _mark_delivered(connection, error, manifest, settings))
        ):
            counts.reasons[error.id] = (
                f"Resolved, but without a reply these fields were not updated: {', '.join(left_out)}"
            )
        action = {None: "resolved", True: "resolved as delivered", False: "resolved as not delivered"}[delivered]
        errors.update(connection, [error.id], history=errors.noted(error, action, by))
        errors.resolve(connection, [error.id], State.USER)
        counts.resolved += 1
    counts.refused = len(set(ids)) - counts.resolved
    return counts


def _mark_delivered(connection: Connection, error: ErrorRow, manifest: Manifest, settings: Settings) -> list[str]:
    """Applies `success_update`, without loading the flow's plugins. Returns the fields that need the reply."""
    origin, key = runs.require(connection, manifest.origin), error.subject.partition("/")[2]
    definitions = [
        flows.get_definition(connection, one.definition) for one in (flows.get(connection, error.flow), origin) if one
    ]
    step = next(step for definition in definitions if (step := steps_by_path(definition).get(manifest.place.path)))
    records.lock(connection, error.collection)
    if (record := records.get_many(connection, error.collection, [key]).get(key)) is None:
        return []
    data = record.data if error.edited else apply_edits(record.data, error.edits)  # the edits that were sent
    names = {"record": data, "now": spell_time(time.time())}
    names["run"] = {"id": origin.id, "url": settings.run_url(origin.id), "startedAt": spell_time(origin.started_at)}
    names |= {name: values.load(runs.get_value(connection, origin.id, name)) for name in ("input", "trigger")}
    if "steps" in values.dump_text(update := step.get("success_update") or {}):
        rows = steps.shown(
            connection, origin.id, [entry.id for entry in outline(definitions[-1]) if entry.type == "loop"]
        )
        names["steps"] = {
            name: {
                "status": row.status,
                "error": row.error,
                "output": values.load(steps.output_of(connection, place_of(row))),
            }
            for name, row in rows.items()
        }
    left_out = []
    for field, value in update.items():
        try:
            data = data | render({field: value}, lambda template: template.evaluate(names))
        except StepError:
            left_out.append(field)
    records.save(connection, error.collection, {key: record._replace(data=data)})
    return left_out
