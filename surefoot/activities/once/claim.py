"""The transactions of one attempt of a `once` activity."""

import asyncio
import contextlib
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection
from temporalio import activity
from temporalio.exceptions import ApplicationError

from surefoot.activities.once.function import Function
from surefoot.activities.once.identity import run_id_of
from surefoot.exceptions import UnavailableError
from surefoot.flow import values
from surefoot.flow.errors import HINTS, Code
from surefoot.flow.once_rule import ALIVE_EVERY_SECONDS, CallState, Process, action_for
from surefoot.flow.write_protocol import Action, WriteState
from surefoot.once_decorator import misuse
from surefoot.settings import Settings
from surefoot.store import errors, once_calls, once_locks
from surefoot.store.database import Database
from surefoot.store.once_calls import Call, Caller


class Finding(NamedTuple):
    call: Call
    action: Action | None  # None is to wait
    result: bytes | None = None


class Claim:
    def __init__(self, settings: Settings, call_id: str, function: Function, key: str | None, deadline: float) -> None:
        self._settings, info = settings, activity.info()
        self._id, self._function, self._info, self._key, self._deadline = call_id, function, info, key, deadline
        self._token, self._has_ended = uuid.uuid4().hex, threading.Event()
        place = run_id_of(info), info.activity_id, info.scheduled_time.timestamp()
        self._caller = Caller(info.activity_type, info.workflow_type or "none", *place)

    def take(self, connection: Connection) -> Finding:
        """Commits `sending` if the function may run, and otherwise says what to do."""
        call, now = once_calls.lock(connection, self._id), time.time()
        own = Call(self._id, self._caller, self._token, CallState(WriteState.SENDING, self._deadline, now))
        has_attempt = not self._has_ended.is_set() and now < self._deadline
        # The claim is there already if this transaction was committed just as its connection was lost.
        if call is None or (call.claim == self._token and not self._has_ended.is_set()):
            call = replace(own, status=replace(own.status, state=WriteState.NOT_APPLIED))
        if call.status.state is not WriteState.NOT_APPLIED:
            self._require_same_call(connection, call)
        if call.status.state.in_doubt:
            call = self._note_end(connection, call, now)
        can_verify, is_own_retry = bool(self._function.options.verify), call.caller.has_place_of(self._caller)
        action = action_for(call.status, now, can_verify=can_verify, has_attempt=has_attempt, is_own_retry=is_own_retry)
        if action is Action.SEND:
            info, key = self._info, self._key
            shown = {"namespace": info.namespace, "workflowId": info.workflow_id, "key": key}
            data = values.dump(shown | {"arguments": self._function.shown_arguments})
            trace_key = key or info.workflow_id or info.activity_id
            once_calls.claim(connection, own, trace_key, data, self._function.arguments)
        return Finding(call, action, once_calls.result_of(connection, call) if action is Action.REUSE else None)

    def _require_same_call(self, connection: Connection, call: Call) -> None:
        if call.caller == self._caller:
            return
        info, name = self._info, self._caller.activity
        if self._key is None and call.caller.has_place_of(self._caller) and info.attempt == 1 and not info.is_local:
            raise misuse(f"This run has called {name} with this `activity_id` before. Use another, or a `key`")
        if not self._function.has_arguments(once_calls.arguments_of(connection, call)):
            where = "with the same key" if self._key else "with the same activity id"
            message = f"{name} was not run, since the run {call.caller.run_id} called it {where} and other arguments"
            code = Code.ARGUMENTS_DIFFER
            raise ApplicationError(f"{message}. {HINTS[code]}", type=code.value, non_retryable=True)

    def _note_end(self, connection: Connection, call: Call, now: float) -> Call:
        status = call.status.met(now, process := once_locks.process_of(self._settings, call.claim))
        if status != call.status:
            once_calls.update(connection, call, **vars(status))
        if process is Process.DEAD and status.ended_at:
            once_locks.forget(self._settings, call.claim)
        return replace(call, status=status)

    @contextlib.contextmanager
    def alive(self, database: Database) -> Iterator[None]:
        """On a thread, since an activity that blocks the event loop is still running."""

        def keep_showing() -> None:
            while not self._has_ended.wait(ALIVE_EVERY_SECONDS):
                with contextlib.suppress(UnavailableError):
                    asyncio.run(database.write(self._show_alive))

        threading.Thread(target=keep_showing, name="surefoot-once", daemon=True).start()
        try:
            with once_locks.holding(self._settings, self._token):
                yield
        finally:
            self._has_ended.set()

    def _show_alive(self, connection: Connection) -> None:
        """Also takes back that the attempt was found to be lost, and what was concluded from that."""
        if (call := self._own(connection)) and not self._has_ended.is_set():
            state = WriteState.SENDING if call.status.state is WriteState.NOT_APPLIED else call.status.state
            once_calls.update(connection, call, state=state, seen_at=time.time(), ended_at=None)

    def _own(self, connection: Connection) -> Call | None:
        call = once_calls.lock(connection, self._id)
        return call if call and call.claim == self._token else None

    def _own_or_report(self, connection: Connection) -> Call | None:
        """An attempt that has been overtaken was taken for dead, wrongly. People must hear of that."""
        if (call := once_calls.lock(connection, self._id)) and call.claim != self._token:
            once_calls.report_repeat(connection, call)
            return None
        return call

    def succeed(self, connection: Connection, result: bytes | None) -> None:
        """However late it is. The function's own word outweighs that of `verify` or of a person."""
        if call := self._own_or_report(connection):
            once_calls.settle(connection, call, WriteState.APPLIED, result)

    def release(self, connection: Connection) -> None:
        if (call := self._own(connection)) and call.status.state.in_doubt:
            once_calls.settle(connection, call, WriteState.NOT_APPLIED)

    def fail(self, connection: Connection, cause: str | None = None) -> None:
        """Records that the function has stopped, with nothing proved.

        With a `cause` it was interrupted. It is then given up, and keeps its deadline, since its threads may go on.
        """
        if (call := self._own_or_report(connection)) is None or call.status.state is WriteState.APPLIED:
            return
        now, state = time.time(), WriteState.UNKNOWN if call.error_id else WriteState.SENDING
        deadline = self._deadline if cause else min(now, self._deadline)
        once_calls.update(connection, call, state=state, seen_at=now, ended_at=now, deadline=deadline)
        if cause:
            once_calls.give_up(connection, call, cause)


