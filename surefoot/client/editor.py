"""A flow's text, and drafts of it. Nothing here is stored: a draft is saved by deploying it."""

import asyncio
import contextlib
import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from cachetools import LRUCache, cached
from msgspec import Struct
from sqlalchemy import Connection

from surefoot.client.context import Service, link_children
from surefoot.client.reports import to_datetime
from surefoot.exceptions import BadInputError, FlowError, Problem
from surefoot.flow import values
from surefoot.flow.authoring import forms, yaml_patch
from surefoot.flow.authoring.schema import flow_schema
from surefoot.flow.checks import describe, find_risks
from surefoot.flow.loading import check_flow
from surefoot.flow.outline import Entry, has_outline, outline
from surefoot.flow.steps import Catalog
from surefoot.flow.values import Json
from surefoot.flow.yaml_output import format_yaml
from surefoot.store import connections, deployments, flows
from surefoot.store.database import Database

_schema_of = cached(LRUCache(4), key=lambda catalog: tuple(catalog.values()))(flow_schema)


class FlowText(Struct, frozen=True, kw_only=True, rename="camel"):
    text: str
    version: int | None = None
    """Pass it as `over` to deploy a change."""
    is_original: bool = True
    """False if the flow came as JSON or from Python, or was only run. `text` is then made from it."""
    deployed_by: str | None = None
    deployed_at: datetime | None = None


class SetField(Struct, tag="set"):
    step: str
    field: str
    text: str


class AddStep(Struct, tag="add", rename="camel"):
    name: str
    step_type: str
    block: list[str]
    after: str | None = None


class RemoveStep(Struct, tag="remove"):
    step: str


Change = SetField | AddStep | RemoveStep


@dataclass
class Draft:
    text: str
    data: Json = None  # None unless it can be drawn
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    behaviour: dict[str, Json] = field(default_factory=dict)  # by step, as `check` describes it
    step: Entry | None = None
    fields: list[forms.Field] = field(default_factory=list)


class Editor(Service):
    async def source(self, name: str) -> FlowText:
        return await self._database.read(_source, name)

    def step_types(self) -> dict[str, dict[str, Any]]:
        """The JSON Schema of each step type, including those of plugins."""
        return forms.step_types(_schema_of(self._context.catalog))

    async def change(self, text: str, change: Change) -> str:
        return await asyncio.to_thread(_change, _plain(text), change, self._context.catalog)

    async def review(self, text: str, step: str | None = None) -> Draft:
        """Finds the draft's problems and risks, and builds the form for one step."""
        shared = await self._database.read(connections.get_all)
        return await asyncio.to_thread(_review, _plain(text), step, self._context.catalog, shared, self._database)


def _plain(text: str) -> str:
    """Normalises line breaks as a browser's text box does, and drops a byte order mark."""
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _source(connection: Connection, name: str) -> FlowText:
    deployment = deployments.current(connection, name)
    definition = flows.get_definition(connection, (deployment or flows.require(connection, name)).definition)
    text = deployment and deployments.source_of(connection, deployment)
    with contextlib.suppress(ValueError):
        text = None if values.parse(text or "") else text
    return FlowText(
        text=_plain(text) if text else format_yaml(definition.data),
        version=deployment.version if deployment else None,
        is_original=bool(text),
        deployed_by=deployment.deployed_by if deployment else None,
        deployed_at=to_datetime(deployment.deployed_at) if deployment else None,
    )


def _change(text: str, change: Change, catalog: Catalog) -> str:
    if not has_outline(data := yaml_patch.read(text).data):
        raise BadInputError("The steps cannot be read. Fix the YAML first")
    entries, schema = {entry.id: entry for entry in outline(data)}, _schema_of(catalog)
    if isinstance(change, AddStep):
        if change.name in entries:
            raise BadInputError(f"There is already a step `{change.name}`. Choose another name")
        return forms.add_step(schema, text, tuple(change.block), change.name, change.step_type, change.after)
    if (entry := entries.get(change.step)) is None:
        raise BadInputError(f"There is no step `{change.step}`")
    if isinstance(change, RemoveStep):
        if entry.path[:-1] == ("steps",) and len(data["steps"]) == 1:
            raise BadInputError("A flow needs a step. Add another before you remove this one")
        return yaml_patch.remove(text, entry.path)
    for one in forms.fields_of(schema, text, entry):
        if one.name == change.field:
            return forms.fill(text, entry, one, change.text)
    raise BadInputError(f"A `{entry.type}` step has no key `{change.field}`")


def _review(text: str, step: str | None, catalog: Catalog, shared: dict[str, Json], database: Database) -> Draft:
    draft = Draft(text)
    try:
        document = yaml_patch.read(text)
        if has_outline(document.data):
            draft.data = document.data
            draft.step = next((entry for entry in outline(draft.data) if entry.id == step), None)
            draft.fields = forms.fields_of(_schema_of(catalog), text, draft.step) if draft.step else []
        load = partial(check_flow, catalog=catalog, shared=shared)
        if (loaded := load(document)).flow_steps:
            loaded = database.read_blocking(link_children, loaded, load)
        draft.warnings, draft.behaviour = find_risks(loaded), describe(loaded)["steps"]
    except FlowError as error:
        draft.problems = error.problems
    return draft
