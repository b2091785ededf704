"""What all sends of an export share. It commits their claims and outcomes together, in few transactions."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection
from temporalio.exceptions import ApplicationError

from surefoot.activities.net.limiter import Limiter
from surefoot.activities.runtime import queueing
from surefoot.activities.runtime.attempt import Prepare
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.failures import stop_error
from surefoot.activities.runtime.operation import Operation
from surefoot.activities.runtime.overwriting import Overwrites
from surefoot.activities.steps import listing
from surefoot.activities.steps.export.contents import Contents
from surefoot.activities.steps.export.dry_run import DryExport
from surefoot.activities.steps.export.shape import shape_of
from surefoot.flow import values
from surefoot.flow.errors import Code, StepError
from surefoot.flow.masking import is_distinctive
from surefoot.flow.plan import StepStatus
from surefoot.flow.queueing import RecordStatus
from surefoot.flow.record_updates import RecordUpdater
from surefoot.flow.search import Search
from surefoot.flow.steps import EffectStep, ExportStep
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.flow.sync_rule import SyncAction
from surefoot.flow.times import format_time
from surefoot.flow.values import Json
from surefoot.protocol import StopReason
from surefoot.store import dry_runs, sealing, steps
from surefoot.store.exports import claims, manifests, outcomes
from surefoot.store.exports.claims import ClaimRequest, ClaimResult
from surefoot.store.exports.manifests import Manifest, ManifestEntry, Purpose
from surefoot.store.exports.outcomes import Result
from surefoot.store.records import Matcher
from surefoot.store.search import matches

_NO_CONNECTION = ConnectionSettings()
_PROGRESS_SECONDS = 0.25


@dataclass
class _Transaction:
    is_committed: asyncio.Event = field(default_factory=asyncio.Event)
    answers: dict[int, ClaimResult] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)
    requests: list[ClaimRequest] = field(default_factory=list)
    rejections: list[Result] = field(default_factory=list)  # of entries that failed before they were sent
    events: list[Json] = field(default_factory=list)
    withheld: list[Json] = field(default_factory=list)  # the requests of a dry run

    def claimed_rejections(self, answers: dict[int, ClaimResult]) -> list[Result]:
        return [one for one in self.rejections if answers.get(one.entry.n) is ClaimResult.TAKEN]


@dataclass(frozen=True)
class Sender:
    """One of the step's requests: its own, its `update` or its `delete`."""

    spec: EffectStep
    prepare: Prepare
    shape: str
    overwrites: Overwrites | None


