"""Every write goes through here: claimed in the ledger before it leaves, and never sent again while in doubt."""

import asyncio
import time
import uuid
from dataclasses import replace

from sqlalchemy import Connection

from surefoot.activities.failures import report
from surefoot.activities.operation import Operation
from surefoot.activities.work import Work, find_run, require_going
from surefoot.flow.errors import HINTS, Code, ErrorJson, Outcome, Recourse, StepError, unknown_outcome
from surefoot.flow.plan import Effect, StepStatus
from surefoot.flow.steps import EffectStep
from surefoot.flow.values import Json
from surefoot.protocol import Signalled
from surefoot.store import ledger, steps
from surefoot.store.ledger import Entry, State

LOST_WORKER = "The worker was lost during the attempt"
_NO_REPLY = (Code.TIMEOUT, Code.NETWORK_ERROR)


class Write:
    """One attempt's dealings with the ledger."""

    def __init__(self, work: Work[EffectStep]) -> None:
        self._work = work
        self.entry = ledger.get(work.connection, work.key)
        self.in_doubt = self.entry is not None and self.entry.in_doubt
        self.has_claimed = False
        self._is_repeatable = work.step.actual_effect is Effect.IDEMPOTENT

    @property
    def applied_output(self) -> bytes | None:
        return self.entry.output if self.entry and self.entry.state == State.APPLIED else None

    async def send(self, operation: Operation, *, may_send: bool) -> Json:
        if self.in_doubt and not (may_send and self._may_repeat(operation)):
            if (found := await self._settle_earlier(operation)) is not None:
                return found
            if not may_send:
                raise StepError(Code.TIMEOUT, f"{LOST_WORKER}, and `verify` did not find the write")
        try:
            return await self._claim_and_send(operation)
        except StepError as error:
            if not error.maybe_applied or operation.verify_after is None or error.code is Code.NOT_READY:
                raise
            await asyncio.sleep(operation.verify_after)
            if (found := await self._ask(operation, error)) is not None:
                return found
            # An API that gave a final answer would give it again.
            was_answered = (operation.status_code or 500) < 500 and error.recourse is None
            raise replace(error, recourse=None if was_answered else Recourse.NOT_APPLIED, maybe_applied=False) from None

    def _may_repeat(self, operation: Operation) -> bool:
        assert self.entry
        self._is_repeatable = self.entry.is_repeatable(time.time()) and self.entry.repeat_key == operation.repeat_key
        return self._is_repeatable

    async def _settle_earlier(self, operation: Operation) -> Json | None:
        assert self.entry
        earlier = self.entry.error
        doubt = StepError(Code.TIMEOUT, LOST_WORKER)
        if earlier:
            doubt = StepError(Code(earlier["errorCode"]), earlier["message"], earlier["hint"])
        if operation.verify_after is None:
            raise doubt
        await asyncio.sleep(operation.verify_after)
        asked_at = time.time()
        found = await self._ask(operation, doubt)
        # Until its deadline the first request may still leave, from a worker that was only frozen.
        proof_from = self.entry.deadline + operation.verify_after
        if found is not None or asked_at >= proof_from:
            return found
        self.in_doubt = True
        await asyncio.sleep(proof_from - time.time())
        return await self._ask(operation, doubt)

    async def _ask(self, operation: Operation, doubt: StepError) -> Json | None:
        try:
            found = await operation.verify()
        except StepError as error:
            raise replace(doubt, message=f"{doubt.message}, and `verify` failed too: {error.message}") from None
        self.in_doubt = False
        return found

    async def _claim_and_send(self, operation: Operation) -> Json:
        async with operation.slot():
            self.has_claimed = True
            self.entry = await self._work.services.database.write(self._claim, operation, uuid.uuid4().hex)
            return await operation.send(self.entry.deadline)

    def _claim(self, connection: Connection, operation: Operation, claim: str) -> Entry:
        work, earlier, now = self._work, self.entry, time.time()
        require_going(find_run(connection, work.call.run), in_on_failure=work.vertex.in_on_failure)
        repeatable_until = now + operation.repeat_window if operation.repeat_key else None
        if earlier and earlier.repeat_key == operation.repeat_key and (self.in_doubt or earlier.is_repeatable(now)):
            repeatable_until = earlier.repeatable_until  # the API counts from when it first saw the key
        entry = Entry(
            work.key,
            work.lineage,
            *work.place,
            state=State.SENDING,
            claim=claim,
            deadline=now + operation.timeout,
            work_time=work.now,
            repeat_key=operation.repeat_key,
            repeatable_until=repeatable_until,
            fingerprint=operation.fingerprint,
        )
        row = steps.get(connection, work.place)
        is_running = row is not None and row.status == StepStatus.RUNNING
        # The claim is there already if this transaction was committed just as its connection was lost.
        if not (
            is_running
            and (ledger.claim(connection, entry, over=earlier) or ledger.claim(connection, entry, over=entry))
        ):
            raise report(Signalled.INTERRUPTED, "Another attempt has taken over the write")
        self._is_repeatable = operation.repeat_key is not None
        return entry

    def settle_success(self, connection: Connection, output: bytes) -> None:
        assert self.entry
        ledger.settle(connection, self.entry, State.APPLIED, output=output)

    def settle_failure(self, connection: Connection, error: ErrorJson, *, maybe_applied: bool = False) -> ErrorJson:
        """Records the failure, and returns it with its outcome. An earlier attempt's doubt outlasts a later refusal."""
        self.in_doubt |= maybe_applied and self.has_claimed
        if not self.in_doubt:
            error = error | {"outcome": Outcome.NOT_APPLIED.value}
        elif error["errorCode"] in _NO_REPLY and not self._is_repeatable:
            error = unknown_outcome(error["message"])
        else:
            hint = error["hint"] if self._is_repeatable else HINTS[Code.OUTCOME_UNKNOWN]
            error = error | {"hint": hint, "outcome": Outcome.UNKNOWN.value}
        if self.entry:
            ledger.settle(connection, self.entry, State.UNKNOWN if self.in_doubt else State.NOT_APPLIED, error=error)
        return error
