"""The methods of `client.errors`."""

import asyncio
import builtins
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Unpack

from msgspec import UNSET, UnsetType, structs
from sqlalchemy import Connection

from surefoot.client.context import Service
from surefoot.client.error_queue import decisions, once_calls, retried
from surefoot.client.error_queue.bulk import FOLLOW_UPS_AT_ONCE, BulkErrors
from surefoot.client.error_queue.decisions import Resolution
from surefoot.client.error_queue.models import (
    ErrorGroup,
    ErrorStats,
    Filters,
    QueuedError,
    ResolveCounts,
    RetryCounts,
    RetryPreview,
    Verdict,
    filter_of,
    present,
    strict_filter_of,
)
from surefoot.client.error_queue.versions import Seen
from surefoot.exceptions import BadInputError, NotFoundError, SurefootError
from surefoot.flow import limits, values
from surefoot.flow.once_rule import WORKFLOW_PREFIX
from surefoot.flow.queueing import Source
from surefoot.flow.record_edits import Edit, differences, path_in
from surefoot.flow.sync_rule import is_remote_id
from surefoot.flow.values import Json
from surefoot.store import audit, endings, errors, follow_ups, overview, runs
from surefoot.store.errors import ErrorRow, Filter, State
from surefoot.store.exports import backlog, holds
from surefoot.store.exports.manifests import Purpose
from surefoot.store.exports.open_errors import records_of
from surefoot.store.follow_ups import Request
from surefoot.store.runs import Run

_RESOLVED_AT_ONCE = 500
_SECONDS_TO_BEGIN = 10


