"""The pages of a paginated read, until they are joined into the step's output."""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, select

from surefoot.flow.page_rule import Tally
from surefoot.store.bulk_queries import delete_first
from surefoot.store.database import insert_new
from surefoot.store.places import Place, at, is_at
from surefoot.store.tables.of_runs import pages

PageRow = Row[*tuple[Any, ...]]

_DELETED_AT_ONCE = 5_000
_IS_PAGE = is_at(pages), pages.c.page == bindparam("at_page")
_ONE = select(pages.c.address, pages.c.next, pages.c.bytes_so_far, pages.c.tally).where(*_IS_PAGE)
_EARLIER = {
    column: select(pages.c.page).where(is_at(pages), pages.c[column] == bindparam("digest")).limit(1)
    for column in ("address", "items_digest")
}


def save(connection: Connection, place: Place, page: int, tally: Tally, **columns: Any) -> None:
    """Keeps the first copy of a page, because later pages may already have been read from its cursor."""
    counts = {"items": tally.items, "total": tally.total, "skippedBefore": tally.skipped_before}
    insert_new(connection, pages, place._asdict() | {"page": page, "tally": counts, **columns})


def get(connection: Connection, place: Place, page: int) -> PageRow | None:
    return connection.execute(_ONE, at(place, at_page=page)).first()


def tally_of(row: PageRow) -> Tally:
    """A page from before schema 0009 has none, and its step has no `total` to compare one with."""
    return Tally(row.tally["items"], row.tally["total"], row.tally["skippedBefore"]) if row.tally else Tally()


def find(connection: Connection, place: Place, column: Literal["address", "items_digest"], digest: str) -> int | None:
    """The number of a page that has this digest."""
    return connection.execute(_EARLIER[column], at(place, digest=digest)).scalar()


def set_items_digest(connection: Connection, place: Place, page: int, digest: str) -> None:
    connection.execute(pages.update().where(*_IS_PAGE).values(items_digest=digest), at(place, at_page=page))


def get_all(connection: Connection, place: Place) -> Sequence[PageRow]:
    query = select(pages.c["items"], pages.c.reason, pages.c.page).where(is_at(pages)).order_by(pages.c.page)
    return connection.execute(query, at(place)).all()


def delete_some(connection: Connection, place: Place) -> bool:
    """Returns whether there were any."""
    return delete_first(connection, pages.c.page, is_at(pages), _DELETED_AT_ONCE, **at(place))


def delete_all(connection: Connection, place: Place) -> None:
    connection.execute(pages.delete().where(is_at(pages)), at(place))
