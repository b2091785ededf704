"""Calls a plugin's function as a step."""

import asyncio
import contextvars
import copy
import inspect
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from pydantic import ValidationError

from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation, Preview
from surefoot.exceptions import TransientError
from surefoot.flow import values
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.loading import explain
from surefoot.flow.values import Json
from surefoot.logs import get_logger
from surefoot.plugins import PluginStep
from surefoot.protocol import WRITE_GRACE_SECONDS

log = get_logger(__name__)


class PluginCall(Operation):
    def __init__(self, context: StepContext[PluginStep]) -> None:
        super().__init__(context)
        self._function = context.step.plugin.function
        self.timeout = context.run.deadline - time.time() + 2 * WRITE_GRACE_SECONDS  # so the run's limit comes first
        self._given = context.evaluate(context.step.arguments)
        try:
            # A copy, because other steps read the same values and the function may change them.
            self._arguments = context.step.plugin.bind(copy.deepcopy(self._given))
        except ValidationError as error:
            causes = (f"`{values.format_path(path)}` {cause}" for path, cause in map(explain, error.errors()))
            raise StepError(Code.CONFIG_ERROR, "; ".join(causes)) from None

    def preview(self) -> Preview:
        return Preview("CALL", self._context.step.type, self._given)

    async def send(self, deadline: float) -> Json:
        if time.time() > deadline:
            raise StepError(Code.TIMEOUT, "The time ran out before the call", recourse=Recourse.NOT_APPLIED)
        try:
            async with asyncio.timeout(deadline - time.time()):
                result = await self._context.services.call_plugin(self._context.step.type, self._given, self._call)
        except TimeoutError:
            message = "The plugin did not return within the run's limit"
            raise StepError(Code.TIMEOUT, message, maybe_applied=True) from None
        try:
            return await asyncio.to_thread(values.from_python, result)
        except ValueError as error:
            raise StepError(Code.CODE_ERROR, f"The plugin's result is not JSON: {error}", maybe_applied=True) from None

    async def _call(self) -> Any:
        try:
            if inspect.iscoroutinefunction(self._function):
                return await self._function(**self._arguments)
            result = await _in_daemon_thread(lambda: self._function(**self._arguments))
            return await result if inspect.isawaitable(result) else result
        except TransientError as error:
            hint = "The plugin reported a passing fault. Resume the run later, or allow more with `retry`."
            raise StepError(Code.CODE_ERROR, _describe(error), hint, Recourse.TRANSIENT, maybe_applied=True) from None
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
                raise
            frames = self._context.conceal("".join(traceback.format_tb(error.__traceback__)[1:]))
            log.warning("plugin raised", run=self._context.run.id, step=self._context.place.name, frames=frames)
            raise StepError(Code.CODE_ERROR, _describe(error), maybe_applied=True) from None


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


async def _in_daemon_thread(function: Callable[[], Any]) -> Any:
    """A pool's threads would let a function that hangs starve the others, and keep the process from ending."""
    outcome: Future[tuple[Any, BaseException | None]] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result((function(), None))
        except BaseException as error:  # as a value, since a future cannot carry SystemExit or StopIteration
            outcome.set_result((None, error))

    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    result, error = await asyncio.wrap_future(outcome)
    if error:
        raise error
    return result