class Errors(Service):
    @property
    def bulk(self) -> BulkErrors:
        return BulkErrors(self._context)

    async def list(
        self, *, status: str = "open", limit: int | None = None, before: str | None = None, **filters: Unpack[Filters]
    ) -> builtins.list[QueuedError]:
        """Lists errors, newest first. For the next page, pass the last error's id as `before`."""
        await self._context.end_overdue_work()
        wanted = filter_of(filters, status)
        return await self._present(lambda connection: errors.newest(connection, wanted, limit, before))

    async def ids(self, **filters: Unpack[Filters]) -> builtins.list[str]:
        """The ids of the open errors that match, oldest first."""
        return await self._database.read(errors.ids_of, strict_filter_of(filters))

    async def get(self, error_id: str) -> QueuedError:
        if not (found := await self._present(lambda connection: filter(None, [errors.get(connection, error_id)]))):
            raise NotFoundError(f"There is no error {error_id}")
        return found[0]

    async def _present(self, find: Callable[[Connection], Iterable[ErrorRow]]) -> builtins.list[QueuedError]:
        def read(connection: Connection) -> builtins.list[QueuedError]:
            rows = builtins.list(find(connection))
            current = records_of(connection, rows)
            return [present(row, current.get(row.id), self._settings) for row in rows]

        found = await self._database.show(read)
        if held := [error.id for error in found if error.held]:  # a hold is compared with data that is not masked
            standing = await self._database.read(holds.standing, held)
            found = [structs.replace(error, held=error.id in standing) for error in found]
        return found

    async def preview(self, error_id: str, *, call_out: bool = True) -> RetryPreview:
        """What a retry would send now, and how that differs from what failed. It changes nothing.

        With `call_out`, it makes the step's `lookup`, and calls a `hook` whose effect is `read`.
        """
        from surefoot.client.error_queue import previews  # slow to import

        return await previews.preview(self._database, self._context.services, error_id, call_out=call_out)

    async def stats(self) -> builtins.list[ErrorStats]:
        found: dict[tuple[str, str], ErrorStats] = {}
        rows = await self._database.read(errors.count_by, Filter(is_open=None), "state", "flow", "step")
        for state, flow, step, number in rows:
            stats = found.setdefault((flow, step), ErrorStats(flow=flow, step=step))
            setattr(stats, "open" if state == State.OPEN else f"{state}_resolved", number)
        return [found[key] for key in sorted(found)]

    async def count_unknown_calls(self) -> dict[tuple[str, str], int]:
        """Counts the open errors of `once` activities, by the type of their workflow and their own."""
        await self._context.give_up_abandoned_calls()
        rows = await self._database.read(errors.count_by, Filter(source=Source.ACTIVITY), "flow", "step")
        return {(flow.removeprefix(WORKFLOW_PREFIX), step): number for flow, step, number in rows}

    async def groups(self, limit: int | None = None, **filters: Unpack[Filters]) -> builtins.list[ErrorGroup]:
        """Groups the open errors by their reason, largest group first."""
        names = ("flow", "step", "classification", "source", "outcome", "reason")

        def read(connection: Connection, wanted: Filter) -> builtins.list[ErrorGroup]:
            rows = overview.largest_groups(connection, wanted, names, limit)
            messages = errors.messages_of(connection, (row.newest for row in rows))
            return [
                ErrorGroup(**dict(zip(names, row, strict=False)), message=messages[row.newest], count=row.number)
                for row in rows
            ]

        return [] if limit == 0 else await self._database.show(read, filter_of(filters))

    async def edit(
        self, error_id: str, data: Json, *, by: str | None = None, version: str | None = None
    ) -> QueuedError:
        """Replaces the retry data. A secret that is left as it was shown, as `***`, stays."""
        return await self._edit(error_id, lambda shown: differences(shown, values.from_python(data)), by, version)

    async def set_fields(
        self, error_id: str, fields: Mapping[str, Json], *, by: str | None = None, version: str | None = None
    ) -> QueuedError:
        """Changes some fields of the retry data. `a.b` is a nested one."""

        def change(data: Json) -> Iterable[Edit]:
            if not isinstance(data, dict):
                raise BadInputError(f"The retry data is {values.kind_of(data)}, and has no fields. Replace it whole")
            return [Edit(at=path_in(data, name), value=values.from_python(value)) for name, value in fields.items()]

        return await self._edit(error_id, change, by, version)

    async def _edit(
        self, error_id: str, change: Callable[[Json], Iterable[Edit]], by: str | None, version: str | None
    ) -> QueuedError:
        seen = Seen({} if version is None else {error_id: version})
        try:
            await self._database.write(decisions.edit, error_id, change, by, seen, self._settings)
        except ValueError as error:
            raise BadInputError(f"The data is not JSON: {error}") from None
        return await self.get(error_id)

    async def retry(
        self,
        ids: Iterable[str],
        *,
        resend: bool = False,
        assume_done: bool = False,
        by: str | None = None,
        versions: Mapping[str, str] | None = None,
    ) -> RetryCounts:
        """Sends each error's retry data with the flow's newest definition, and waits.

        An unknown outcome needs `resend`, unless it is safe to repeat, and so does a superseded error. In a loop,
        `assume_done` goes on past it. An error that no longer has its version in `versions` is refused.
        """
        if resend and assume_done:
            raise BadInputError("Choose either --resend or --assume-done")
        wanted, engine = builtins.list(ids), self._context.engine
        decisions.require_versions_of(wanted, versions)
        await self._context.end_overdue_runs()
        await self._finish_abandoned(wanted)
        request = Request(Purpose.RETRY, engine.queue_for, by, resend, assume_done)
        seen, turns = Seen(versions or {}), asyncio.Semaphore(FOLLOW_UPS_AT_ONCE)
        opened, verdicts = await self._database.write(decisions.open_retries, wanted, request, seen, self._settings)
        try:
            async with asyncio.TaskGroup() as group:
                for follow_up in opened:
                    group.create_task(self._run(follow_up, verdicts, turns))
        except BaseException as failure:
            for follow_up in opened:  # otherwise their errors would stay locked
                await self._database.write(endings.request_cancel, follow_up.id)
            if isinstance(failure, ExceptionGroup) and isinstance(failure.exceptions[0], SurefootError):
                raise failure.exceptions[0] from None
            raise
        return RetryCounts.of(verdicts)

    async def _run(self, follow_up: Run, verdicts: dict[str, Verdict], turns: asyncio.Semaphore) -> None:
        engine = self._context.engine
        async with turns:
            await engine.prepare(follow_up.id)
            await engine.join(follow_up)
            await engine.follow(follow_up, withdraw=False)
        verdicts |= await self._database.show(retried.verdicts, follow_up.id)

    async def _finish_abandoned(self, ids: builtins.list[str]) -> None:
        """Finishes or cancels the local retries whose process was killed, since they still lock their errors."""
        engine = self._context.engine
        for run_id in {error.follow_up for error in await self._database.read(errors.get_many, ids) if error.follow_up}:
            follow_up = await self._database.read(runs.require, run_id)
            is_late = time.time() > follow_up.started_at + _SECONDS_TO_BEGIN
            if follow_up.has_begun and engine.local_workers.is_unattended(follow_up.id, follow_up.task_queue):
                await engine.follow(follow_up, withdraw=False)
            elif follow_up.is_local and not follow_up.has_begun and is_late:
                await self._database.write(endings.request_cancel, follow_up.id)

    async def resolve(
        self,
        ids: Iterable[str],
        *,
        delivered: bool | None = None,
        remote_id: str | int | None = None,
        hold: bool = False,
        result: Json | UnsetType = UNSET,
        by: str | None = None,
        versions: Mapping[str, str] | None = None,
    ) -> ResolveCounts:
        """Closes errors without sending. For an unknown outcome, `delivered` says whether it arrived.

        A create that was delivered needs the `remote_id` that it got, if its step keeps those. With `hold`, runs
        do not send the record until it changes. `versions` is as for `retry`. `result` is what a `once` activity
        that was delivered would have returned.
        """
        wanted, verdicts = builtins.list(dict.fromkeys(ids)), dict[str, Verdict]()
        decisions.require_versions_of(wanted, versions)
        if hold and delivered:
            raise BadInputError("--hold is for a record that was not delivered")
        if remote_id is not None and not (delivered and len(wanted) == 1):
            raise BadInputError("--remote-id goes with --delivered, and with exactly one error")
        if remote_id is not None and not is_remote_id(remote_id):
            raise BadInputError(f"A remote id is a number, or text of 1 to {limits.KEY_CHARACTERS} characters")
        if result is not UNSET and not (delivered and len(wanted) == 1):
            raise BadInputError("--result goes with --delivered, and with exactly one error")
        given = None if result is UNSET else once_calls.pack_given(result)
        resolution, seen = Resolution(delivered, by, remote_id, hold, given), Seen(versions or {})
        if delivered is False:
            await once_calls.wait_for_lost(self._database, wanted)
        with audit.as_one():
            for start in range(0, len(wanted), _RESOLVED_AT_ONCE):
                some = wanted[start : start + _RESOLVED_AT_ONCE]
                verdicts |= await self._database.write(decisions.resolve, some, resolution, seen, self._settings)
        for flow in {error.flow for error in await self._database.read(errors.get_many, wanted)}:
            if await self._database.read(backlog.next_due, flow):  # an item may have been waiting for this
                await self._context.engine.wake_retry_scheduler(flow)
        return ResolveCounts.of(verdicts)

    async def release(self, ids: Iterable[str], *, by: str | None = None) -> int:
        """Lifts the errors' holds, so that the next run sends their records. Returns how many had one."""
        return await self._database.write(decisions.release, builtins.list(ids), by)

    async def is_owed(self, flow: str) -> bool:
        """Whether the flow has automatic retries or deferred records for a worker to send."""
        return await self._database.read(follow_ups.next_due, flow) is not None
