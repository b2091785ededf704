"""One request of an export, with its record or its batch, from its preparation to its outcome."""

import asyncio
import contextlib
import copy
import secrets
import time
from dataclasses import dataclass, replace
from typing import Self

from surefoot.activities.net.limiter import Limiter
from surefoot.activities.runtime import overwriting
from surefoot.activities.runtime.operation import Operation
from surefoot.activities.runtime.retrying import decide_retry
from surefoot.activities.runtime.verification import earlier_error, needs_verifying, verify_earlier, verify_own
from surefoot.activities.runtime.withholding import masked
from surefoot.activities.steps import listing
from surefoot.activities.steps.export import planning
from surefoot.activities.steps.export.context import ExportContext, Sender
from surefoot.activities.steps.export.dry_run import DryExport
from surefoot.activities.steps.export.preparation import PreparationError, prepare_record
from surefoot.activities.steps.export.results import Answer, error_of, has_rule_for_status, results_of
from surefoot.flow import values
from surefoot.flow.errors import Code, Failure, Recourse, StepError
from surefoot.flow.plan import Effect
from surefoot.flow.queueing import RecordStatus, Source
from surefoot.flow.sync_rule import SyncAction
from surefoot.flow.values import Json, digest
from surefoot.flow.write_protocol import Abilities, Action, StoredWrite, WriteState, next_action, state_after
from surefoot.store.exports.claims import Claim, ClaimRequest, ClaimResult, url_write_id
from surefoot.store.exports.manifests import ManifestEntry
from surefoot.store.exports.outcomes import Result
from surefoot.store.exports.url_versions import UrlWrite

_AHEAD_SECONDS = 1  # how long a claim may wait for its slot
_NEVER_EXPIRES = 1e15
_PREPARED_AT_ONCE = 1_000


@dataclass(frozen=True)
class EarlierSend:
    """What an earlier attempt, or an earlier run, has left of this request."""

    claims: dict[int, Claim]
    error: Failure | None
    is_edited: bool


