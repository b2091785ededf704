"""The routes under `/api/inbox`."""

from surefoot.client.inbox import InboxContents
from surefoot.server.access import Right
from surefoot.server.bodies import Body
from surefoot.server.rest.routing import route
from surefoot.server.web import TheClient


class Dismissal(Body):
    flow: str
    kind: str = "warnings"
    through: str | None = None


@route("GET", "/inbox", Right.VIEW)
async def get_inbox(client: TheClient) -> InboxContents:
    """Lists everything that needs a person."""
    return await client.inbox.get()


@route("POST", "/inbox/dismiss", Right.MANAGE)
async def dismiss(client: TheClient, body: Dismissal) -> dict[str, int]:
    """Takes a flow's `warnings` or `failures` out of the inbox. With `through`, only up to those of that run."""
    return {"dismissed": await client.inbox.dismiss(body.flow, body.kind, through=body.through)}


@route("POST", "/inbox/runs/{run_id}/dismiss", Right.MANAGE)
async def dismiss_run(client: TheClient, run_id: str) -> dict[str, str]:
    """Takes a run out of the inbox. Its writes of unknown outcome and its undos stay as they are."""
    await client.inbox.dismiss_run(run_id)
    return {"runId": run_id}
