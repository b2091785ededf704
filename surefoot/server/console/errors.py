"""The error queue."""

import asyncio
import contextlib
from typing import Literal

from fastapi import Request, Response

from surefoot.exceptions import NotFoundError
from surefoot.flow.outline import outline
from surefoot.flow.queueing import Classification, Source
from surefoot.server.console.pages import PAGE_SIZE, page, render, zone_of
from surefoot.server.console.spelling import with_zone
from surefoot.server.rest.errors import QueryFilters
from surefoot.server.rest.routing import page_of
from surefoot.server.web import TheClient
from surefoot.starter.client import Client
from surefoot.starter.queued import QueuedError

_MOST_GROUPS = 6


@page("/errors")
async def error_queue(
    client: TheClient,
    request: Request,
    filters: QueryFilters,
    status: Literal["open", "resolved", "retried"] = "open",
    error: str | None = None,
    cursor: str | None = None,
) -> Response:
    zone = zone_of(request)
    filters["since"], filters["until"] = (with_zone(request.query_params.get(end), zone) for end in ("since", "until"))
    found, groups, by_state, retried, steps = await asyncio.gather(
        client.errors.list(status=status, limit=PAGE_SIZE + 1, before=cursor, **filters),
        client.errors.groups(_MOST_GROUPS, **filters),
        client.overview.count_errors("state", status="all", **filters),
        client.overview.count_errors(status="retried", **filters),
        client.errors.stats(),
    )
    selected, open_errors = await client.errors.get(error) if error else None, by_state.get(("open",), 0)
    return render(
        request,
        "errors.html",
        status=status,
        errors=page_of(found, PAGE_SIZE, lambda one: one.id),
        groups=groups,
        counts={"open": open_errors, "resolved": sum(by_state.values()) - open_errors, "retried": retried[()]},
        filters={name: value for name, value in filters.items() if value},
        choices={
            "flow": sorted({row.flow for row in steps}),
            "step": sorted({row.step for row in steps if filters["flow"] in (None, "", row.flow)}),
            "classification": list(Classification),
            "source": list(Source),
        },
        selected=selected,
        is_of_loop=selected and await _is_of_loop(client, selected),
    )


async def _is_of_loop(client: Client, error: QueuedError) -> bool:
    """If so, a write that arrived is not the end of it: the rest of its iteration is still to run."""
    with contextlib.suppress(NotFoundError):
        definition = (await client.overview.run(error.run_id)).definition
        return any(entry.id == error.step and entry.type == "loop" for entry in outline(definition))
    return False
