"""Applies `success_update` to a record that a person says has arrived, with no reply and without the flow's plugins."""

import contextlib
import time

from sqlalchemy import Connection

from surefoot.exceptions import RefusedError
from surefoot.flow import values
from surefoot.flow.edits import apply_edits
from surefoot.flow.errors import StepError
from surefoot.flow.expressions import compile_template, render
from surefoot.flow.outline import outline, steps_by_path
from surefoot.flow.search import search_of
from surefoot.flow.times import spell_time
from surefoot.flow.values import Json
from surefoot.settings import Settings
from surefoot.store import flows, manifests, records, runs, steps
from surefoot.store.errors import ErrorRow
from surefoot.store.places import place_of
from surefoot.store.runs import Run


def mark_delivered(connection: Connection, error: ErrorRow, settings: Settings) -> list[str]:
    """Returns the fields that need the reply, and that no edit supplies."""
    key = error.subject.partition("/")[2]
    records.lock(connection, error.collection)
    manifest, record = (
        manifests.get(connection, error.manifest),
        records.get_many(connection, error.collection, [key]).get(key),
    )
    if manifest is None or record is None:
        return []
    origin = runs.require(connection, manifest.origin)
    known = (
        flows.get_definition(connection, one.definition) for one in (flows.get(connection, error.flow), origin) if one
    )
    step = next(step for definition in known if (step := steps_by_path(definition).get(manifest.place.path)))
    edited = apply_edits(record.data, error.edits)
    data, left_out = record.data if error.edited else edited, []  # with the edits that were sent
    names = _names(connection, origin, step, settings) | {"record": data}
    for field, value in (step.get("success_update") or {}).items():
        try:
            data = data | render({field: value}, lambda template: template.evaluate(names))
        except StepError:
            if any(edit["at"] == [field] and "value" in edit for edit in error.edits or ()):
                data = data | {field: edited[field]}
            else:
                left_out.append(field)
    with connection.begin_nested():
        records.save(connection, error.collection, {key: record._replace(data=data)})
        if left_out and _matches(connection, error.collection, key, step.get("search"), names):
            raise RefusedError(
                f"Without a reply, {', '.join(left_out)} cannot be updated, so the next run would send the record "
                f"again. Edit the error to set {left_out[0]}, and then resolve it"
            )
    return left_out


def _names(connection: Connection, origin: Run, step: Json, settings: Settings) -> dict[str, Json]:
    names: dict[str, Json] = {"now": spell_time(time.time()), "steps": {}}
    names["run"] = {"id": origin.id, "url": settings.run_url(origin.id), "startedAt": spell_time(origin.started_at)}
    names |= {name: values.load(runs.get_value(connection, origin.id, name)) for name in ("input", "trigger")}
    if "steps" in values.dump_text([step.get("success_update"), step.get("search")]):
        loops = [one.id for one in outline(flows.get_definition(connection, origin.definition)) if one.type == "loop"]
        for name, row in steps.shown(connection, origin.id, loops).items():
            output = values.load(steps.output_of(connection, place_of(row)))
            names["steps"][name] = {"status": row.status, "error": row.error, "output": output}
    return names


def _matches(connection: Connection, collection: str, key: str, search: str | None, names: dict[str, Json]) -> bool:
    """False without a search, since every run then sends every record anyway."""
    with contextlib.suppress(StepError, ValueError):
        if search and (wanted := search_of(compile_template(search).pieces(names))):
            query = records.versions_query(wanted, connection.dialect.name)
            return connection.execute(query, {"collection": collection, "keys": [key]}).first() is not None
    return False
