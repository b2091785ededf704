"""Carries out the write protocol for a step, with the ledger as its storage."""

import asyncio
import math
import time
import uuid
from dataclasses import replace

from sqlalchemy import Connection

from surefoot.activities.runtime import overwriting, verification
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.failures import stop_error
from surefoot.activities.runtime.operation import Operation
from surefoot.activities.runtime.overwriting import Overwrites
from surefoot.flow.errors import Code, Failure, StepError
from surefoot.flow.plan import Effect, StepStatus
from surefoot.flow.steps import EffectStep, HttpStep, LoopStep
from surefoot.flow.values import Json
from surefoot.flow.write_protocol import Abilities, Action, StoredWrite, WriteState, next_action, state_after
from surefoot.protocol import StopReason
from surefoot.store import iterations, ledger, steps
from surefoot.store.exports import claims, manifests, url_versions
from surefoot.store.exports.manifests import Purpose
from surefoot.store.exports.url_versions import UrlDecision, UrlVersions
from surefoot.store.ledger import LedgerEntry
from surefoot.store.places import scope_of

_ADVICE = " `idempotency_key` or `verify` lets Surefoot settle this by itself."


class Write:
    """A step's write, during one attempt."""

    def __init__(self, context: StepContext[EffectStep]) -> None:
        self._context = context
        self.entry = ledger.get(context.connection, context.key)
        self._state = self.entry.stored.state if self.entry else WriteState.NOT_APPLIED
        self.has_claimed = False
        self._is_repeatable = context.step.actual_effect is Effect.IDEMPOTENT
        self._overwrites, self._trace_key, self._position = _overwrites_of(context)
        self._writes_url = False

    @property
    def _stored(self) -> StoredWrite:
        return replace(self.entry.stored, state=self._state) if self.entry else StoredWrite()

    @property
    def applied_output(self) -> bytes | None:
        is_applied = next_action(self._stored, Abilities(), time.time()) is Action.REUSE
        return self.entry.output if self.entry and is_applied else None

    def can_go_on(self, *, has_attempt: bool) -> bool:
        """Whether another attempt is worth making. Its request is not built yet, so a key is taken to be good."""
        step = self._context.step
        abilities = Abilities(step.actual_effect is Effect.IDEMPOTENT, step.can_verify, has_attempt=has_attempt)
        action = next_action(replace(self._stored, repeatable_until=math.inf), abilities, time.time())
        return action not in (Action.FAIL, Action.GIVE_UP)

    async def send(self, operation: Operation, *, has_attempt: bool) -> Json:
        abilities = Abilities(
            is_same_request=self.entry is not None and self.entry.repeat_key == operation.repeat_key,
            can_verify=operation.verify_after is not None,
            can_look_up=operation.looks_up,
            has_attempt=has_attempt or operation.looks_up,  # a transaction that expired unseen uses up no attempt
        )
        while (action := next_action(self._stored, abilities, time.time())) not in (Action.SEND, Action.REPEAT):
            if (found := await self._find_earlier(operation, action, has_attempt=has_attempt)) is not None:
                return found
        try:
            return await self._claim_and_send(operation)
        except StepError as error:
            if not verification.needs_verifying(operation, error):
                raise
            answer = await verification.verify_own(operation, error)
        self._state = WriteState.NOT_APPLIED
        if isinstance(answer, StepError):
            raise answer
        return answer

    async def _find_earlier(self, operation: Operation, action: Action, *, has_attempt: bool) -> Json | None:
        """The output of the earlier request, or None if it provably was not applied. Raises if that cannot be told."""
        assert self.entry
        self._is_repeatable &= not has_attempt  # with an attempt to spare, a good key would have been used
        doubt = verification.earlier_error(self.entry.error)
        match action:
            case Action.LOOK_UP:
                found = await operation.look_up(self.entry)
            case Action.VERIFY:
                found = await verification.verify_earlier(operation, doubt, self.entry.deadline)
            case Action.FAIL:
                raise StepError(Code.TIMEOUT, f"{verification.LOST_WORKER}, and `verify` did not find the write")
            case _:
                raise doubt
        self._state = WriteState.NOT_APPLIED if found is None else self._state
        return found

    async def _claim_and_send(self, operation: Operation) -> Json:
        operation.remember = self._remember
        await operation.prepare(self.entry)
        async with operation.slot():
            self._context.waiter.start()  # also where the operation takes its slots itself
            self.has_claimed, operation.is_repeat = True, self._state.in_doubt
            database, claim = self._context.database, uuid.uuid4().hex
            while (entry := await database.write(self._claim, operation, claim)) is None:
                await asyncio.sleep(overwriting.WAIT_SECONDS)
            self.entry = entry
            return await operation.send_timed(entry.deadline)

    async def _remember(self, note: Json) -> None:
        assert self.entry
        if not await self._context.database.write(ledger.add_note, self.entry, note):
            raise stop_error(StopReason.INTERRUPTED, "The write has been given up")

    def _claim(self, connection: Connection, operation: Operation, claim: str) -> LedgerEntry | None:
        """Commits `sending`. Returns None while another version is in flight to the same URL."""
        context, earlier, now = self._context, self.entry, time.time()
        context.require_still_running(connection)
        if not self._take_url(connection, operation, claim, now + operation.timeout):
            return None
        repeatable_until = now + operation.repeat_window if operation.repeat_key else None
        has_same_key = earlier is not None and earlier.repeat_key == operation.repeat_key
        if earlier and has_same_key and (self._state.in_doubt or earlier.stored.is_repeatable(now)):
            repeatable_until = earlier.repeatable_until  # the API counts from when it first saw the key
        entry = LedgerEntry(
            context.key,
            context.lineage,
            *context.place,
            state=WriteState.SENDING,
            claim=claim,
            deadline=now + operation.timeout,
            work_time=context.now,
            repeat_key=operation.repeat_key,
            repeatable_until=repeatable_until,
            fingerprint=operation.fingerprint,
            note=operation.note,
        )
        row = steps.get(connection, context.place)
        is_running = row is not None and row.status == StepStatus.RUNNING
        # The claim is there already if this transaction was committed just as its connection was lost.
        if not (is_running and any(ledger.claim(connection, entry, over=old) for old in (earlier, entry))):
            raise stop_error(StopReason.INTERRUPTED, "Another attempt has taken over the write")
        self._is_repeatable = operation.repeat_key is not None
        return entry

    def _take_url(self, connection: Connection, operation: Operation, claim: str, deadline: float) -> bool:
        write = self._overwrites and self._overwrites.write(operation, claim, deadline, self._trace_key, self._position)
        if not write:
            return True
        manifests.lock_flow(connection, self._context.run.flow)
        urls = UrlVersions(connection, [write.url])
        if (decision := urls.decide(write)) is UrlDecision.SUPERSEDED:
            raise overwriting.superseded()
        if decision is UrlDecision.SEND:
            urls.add(write)
            urls.save()
            self._writes_url = True
        return decision is UrlDecision.SEND

    def settle_success(self, connection: Connection, output: bytes) -> None:
        assert self.entry
        ledger.settle(connection, self.entry, WriteState.APPLIED, output=output)
        if self._writes_url:
            url_versions.settle(connection, accepted=[self.entry.claim])

    def settle_failure(self, connection: Connection, failure: Failure, error: StepError | None = None) -> Failure:
        """Stores the failure, and returns it with its outcome. `error` is given only if this attempt raised it."""
        if error and self.has_claimed:
            self._state = state_after(error, self._state)
        step = self._context.step
        advice = _ADVICE if isinstance(step, HttpStep) and not (step.idempotency_key or step.verify) else ""
        failure = failure.of_write(in_doubt=self._state.in_doubt, is_repeatable=self._is_repeatable, advice=advice)
        if self.entry:
            state = WriteState.UNKNOWN if failure.is_unknown else WriteState.NOT_APPLIED
            ledger.settle(connection, self.entry, state, error=failure)
            if self._writes_url and not self._state.in_doubt:
                url_versions.settle(connection, refused=[self.entry.claim])
        return failure


def _overwrites_of(context: StepContext[EffectStep]) -> tuple[Overwrites | None, str | None, int]:
    """Also returns the item's trace key and position, if the step is in a loop that queues."""
    for depth, loop in enumerate(() if context.vertex.undoes else context.vertex.loops):
        if not (isinstance(loop.step, LoopStep) and loop.step.queues and overwriting.may_overwrite(context.step)):
            continue
        iteration = context.call.scope[depth]
        place = scope_of(context.run.id, context.call.scope[:depth]).step(iteration.loop)
        if manifest := manifests.get(context.connection, manifests.id_of(context.run, place)):
            is_late = manifest.purpose != Purpose.RUN and not manifest.resend
            return (
                Overwrites.of(context, context.step, manifest, is_late=is_late),
                claims.trace_key_of(context.connection, manifest, iteration.index),
                iterations.first_position(context.connection, place.iteration(iteration.index)),
            )
    return Overwrites.of(context, context.step, None, is_late=False), None, 0
