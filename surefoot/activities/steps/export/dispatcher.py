"""Starts a send for each record or batch of the manifest, a few at a time, and then ends the step."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator

from sqlalchemy import Connection
from temporalio import activity
from temporalio.exceptions import ApplicationError

from surefoot.activities.net.limiter import Limiter
from surefoot.activities.net.waiter import MustWaitError
from surefoot.activities.runtime.failures import describe_fault, step_failure, stop_error
from surefoot.activities.steps.export import planning
from surefoot.activities.steps.export.batching import Batcher
from surefoot.activities.steps.export.context import ExportContext
from surefoot.activities.steps.export.send import EarlierSend, ExportSend
from surefoot.activities.steps.export.upload import FileSend
from surefoot.exceptions import UnavailableError
from surefoot.flow.errors import Code, Failure, StepError, format_count
from surefoot.flow.plan import StepStatus
from surefoot.flow.queueing import RecordStatus
from surefoot.flow.warnings import WarningCode
from surefoot.protocol import StopReason
from surefoot.store import errors, runs, steps, warnings
from surefoot.store.exports import claims, listings, manifests, outcomes
from surefoot.store.exports.claims import Claim
from surefoot.store.exports.manifests import ManifestEntry, Purpose

_READ_AT_ONCE = 250
_MOST_IDLE = 2_000  # records that wait to be tried again, beside those under way
_POLL_SECONDS = 0.2
_SECONDS_TO_END = 1
_PATIENCE_ONCE_BEGUN = 3  # times the usual, since the records that it has prepared are dropped


class _DeferralError(Exception):
    def __init__(self, until: float) -> None:
        self.until = until


class Dispatcher:
    def __init__(self, export: ExportContext) -> None:
        self._export, self._database = export, export.database
        self._sends: dict[asyncio.Task[None], ExportSend] = {}
        self.send_type = FileSend if export.step.upload else ExportSend
        self._latest: dict[str, asyncio.Task[None]] = {}  # by identity
        self._planning: set[asyncio.Task[dict[int, planning.Prepared]]] = set()
        export.on_halt, export.send_later = self._cancel_unsent, self._send_later

    def interrupt(self) -> bool:
        """Starts nothing new. Returns True, so that requests in flight are left to finish."""
        self._export.stop(stop_error(StopReason.INTERRUPTED, "The export was interrupted"))
        return True

    async def run(self) -> None:
        export, watcher = self._export, asyncio.create_task(self._watch_for_halt())
        try:
            while await self._make_pass() and export.halt is None:
                pass
        finally:
            for task in (watcher, *self._sends, *self._planning):
                task.cancel()
        if isinstance(export.halt, MustWaitError):
            await self._database.write(export.take_back)
        if isinstance(export.halt, ApplicationError | UnavailableError | MustWaitError):
            raise export.halt
        if export.halt and not isinstance(export.halt, StepError | _DeferralError):
            export.halt = StepError(Code.INTERNAL_ERROR, describe_fault(export.halt))
        if failure := await self._database.write(self._end):
            raise failure

    def _end(self, connection: Connection) -> Exception | None:
        export, manifest = self._export, self._export.manifest
        if (row := steps.get(connection, export.context.place)) and row.status == StepStatus.SUCCEEDED:
            return None
        if refusal := export.find_refusal(connection):
            return refusal
        export.context.save_warnings(connection)
        deferred_until = export.halt.until if isinstance(export.halt, _DeferralError) else None
        if outcomes.close(connection, manifest, deferred_until)[RecordStatus.FAILED]:
            errors.expire_surplus(connection, export.context.services.settings, manifest.flow, manifest.step)
        if export.step.remembers:
            self._end_sync(connection)
        if isinstance(export.halt, StepError):
            return step_failure(export.context.failure_of(export.halt))
        steps.update(connection, export.context.place, status=StepStatus.SUCCEEDED)
        return None

    def _end_sync(self, connection: Connection) -> None:
        manifest = self._export.manifest
        if self._export.halt is None and self._export.step.lists_changes:
            listings.advance_watermark(connection, manifest)
        # A record that was refused counts as unchanged from then on, which must not pass for being in step.
        is_run = manifest.purpose == Purpose.RUN
        if is_run and (
            queued := errors.count_from_other_runs(connection, manifest.flow, manifest.step, manifest.origin)
        ):
            message = f"The error queue still has {format_count(queued, 'record')} from earlier runs"
            warnings.add(connection, manifest.place, [(WarningCode.RECORDS_STILL_QUEUED, message)])

    async def _make_pass(self) -> bool:
        """Returns whether there was anything to send. A second pass finds what was overtaken in the first."""
        has_sent = False
        async for send in self._unsent():
            while self._export.halt is None and not self._has_room():
                self._export.may_have_room.clear()
                await self._export.may_have_room.wait()
            if self._export.halt:
                break
            self._launch(send)
            has_sent = True
        while self._sends:
            await asyncio.wait(list(self._sends))
        await self._export.drain()
        return has_sent

    def _has_room(self) -> bool:
        most_idle = _MOST_IDLE // (self._export.step.batch or 1)
        most, step = 3 * self._export.concurrency, self._export.step
        if self._export.dry and not (step.lookup or step.hook):  # only its commits take time, and many share one
            most = max(most, _READ_AT_ONCE // (step.batch or 1))
        return len(self._sends) - min(self._export.idle_sends, most_idle) < most

    async def _unsent(self) -> AsyncIterator[ExportSend]:
        """The requests in doubt come first, each with the same records as before."""
        export, size = self._export, self._export.step.batch or 1
        in_doubt: set[int] = set()
        for claims_of in await self._database.read(self.requests_in_doubt):
            in_doubt.update(claims_of)
            yield self.send_type(export, *await self._database.read(self.restore, claims_of))
        after, batcher = -1, Batcher(export, self.send_type)
        while found := await self._database.read(export.read_unsent, after, max(size, _READ_AT_ONCE)):
            after, entries = found[-1].n, [entry for entry in found if entry.n not in in_doubt]
            prepared = await self._plan(batcher.to_plan_ahead(entries))
            if export.halt:
                return
            for send in batcher.add(entries, prepared):
                yield send
        for send in batcher.flush():
            yield send

    async def _plan(self, entries: list[ManifestEntry]) -> dict[int, planning.Prepared]:
        """In a task of its own, so that a halt ends a lookup's wait."""
        if not entries or self._export.halt:
            return {}
        self._planning = {task := asyncio.create_task(planning.plan(self._export, entries))}
        await asyncio.wait(self._planning)
        return {} if task.cancelled() else task.result()

    def requests_in_doubt(self, connection: Connection) -> list[dict[int, Claim]]:
        manifest = self._export.manifest
        found = {claim.n: claim for claim in claims.in_flight(connection, manifest)}
        if manifest.retries_errors:
            numbers = manifests.unsent_by_error(connection, manifest)
            identities = (error.identity for error in errors.of_follow_up(connection, manifest.run_id))
            queued = claims.get_many(connection, manifest.flow, manifest.step, identities).values()
            found |= {numbers[one.error_id]: one for one in queued if not one.manifest and one.error_id in numbers}
        requests: dict[str, dict[int, Claim]] = {}
        for n, claim in sorted(found.items()):
            requests.setdefault(claim.token, {})[n] = claim
        return list(requests.values())

    def restore(self, connection: Connection, claims_of: dict[int, Claim]) -> tuple[list[ManifestEntry], EarlierSend]:
        manifest, (first, claim) = self._export.manifest, next(iter(claims_of.items()))
        entries = self._export.read(connection, claims_of)
        for entry in entries:
            entry.identity, entry.trace_key = claims_of[entry.n].identity, claims_of[entry.n].trace_key
        if self._export.step.remembers:
            planning.restore_plans(connection, self._export, entries)
        queued = errors.get(connection, claim.error_id) if claim.error_id else None
        last = manifests.last_attempt(connection, manifest, first).error
        last = last or (Failure(Code(queued.code), queued.message, queued.hint) if queued else None)
        error_ids = (one.error_id for one in claims_of.values() if one.error_id)
        is_edited = any(error.edited for error in errors.get_many(connection, error_ids))
        return entries, EarlierSend(claims_of, last, is_edited)

    def _send_later(self, entries: list[ManifestEntry]) -> None:
        size = self._export.step.batch or 1
        for start in range(0, 0 if self._export.halt else len(entries), size):
            self._launch(self.send_type(self._export, entries[start : start + size]), after=0.05)

    def _launch(self, send: ExportSend, after: float = 0) -> None:
        export = self._export
        identities = send.identities() if export.step.collection is None or export.step.trace_key else set()
        earlier = {self._latest[identity] for identity in identities if identity in self._latest}
        task = asyncio.create_task(self._run_after(earlier, send, after) if earlier else send.run(after))
        self._sends[task] = send
        self._latest |= dict.fromkeys(identities, task)
        task.add_done_callback(functools.partial(self._forget, identities))

    async def _run_after(self, earlier: set[asyncio.Task[None]], send: ExportSend, after: float) -> None:
        """Records that share a trace key go in their order."""
        with self._export.while_idle():
            await asyncio.wait(earlier)
        await send.run(after)

    def _forget(self, identities: set[str], task: asyncio.Task[None]) -> None:
        for identity in identities:
            if self._latest.get(identity) is task:
                del self._latest[identity]
        del self._sends[task]
        self._export.may_have_room.set()
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._export.stop(error)

    def _cancel_unsent(self) -> None:
        self._export.may_have_room.set()
        for planner in self._planning:
            planner.cancel()
        for task, send in self._sends.items():
            if not send.is_committed:
                task.cancel()

    async def _watch_for_halt(self) -> None:
        """Stops at a shutdown, and when a connection's wait is too long to keep a worker's slot for.

        If that wait will outlast the run, the remaining records are deferred.
        """
        export, context = self._export, self._export.context
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if activity.is_worker_shutdown():
                self.interrupt()
            until = max((limiter.closed_until for limiter in context.limiters), default=0)
            if export.counts[RecordStatus.UNSENT] and await self._outlasts_run(until):
                export.stop(_DeferralError(until))
            for limiter in filter(self._must_leave, list(context.limiters)):
                export.stop(limiter.must_wait(context.waiter))

    async def _outlasts_run(self, until: float) -> bool:
        context = self._export.context
        if until <= max(context.deadline - _SECONDS_TO_END, time.time()):
            return False
        with contextlib.suppress(UnavailableError):  # time spent behind other runs has moved the deadline
            context.run = await self._database.read(runs.require, context.run.id)
        return until > max(context.deadline - _SECONDS_TO_END, time.time())

    def _must_leave(self, limiter: Limiter) -> bool:
        export, waiter = self._export, self._export.context.waiter
        if not limiter.is_awaited_by(waiter):
            return False
        if not waiter.has_started:
            return limiter.turns_away(waiter) or limiter.outlasts(waiter)
        # A lookup is made again after the wait, and might use up each turn that a slow rate gives.
        until = limiter.wait_until if export.step.lookup or export.step.hook else limiter.closed_until
        return not export.idle_sends and until > time.time() + _PATIENCE_ONCE_BEGUN * waiter.patience
