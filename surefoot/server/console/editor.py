"""The editor's page. The browser holds the draft, and sends it with each change or redraw."""

import asyncio
import contextlib
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
from fastapi import Request, Response
from pydantic import AfterValidator, Field

from surefoot.client.client import Client
from surefoot.client.editor import Draft
from surefoot.exceptions import BadInputError, NotFoundError, Problem
from surefoot.flow.authoring import yaml_patch
from surefoot.flow.authoring.changes import Change, SetKey
from surefoot.server.access import Caller, Right
from surefoot.server.bodies import Body
from surefoot.server.console.graph import draw
from surefoot.server.console.pages import page, render
from surefoot.server.web import TheClient

_NEW_FLOW = """\
name: my-flow
# trigger: {every: 10m}

steps:
  fetch:
    type: http
    url: https://example.com/
"""


class Edit(Body):
    text: str
    over: int
    """The version that the draft began as, or 0."""
    base: str | None = None
    """The digest of that version."""
    typed: Annotated[Any, AfterValidator(lambda typed: msgspec.convert(typed, list[SetKey]))] = ()
    """The fields whose text is not in the draft yet. One that is refused comes again with each request."""
    change: Annotated[Any, AfterValidator(lambda change: msgspec.convert(change, Change | None))] = None
    shown: dict[str, str] = Field(default_factory=dict)
    """The fields that the author has asked for, by id, each with the reading that they chose for it, if any."""


@page("/new-flow", Right.MANAGE)
async def new_flow(client: TheClient, request: Request) -> Response:
    return await _editor(client, request, None, Edit(text=_NEW_FLOW, over=0))


@page("/flows/{name}")
async def open_flow(client: TheClient, caller: Caller, request: Request, name: str) -> Response:
    if not Right.MANAGE.is_held_by(caller):  # the text may hold credentials, so a monitor gets only the graph
        return await _render(client, request, name, Draft("", (await client.flows.stored(name)).data), problems=[])
    try:
        source = await client.editor.source(name)
    except NotFoundError:  # it may have been deleted while the browser holds a draft of it
        return await _editor(client, request, name, Edit(text=yaml_patch.put(_NEW_FLOW, ("name",), name), over=0), 404)
    return await _editor(client, request, name, Edit(text=source.text, over=source.version or 0))


@page("/drafts", Right.MANAGE, "POST")
async def redraw(client: TheClient, request: Request, edit: Edit, flow: str | None = None) -> Response:
    return await _editor(client, request, flow, edit)


async def _editor(client: Client, request: Request, name: str | None, edit: Edit, status: int = 200) -> Response:
    text, refused = edit.text, {}
    for typed in edit.typed:
        try:
            text = await client.editor.change(text, typed)
        except BadInputError as error:
            refused[_field_id(typed.step, typed.path)] = typed, str(error)
    text = await client.editor.change(text, edit.change) if edit.change else text
    draft = await client.editor.review(text, request.query_params.get("step"))
    names = {
        "comparison": await client.editor.compare(draft, name, edit.over, edit.base),
        "problems": [_by_line(problem, "problem") for problem in draft.problems]
        + [_by_line(warning, "warning") for warning in draft.warnings],
    }
    return await _render(client, request, name, draft, status, refused=refused, shown=edit.shown, **names)


async def _render(
    client: Client, request: Request, name: str | None, draft: Draft, status: int = 200, **names: Any
) -> Response:
    names |= {"flow": None, "source": None, "error_counts": {}}
    with contextlib.suppress(NotFoundError):
        if name:
            names["flow"], compared = await client.flows.get(name), names.get("comparison")
            names["source"] = (compared and compared.name == name and compared.saved) or await client.editor.source(
                name
            )
            counts = await client.overview.count_errors("step", flow=name)
            names["error_counts"] = {step: number for (step,), number in counts.items()}
    run_id = request.query_params.get("run")
    return render(
        request,
        "editor.html",
        status,
        flow_name=name or "",
        draft=draft,
        picture=draft.data and await asyncio.to_thread(draw, draft.data),
        run=run_id and await client.get(run_id, outputs=False),
        step_types=client.editor.step_types(),
        field_id=_field_id,
        **names,
    )


def _field_id(step: str | None, path: list[str]) -> str:
    return "field/" + "/".join(quote(key, safe="") for key in (step or "", *path))


def _by_line(problem: Problem, kind: str) -> tuple[str, str, str]:
    line = problem.place.rpartition(":")[2]
    return kind, line if line.isdecimal() else "1", problem.message
