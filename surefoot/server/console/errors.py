"""The page that shows the error queue."""

import asyncio
from collections import Counter
from datetime import UTC, datetime
from typing import Literal

from fastapi import Request, Response

from surefoot.client.client import Client
from surefoot.client.error_queue.bulk import JOB_KIND
from surefoot.client.error_queue.models import QueuedError
from surefoot.flow.errors import Outcome
from surefoot.flow.queueing import Classification, Source
from surefoot.server.access import Caller
from surefoot.server.console.formatting import with_zone
from surefoot.server.console.pages import PAGE_SIZE, page, render, zone_of
from surefoot.server.rest.errors import QueryFilters, preview_for
from surefoot.server.rest.routing import page_of
from surefoot.server.web import TheClient

_MOST_GROUPS = 6


@page("/errors")
async def error_queue(
    client: TheClient,
    request: Request,
    filters: QueryFilters,
    status: Literal["open", "resolved", "retried", "held"] = "open",
    error: str | None = None,
    cursor: str | None = None,
) -> Response:
    zone, seen_at = zone_of(request), datetime.now(UTC).isoformat()
    jobs = await client.jobs.recent(JOB_KIND)  # first, so that the list is not older than a job that is shown as ended
    filters["since"], filters["until"] = (with_zone(request.query_params.get(end), zone) for end in ("since", "until"))
    found, groups, by_step, (tabs, flow_names), selected = await asyncio.gather(
        client.errors.list(status=status, limit=PAGE_SIZE + 1, before=cursor, **filters),
        client.errors.groups(_MOST_GROUPS if status == "open" else 0, **filters),
        # One pass over the errors gives both the tabs' counts and the steps to choose from.
        client.overview.count_errors("state", "flow", "step", status="all", **(filters | {"step": None})),
        client.overview.error_tabs(**filters),
        _selected(client, error),
    )
    counts = Counter(open=0, resolved=0, **tabs)
    for (state, _, step), number in by_step.items():
        if (filters["step"] or step) == step:
            counts["open" if state == "open" else "resolved"] += number
    return render(
        request,
        "errors.html",
        status=status,
        errors=page_of(found, PAGE_SIZE, lambda one: one.id),
        groups=groups,
        counts=counts,
        filters={name: value for name, value in filters.items() if value},
        choices={
            "flow": sorted({*flow_names, *(flow for _, flow, _ in by_step)}),
            "step": sorted({step for _, _, step in by_step}),
            "classification": list(Classification),
            "source": list(Source),
        },
        jobs=jobs,
        seen_at=seen_at,
        selected=selected,
        delivery=selected and selected.outcome == Outcome.UNKNOWN and await client.overview.delivery_of(selected.id),
    )


async def _selected(client: Client, error_id: str | None) -> QueuedError | None:
    return await client.errors.get(error_id) if error_id else None


@page("/errors/{error_id}/preview")
async def retry_preview(client: TheClient, caller: Caller, request: Request, error_id: str) -> Response:
    """A part of the panel, which the page's script asks for."""
    return render(request, "error_preview.html", preview=await preview_for(client, caller, error_id))
