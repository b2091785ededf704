"""The pages that show the run history and a single run."""

import asyncio
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import quote

from fastapi import Request, Response
from pydantic import PositiveInt
from pydantic.alias_generators import to_camel

from surefoot.client import bulk_resume
from surefoot.client.doubts import AT_ONCE, NO_DOUBTS
from surefoot.client.reports import RunReport
from surefoot.flow.errors import Code, Failure
from surefoot.flow.files import file_shapes
from surefoot.flow.undoing import UndoStatus
from surefoot.server.console.formatting import with_zone
from surefoot.server.console.graph import draw
from surefoot.server.console.pages import PAGE_SIZE, page, render, zone_of
from surefoot.server.rest.routing import Page, page_of
from surefoot.server.web import TheClient

_LOG_LINES = 200
_MAX_COUNTED = 1_000


@page("/runs")
async def run_history(
    client: TheClient,
    request: Request,
    flow: str = "",
    status: str = "",
    trigger: str = "",
    since: str | None = None,
    until: str | None = None,
    error_code: str = "",
    resumable: bool = False,
    cursor: str | None = None,
) -> Response:
    filters = {
        "flow": flow or None,
        "trigger": trigger or None,
        "since": with_zone(since, zone_of(request)),
        "until": with_zone(until, zone_of(request)),
        "error_code": error_code or None,
    }
    found, flow_names, jobs = await asyncio.gather(
        client.list(**filters, status=status or None, resumable=resumable, limit=PAGE_SIZE + 1, before=cursor),
        client.overview.flow_names(),
        client.jobs.recent(bulk_resume.KIND),
    )
    runs = page_of(found, PAGE_SIZE, lambda run: run.run_id)
    filters["until"] = filters["until"] or datetime.now(UTC).isoformat()  # "all" is no run that is newer than the page
    return render(
        request,
        "runs.html",
        runs=runs,
        flow_names=flow_names,
        codes=sorted(Code),
        successors=await client.overview.resumed_among(ids) if (ids := [run.run_id for run in runs.items]) else {},
        resumable=await client.overview.count_resumable(_MAX_COUNTED + 1, **filters) if status == "failed" else 0,
        most_counted=_MAX_COUNTED,
        filters={to_camel(name): value for name, value in filters.items()},
        jobs=jobs,
    )


@page("/runs/{run_id}")
async def run_detail(
    client: TheClient,
    request: Request,
    run_id: str,
    view: Literal["graph", "timeline", "logs", "data"] | None = None,
    step: str | None = None,
    at: str | None = None,
    only: Literal["failures"] | None = None,
    ask: PositiveInt = AT_ONCE,
    cursor: str | None = None,
) -> Response:
    run, details = await client.get(run_id, outputs=False), await client.overview.run(run_id)
    if run.error and not step:  # a failed run opens at the step that failed
        step = Failure.from_json(run.error).step
    view = view or ("data" if run.dry_run and not step else "graph")
    step = step if step in run.steps and view in ("graph", "timeline") else None
    names: dict[str, Any] = {}
    if view == "graph":
        names["picture"] = await asyncio.to_thread(draw, details.definition, run.trigger)
    elif view == "timeline":
        names["spans"] = _spans(run)
    elif view == "logs":
        names["log"] = Page(*await client.overview.log(run_id, _LOG_LINES, cursor, only_failures=bool(only)))
    else:
        names["given"] = await client.overview.given_to(run_id)
        names["files"] = await client.files.of_run(run_id)
    if inside := step and await client.overview.step(run_id, step, at):
        names["place"] = place = at if at in dict(inside.failures) and inside.report.error else step
        names["files"] = await client.files.list(run_id, place or "") if any(file_shapes(inside.output)) else []
    may_ask = details.can_be_resumed or details.can_be_undone or run.unknown_writes or run.resumed_from
    doubts, undos = await client.doubts(run_id, limit=ask) if may_ask else NO_DOUBTS, _steps_by_undo(run)
    workflows = await client.temporal_ui()
    return render(
        request,
        "run.html",
        run=run,
        details=details,
        doubts=doubts,
        ask_next=ask + AT_ONCE,
        undos=undos,
        can_be_undone=details.can_be_undone and bool(doubts.undo.items or undos.keys() - {UndoStatus.SUCCEEDED}),
        view=view,
        selected=step,
        inside=inside,
        temporal_url=workflows and f"{workflows}/{quote(run_id, safe='')}",
        **names,
    )


def _steps_by_undo(run: RunReport) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, step in run.steps.items():
        if step.undo:
            found.setdefault(step.undo.status, []).append(name)
    return found


def _spans(run: RunReport) -> dict[str, tuple[float, float]]:
    """Returns the start and length of each step's timeline bar, as percentages of the run's duration."""
    now = datetime.now(UTC)
    times = {name: (one.started_at, one.ended_at or now) for name, one in run.steps.items() if one.started_at}
    whole = max([run.ended_at or now, *(end for _, end in times.values())]) - run.started_at
    scale = 99.5 / max(whole.total_seconds(), 0.001)
    spans = {}
    for name, (start, end) in times.items():
        offset, length = (start - run.started_at).total_seconds(), (end - start).total_seconds()
        spans[name] = max(offset * scale, 0), max(length * scale, 0.5)
    return spans
