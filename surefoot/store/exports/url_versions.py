"""The newest version that was written to each URL, so that a late send of an older one does not replace it."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from sqlalchemy import Connection, func, select

from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import upsert
from surefoot.store.tables.of_records import url_versions
from surefoot.store.tables.of_runs import runs


@dataclass(frozen=True)
class UrlWrite:
    id: str  # identifies its claim
    url: str  # a digest of the URL
    listed_at: float  # when its export or loop first began. Versions are ordered by this
    position: int  # its item's position, which orders the versions of one list
    record: str | None  # a collection's record is always sent as it is now, so it cannot replace itself
    is_late: bool  # an automatic retry, a deferred send, or what a person retries or resumes
    sending_until: float = 0  # after this time it counts as accepted, unless it was refused

    @property
    def order(self) -> tuple[float, int]:
        return self.listed_at, self.position

    def is_newer_than(self, other: "UrlWrite") -> bool:
        is_same_record = self.record is not None and self.record == other.record
        return self.order > other.order and not is_same_record


class UrlDecision(Enum):
    SEND = auto()
    WAIT = auto()  # until another version's request has ended, since the API could take them in either order
    SUPERSEDED = auto()


_AT_URLS = select(url_versions).where(IsAmongKeys(url_versions.c.url))
_IS_AMONG = IsAmongKeys(url_versions.c.id)
_DELETE, _ACCEPT = url_versions.delete().where(_IS_AMONG), url_versions.update().where(_IS_AMONG)


class UrlVersions:
    """The versions at some URLs, read once for a transaction that holds the flow's lock."""

    def __init__(self, connection: Connection, urls: Iterable[str]) -> None:
        self._connection, self._now = connection, time.time()
        self._writes: dict[str, list[UrlWrite]] = {}
        self._new: list[UrlWrite] = []
        for row in with_keys(connection, _AT_URLS, set(urls)):
            self._writes.setdefault(row.url, []).append(UrlWrite(**row._asdict()))

    def decide(self, write: UrlWrite) -> UrlDecision:
        others = self._writes.get(write.url, [])
        newer = [other for other in others if write.is_late and other.is_newer_than(write)]
        if any(other.sending_until < self._now for other in newer):
            return UrlDecision.SUPERSEDED
        older = (other for other in others if other.is_late and write.is_newer_than(other))
        must_wait = newer or any(other.sending_until >= self._now for other in older)
        return UrlDecision.WAIT if must_wait else UrlDecision.SEND

    def add(self, write: UrlWrite) -> None:
        self._writes.setdefault(write.url, []).append(write)
        self._new.append(write)

    def save(self) -> None:
        """Stores the new versions, and deletes those older than one that the API has accepted."""
        outdated: list[str] = []
        for writes in self._writes.values():
            accepted = (one for one in writes if not one.sending_until)
            if newest := max(accepted, key=lambda one: one.order, default=None):
                ended = (one for one in writes if one is not newest and one.sending_until < self._now)
                outdated += (one.id for one in ended if one.order <= newest.order)
        with_keys(self._connection, _DELETE, outdated)
        upsert(self._connection, url_versions, *map(vars, self._new))


def settle(connection: Connection, *, accepted: Collection[str] = (), refused: Collection[str] = ()) -> None:
    with_keys(connection, _ACCEPT, accepted, sending_until=0)
    with_keys(connection, _DELETE, refused)


def delete_old(connection: Connection) -> None:
    """Deletes the versions that are older than every stored run, since only a stored run can send late."""
    oldest = select(func.min(runs.c.started_at)).scalar_subquery()
    connection.execute(url_versions.delete().where(url_versions.c.listed_at < func.coalesce(oldest, time.time())))
