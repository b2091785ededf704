"""The dashboard: recent runs, open errors and rate-limited connections."""

import asyncio
import math
from datetime import datetime, timedelta, tzinfo
from typing import Literal

from fastapi import Request, Response

from surefoot.server.console.pages import page, render, zone_of
from surefoot.server.web import TheClient

_BARS = {"24h": (24, 1), "7d": (28, 6), "30d": (30, 24)}  # the number of bars, and the hours in each


@page("/dashboard")
async def dashboard(client: TheClient, request: Request, period: Literal["24h", "7d", "30d"] = "24h") -> Response:
    edges = _bucket_edges(*_BARS[period], zone_of(request))
    counts, stats, pressures = await asyncio.gather(
        client.overview.runs_between(edges),
        client.errors.stats(),
        client.connections.pressures(),
    )
    return render(
        request,
        "dashboard.html",
        period=period,
        bars=list(zip(edges, edges[1:], counts, strict=False)),
        top=_round_up(max(count.total() for count in counts)),
        stats=sorted(stats, key=lambda row: -row.open),
        throttled=[one for one in pressures if one.wait_until or (one.is_throttled and one.is_in_use)],
    )


def _bucket_edges(bars: int, hours: int, zone: tzinfo) -> list[datetime]:
    now = datetime.now(zone)
    last = now.replace(hour=now.hour // hours * hours, minute=0, second=0, microsecond=0)
    return [last + timedelta(hours=hours * number) for number in range(1 - bars, 2)]


def _round_up(tallest: int) -> int:
    """Rounds the chart's maximum up to a number whose half is also round."""
    unit = 10 ** int(math.log10(max(tallest, 1)))
    return int(next(unit * step for step in (2, 4, 6, 8, 10) if unit * step >= tallest))
