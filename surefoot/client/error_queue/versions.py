"""An error's **version** stands for what a person saw of it: its history, its state, and its record's data.

That of a preview also has a **basis**, which stands for all else that the request is made from.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import Connection

from surefoot.flow import values
from surefoot.flow.values import digest
from surefoot.store import follow_ups, secrets
from surefoot.store.errors import ErrorRow, State
from surefoot.store.exports import synced
from surefoot.store.records import Record

_NAMED_ENTRIES = 3
_BASIS_NEWS = (
    "its flow, or a connection that it uses, has changed",
    "a secret that its flow reads has changed",
    "its remote id has changed",
)


def version_of(error: ErrorRow, record: Record | None) -> str:
    """Its parts stay apart, so that a refusal can say which has changed."""
    last_entry = max((_microseconds(entry["at"]) for entry in error.history or ()), default=0)
    state = digest(error.state, error.outcome, error.code, str(error.superseded))[:8]
    return f"{last_entry}.{state}.{record.version if record else 0}"


def basis_of(connection: Connection, error: ErrorRow) -> str:
    """Has a part for each of `_BASIS_NEWS`. The manifest's id keeps a password in the flow from being guessed."""
    text = values.dump_text(follow_ups.definition_for_retry(connection, error))
    stored = (f"{one.name} {one.updated_at}" for one in secrets.list_all(connection) if one.name in text)
    known = synced.get_many(connection, error.flow, error.step, [error.identity]).get(error.identity)
    parts = ([text], stored, [values.dump_text(known and known.remote_id)])
    return "-".join(digest(error.manifest, *part)[:8] for part in parts)


class Seen(NamedTuple):
    """What an action is based on: each error's version, or for the others the time at which they were listed."""

    versions: Mapping[str, str] = {}
    at: float | None = None

    def record_versions(self, rows: Iterable[ErrorRow]) -> dict[str, int]:
        """By error id, for errors that `what_changed` has let pass."""
        return {row.id: int(self.versions[row.id].split(".")[2]) for row in rows if row.id in self.versions}

    def what_would_differ(self, connection: Connection, error: ErrorRow) -> str | None:
        """Why a retry would not send what its preview showed, for an error that `what_changed` has let pass."""
        if not (then := "".join(self.versions.get(error.id, "").split(".")[3:])):
            return None
        parts = zip(_BASIS_NEWS, basis_of(connection, error).split("-"), strict=True)
        news = [told for told, now in parts if now not in then]
        return _sentence(news) if news else None

    def what_changed(self, error: ErrorRow, record: Record | None) -> str | None:
        """None if the action is not stale."""
        if (seen := self.versions.get(error.id)) is None:
            news = [] if self.at is None else _entries_after(error, _microseconds(self.at))
            return _sentence(news) if news else None
        then, now = seen.split("."), version_of(error, record)
        if len(then) in (3, 4) and ".".join(then[:3]) == now:
            return None
        if len(then) not in (3, 4) or not (then[0].isdecimal() and len(then[0]) < 20):
            return "That is not a version of this error"
        news = _entries_after(error, int(then[0]))
        if error.state == State.AUTO:
            news.append("it was resolved automatically")
        elif not news and then[1] != now.split(".")[1]:
            news.append("a run has sent its record, or a newer version of it")
        if error.state == State.OPEN and then[2] != now.split(".")[2]:
            news.append(f"its record has {'changed in' if record else 'left'} {error.collection}")
        return _sentence(news or ["it has changed"])


def _entries_after(error: ErrorRow, microseconds: int) -> list[str]:
    later = (entry for entry in error.history or () if _microseconds(entry["at"]) > microseconds)
    told = (f"it was {entry['action']}" + (f" by {entry['by']}" if entry["by"] else "") for entry in later)
    return list(dict.fromkeys(told))[-_NAMED_ENTRIES:]


def _sentence(news: list[str]) -> str:
    return f"Since you looked, {' and '.join(news)}"


def _microseconds(seconds: float) -> int:
    return int(float(seconds) * 1e6)
