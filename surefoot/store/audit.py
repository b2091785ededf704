"""The audit list: who did what. An entry is written by the transaction that makes the change."""

import contextlib
import time
import uuid
from collections.abc import Callable
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from sqlalchemy import Connection, Row, bindparam, select, tuple_, union

from surefoot.flow.values import Json, digest
from surefoot.store import actors
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import insert_new
from surefoot.store.tables.of_audit import audit_entries as entries
from surefoot.store.tables.of_audit import audit_targets
from surefoot.store.users import normal_name

P = ParamSpec("P")
T = TypeVar("T")

ACTIONS = {  # each is `KIND.VERB`, where the kind is that of its target
    "flow.deploy": "Deployed a flow",
    "flow.pause": "Paused a flow",
    "flow.enable": "Enabled a flow",
    "flow.delete": "Deleted a flow",
    "flow.set_value": "Changed a flow's kept value",
    "flow.dismiss": "Dismissed a flow's warnings or failures",
    "run.start": "Started a run",
    "run.cancel": "Cancelled a run",
    "run.resume": "Resumed a run",
    "run.undo": "Undid a run",
    "run.dismiss": "Dismissed a run",
    "run.approve": "Approved a step",
    "run.reject": "Rejected a step",
    "error.edit": "Edited retry data",
    "error.retry": "Retried an error",
    "error.resend": "Resent an error",
    "error.resolve": "Resolved an error",
    "error.release": "Released a held record",
    "job.stop": "Stopped a bulk action",
    "collection.load": "Loaded records",
    "step.link": "Linked remote ids",
    "step.reset": "Reset a step's sync state",
    "connection.add": "Added a connection",
    "connection.change": "Changed a connection",
    "connection.delete": "Deleted a connection",
    "connection.test": "Tested a connection",
    "connection.authorize": "Began to authorize a connection",
    "connection.reset": "Reset a connection",
    "secret.add": "Added a secret",
    "secret.change": "Replaced a secret",
    "secret.delete": "Deleted a secret",
    "key.rotate": "Replaced the encryption key",
    "database.restore": "Restored the database",
    "user.add": "Added a user",
    "user.change": "Changed a user's role",
    "user.renew": "Renewed a token",
    "user.link": "Made a sign-in link",
    "user.delete": "Deleted a user",
}
_DELETED_AT_ONCE = 200
_KNOWN_TARGETS = select(audit_targets.c.target).where(
    IsAmongKeys(audit_targets.c.target, audit_targets.c.entry == bindparam("entry"))
)


class Filter(NamedTuple):
    actor: str | None = None
    action: str | None = None
    target: str | None = None
    flow: str | None = None
    since: float | None = None
    until: float | None = None


def note(
    connection: Connection,
    action: str,
    /,
    *targets: str,
    flow: str | None = None,
    by: str | None = None,
    **detail: Json,
) -> None:
    """Without targets nothing was done, so there is no entry. `detail` is stored in clear. It must hold no data."""
    assert action in ACTIONS, action
    if not targets:
        return
    actor = actors.current()
    is_single = len(targets) == 1 and actor.batch is None
    row = {
        "id": digest(actor.batch, action) if actor.batch else uuid.uuid4().hex,
        "at": time.time(),
        "actor": normal_name(by or actor.name or actors.system_user()),
        "via": actor.via,
        "action": action,
        "target": targets[0],
        "targets": int(is_single),
        "flow": flow,
        "detail": {name: value for name, value in detail.items() if value is not None},
    }
    insert_new(connection, entries, row)
    if not is_single:
        _merge(connection, row, set(targets))


def _merge(connection: Connection, row: dict[str, Any], targets: set[str]) -> None:
    """A target counts once, even if a crash repeats its part. The entry keeps what is true of all its targets."""
    is_own = entries.c.id == row["id"]
    entry = connection.execute(select(entries).where(is_own).with_for_update()).one()
    known = with_keys(connection, _KNOWN_TARGETS, targets, entry=entry.id)
    if new := targets - {one.target for one in known}:
        connection.execute(audit_targets.insert(), [{"entry": entry.id, "target": target} for target in new])
    changes = {
        "targets": entry.targets + len(new),
        "flow": entry.flow if entry.flow == row["flow"] else None,
        "detail": {name: value for name, value in entry.detail.items() if row["detail"].get(name) == value},
    }
    connection.execute(entries.update().where(is_own).values(changes))


def noting(
    work: Callable[Concatenate[Connection, P], T], action: str, /, *targets: str, **more: Any
) -> Callable[Concatenate[Connection, P], T]:
    """A transaction that does `work`, and then calls `note`."""

    def work_and_note(connection: Connection, /, *args: P.args, **kwargs: P.kwargs) -> T:
        result = work(connection, *args, **kwargs)
        note(connection, action, *targets, **more)
        return result

    return work_and_note


def as_one(batch: str | None = None) -> contextlib.AbstractContextManager[None]:
    """Merges what is noted meanwhile into one entry for each action. Name the `batch` to go on with it elsewhere."""
    actor = actors.current()
    return actors.acting_as(actor._replace(batch=batch or actor.batch or uuid.uuid4().hex))


def newest(connection: Connection, wanted: Filter, limit: int, before: str | None) -> list[Row[Any]]:
    query = select(entries).order_by(entries.c.at.desc(), entries.c.id.desc()).limit(limit)
    for name in ("actor", "action", "flow"):
        if (value := getattr(wanted, name)) is not None:
            query = query.where(entries.c[name] == value)
    if wanted.target is not None:
        alone = select(entries.c.id).where(entries.c.target == wanted.target).correlate(None)
        in_bulk = select(audit_targets.c.entry).where(audit_targets.c.target == wanted.target)
        query = query.where(entries.c.id.in_(union(alone, in_bulk)))
    if wanted.since is not None:
        query = query.where(entries.c.at >= wanted.since)
    if wanted.until is not None:
        query = query.where(entries.c.at < wanted.until)
    if before is not None:
        if (at := connection.scalar(select(entries.c.at).where(entries.c.id == before))) is None:
            return []  # it has expired, and so has all that came before it
        query = query.where(tuple_(entries.c.at, entries.c.id) < (at, before))
    return list(connection.execute(query))


def delete_some(connection: Connection, before: float) -> bool:
    """Returns whether any were deleted."""
    old = list(connection.scalars(select(entries.c.id).where(entries.c.at < before).limit(_DELETED_AT_ONCE)))
    if old:
        connection.execute(audit_targets.delete().where(audit_targets.c.entry.in_(old)))
        connection.execute(entries.delete().where(entries.c.id.in_(old)))
    return bool(old)
