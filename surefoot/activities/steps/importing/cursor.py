"""Finds an import's cursor in its records, and moves the stored one."""

import contextlib
import time

from sqlalchemy import Connection

from surefoot.flow.body_paths import find_in_body
from surefoot.flow.cursors import Position, position_of, step_back
from surefoot.flow.errors import suggest
from surefoot.flow.fields import split_body_path
from surefoot.flow.steps import ImportStep
from surefoot.flow.steps.import_rules import CursorRule
from surefoot.flow.values import Json
from surefoot.formats import FormatError
from surefoot.store import cursors
from surefoot.store.cursors import Cursor, CursorId
from surefoot.store.import_progress import Progress


class CursorField:
    def __init__(self, step: ImportStep, rule: CursorRule) -> None:
        self._rule, self._collection = rule, step.collection
        # A field of `field_map` is read where that takes it from. Any other is a field of the source.
        ours = rule.field if rule.field in step.field_map else str(split_body_path(rule.field)[0])
        self._in_source = step.field_map.get(ours, ours) + rule.field[len(ours) :]

    def stored(self, connection: Connection, which: CursorId) -> Json:
        """A cursor of another collection or field says nothing about this one."""
        cursor = cursors.get(connection, which)
        is_fitting = cursor and (cursor.collection, cursor.field) == (self._collection, self._rule.field)
        return cursor.value if cursor and is_fitting else None

    def position(self, value: Json) -> Position | None:
        """Of a value that was stored. Raises FormatError if the step has since been changed to refuse it."""
        try:
            return None if value is None else position_of(value, self._rule.compare)
        except ValueError as error:
            raise FormatError(f"the stored cursor {error}. `surefoot sync reset` forgets it") from None

    def to_send(self, start: Json) -> Json:
        if (position := self.position(start)) is None:
            return self._rule.initial
        try:
            return step_back(position, self._rule.overlap) if self._rule.overlap else start
        except ValueError as error:
            raise FormatError(f"the stored cursor {error}") from None

    def greater(self, so_far: Position | None, place: str, record: Json) -> Position:
        """Raises FormatError, since a record that cannot be placed might never be read again."""
        name = f"{place}: the cursor's field `{self._rule.field}`"
        try:
            position = position_of(find_in_body(record, self._in_source), self._rule.compare)
            if so_far is None and self._rule.overlap:
                step_back(position, 0)
            return position if so_far is None or position.is_after(so_far) else so_far
        except LookupError:
            advice = suggest(self._rule.field, record) if isinstance(record, dict) else ""
            raise FormatError(f"{name} is missing. {advice}".strip()) from None
        except ValueError as error:
            raise FormatError(f"{name} {error}") from None

    def is_older(self, record: Json, stored: Json) -> bool:
        """Compares two forms of one record of the collection. False where the field is not kept there."""
        try:
            old, new = (
                position_of(find_in_body(one, self._rule.field), self._rule.compare) for one in (record, stored)
            )
            return new.is_after(old)
        except (LookupError, ValueError):
            return False

    def move(self, connection: Connection, progress: Progress) -> None:
        """Never backwards: another run may have moved it further, and an overlap can bring only older records."""
        which = CursorId(progress.flow, progress.step, progress.per)
        if progress.was_reset or (greatest := self.position(progress.greatest)) is None:
            return
        stored = self.stored(connection, which)
        with contextlib.suppress(ValueError):  # `initial` may be of another kind, such as 0 for times
            if stored is None and position_of(self._rule.initial, self._rule.compare).is_after(greatest):
                return
        if (before := self.position(stored)) is None or before.kind != greatest.kind or greatest.is_after(before):
            cursor = Cursor(progress.per, self._collection, self._rule.field, greatest.value, time.time())
            cursors.save(connection, which, cursor)
