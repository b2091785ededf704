"""The routes under `/api/errors` and `/api/records`."""

import codecs
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal, TypeAlias, cast

from anyio import from_thread
from fastapi import Depends, Request, Response
from fastapi.responses import StreamingResponse
from msgspec import UNSET
from pydantic import Field, StrictInt, StrictStr

from surefoot.client.client import Client
from surefoot.client.error_queue.models import (
    ErrorStats,
    Filters,
    QueuedError,
    ResolveCounts,
    RetryCounts,
    RetryPreview,
)
from surefoot.client.jobs import Job
from surefoot.exceptions import BadInputError
from surefoot.flow import limits, values
from surefoot.formats import Format, write_records
from surefoot.server.access import Caller, Right
from surefoot.server.bodies import Body
from surefoot.server.rest.routing import Cursor, Limit, Page, page_of, route
from surefoot.server.web import TheClient, read_body

_ROWS_AT_ONCE = 500
_COLUMNS = (
    *("id", "createdAt", "flow", "step", "traceKey", "status", "resolvedBy", "classification", "source", "errorCode"),
    *("message", "hint", "outcome", "statusCode", "retryCount", "runId", "response", "data"),
)


class Where(Body):
    flow: str | None = None
    step: str | None = None
    classification: str | None = None
    source: str | None = None
    outcome: str | None = None
    message: str | None = None
    reason: str | None = None
    since: str | None = None
    until: str | None = None


class Selection(Body):
    """Either `ids`, or `all` with the filters that the open errors must match."""

    ids: Annotated[list[str], Field(fail_fast=True)] | None = None
    all: Where | None = None
    versions: dict[str, str] | None = Field(None, description="By id. An error that has another by now is refused.")

    def require_one_way(self) -> None:
        if (self.ids is None) == (self.all is None):
            raise BadInputError("Give either `ids` or `all`")

    async def pick(self, client: Client) -> list[str]:
        self.require_one_way()
        return await client.errors.ids(**self.all.model_dump()) if self.all else self.ids or []


class Retries(Selection):
    resend: bool = False
    assume_done: bool = False


class Resolutions(Selection):
    delivered: bool | None = None
    remote_id: StrictStr | StrictInt | None = None
    hold: bool = False
    result: Any = Field(None, description="What a `once` activity that was delivered would have returned.")


class BulkAction(Selection):
    action: Literal["retry", "resolve"]
    arrived: bool | None = Field(None, description="Whether those of unknown outcome arrived.")
    hold: bool = False
    seen_at: str | None = Field(None, description="Errors that are newer, or were acted on since, are left alone.")


class Releases(Body):
    ids: Annotated[list[str], Field(fail_fast=True)]


async def _filters(where: Annotated[Where, Depends()]) -> Filters:
    return cast(Filters, where.model_dump())


QueryFilters: TypeAlias = Annotated[Filters, Depends(_filters)]


@route("GET", "/errors", Right.VIEW)
async def list_errors(
    client: TheClient, filters: QueryFilters, status: str = "open", limit: Limit = 100, cursor: Cursor = None
) -> Page[QueuedError]:
    """Lists errors, newest first."""
    found = await client.errors.list(status=status, limit=limit + 1, before=cursor, **filters)
    return page_of(found, limit, lambda error: error.id)


@route("GET", "/errors/stats", Right.VIEW)
async def count_errors(client: TheClient) -> Page[ErrorStats]:
    return Page(await client.errors.stats(), None)


@route("GET", "/errors/ids", Right.VIEW)
async def list_error_ids(client: TheClient, filters: QueryFilters) -> Page[str]:
    """Lists the ids of all matching open errors, oldest first, so that a caller can handle them in batches."""
    return Page(await client.errors.ids(**filters), None)


