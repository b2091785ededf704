"""What each export knows about its target: for every trace key, the remote id and the last request."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace

from sqlalchemy import Connection, bindparam, func, select

from surefoot.flow import values
from surefoot.flow.sync_rule import Synced
from surefoot.flow.values import Json, digest
from surefoot.store.bulk_queries import IsAmongKeys, with_keys
from surefoot.store.database import upsert
from surefoot.store.exports import watermarks
from surefoot.store.exports.manifests import lock_flow, shown_trace_key
from surefoot.store.tables.of_sync import synced

_NAMES = [field.name for field in fields(Synced)]
_IS_OF_STEP = synced.c.flow == bindparam("of_flow"), synced.c.step == bindparam("of_step")
_IS_AMONG = IsAmongKeys(synced.c.identity, *_IS_OF_STEP)
_ALL = select(*(synced.c[name] for name in _NAMES))
_OF_STEP, _SOME = _ALL.where(*_IS_OF_STEP), _ALL.where(_IS_AMONG)
_OF_RECORDS = _ALL.where(IsAmongKeys(synced.c.record_key, *_IS_OF_STEP))
_DELETE = synced.delete().where(_IS_AMONG)


def get(connection: Connection, flow: str, step: str, trace_key: str) -> Synced | None:
    return get_many(connection, flow, step, [digest(trace_key)]).get(digest(trace_key))


def get_many(connection: Connection, flow: str, step: str, identities: Iterable[str]) -> dict[str, Synced]:
    return {row.identity: Synced(*row) for row in with_keys(connection, _SOME, identities, of_flow=flow, of_step=step)}


def of_records(connection: Connection, flow: str, step: str, collection: str, keys: Iterable[str]) -> list[Synced]:
    rows = with_keys(connection, _OF_RECORDS, keys, of_flow=flow, of_step=step)
    return [Synced(*row) for row in rows if row.collection == collection]


def page(connection: Connection, flow: str, step: str, after: str | None, limit: int) -> list[Synced]:
    """In the order of `identity`. For the next page, pass the last one as `after`."""
    query = _OF_STEP.where(synced.c.identity > (after or "")).order_by(synced.c.identity).limit(limit)
    return [Synced(*row) for row in connection.execute(query, {"of_flow": flow, "of_step": step})]


def count(connection: Connection, flow: str, step: str) -> tuple[int, int]:
    """How many trace keys the step knows, and how many of them have a remote id."""
    query = select(func.count(), func.count(synced.c.remote_id)).where(*_IS_OF_STEP)
    known, linked = connection.execute(query, {"of_flow": flow, "of_step": step}).one()
    return known, linked


def any_remote_id(connection: Connection, flow: str, step: str) -> Json:
    query = select(synced.c.remote_id).where(*_IS_OF_STEP, synced.c.remote_id.is_not(None)).limit(1)
    return connection.scalar(query, {"of_flow": flow, "of_step": step})


def save(connection: Connection, flow: str, step: str, changed: Iterable[Synced]) -> None:
    """Needs the flow's lock, as `delete` does."""
    where = {"flow": flow, "step": step}
    upsert(connection, synced, *(where | {name: getattr(one, name) for name in _NAMES} for one in changed))


def delete(connection: Connection, flow: str, step: str, identities: Iterable[str]) -> None:
    with_keys(connection, _DELETE, identities, of_flow=flow, of_step=step)


def link(connection: Connection, flow: str, step: str, pairs: Mapping[str, Json]) -> int:
    """Gives trace keys their remote ids. Returns how many are new or differ, whose records the next run updates."""
    lock_flow(connection, flow)
    known, changed = get_many(connection, flow, step, map(digest, pairs)), []
    for key, remote_id in pairs.items():
        one = known.get(digest(key)) or Synced(digest(key), shown_trace_key(key))
        if one.remote_id is None or values.as_text(one.remote_id) != values.as_text(remote_id):
            changed.append(replace(one, remote_id=remote_id, digest=None, updated_digest=None))
    if changed:
        save(connection, flow, step, changed)
        watermarks.void(connection, flow, step)
    return len(changed)


def forget_sent(connection: Connection, flow: str, step: str, trace_key: str | None = None) -> int:
    """Makes the next run send every record, or one, again. Remote ids stay. Returns how many were forgotten."""
    lock_flow(connection, flow)
    watermarks.void(connection, flow, step)
    which = {"flow": flow, "step": step} | ({} if trace_key is None else {"identity": digest(trace_key)})
    forget = synced.update().filter_by(**which).where(synced.c.digest.is_not(None))
    return connection.execute(forget.values(digest=None, updated_digest=None)).rowcount
