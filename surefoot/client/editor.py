"""A flow's text, and drafts of it. Nothing here is stored: a draft is saved by deploying it."""

import asyncio
import contextlib
import difflib
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, Literal

from cachetools import LRUCache, cached
from msgspec import Struct
from sqlalchemy import Connection

from surefoot.client.context import Service, link_children
from surefoot.client.flows import explain_conflict
from surefoot.client.reports import to_datetime
from surefoot.exceptions import FlowError, NotFoundError, Problem
from surefoot.flow import values
from surefoot.flow.authoring import forms, yaml_patch
from surefoot.flow.authoring.changes import Change, apply_change
from surefoot.flow.authoring.schema import flow_schema
from surefoot.flow.checks import describe, find_risks
from surefoot.flow.loading import check_flow
from surefoot.flow.outline import has_outline, outline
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

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


@dataclass
class Draft:
    text: str
    data: Json = None  # None unless it can be drawn
    name: str = ""  # that it would be saved under, if that can be read
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    behaviour: dict[str, Json] = field(default_factory=dict)  # by step, as `check` describes it
    form: forms.Form | None = None


@dataclass(frozen=True)
class Comparison:
    """How a draft stands to the flow that saving it would replace."""

    state: Literal["same", "changed", "new", "deleted", "overtaken", "taken"]
    name: str
    saved: FlowText | None
    conflict: str | None = None  # why it may not be saved as it is
    difference: Sequence[str] = ()  # with a conflict, the lines of a diff from the saved text to the draft


class Editor(Service):
    async def source(self, name: str) -> FlowText:
        return await self._database.read(_source, name)

    def step_types(self) -> dict[str, dict[str, Any]]:
        """The JSON Schema of each step type, including those of plugins."""
        return forms.step_types(_schema_of(self._context.catalog))

    async def change(self, text: str, change: Change) -> str:
        return await asyncio.to_thread(apply_change, _schema_of(self._context.catalog), _plain(text), change)

    async def review(self, text: str, step: str | None = None) -> Draft:
        """Finds the draft's problems and risks, and builds the form for one step, or else for the flow."""
        shared = await self._database.read(connections.get_all)
        return await asyncio.to_thread(_review, _plain(text), step, self._context.catalog, shared, self._database)

    async def compare(self, draft: Draft, opened: str | None, over: int, base: str | None = None) -> Comparison:
        """The draft began as version `over` of the flow `opened`.

        `base` is that version's `digest`. It tells versions apart after a deletion, when their numbers start again.
        """
        name = draft.name or opened or ""
        try:
            saved = await self.source(name) if name.isprintable() else None
        except NotFoundError:
            saved = None
        if saved and saved.text == draft.text:
            return Comparison("same", name, saved)
        if name != opened and saved and saved.version:
            return Comparison("taken", name, saved, explain_conflict(name, saved.version, 0))
        if name != opened:
            return Comparison("new", name, saved)
        if not saved:
            return Comparison("deleted", name, None, explain_conflict(name, None, over) if over else None)
        if not saved.version or (saved.digest == base if base else saved.version == over):
            return Comparison("changed", name, saved)
        lines = difflib.unified_diff(saved.text.splitlines(), draft.text.splitlines(), n=2, lineterm="")
        difference = (await asyncio.to_thread(list, lines))[2:]
        return Comparison("overtaken", name, saved, explain_conflict(name, saved.version, over), difference)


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


def _review(text: str, step: str | None, catalog: Catalog, shared: dict[str, Json], database: Database) -> Draft:
    draft = Draft(text)
    try:
        document = yaml_patch.read(text)
        draft.name = values.as_text(yaml_patch.value_at(document.data, ("name",)) or "")
        if has_outline(document.data):
            draft.data = document.data
            entry = next((entry for entry in outline(draft.data) if entry.id == step), None)
            draft.form = forms.Form(_schema_of(catalog), text, entry)
        load = partial(check_flow, catalog=catalog, shared=shared)
        if (loaded := load(document)).flow_steps:
            loaded = database.read_blocking(link_children, loaded, load)
        draft.warnings, draft.behaviour = find_risks(loaded), describe(loaded)["steps"]
    except FlowError as error:
        draft.problems = error.problems
    return draft
