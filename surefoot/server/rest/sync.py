"""The routes under `/api/flows/{name}/sync`."""

from typing import Any

from surefoot.client.sync import SyncState, SyncSummary
from surefoot.server.access import Right
from surefoot.server.bodies import Body
from surefoot.server.rest.routing import Cursor, Limit, Page, route
from surefoot.server.web import TheClient


class Pairs(Body):
    pairs: dict[str, Any]
    replace: bool = False


class WhatToForget(Body):
    key: str | None = None


@route("GET", "/flows/{name}/sync", Right.VIEW)
async def summarise_sync(client: TheClient, name: str) -> Page[SyncSummary]:
    """Returns the cursors and the counts of remote ids, for each step that keeps any."""
    return Page(await client.sync.summarise(name), None)


@route("GET", "/flows/{name}/sync/{step}", Right.VIEW)
async def show_sync(
    client: TheClient, name: str, step: str, key: str | None = None, limit: Limit = 100, cursor: Cursor = None
) -> SyncState:
    """Returns an import's cursors, or an export's remote ids."""
    return await client.sync.show(name, step, key, limit=limit, after=cursor)


@route("POST", "/flows/{name}/sync/{step}/link", Right.MANAGE)
async def link_remote_ids(client: TheClient, name: str, step: str, body: Pairs) -> dict[str, int]:
    """`pairs` maps trace keys to the ids that their records already have at the target."""
    return await client.sync.link(name, step, body.pairs, replace=body.replace)


@route("POST", "/flows/{name}/sync/{step}/reset", Right.MANAGE)
async def reset_sync(client: TheClient, name: str, step: str, body: WhatToForget) -> dict[str, int]:
    """Forgets a cursor or what was sent, for the whole step or for one `key`. Remote ids are kept."""
    return await client.sync.reset(name, step, body.key)