def accept_result(connection: Connection, found: Finding, result: bytes) -> None:
    """`verify` has found the write."""
    if call := _unchanged(connection, found):
        once_calls.settle(connection, call, WriteState.APPLIED, result)


def accept_absence(connection: Connection, found: Finding) -> None:
    if (call := _unchanged(connection, found)) and call.status.ended_at == found.call.status.ended_at:
        once_calls.settle(connection, call, WriteState.NOT_APPLIED)


def leave_to_person(connection: Connection, found: Finding, cause: str, detail: str | None) -> ApplicationError | None:
    """Returns what to raise, or None if the call has been settled meanwhile."""
    if (call := _unchanged(connection, found)) is None:
        return None
    if call.status.state is WriteState.APPLIED:
        error_id = once_calls.ask_for_result(connection, call)
    else:
        error_id = once_calls.give_up(connection, call, cause, detail)
    (error,) = errors.get_many(connection, [error_id])
    message = f"{error.message}. See `surefoot errors show {error_id}`"
    return ApplicationError(message, {"errorId": error_id}, type=error.code, non_retryable=True)


def _unchanged(connection: Connection, found: Finding) -> Call | None:
    call = once_calls.lock(connection, found.call.id)
    if call is None or call.claim != found.call.claim:
        return None
    if found.call.status.state.in_doubt:
        return call if call.status.state.in_doubt else None
    return call if once_calls.result_of(connection, call) == found.result else None
