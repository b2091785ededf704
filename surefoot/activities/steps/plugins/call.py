"""One call of a plugin's function."""

import asyncio
import contextlib
import contextvars
import copy
import functools
import inspect
import threading
import time
import traceback
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from surefoot.activities.net.limiter import Limiter
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.operation import Operation, Preview
from surefoot.activities.steps.plugins.files import PluginFiles
from surefoot.activities.steps.plugins.requests import Requests, operation_for
from surefoot.exceptions import TransientError
from surefoot.flow import values
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.loading import explain
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.flow.values import Json
from surefoot.logs import get_logger
from surefoot.plugin_api import Connection, RequestError
from surefoot.plugins import PluginStep
from surefoot.protocol import WRITE_GRACE_SECONDS

log = get_logger(__name__)


class PluginCall(Operation):
    def __init__(self, context: StepContext[PluginStep]) -> None:
        super().__init__(context)
        self._plugin, self._files = context.step.plugin, PluginFiles(context)
        self.timeout = context.run.seconds_left + 2 * WRITE_GRACE_SECONDS  # so the run's limit comes first
        self._context: StepContext[PluginStep] = context
        self._given = context.evaluate(context.step.arguments)
        try:
            # A copy, because other steps read the same values and the function may change them.
            self._arguments = self._plugin.bind(copy.deepcopy(self._given), self._files.find)
        except ValidationError as error:
            causes = (f"`{values.format_path(path)}` {cause}" for path, cause in map(explain, error.errors()))
            raise StepError(Code.CONFIG_ERROR, "; ".join(causes)) from None
        # A request that is never sent. It finds a fault of the connection before the function is called.
        self._sample = operation_for(context, {}, {}) if context.step.connection_name() else None
        self.probe = self._sample.probe if self._sample else None
        self._turn = contextlib.AsyncExitStack()

    def limiter(self, default: ConnectionSettings | None = None) -> Limiter | None:
        return self._sample.limiter() if self._sample else None

    @contextlib.asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """It is the first request's, so that a write is not claimed while it only waits for the connection."""
        async with self._turn:
            await self._turn.enter_async_context(super().slot())
            yield

    def preview(self) -> Preview:
        return Preview("CALL", self._context.step.type, self._given)

    async def send(self, deadline: float) -> Json:
        if time.time() > deadline:
            raise StepError(Code.TIMEOUT, "The time ran out before the call", recourse=Recourse.NOT_APPLIED)
        try:
            await self._files.copy_found()
            return await self._to_output(await self._result(deadline))
        finally:
            self._files.delete_copies()

    async def _result(self, deadline: float) -> Any:
        call = functools.partial(self._call_with_connection, deadline) if self._sample else self._call
        try:
            async with asyncio.timeout(deadline - time.time()):
                return await self._context.services.call_plugin(self._context.step, self._given, call)
        except TimeoutError:
            message = "The plugin did not return within the run's limit"
            raise StepError(Code.TIMEOUT, message, maybe_applied=True) from None

    async def _to_output(self, result: Any) -> Json:
        try:
            return await self._files.to_json(result)
        except ValueError as error:
            raise StepError(Code.CODE_ERROR, f"The plugin's result is not JSON: {error}", maybe_applied=True) from None
        except StepError as error:
            raise replace(error, maybe_applied=True) from None

    async def _call_with_connection(self, deadline: float) -> Any:
        assert self._plugin.connection
        requests = Requests(self._context, self._files, deadline)
        requests.use_first(self._turn)
        is_async = inspect.iscoroutinefunction(self._plugin.function)
        connection = Connection(requests.send if is_async else requests.send_from_thread)
        try:
            async with contextlib.aclosing(requests):
                result = await self._call(**{self._plugin.connection: connection})
        except RequestError as failure:
            raise requests.for_step(failure.error) from None
        if requests.unfinished:
            message, hint = "The plugin returned before its requests had ended", "Await each request."
            raise StepError(Code.CODE_ERROR, message, hint, maybe_applied=True)
        requests.warn_of_doubt()
        return result

    async def _call(self, **more: Connection) -> Any:
        function = functools.partial(self._plugin.function, **self._arguments, **more)
        try:
            if inspect.iscoroutinefunction(function):
                return await function()
            result = await _in_daemon_thread(function)
            return await result if inspect.isawaitable(result) else result
        except RequestError:
            raise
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
