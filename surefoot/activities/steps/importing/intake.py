"""Takes an import's records in slices, and keeps its cursor and its list of what is missing."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.failures import stop_error
from surefoot.activities.steps.importing.cursor import CursorField
from surefoot.flow import limits, values
from surefoot.flow.cursors import Position
from surefoot.flow.errors import Code, StepError, format_count
from surefoot.flow.plan import StepStatus
from surefoot.flow.steps import ImportStep
from surefoot.flow.steps.import_rules import most_deleted
from surefoot.flow.values import Json
from surefoot.flow.warnings import WarningCode
from surefoot.formats import FormatError
from surefoot.formats.errors import listed
from surefoot.protocol import StopReason
from surefoot.store import changes, cursors, import_progress, pages, records, sealing, staging, steps, warnings
from surefoot.store.cursors import CursorId
from surefoot.store.import_progress import RECORDS_AT_ONCE, Phase, Progress
from surefoot.store.importing import key_of, map_fields

Rows = Iterable[tuple[str, Json]]
_CLOCK_DIFFERENCE_SECONDS = 24 * 3600  # a time without an offset may be local


@dataclass
class Slice:
    """Records that have been checked, by key. It is small enough for one short transaction."""

    records: dict[str, dict[str, Json]] = field(default_factory=dict)
    conflict: str | None = None  # a key that came twice at once, with different values


def import_id(context: StepContext[ImportStep]) -> str:
    return values.digest(context.run.key, context.place.name)[:16]  # short, since each key's row repeats it


class Intake:
    """Is built for each attempt, in its first transaction, and adds `cursor` to the context's names.

    All progress is in the database, and taking a record again changes no count, so any attempt can be repeated.
    """

    def __init__(self, context: StepContext[ImportStep]) -> None:
        self._context, self._step = context, context.step
        self._id = import_id(context)
        self._cursor = CursorField(self._step, self._step.cursor) if self._step.cursor else None
        row = steps.get(context.connection, context.place)
        self._attempt = row and row.attempts
        if (progress := import_progress.get(context.connection, self._id)) is None:
            self._begin(context.connection)
        self.progress = progress = progress or self._load(context.connection)
        self._unmapped: dict[str, str] = progress.unmapped
        self._greatest: Position | None = None
        if self._cursor:
            with self._explaining():
                context.names["cursor"] = self._cursor.to_send(progress.start)
                self._greatest = self._cursor.position(
                    progress.start if progress.greatest is None else progress.greatest
                )

    def _begin(self, connection: Connection) -> None:
        context, rule = self._context, self._step.cursor
        per = context.evaluate_text(rule and rule.per)
        if rule and rule.per and not 0 < len(per) <= limits.KEY_CHARACTERS:
            raise StepError(Code.CONFIG_ERROR, f"`cursor.per` must give 1 to {limits.KEY_CHARACTERS} characters")
        which = CursorId(context.run.flow, context.vertex.id, per)
        source = {"per": per, "collection": self._step.collection, "field": rule.field if rule else ""}
        start = None
        if self._cursor:
            cursors.lock(connection, which.flow)
            earlier = import_progress.last_of_work(connection, context.key)
            is_same = earlier and not earlier.was_reset and source.items() <= earlier._asdict().items()
            start = earlier.start if earlier and is_same else self._cursor.stored(connection, which)
        if self._step.deletes:
            records.lock(connection, self._step.collection)  # an import that is half merged came before this one
        import_progress.begin(
            connection,
            **(which._asdict() | source),
            id=self._id,
            run_id=context.run.id,
            work=context.key,
            phase=Phase.READING,
            change=changes.last(connection, self._step.collection),
            started_at=time.time(),
            start=start,
            unmapped=self._step.field_map,
        )

    @property
    def is_reading(self) -> bool:
        """False once an earlier attempt has read the source to its end."""
        return Phase(self.progress.phase) is Phase.READING

    def watch(self, rows: Rows) -> Iterator[tuple[str, Json]]:
        """Passes on the records of the source, and finds the cursor in them. Raises FormatError."""
        for place, record in rows:
            if self._cursor and isinstance(record, dict):
                self._greatest = self._cursor.greater(self._greatest, place, record)
            yield place, record

    async def check(self, rows: Rows) -> list[Slice]:
        """Checks all of them before any is stored."""
        with self._explaining():
            return await asyncio.to_thread(self._slices_of, rows)

    def _slices_of(self, rows: Rows) -> list[Slice]:
        step, slices = self._step, [Slice()]
        rows = self.watch(rows)
        for place, record in map_fields(rows, step.field_map, step.key, self._unmapped) if step.field_map else rows:
            if len(slices[-1].records) == RECORDS_AT_ONCE:
                slices.append(Slice())
            last, key = slices[-1], key_of(place, record, step.key)
            if (before := last.records.get(key)) and before | record != record | before:
                last.conflict = f"{place} has the key {key} again, with other values"
            last.records[key] = before | record if before else record
        return slices

    async def add(self, slices: Iterable[Slice]) -> None:
        for one in slices:
            await self._context.database.write_in_background(self.add_in, one)

    def add_in(self, connection: Connection, /, one: Slice, **more: Any) -> None:
        """Like `add`, in the caller's transaction."""
        self._in_turn(connection, lambda _: self._take(connection, one) | more)

    def _take(self, connection: Connection, one: Slice) -> dict[str, Any]:
        """With `missing: delete` the records are staged, since an import that would delete too many changes nothing."""
        counts = {"seen": self.progress.seen + import_progress.note_seen(connection, self._id, one.records)}
        if not self._step.deletes:
            counts |= self._merge(connection, one.records)
        elif one.records:
            self._stage(connection, one.records)
        if one.conflict:
            message = f"{one.conflict}. They were merged. If they are two records, correct `key`"
            warnings.add(connection, self._context.place, [(WarningCode.REPEATED_KEY, self._context.conceal(message))])
        return counts | self._found()

    def _stage(self, connection: Connection, fields: dict[str, dict[str, Json]]) -> None:
        staging.create(connection, self._id, self._step.collection, None)
        staging.append(connection, self._id, values.dump(fields))

    def _found(self) -> dict[str, Any]:
        return {"greatest": self._greatest and self._greatest.value, "unmapped": self._unmapped}

    def _merge(self, connection: Connection, fields: dict[str, dict[str, Json]]) -> dict[str, Any]:
        collection = self._step.collection
        records.lock(connection, collection)
        if self._cursor and import_progress.has_rival(connection, self.progress):
            # The other run's cursor may pass a newer form of a record, which would then never be read again.
            stored = records.get_many(connection, collection, fields)
            outdated = {key for key in stored if self._cursor.is_older(fields[key], stored[key].data)}
            fields = {key: record for key, record in fields.items() if key not in outdated}
        created = records.merge(connection, collection, fields)
        return {"created": self.progress.created + created, "written_at": time.time()}

    def note_keys(self, connection: Connection, keys: Collection[str]) -> None:
        """In place of `add`, for a source that merges its own records. `note_committed` follows."""
        if self._step.deletes:
            import_progress.note_seen(connection, self._id, keys)

    def note_committed(self, connection: Connection) -> None:
        phase = Phase.DELETING if self._step.deletes else Phase.CLEARING
        self._in_turn(connection, lambda _: self._found() | {"phase": phase})

    async def require_plausible(self) -> None:
        """Raises StepError if too many records would be deleted."""
        await self._context.database.read(self._require_plausible)

    async def complete(self) -> None:
        """Follows the last record."""
        if self.is_reading:
            await self.require_plausible()
        await self._repeat(Phase.READING, self._end_reading)
        await self._repeat(Phase.MERGING, self._end_merge)
        await self._repeat(Phase.DELETING, self._delete_some)
        await self._repeat(Phase.CLEARING, self._clear_some)
        await self._context.database.write_all(import_progress.clear_some_abandoned)  # there may be no sweeper
        await self._context.database.write_all(staging.delete_some)

    def _require_plausible(self, connection: Connection) -> None:
        progress = self.progress
        # A few changed records may well lack a field, so only a read from the beginning shows a typo.
        if progress.unmapped and progress.seen and progress.start is None and not progress.reason:
            lacking = listed([*dict.fromkeys(progress.unmapped.values())])
            raise StepError(Code.PARSE_ERROR, f"No record has {lacking}, which `field_map` names", self._what_stays())
        if self._step.deletes and not progress.reason:
            count, total = import_progress.count_missing(connection, progress)
            if count > (most := most_deleted(self._step.max_deleted, total)):
                share = f"{count:,} of {format_count(total, 'record')} in {progress.collection}"
                message = f"The source lacks {share}, and `max_deleted` ({self._step.max_deleted}) allows {most:,}"
                hint = f"Nothing was changed. If the records are really gone, set `max_deleted: {count}` and run again."
                raise StepError(Code.TOO_MANY_DELETED, message, hint)

    def _end_reading(self, connection: Connection) -> dict[str, Any]:
        if not self._step.deletes:
            return {"phase": Phase.CLEARING}
        records.lock(connection, self._step.collection)
        self._stage(connection, {})  # an import without a batch could not be merged
        staging.commit(connection, self._id, None)
        return {"phase": Phase.MERGING}

    def _end_merge(self, connection: Connection) -> dict[str, Any]:
        records.lock(connection, self._step.collection)  # which first finishes the merge
        merged = staging.merged(connection, self._id)
        assert merged
        staging.forget(connection, self._id)
        return {"created": merged.created, "phase": Phase.CLEARING if self.progress.reason else Phase.DELETING}

    def _delete_some(self, connection: Connection) -> dict[str, Any]:
        records.lock(connection, self._step.collection)
        keys, after = import_progress.next_missing(connection, self.progress)
        records.delete(connection, self._step.collection, keys)
        return {"deleted": self.progress.deleted + len(keys)} | (
            {"after": after} if after else {"phase": Phase.CLEARING}
        )

    def _clear_some(self, connection: Connection) -> dict[str, Any]:
        has_more = import_progress.clear_some(connection, self._id) or pages.delete_some(
            connection, self._context.place
        )
        return {"phase": Phase.CLEARING if has_more else Phase.ENDED}

    def end(self, connection: Connection) -> dict[str, Json]:
        """Moves the cursor, in the transaction that ends the step. Returns the step's output."""
        context, cursor = self._context, self._cursor
        if cursor:
            cursors.lock(connection, context.run.flow)
        progress = self._load(connection)
        if progress.reason:
            message = f"The import is not complete. {progress.reason}"
            warnings.add(connection, context.place, [(WarningCode.PARTIAL, message)])
        elif cursor:
            with self._explaining():
                cursor.move(connection, progress)
            greatest = self._greatest
            if greatest and greatest.kind == "time" and float(greatest.rank) > time.time() + _CLOCK_DIFFERENCE_SECONDS:
                message = f"The cursor {greatest.value} is in the future, so changes before then will not be read"
                warnings.add(connection, context.place, [(WarningCode.CURSOR_AHEAD, message)])
        return output_of(connection, self._step, progress)

    async def _repeat(self, phase: Phase, work: Callable[[Connection], dict[str, Any]]) -> None:
        def in_phase(connection: Connection) -> dict[str, Any]:
            return work(connection) if self.progress.phase == phase else {}  # a commit may have been unconfirmed

        while self.progress.phase == phase:
            await self._context.database.write_in_background(self._in_turn, in_phase)

    def _in_turn(self, connection: Connection, work: Callable[[Connection], dict[str, Any]]) -> None:
        """Stores the changes to the progress that `work` returns. A frozen worker may wake after it was replaced."""
        context = self._context
        context.require_still_running(connection)
        row = steps.get(connection, context.place)
        if row is None or (row.status, row.attempts) != (StepStatus.RUNNING, self._attempt):
            raise stop_error(StopReason.INTERRUPTED, "Another attempt has taken over the step")
        sealing.watch_for(context.mask.secrets)
        self.progress = self._load(connection)
        if changed := work(connection):
            import_progress.update(connection, self._id, **changed)
            self.progress = self._load(connection)

    def _load(self, connection: Connection) -> Progress:
        progress = import_progress.get(connection, self._id)
        assert progress
        return progress

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except FormatError as error:
            text = str(error)
            raise StepError(Code.PARSE_ERROR, text[:1].upper() + text[1:], self._what_stays()) from None

    def _what_stays(self) -> str:
        if self._step.deletes or not self.progress.seen:
            return "Nothing was imported."
        stays = f"The collection keeps the {format_count(self.progress.seen, 'record')} that came before"
        return stays + (", and the cursor has not moved." if self._cursor else ".")


def output_of(connection: Connection, step: ImportStep, progress: Progress) -> dict[str, Json]:
    cursor = None
    if step.cursor:
        cursor = CursorField(step, step.cursor).stored(connection, CursorId(progress.flow, progress.step, progress.per))
        cursor = step.cursor.initial if cursor is None else cursor
    merged = 0 if step.deletes and progress.phase != Phase.ENDED else progress.seen
    output = {"created": progress.created, "updated": merged - progress.created}
    output |= {"pages": progress.pages} if step.request else {}
    output |= {"partial": progress.reason is not None, "cursor": cursor, "deleted": progress.deleted}
    return output | ({"reason": progress.reason} if progress.reason else {})
