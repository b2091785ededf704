"""What a flow's steps remember between runs: the cursors of imports, and the remote ids and requests of exports."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct
from sqlalchemy import Connection

from surefoot.client.context import Service
from surefoot.client.remote_id_pairs import read_pairs
from surefoot.client.reports import to_datetime
from surefoot.exceptions import BadInputError, NotFoundError, RefusedError
from surefoot.flow import values
from surefoot.flow.errors import format_count, suggest
from surefoot.flow.outline import Definition, Entry
from surefoot.flow.sync_rule import Synced
from surefoot.flow.values import Json
from surefoot.formats import FormatError
from surefoot.store import audit, cursors, deployments, flows
from surefoot.store.exports import synced

_BATCH_SIZE = 1_000
NameOrFile: TypeAlias = str | Path


class SyncCursor(Struct, frozen=True, rename="camel"):
    per: str | None
    """The value of `cursor.per`, if the step has that key."""
    field: str
    value: Json
    moved_at: datetime


class SyncedRecord(Struct, frozen=True, rename="camel"):
    key: str | None
    """The trace key."""
    remote_id: Json
    action: str | None
    """The last request: create, update or delete."""
    status: str | None
    """What became of it: accepted, refused or unconfirmed."""
    sent_at: datetime | None


class SyncState(Struct, frozen=True, rename="camel"):
    flow: str
    step: str
    cursors: list[SyncCursor]
    known: int
    """How many trace keys the step remembers."""
    linked: int
    """How many of them have a remote id."""
    records: list[SyncedRecord]
    next: str | None
    """Pass it as `after` for more records."""


class SyncSummary(Struct, frozen=True, rename="camel"):
    step: str
    type: str
    cursors: list[SyncCursor]
    known: int
    linked: int


class Sync(Service):
    """A `flow` is a name, or its file as a `Path`. With a file, pairs can be linked before the first run."""

    async def show(
        self, flow: NameOrFile, step: str, key: str | None = None, *, limit: int = 100, after: str | None = None
    ) -> SyncState:
        """`key` picks one record by its trace key, or one cursor by its `per`."""
        name, _ = await self._find_step(flow, step)
        state = await self._database.show(_state, name, step, key, limit, after)
        if key is not None and not (state.cursors or state.records):
            raise NotFoundError(f"The step {step} of {name} remembers nothing for the key {key}")
        return state

    async def summarise(self, flow: str) -> list[SyncSummary]:
        """The cursors and counts of each step that remembers something."""
        return await self._database.show(_summarise, flow)

    async def link(
        self,
        flow: NameOrFile,
        step: str,
        pairs: str | os.PathLike[str] | Mapping[str, Json],
        *,
        key: str | None = None,
        replace: bool = False,
    ) -> dict[str, int]:
        """Gives trace keys the ids that they already have at the target, so that their records are not created.

        `pairs` is a mapping, or a file with the column `remote_id` and a column of trace keys, which `key` names if
        there are more. An id that differs from the stored one, or that another key has, needs `replace`. Returns
        `linked` and `unchanged`.
        """
        name, entry = await self._find_step(flow, step)
        if entry.type != "export" or entry.written.get("remote_id") is None:
            raise BadInputError(f"The step {step} is not an export with `remote_id`, so it would not use the ids")
        try:
            ids = await asyncio.to_thread(read_pairs, pairs, key)
        except FormatError as error:
            source = "" if isinstance(pairs, Mapping) else f"{os.fspath(pairs)}: "
            raise BadInputError(f"{source}{error}. Nothing was linked") from None
        if not replace:
            await self._database.read(_refuse_conflicts, name, step, ids)
        link = audit.noting(synced.link, "step.link", step, flow=name, pairs=len(ids), replace=replace or None)
        with audit.as_one():
            linked = sum([await self._database.write_in_background(link, name, step, one) for one in _batches(ids)])
        return {"linked": linked, "unchanged": len(ids) - linked}

    async def reset(self, flow: NameOrFile, step: str, key: str | None = None) -> dict[str, int]:
        """Forgets a cursor, or what was sent, so that the next run reads or sends it all again. Remote ids stay.

        Returns how many `cursors` and `records` were forgotten.
        """
        state = await self.show(flow, step, key, limit=1)
        return await self._database.write(_reset, state.flow, step, key)

    async def cursors(self, flow: str, step: str) -> list[cursors.Cursor]:
        """The cursors that an import keeps, masked. The flow need not have run."""
        return await self._database.show(cursors.of_step, flow, step)

    async def _find_step(self, flow: NameOrFile, step: str) -> tuple[str, Entry]:
        if isinstance(flow, Path):
            loaded = await self._context.load(flow)
            name, definition = loaded.flow.name, Definition(loaded.document.data)
        else:
            name, definition = flow, await self._database.read(_definition, flow)
        if (entry := definition.steps.get(step)) is None:
            raise NotFoundError(f"The flow {name} has no step {step}. {suggest(step, definition.steps)}")
        if entry.type not in ("import", "export"):
            raise BadInputError(f"The step {step} is not an import or an export, so it remembers nothing")
        return name, entry


def remembering_steps(definition: Definition) -> list[Entry]:
    found = (one for one in definition.steps.values() if one.type in ("import", "export"))
    return [one for one in found if any(one.written.get(key) for key in ("cursor", "only_changed", "remote_id"))]


def _summarise(connection: Connection, flow: str) -> list[SyncSummary]:
    found = []
    for entry in remembering_steps(_definition(connection, flow)):
        own = _state(connection, flow, entry.id, None, 1, None)
        found.append(SyncSummary(entry.id, entry.type, own.cursors, own.known, own.linked))
    return found


def _definition(connection: Connection, flow: str) -> Definition:
    """The deployed one, and not a draft that someone has run since. Without a deployment, the last that ran."""
    try:
        state = deployments.current(connection, flow) or flows.require(connection, flow)
    except NotFoundError as error:
        raise NotFoundError(f"{str(error).rstrip()} For a flow that has not run yet, name its file") from None
    return flows.get_definition(connection, state.definition)


def _state(connection: Connection, flow: str, step: str, key: str | None, limit: int, after: str | None) -> SyncState:
    if key is None:
        found = synced.page(connection, flow, step, after, limit + 1)
    else:
        found = [one] if (one := synced.get(connection, flow, step, key)) else []
    return SyncState(
        flow,
        step,
        [
            SyncCursor(cursor.per or None, cursor.field, cursor.value, to_datetime(cursor.moved_at))
            for cursor in cursors.of_step(connection, flow, step)
            if key in (None, cursor.per)
        ],
        *synced.count(connection, flow, step),
        sorted(map(_describe, found[:limit]), key=lambda record: record.key or ""),
        found[limit - 1].identity if len(found) > limit else None,
    )


def _describe(one: Synced) -> SyncedRecord:
    return SyncedRecord(one.trace_key, one.remote_id, one.action, one.status, to_datetime(one.sent_at))


def _reset(connection: Connection, flow: str, step: str, key: str | None) -> dict[str, int]:
    audit.note(connection, "step.reset", step, flow=flow, keys="all" if key is None else "one")
    return {
        "records": synced.forget_sent(connection, flow, step, key),
        "cursors": cursors.forget(connection, flow, step, key),
    }


def _batches(ids: Mapping[str, Json]) -> Iterator[dict[str, Json]]:
    pairs = iter(ids.items())
    while batch := dict(islice(pairs, _BATCH_SIZE)):
        yield batch


def _refuse_conflicts(connection: Connection, flow: str, step: str, ids: Mapping[str, Json]) -> None:
    """Two keys with one id would overwrite each other's record, and the delete of one would take the other's."""
    wanted = {values.digest(key): values.as_text(new) for key, new in ids.items()}
    new_ids, conflicts, after = set(wanted.values()), list[str](), None
    while stored := synced.page(connection, flow, step, after, _BATCH_SIZE):
        after = stored[-1].identity
        for one in (one for one in stored if one.remote_id is not None):
            old, new = values.as_text(one.remote_id), wanted.get(one.identity)
            if new not in (None, old):
                conflicts.append(f"{one.trace_key} has {old}, not {new}")
            elif new is None and old in new_ids:
                conflicts.append(f"{old} belongs to {one.trace_key}")
    if conflicts:
        count = format_count(len(conflicts), "pair")
        raise RefusedError(f"The stored ids contradict {count}: {conflicts[0]}. To link all the same, add --replace")
