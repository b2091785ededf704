"""The routes under `/api/runs`, and the one that starts a run."""

import re
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from msgspec import structs
from pydantic import Field

from surefoot.client.doubts import Doubts
from surefoot.client.histories import RunHistory
from surefoot.client.jobs import Job
from surefoot.client.reports import RunReport, RunSummary
from surefoot.exceptions import BadInputError, RefusedError
from surefoot.flow.document import decode_document
from surefoot.flow.files import UNKNOWN_TYPE
from surefoot.flow.loading import FlowSource
from surefoot.server.access import Caller, Right
from surefoot.server.bodies import Body
from surefoot.server.rest.routing import Cursor, Limit, Page, page_of, route
from surefoot.server.web import TheClient


class NewRun(Body):
    input: dict[str, Any] = Field(default_factory=dict)
    run_id: str | None = None
    dry_run: bool = False
    draft: str | None = Field(None, description="For a dry run, a flow's text to try in place of the deployed one.")


class Resumption(Body):
    resend: bool = False
    assume_done: bool = False
    settle: dict[str, str] = Field(default_factory=dict)


class ManyRuns(Body):
    ids: list[str] | None = None
    flow: str | None = None
    trigger: str | None = None
    since: str | None = None
    until: str | None = None
    error_code: str | None = None


class Undoing(Body):
    assume_done: bool = False
    not_applied: bool = False
    settle: dict[str, str] = Field(default_factory=dict)


@route("POST", "/flows/{name}/runs", Right.MANAGE, status=202)
async def start_run(client: TheClient, name: str, body: NewRun, version: int | None = None) -> RunReport:
    """Starts the deployed version, which must be `version` if that is given. A `runId` that exists starts nothing."""
    flow: FlowSource
    if body.draft is None:
        flow = await client.flows.stored(name, version=version)
    elif body.dry_run and version is None:
        flow = decode_document(body.draft.encode(), "flow")
    else:
        raise BadInputError("`draft` goes with `dryRun`, and with no `version`. Deploy a flow to run it")
    return await client.get(await client.start(flow, body.input, run_id=body.run_id, dry_run=body.dry_run))


@route("GET", "/runs", Right.VIEW)
async def list_runs(
    client: TheClient,
    flow: str | None = None,
    status: str | None = None,
    trigger: str | None = None,
    since: str | None = None,
    until: str | None = None,
    error_code: Annotated[str | None, Query(alias="errorCode")] = None,
    resumable: bool = False,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[RunSummary]:
    """Lists runs, newest first."""
    found = await client.list(
        flow=flow,
        status=status,
        trigger=trigger,
        since=since,
        until=until,
        error_code=error_code,
        resumable=resumable,
        limit=limit + 1,
        before=cursor,
    )
    return page_of(found, limit, lambda run: run.run_id)


@route("POST", "/runs/resume", Right.MANAGE, status=202)
async def resume_runs(client: TheClient, caller: Caller, body: ManyRuns) -> Job:
    """Starts a job that resumes the runs `ids`, or else each failed run that matches and has not been resumed."""
    return await client.resume_all(body.ids, **body.model_dump(exclude={"ids"}), by=caller.name)


@route("GET", "/runs/{run_id}", Right.VIEW)
async def get_run(client: TheClient, caller: Caller, run_id: str) -> RunReport:
    report = await client.get(run_id)
    if Right.MANAGE.is_held_by(caller):
        return report
    # A body may hold a credential that is written in the flow, which a monitor may not read.
    return structs.replace(report, would_send=[structs.replace(one, body=None) for one in report.would_send])


@route("GET", "/runs/{run_id}/logs", Right.VIEW)
async def get_logs(client: TheClient, run_id: str, limit: Limit = 1_000, cursor: Cursor = None) -> Page[dict[str, Any]]:
    """Returns the run's log, oldest entry first."""
    return Page(*await client.overview.log(run_id, limit, cursor))


@route("GET", "/runs/{run_id}/history", Right.VIEW)
async def get_history(client: TheClient, run_id: str) -> RunHistory:
    """Returns Temporal's history of the run and its children, for `surefoot replay`."""
    return await client.histories.get(run_id)


@route("GET", "/runs/{run_id}/doubts", Right.VIEW)
async def get_doubts(client: TheClient, run_id: str, limit: Limit = 100) -> Doubts:
    """Returns what `settle` must answer before the run can be resumed or undone."""
    return await client.doubts(run_id, limit=limit)


@route("GET", "/runs/{run_id}/file", Right.VIEW)
async def get_file(client: TheClient, run_id: str, step: str, at: str | None = None) -> Response:
    """Streams a file of a step, of `each[3]/step` in a loop, or of `trigger`. `at` chooses one of several."""
    file = await client.files.get(run_id, step, at=at)
    if file.holds_secret:
        raise RefusedError("The file holds a secret, which cannot be masked. Save it with `surefoot runs file`")
    plain = re.sub(r"[^\w .-]", "_", file.name, flags=re.ASCII)
    headers = {
        "Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(file.name, safe='')}",
        "Content-Length": str(file.size),
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
    }
    # The file came from outside. Under its own type, a page of the console could load it as a script.
    return StreamingResponse(client.files.read(file), headers=headers, media_type=UNKNOWN_TYPE)


@route("POST", "/runs/{run_id}/cancel", Right.MANAGE, status=202)
async def cancel_run(client: TheClient, run_id: str) -> RunReport:
    """Asks the run to stop."""
    await client.cancel(run_id)
    return await client.get(run_id)


@route("POST", "/runs/{run_id}/resume", Right.MANAGE, status=202)
async def resume_run(client: TheClient, run_id: str, body: Resumption) -> RunReport:
    """Starts a new run that reuses the steps that succeeded, and returns the new run."""
    resumed = await client.resume(run_id, resend=body.resend, assume_done=body.assume_done, settle=body.settle)
    return await client.get(resumed)


@route("POST", "/runs/{run_id}/undo", Right.MANAGE, status=202)
async def undo_run(client: TheClient, run_id: str, body: Undoing) -> RunReport:
    """Starts to undo what is left of a run that failed or was cancelled. `undoing` is true until that has ended."""
    await client.undo(run_id, assume_done=body.assume_done, not_applied=body.not_applied, settle=body.settle)
    return await client.get(run_id)