@route("GET", "/errors/csv", Right.VIEW)
async def download_errors(client: TheClient, filters: QueryFilters, status: str = "open") -> Response:
    """Downloads all matching errors as CSV."""
    read = partial(client.errors.list, status=status, limit=_ROWS_AT_ONCE, **filters)

    def rows(found: list[QueuedError]) -> Iterator[dict[str, Any]]:
        while found:
            yield from values.load(values.dump(found))
            found = from_thread.run(partial(read, before=found[-1].id))

    # Excel reads a file as UTF-8 only if it starts with a byte order mark.
    pieces = chain([codecs.BOM_UTF8], write_records(rows(await read()), Format.CSV, _COLUMNS))
    return StreamingResponse(pieces, 200, {"Content-Disposition": 'attachment; filename="errors.csv"'}, "text/csv")


@route("GET", "/errors/{error_id}", Right.VIEW)
async def get_error(client: TheClient, error_id: str) -> QueuedError:
    return await client.errors.get(error_id)


@route("GET", "/errors/{error_id}/preview", Right.VIEW)
async def preview_retry(client: TheClient, caller: Caller, error_id: str) -> RetryPreview:
    """Shows what a retry would send now, and how that differs from what failed. A monitor gets no request's body."""
    return await preview_for(client, caller, error_id)


async def preview_for(client: Client, caller: Caller, error_id: str) -> RetryPreview:
    preview = await client.errors.preview(error_id, call_out=(may_manage := Right.MANAGE.is_held_by(caller)))
    return preview if may_manage else preview.without_bodies()


@route("PUT", "/errors/{error_id}/data", Right.EDIT_RETRY_DATA, document="The whole retry data, as JSON.")
async def edit_error(
    client: TheClient, caller: Caller, error_id: str, request: Request, version: str | None = None
) -> QueuedError:
    try:
        data = values.parse((await read_body(request, limits.INPUT_BYTES)).decode())
    except ValueError as error:
        raise BadInputError(f"The retry data is not JSON: {error}") from None
    return await client.errors.edit(error_id, data, by=caller.name, version=version)


@route("POST", "/errors/retry", Right.MANAGE)
async def retry_errors(client: TheClient, caller: Caller, body: Retries) -> RetryCounts:
    """Retries errors, and answers when all have been tried."""
    ids = await body.pick(client)
    return await client.errors.retry(
        ids, resend=body.resend, assume_done=body.assume_done, by=caller.name, versions=body.versions
    )


@route("POST", "/errors/resolve", Right.MANAGE)
async def resolve_errors(client: TheClient, caller: Caller, body: Resolutions) -> ResolveCounts:
    """Closes errors without sending. An error whose outcome is unknown needs `delivered`."""
    return await client.errors.resolve(
        await body.pick(client),
        delivered=body.delivered,
        remote_id=body.remote_id,
        hold=body.hold,
        result=body.result if "result" in body.model_fields_set else UNSET,
        by=caller.name,
        versions=body.versions,
    )


@route("POST", "/errors/bulk", Right.MANAGE, status=202)
async def start_bulk_action(client: TheClient, caller: Caller, body: BulkAction) -> Job:
    """Starts a job that retries or resolves errors, or joins the same one if it is under way."""
    body.require_one_way()
    options = body.model_dump(exclude={"all"}) | (body.all.model_dump() if body.all else {})
    return await client.errors.bulk.start(**options, by=caller.name)


@route("POST", "/errors/release", Right.MANAGE)
async def release_holds(client: TheClient, caller: Caller, body: Releases) -> dict[str, int]:
    """Lifts holds, so that the next run sends their records."""
    return {"released": await client.errors.release(body.ids, by=caller.name)}


@route("GET", "/records/{collection}", Right.VIEW)
async def list_records(
    client: TheClient, collection: str, search: str = "", limit: Limit = 100, cursor: Cursor = None
) -> Page[dict[str, Any]]:
    """Lists a collection's records, in key order."""
    found = await client.records.page(collection, search, limit=limit + 1, after=cursor, masked=True)
    return page_of(list(found.values()), limit, lambda _: list(found)[limit - 1])
