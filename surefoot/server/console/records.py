"""The pages that list records, and that show what has happened to one."""

from fastapi import Request, Response

from surefoot.exceptions import BadInputError
from surefoot.server.console.pages import PAGE_SIZE, page, render
from surefoot.server.rest.routing import page_of
from surefoot.server.web import TheClient

_MOST_COLUMNS = 500  # records whose field names are data would otherwise make a page of millions of cells


@page("/records")
async def list_records(
    client: TheClient, request: Request, collection: str = "", search: str = "", cursor: str | None = None
) -> Response:
    collections, found, refusal = await client.records.collections(), {}, None
    collection = collection or next(iter(collections), "")
    try:
        found = await client.records.page(collection, search, limit=PAGE_SIZE + 1, after=cursor, masked=True)
    except BadInputError as error:
        refusal = str(error)
    keys = page_of(list(found), PAGE_SIZE, str)
    columns = list(dict.fromkeys(name for key in keys.items for name in found[key]))
    return render(
        request,
        "records.html",
        collections=collections,
        collection=collection,
        records=found,
        keys=keys,
        columns=columns[:_MOST_COLUMNS],
        more_columns=len(columns[_MOST_COLUMNS:]),
        error_states=await client.records.error_states(collection, keys.items),
        refusal=refusal,
    )


@page("/record")
async def show_record(
    client: TheClient, request: Request, key: str = "", collection: str = "", before: str | None = None
) -> Response:
    found = await client.records.find(key, collection=collection or None, before=before) if key.strip() else None
    return render(request, "record.html", key=key.strip(), found=found, section="records")
