"""Carries out the write protocol for one attempt of a `once` activity."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory, CancelledError

from surefoot.activities.once.claim import Claim, Finding, accept_absence, accept_result, leave_to_person
from surefoot.activities.once.function import Function, UnfitResultError
from surefoot.activities.runtime.cancellation import to_the_end
from surefoot.exceptions import SurefootError
from surefoot.flow import limits
from surefoot.flow.errors import Code
from surefoot.flow.write_protocol import Action
from surefoot.logs import get_logger
from surefoot.once_decorator import NotAppliedError, Permit, permit
from surefoot.settings import Settings
from surefoot.store import once_calls
from surefoot.store.database import Database

log = get_logger(__name__)
_POLL_SECONDS = 0.2


class Attempt:
    def __init__(
        self, settings: Settings, database: Database, function: Function, key: str | None, call_id: str, began: float
    ) -> None:
        self._database, self._function, self._options = database, function, function.options
        self._info = info = activity.info()
        timeout = info.start_to_close_timeout or info.schedule_to_close_timeout
        seconds = timeout.total_seconds() if timeout else limits.DURATION_SECONDS
        self._deadline = began + seconds
        self._claim = Claim(settings, call_id, function, key, self._deadline)
        self._is_last = bool(info.retry_policy and 0 < info.retry_policy.maximum_attempts <= info.attempt)
        # Longer waits are left to Temporal's timer, so that the function keeps enough time to run.
        self._waits_until = began + seconds * (0.9 if self._is_last else 0.5)
        self._asked_at = 0.0  # when `verify` was last called
        self._failure: Exception | None = None  # what the function has raised in this attempt

    async def make(self, run: Callable[[], Awaitable[Any]]) -> Any:
        while True:
            found = await to_the_end(self._database.write(self._claim.take))
            if found.action is Action.SEND:
                with contextlib.suppress(_InDoubtError):
                    return await self._run(run)
            elif found.action is Action.REUSE:
                with contextlib.suppress(UnfitResultError):
                    return self._function.unpack_result(found.result)
                await self._look_for_result(found)
            elif found.action is Action.FAIL:
                raise self._failure or self._too_late()
            elif found.action is Action.GIVE_UP:
                await self._give_up(found)
            elif found.action is Action.VERIFY and self._is_worth_asking(found):
                await self._verify(found)
            else:
                await self._wait(found)

    async def _run(self, run: Callable[[], Awaitable[Any]]) -> Any:
        write, claim, own = self._database.write, self._claim, Permit(self._options)
        token = permit.set(own)
        try:
            with claim.alive(self._database):
                _stop_if_cancelled()
                if time.time() >= self._deadline:  # the worker has stood still since the claim
                    raise self._too_late()
                result = await run()
        except BaseException as error:
            has_begun, own.is_used = own.is_used, True  # a thread that has yet to begin must not
            if isinstance(error, NotAppliedError) or not has_begun:
                await to_the_end(write(claim.release))
                raise
            if isinstance(error, CancelledError) or not isinstance(error, Exception):
                await to_the_end(write(claim.fail, "was interrupted"))
                raise
            self._failure = error
            await to_the_end(write(claim.fail))
            raise _InDoubtError from None
        finally:
            permit.reset(token)
        packed = None
        with contextlib.suppress(UnfitResultError):  # the SDK reports that, and the next attempt asks for a result
            packed = self._function.pack_result(result)
        try:
            await to_the_end(write(claim.succeed, packed))
        except SurefootError as error:  # the workflow still gets it, and only the next call is in doubt
            log.error("a result was not stored", activity=self._info.activity_type, cause=str(error))
        return result

    def _too_late(self) -> ApplicationError:
        return _try_later(f"{self._info.activity_type} had no time left to begin", 0)

    def _is_worth_asking(self, found: Finding) -> bool:
        """At first, when a write would have shown, and when absence is proof."""
        now, status, after = time.time(), found.call.status, self._options.verify_after
        return (
            not self._asked_at or self._asked_at < status.shown_by(after) <= now or status.is_absence_proof(now, after)
        )

    async def _verify(self, found: Finding) -> None:
        asked_at = self._asked_at = time.time()
        try:
            result = await self._function.verify()
        except Exception as error:
            return await self._give_up(found, error)
        if result is not None:
            await self._database.write(accept_result, found, result)
        elif found.call.status.is_absence_proof(asked_at, self._options.verify_after):
            await self._database.write(accept_absence, found)
        return None

    async def _look_for_result(self, found: Finding) -> None:
        """The call was applied, so nothing that `verify` says lets it run again."""
        if self._options.verify and not self._asked_at:
            await self._verify(found)
        else:
            await self._give_up(found)

    async def _give_up(self, found: Finding, verify_error: Exception | None = None) -> None:
        """Returns only if the call has been settled meanwhile."""
        own = self._failure
        cause = f"raised {type(own).__name__}" if own else once_calls.cause_of_doubt(found.call, time.time())
        if verify_error:
            why = verify_error if isinstance(verify_error, UnfitResultError) else type(verify_error).__name__
            cause += f", and `verify` failed too: {why}"
        texts = (f"{type(one).__name__}: {one}" for one in (own, verify_error) if one)
        detail = "\n".join(texts)[: limits.MESSAGE_CHARACTERS].encode(errors="replace").decode()
        if error := await self._database.write(leave_to_person, found, cause, detail):
            raise error from own or verify_error

    async def _wait(self, found: Finding) -> None:
        """For another attempt's outcome, or until `verify` can prove that there was none."""
        now, status, after = time.time(), found.call.status, self._options.verify_after
        _stop_if_cancelled()
        next_at = status.proof_from(after) if found.action is Action.VERIFY and status.ended_at else now
        is_in_vain = next_at > self._waits_until and self._asked_at >= status.shown_by(after)
        if now < self._waits_until and not is_in_vain:
            await self._heartbeat()
            return await asyncio.sleep(_POLL_SECONDS)
        if found.action is Action.VERIFY and (status.has_overrun or not self._is_retried_at(next_at)):
            return await self._give_up(found)
        raise _try_later(f"{self._info.activity_type} is waiting for the outcome of an earlier attempt", next_at - now)

    def _is_retried_at(self, moment: float) -> bool:
        total = self._info.schedule_to_close_timeout
        return not self._is_last and not (total and moment >= (self._info.scheduled_time + total).timestamp())

    async def _heartbeat(self) -> None:
        if not self._info.heartbeat_timeout:
            return
        if self._function.is_async or self._failure is None:
            activity.heartbeat(*self._info.heartbeat_details)
        else:  # once a threaded activity has begun, its heartbeat waits for the event loop
            await asyncio.to_thread(activity.heartbeat, *self._info.heartbeat_details)


class _InDoubtError(Exception):
    """The function has raised something that proves nothing."""


def _try_later(message: str, seconds: float) -> ApplicationError:
    delay = timedelta(seconds=seconds) if seconds > 0 else None
    category = ApplicationErrorCategory.BENIGN
    return ApplicationError(message, type=Code.NOT_READY.value, next_retry_delay=delay, category=category)


def _stop_if_cancelled() -> None:
    """The SDK does not cancel the task of a threaded activity, and `to_the_end` absorbs a cancellation."""
    if activity.is_cancelled():
        raise CancelledError