class ExportContext:
    def __init__(
        self,
        context: StepContext[ExportStep],
        manifest: Manifest,
        search: Search,
        attempt: int,
        prepares: Mapping[str, Prepare],
    ) -> None:
        self.context, self.step, self.database = context, context.step, context.database
        self.manifest, self.search, self._attempt = manifest, search, attempt
        self.counts = manifests.count(context.connection, manifest)
        context.names["now"] = format_time(manifest.work_time)
        self.halt: Exception | None = None  # once it is set, nothing new is sent
        self.on_halt: Callable[[], None] = lambda: None
        self.send_later: Callable[[list[ManifestEntry]], None] = lambda _: None
        self.idle_sends = 0
        self.may_have_room = asyncio.Event()  # for another send
        # An API may answer a key with what it answered before, so what was refused gets a new one in each later run.
        self.key_salt = "" if context.run.is_first else context.run.key
        is_late = not (context.run.is_first or manifest.resend)
        self.senders, self.concurrency = dict[SyncAction, Sender](), 0
        for action, spec in self.step.senders.items():
            connection = context.loaded.flow.connections.get(spec.connection_name() or "")
            overwrites = Overwrites.of(context, spec, manifest, is_late=is_late)
            self.senders[action] = Sender(spec, prepares[spec.type], shape_of(spec, connection), overwrites)
            self.concurrency = max(self.concurrency, (connection or _NO_CONNECTION).concurrency)
        self._updater = RecordUpdater(self.step, functools.partial(matches, search), context.names)
        wanted = [] if manifest.purpose == Purpose.RETRY else search
        self.matcher = Matcher(context.connection, manifest.collection, wanted) if manifest.collection else None
        self._transaction: _Transaction | None = None
        self._committer: asyncio.Task[None] | None = None
        self._progress_at = 0.0
        self.dry = DryExport(context, manifest) if context.run.is_dry else None

    @functools.cached_property
    def contents(self) -> Contents:
        return Contents(self.context)

    def action_of(self, entry: ManifestEntry) -> SyncAction:
        return entry.plan.action if entry.plan else SyncAction.CREATE

    def read(self, connection: Connection, numbers: Iterable[int]) -> list[ManifestEntry]:
        return self._with_fixes(connection, manifests.some(connection, self.manifest, numbers))

    def read_unsent(self, connection: Connection, after: int, limit: int) -> list[ManifestEntry]:
        return self._with_fixes(connection, manifests.unsent_after(connection, self.manifest, after, limit))

    def _with_fixes(self, connection: Connection, entries: list[ManifestEntry]) -> list[ManifestEntry]:
        with self.context.noting_nulls():
            return listing.with_fixes(connection, self.context, self.manifest, entries)

    def limiter_for(self, operation: Operation) -> Limiter:
        limiter = operation.limiter(_NO_CONNECTION)
        assert limiter
        return limiter

    @contextlib.contextmanager
    def while_idle(self) -> Iterator[None]:
        """While a send only waits, it does not count as active, so another can start."""
        self.idle_sends += 1
        self.may_have_room.set()
        try:
            yield
        finally:
            self.idle_sends -= 1

    def stop(self, why: Exception) -> None:
        if self.halt is None:
            self.halt = why
            self.on_halt()

    async def take(self, request: ClaimRequest, rejections: list[Result] | None = None) -> dict[int, ClaimResult]:
        """Claims the entries of a request. The result is empty if the export has been halted."""
        transaction = self._next_transaction()
        transaction.requests.append(request)
        transaction.rejections += rejections or ()
        await transaction.is_committed.wait()
        return transaction.answers

    def settle(self, results: list[Result], events: list[Json] | None = None) -> None:
        """Stores outcomes. There is no need to wait, because no later claim is committed before them."""
        transaction = self._next_transaction()
        transaction.results += results
        transaction.events += events or ()
        self._count_and_check(results)

    def withhold(self, operation: Operation, results: list[Result]) -> None:
        """Settles a dry run's request in place of sending it."""
        assert self.dry
        self._next_transaction().withheld.append(self.dry.show(operation))
        self.settle(results)

    async def flush(self) -> None:
        """Waits until the outcomes so far are stored."""
        await self._next_transaction().is_committed.wait()

    async def drain(self) -> None:
        if self._committer:
            await self._committer

    def _count_and_check(self, results: list[Result]) -> None:
        """Counts outcomes before their commit, so that `max_failed` or a bad credential stops the export at once."""
        most = None if self.manifest.retries_errors else self.step.max_failed
        for result in results:
            self._count(result.status)
            if result.status is not RecordStatus.FAILED or (error := result.error) is None:
                continue
            if error.code is Code.CREDENTIAL_ERROR:
                self.stop(error.to_error())
            elif most is not None and self.counts[RecordStatus.FAILED] > most:
                message = f"More than `max_failed` ({most}) records have failed, the last with: {error.message}"
                hint = "See why with `surefoot errors list`. `surefoot runs resume` sends the rest."
                self.stop(StepError(error.code, message, hint))

    def _count(self, status: RecordStatus) -> None:
        self.counts[RecordStatus.UNSENT] -= 1
        self.counts[status] += 1

    def _next_transaction(self) -> _Transaction:
        self._transaction = self._transaction or _Transaction()
        self._committer = self._committer or asyncio.create_task(self._commit_all())
        return self._transaction

    async def _commit_all(self) -> None:
        while transaction := self._transaction:
            self._transaction, progress = None, None
            transaction.requests = [] if self.halt else transaction.requests
            if time.monotonic() > self._progress_at:
                shown = dry_runs.counts_to_show(self.counts) if self.dry else self.counts
                self._progress_at, progress = time.monotonic() + _PROGRESS_SECONDS, values.dump(shown)
            try:
                answers, refusal = await self.database.write(self._commit, transaction, progress)
            except Exception as error:  # the claims stay, and the next attempt finds them
                answers, refusal = {}, error
            for _ in (answer for answer in answers.values() if answer is ClaimResult.HELD):
                self._count(RecordStatus.HELD)
            self._count_and_check(transaction.claimed_rejections(answers))
            transaction.answers = answers
            transaction.is_committed.set()
            if refusal:
                self.stop(refusal)
        self._committer = None

    def _commit(
        self, connection: Connection, transaction: _Transaction, progress: bytes | None
    ) -> tuple[dict[int, ClaimResult], Exception | None]:
        """Outcomes are always stored. New claims are given only while the run is going, and to its latest attempt."""
        manifest, refusal = self.manifest, self.find_refusal(connection)
        sealing.watch_for(filter(is_distinctive, self.context.mask.secrets))  # a short one could equal a count
        manifests.lock_flow(connection, manifest.flow)
        if transaction.results:
            outcomes.settle(connection, manifest, transaction.results, self._updater)
        if self.dry:
            self.dry.save(connection, transaction.withheld, transaction.results)
        manifests.add_events(connection, manifest, transaction.events)
        requests = [] if refusal else transaction.requests
        answers = claims.take(connection, manifest, requests, self.matcher) if requests else {}
        if rejected := transaction.claimed_rejections(answers):
            outcomes.settle(connection, manifest, rejected)
        if progress and not refusal:
            steps.update(connection, self.context.place, output=progress)
            self.context.save_warnings(connection)
        return answers, refusal

    def take_back(self, connection: Connection) -> None:
        """What it has sent is stored, so the attempt that follows its wait goes on from there under the same number."""
        queueing.take_back(connection, self.context, self._attempt)

    def find_refusal(self, connection: Connection) -> Exception | None:
        try:
            self.context.require_still_running(connection)
        except ApplicationError as refusal:
            return refusal
        row = steps.get(connection, self.context.place)
        is_ours = row is not None and (row.status, row.attempts) == (StepStatus.RUNNING, self._attempt)
        return None if is_ours else stop_error(StopReason.INTERRUPTED, "Another attempt has taken over the export")