class ExportSend:
    def __init__(self, export: ExportContext, entries: list[ManifestEntry], earlier: EarlierSend | None = None) -> None:
        self.is_committed = False  # a request is claimed or in flight, so a halt must not cancel it
        self._export, self._entries, self._earlier = export, entries, earlier
        self._prepared: dict[int, Json] = {}
        self._token, self._key_salt = secrets.token_hex(16), export.key_salt
        self._state = WriteState.UNKNOWN if earlier else WriteState.NOT_APPLIED
        self._is_resend = False  # a person has asked for it, and nothing may have arrived since
        self._has_claim = earlier is not None
        self._repeatable_until: float | None = None
        self._began = time.time()
        self._slow_answer: Answer | None = None
        self._last_sent: Operation | None = None
        self._waited_ms = 0
        self._last_error = earlier.error if earlier else None

    def with_plans(self, prepared: dict[int, planning.Prepared]) -> Self:
        self._prepared = prepared
        return self

    @property
    def _sender(self) -> Sender:
        """For a request in doubt whose kind the step no longer has, the step's own stands in, and has another shape."""
        senders = self._export.senders
        return senders.get(self._export.action_of(self._entries[0])) or senders[SyncAction.CREATE]

    def _next_action(self, at: float) -> Action:
        """Whether the prepared request may be sent at that time. `verify` has already been asked, if it can be."""
        abilities = Abilities(is_same_request=True, is_resend=self._is_resend)
        return next_action(StoredWrite(self._state, self._repeatable_until), abilities, at)

    def identities(self) -> set[str]:
        return {listing.traced(self._export.context, entry).identity for entry in self._entries}

    async def run(self, after: float) -> None:
        await self._send_until_done(after)
        if answer := self._slow_answer:
            is_large = len(self._entries) > _PREPARED_AT_ONCE  # heartbeats must go on while its updates are worked out
            results = await asyncio.to_thread(self._results, answer) if is_large else self._results(answer)
            await planning.digest_updates(self._export, results, self._prepared)
            self._export.settle(results)

    async def _send_until_done(self, after: float) -> None:
        if after:
            await self._pause(after)
        if self._earlier and not await self._settle_doubt(self._earlier):
            return
        while await self._prepare_records() and (wait := await self._attempt()) is not None:
            self.is_committed = False
            if self._export.halt:
                return
            await self._pause(wait)

    async def _pause(self, seconds: float) -> None:
        self._waited_ms = round(seconds * 1000)
        with self._export.while_idle() if seconds else contextlib.nullcontext():
            await self._export.context.clock.sleep(seconds)

    def action_in_doubt(self, earlier: EarlierSend) -> Action:
        export, claim = self._export, next(iter(earlier.claims.values()))
        kept = [one for one in earlier.claims.values() if one.sent]
        sender, is_gone = self._sender, export.action_of(self._entries[0]) not in export.senders
        abilities = Abilities(
            is_same_request=claim.shape == sender.shape and claim.members == len(kept) and not earlier.is_edited,
            can_verify=sender.spec.can_verify and len(kept) >= len(self._entries) and not is_gone,
            is_resend=export.manifest.resend and claim.manifest is None,
        )
        return next_action(claim.stored, abilities, time.time())

    async def _settle_doubt(self, earlier: EarlierSend) -> bool:
        """Returns whether the request is to be sent again."""
        claim = next(iter(earlier.claims.values()))
        self._token = claim.token
        kept = {n: values.load(one.sent) for n, one in earlier.claims.items() if one.sent}
        match self.action_in_doubt(earlier):
            case Action.REPEAT:
                self._prepared, self._repeatable_until, self._key_salt = kept, claim.repeatable_until, claim.key_salt
                self._restore_versions(earlier.claims)
            case Action.SEND:
                self._is_resend = True
            case Action.VERIFY:
                self._prepared = kept
                return await self._verify_earlier(earlier_error(earlier.error), claim.deadline)
            case _:
                self._prepared = kept
                self._conclude(Answer({}, earlier_error(earlier.error), in_doubt=True))
                return False
        return True

    def _restore_versions(self, claims: dict[int, Claim]) -> None:
        """It is the version that was sent which will be settled, even if the record has changed since."""
        for entry in self._entries:
            own = claims[entry.n]
            if entry.version is not None and not entry.is_removal and (own.record or not self._export.step.hook):
                entry.data = values.load(own.record) if own.record else self._prepared[entry.n]["record"]
                entry.version = own.record_version

    async def _verify_earlier(self, failure: StepError, deadline: float) -> bool:
        try:
            with self._export.while_idle():
                found = await verify_earlier(self._build(), failure, deadline)
        except StepError as error:
            self._conclude(Answer({}, error, in_doubt=True))
            return False
        if found is not None:
            self._conclude(Answer(found))
            return False
        self._state, self._repeatable_until, self._prepared = WriteState.NOT_APPLIED, None, {}
        self._release_claim(None)  # so that it takes its turn like any other record
        return True

    async def _prepare_records(self) -> bool:
        """Returns whether any entry is left."""
        if self._export.step.remembers:
            return await self._plan_records()
        rejected = []
        for number, entry in enumerate(self._entries, 1):
            if number % _PREPARED_AT_ONCE == 0:
                await asyncio.sleep(0)  # heartbeats must go on while a large batch is prepared
            if entry.n not in self._prepared:
                try:
                    self._prepared[entry.n] = await prepare_record(self._export, entry)
                except PreparationError as failure:
                    rejected.append(self._rejection(entry, failure.error, failure.source))
        await self._reject(rejected)
        return bool(self._entries)

    async def _plan_records(self) -> bool:
        """Settles the entries that need no request, and hands back those that need another kind than the first."""
        export = self._export
        if unplanned := [entry for entry in self._entries if entry.n not in self._prepared]:
            self._prepared |= await planning.plan(export, unplanned)
        ended = []
        for entry in self._entries:
            if isinstance(failure := self._prepared[entry.n], PreparationError):
                ended.append(self._rejection(entry, failure.error, failure.source))
            elif not export.action_of(entry).is_request:
                ended.append(Result(entry, self._token, RecordStatus.UNCHANGED))
        await self._reject(ended)
        kinds = {entry.n: export.action_of(entry) for entry in self._entries}
        if others := {n for n, kind in kinds.items() if kind is not kinds[self._entries[0].n]}:
            self._entries = [entry for entry in self._entries if entry.n not in others]
            export.send_later(await export.database.read(export.read, others))
        return bool(self._entries)

    def _rejection(self, entry: ManifestEntry, error: StepError, source: Source | None) -> Result:
        if error.code is Code.CREDENTIAL_ERROR and error.output is None:  # a missing secret is no fault of the record
            raise error
        entry.plan = None  # nothing leaves, so what is known of the target stands
        answer = Answer(error.output or {}, error, in_doubt=self._state.in_doubt)
        failure, body = error_of(self._export, answer), self._export.context.excerpt(answer.output.get("body"))
        return Result(entry, self._token, RecordStatus.FAILED, {}, failure, source, answer.status, body)

    async def _reject(self, results: list[Result]) -> None:
        """An end without a request is claimed like a send, since the record may be held."""
        if not results:
            return
        entries, rejected = [result.entry for result in results], {result.entry.n for result in results}
        self._entries = [entry for entry in self._entries if entry.n not in rejected]
        if self._has_claim:
            self._export.settle(results)
        else:
            answers = await self._export.take(ClaimRequest(entries, self._token, time.time()), results)
            await self._send_others_later(entries, answers)

    async def _send_others_later(self, entries: list[ManifestEntry], answers: dict[int, ClaimResult]) -> None:
        """Hands back the entries that must wait for another record, or that have changed since they were read."""
        again = [entry.n for entry in entries if answers.get(entry.n) in (ClaimResult.LATER, ClaimResult.CHANGED)]
        if again:
            self._export.send_later(await self._export.database.read(self._export.read, again))

    def _batch_names(self) -> dict[str, Json]:
        """`records`, and `lookups` if there are any."""
        prepared = [self._prepared[entry.n] for entry in self._entries]
        return {f"{name}s": [one[name] for one in prepared] for name in prepared[0]}

    def build_alone(self, entry: ManifestEntry, names: Json) -> Operation:
        """The request as it would be with only this record."""
        alone = copy.copy(self)
        alone._entries, alone._prepared = [entry], {entry.n: names}
        return alone._build()

    def _build(self) -> Operation:
        export = self._export
        names = self._batch_names() if export.step.batch else self._prepared[self._entries[0].n]
        context = export.context.part((sender := self._sender).spec, **names)
        if sender.spec.actual_effect is Effect.IDEMPOTENT:  # the key depends on the records and their data
            members = sorted(
                digest(one.work, values.dump(self._prepared[one.n].get("record"))) for one in self._entries
            )
            context.fingerprint = digest(sender.shape, *members, *filter(None, [self._key_salt]))
        return sender.prepare(context)

    async def _attempt(self) -> float | None:
        """Returns the wait before the next attempt, if there is to be one."""
        if self._next_action(time.time()) is Action.GIVE_UP:
            self._conclude(Answer({}, earlier_error(self._last_error), in_doubt=True))
            return None
        if (operation := await self._build_or_reject()) is None:
            return None
        if self._export.dry:
            return await self._withhold(operation, self._export.dry)
        limiter = self._export.limiter_for(operation)
        async with limiter.claiming(self._export.context.waiter):
            sent = await self._claim_and_send(operation, limiter)
            if not isinstance(sent, Answer):
                return sent
            if not (sent.failure and needs_verifying(operation, sent.failure)):
                return self._retry_or_conclude(sent)
        self.is_committed = False
        if self._export.halt:
            return None
        return self._retry_or_conclude(await self._verify_own(operation, sent))

    async def _withhold(self, operation: Operation, dry: DryExport) -> float | None:
        """The claim tells which records would be held. The connection's limits are left to those who really send."""
        self.is_committed = True
        if not isinstance(taken := await self._claim(operation, time.time() + operation.timeout), Operation):
            return taken
        results = [dry.result_of(one, self._token, self._prepared[one.n]) for one in self._entries]
        if self._export.step.remembers:
            await planning.digest_updates(self._export, results, self._prepared)
        self._export.withhold(taken, results)
        return None

    async def _claim_and_send(self, operation: Operation, limiter: Limiter) -> Answer | float | None:
        """While slots come quickly the claim is made first, so that no slot stands idle during a commit."""
        export = self._export
        async with contextlib.AsyncExitStack() as slot:
            if not (is_ahead := limiter.is_fast):
                await slot.enter_async_context(limiter.turn(export.context.waiter, operation.probe))
            self.is_committed = True
            deadline = time.time() + operation.timeout + (_AHEAD_SECONDS if is_ahead else 0)
            if not isinstance(taken := await self._claim(operation, deadline), Operation):
                return taken
            operation, has_slot = taken, not is_ahead
            if is_ahead:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(deadline - operation.timeout - time.time()):
                        await slot.enter_async_context(limiter.turn(export.context.waiter, operation.probe))
                    has_slot = True
            # While it waited for the slot, a wait may have begun, or the API may have forgotten the key.
            may_go = limiter.wait_until <= (began := time.time()) and self._next_action(began) is not Action.GIVE_UP
            if has_slot and may_go and export.halt is None:
                return await self._send(operation, limiter, began, min(deadline, began + operation.timeout))
        limiter.is_fast = False
        self._release_claim(None)
        return 0

    async def _claim(self, operation: Operation, deadline: float) -> Operation | float | None:
        """The operation for the entries that may go, or the wait before asking again, or None if none may."""
        is_read = self._sender.spec.actual_effect is Effect.READ
        if (is_read or operation.repeat_key) and not self._state.in_doubt:
            self._repeatable_until = min(time.time() + operation.repeat_window, _NEVER_EXPIRES)
        verifies = operation.verify_after is not None
        may_be_rebuilt = verifies or self._repeatable_until
        sent = {one.n: values.dump(self._prepared[one.n]) for one in self._entries} if may_be_rebuilt else {}
        request = ClaimRequest(
            self._entries,
            token := secrets.token_hex(16),
            deadline,
            self._repeatable_until,
            verifies,
            self._sender.shape,
            sent,
            self._has_claim,
            self._key_salt,
            self.url_writes(operation, token, deadline),
        )
        answers, asked = await self._export.take(request), self._entries
        await self._send_others_later(asked, answers)
        if waiting := [entry for entry in asked if answers.get(entry.n) is ClaimResult.WAIT]:
            self._entries = waiting
            return overwriting.WAIT_SECONDS
        self._entries = [entry for entry in asked if answers.get(entry.n) is ClaimResult.TAKEN]
        self._token, self._has_claim = token, True
        for entry in self._entries:  # a further attempt finds what this claim has stored
            entry.plan = entry.plan and replace(entry.plan, known=entry.plan.after)
        superseded = (entry for entry in asked if answers.get(entry.n) is ClaimResult.SUPERSEDED)
        await self._reject([self._rejection(entry, overwriting.superseded(), None) for entry in superseded])
        return operation if len(self._entries) == len(asked) else await self._build_or_reject()

    def url_writes(self, operation: Operation, token: str, deadline: float) -> dict[int, UrlWrite]:
        if (overwrites := self._sender.overwrites) is None:
            return {}
        writes = {}
        for one in self._entries:
            record = f"{collection}/{one.key}" if (collection := self._export.step.collection) else None
            claim = url_write_id(token, one.n)
            if write := overwrites.write(operation, claim, deadline, one.trace_key, one.first_n, record):
                writes[one.n] = write
        return writes

    async def _build_or_reject(self) -> Operation | None:
        try:
            return self._build() if self._entries else None
        except StepError as error:
            await self._reject([self._rejection(entry, error, None) for entry in self._entries])
            return None

    async def _send(self, operation: Operation, limiter: Limiter, began: float, deadline: float) -> Answer | float:
        export = self._export
        operation.is_repeat, self._last_sent = self._state.in_doubt, operation
        try:
            output = await operation.send(deadline)
        except StepError as error:
            failure = error
        else:
            await limiter.observe(began)
            self._count_attempt()
            return Answer(output, None, operation.raw_reply)
        answer = Answer(failure.output or {}, failure, operation.raw_reply)
        is_expected = has_rule_for_status(export, answer)
        await limiter.observe(began, None if is_expected else failure, run_id=export.context.run.id)
        if is_expected:
            failure = replace(failure, maybe_applied=False)
        elif limiter.waits_out(failure):
            wait_ms = max(round((limiter.wait_until - time.time()) * 1000), 0)
            self._release_claim({"event": "wait", "statusCode": answer.status, "waitedMs": wait_ms})
            return 0
        elif failure.is_rate_limit and not failure.maybe_applied and self._sender.spec.retry.statuses is None:
            failure = replace(failure, recourse=None)  # the flow has turned recovery off, and asked for no retry
        self._count_attempt()
        return replace(answer, failure=failure)

    def _count_attempt(self) -> None:
        for entry in self._entries:
            entry.attempts += 1

    async def _verify_own(self, operation: Operation, sent: Answer) -> Answer:
        assert sent.failure
        try:
            with self._export.while_idle():
                found = await verify_own(operation, sent.failure)
        except StepError as error:
            return replace(sent, failure=error)
        self._state = WriteState.NOT_APPLIED
        return replace(sent, failure=found) if isinstance(found, StepError) else Answer(found)

    def _retry_or_conclude(self, answer: Answer) -> float | None:
        if answer.failure is None:
            self._conclude(answer)
            return None
        rule, attempt = self._sender.spec.retry_rule, self._entries[0].attempts
        self._state = state_after(answer.failure, self._state) if self._sender.spec.is_write else WriteState.NOT_APPLIED
        self._is_resend &= answer.failure.recourse is Recourse.NOT_APPLIED
        wait, failure = decide_retry(self._export.context, rule, answer.failure, attempt, self._began)
        action = self._next_action(time.time() + (wait or 0))
        answer = replace(answer, failure=failure, in_doubt=self._state.in_doubt, is_repeatable=action is Action.REPEAT)
        if wait is None or action is Action.GIVE_UP:
            self._conclude(answer)
            return None
        event = {"event": "attempt", "attempt": attempt, "waitedMs": self._waited_ms, "statusCode": answer.status}
        error, body = error_of(self._export, answer), self._export.context.excerpt(answer.output.get("body"))
        self._release_claim(event | {"error": error.to_json(), "body": body}, answer)
        return wait

    def _release_claim(self, event: Json, answer: Answer | None = None) -> None:
        """Gives the claim back until the next attempt, unless the request is in doubt."""
        if answer is None and self._state.in_doubt:
            answer = Answer({}, earlier_error(self._last_error), in_doubt=True, is_repeatable=True)
        error, status = (error_of(self._export, answer), answer.status) if answer else (None, None)
        self._last_error = error
        results = [Result(entry, self._token, RecordStatus.UNSENT, {}, error, None, status) for entry in self._entries]
        self._has_claim = self._state.in_doubt
        self._export.settle(results, event and [event | {"traceKey": entry.trace_key} for entry in self._entries[:1]])

    def _conclude(self, answer: Answer) -> None:
        if len(self._entries) > _PREPARED_AT_ONCE or self._export.step.only_changed:
            self._slow_answer, self.is_committed = answer, True
        else:
            self._export.settle(self._results(answer))

    def _results(self, answer: Answer) -> list[Result]:
        results = results_of(self._export, self._entries, self._prepared, self._token, answer)
        for result in results:
            if result.status is RecordStatus.FAILED and (sent := self._last_sent):
                with contextlib.suppress(StepError):  # a batch's expressions may need all its records
                    own = self.build_alone(result.entry, self._prepared[result.entry.n]) if results[1:] else sent
                    result.request = masked(self._export.context, own.preview())
        return results
