"""The requests that one call of a plugin makes on its connection. Each is made as an `http` step would make it."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

from surefoot.activities.runtime.context import StepContext
from surefoot.activities.steps.http.operation import HttpOperation
from surefoot.activities.steps.plugins.files import PluginFiles
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.plan import Effect
from surefoot.flow.steps import HttpStep
from surefoot.flow.steps.methods import METHODS, READ_METHODS, read_method
from surefoot.flow.values import Json
from surefoot.flow.warnings import WarningCode
from surefoot.plugin_api import File, Reply, RequestError, RequestOptions
from surefoot.plugins import PluginStep

_FRESH_SECONDS = 0.25  # a request that used an older turn could come sooner after another than `rate` allows
_UNUSED = Code.CODE_ERROR, "The turn was not used"


def operation_for(context: StepContext[PluginStep], keys: dict[str, Json], data: dict[str, Json]) -> HttpOperation:
    """The function's values go in as data, so that none is taken for an expression."""
    keys = keys | {key: f"{{{{ request.{key} }}}}" for key in data} | {"connection": context.step.connection_name()}
    step = HttpStep.model_validate(keys).model_copy(update={"retry": context.step.retry})
    return HttpOperation(context.part(step, request=data))


class Requests:
    """Counts the writes that may have been applied, which is what the ledger is told if the function fails."""

    def __init__(self, context: StepContext[PluginStep], files: PluginFiles, deadline: float) -> None:
        self._context, self._files, self._deadline = context, files, deadline
        self._loop, self._is_closed = asyncio.get_running_loop(), False
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._first_turn: tuple[contextlib.AsyncExitStack, float] | None = None
        self.unfinished = 0  # that the function has asked for
        self._applied = self._in_doubt = 0

    @property
    def may_have_written(self) -> bool:
        return bool(self._applied or self._in_doubt)

    def use_first(self, turn: contextlib.AsyncExitStack) -> None:
        """Takes the turn that the attempt has waited for before its write was claimed."""
        self._first_turn = turn.pop_all(), time.monotonic()

    def send(self, method: str, url: str, options: RequestOptions) -> Coroutine[Any, Any, Reply]:
        self.unfinished += 1
        return self._finish(method, url, options)

    def send_from_thread(self, method: str, url: str, options: RequestOptions) -> Reply:
        with contextlib.suppress(RuntimeError):  # there is no loop
            if asyncio.get_running_loop() is self._loop:
                raise TypeError("a plugin that makes its requests in a coroutine must be an `async def` itself")
        return asyncio.run_coroutine_threadsafe(self._send_later(method, url, options), self._loop).result()

    async def aclose(self) -> None:
        """Nothing may leave once the outcome is decided, though the function's tasks or thread can live on."""
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._give_back_turn()

    def warn_of_doubt(self) -> None:
        if self._in_doubt and self._context.step.actual_effect is Effect.WRITE:
            message = "The plugin went on after a write that may or may not have been applied"
            self._context.warn(WarningCode.OUTCOME_UNKNOWN, message)

    def for_step(self, error: StepError) -> StepError:
        """The function can be called again as a write only if none of its requests may have changed anything."""
        if self._context.step.actual_effect is Effect.READ:
            return error
        recourse = Recourse.TRANSIENT if self.may_have_written else Recourse.NOT_APPLIED
        hint = f"The plugin had already made a write. {error.hint}".strip() if self._applied else error.hint
        changes = {"maybe_applied": self.may_have_written, "recourse": error.recourse and recourse, "hint": hint}
        return replace(error, is_replayed=False, **changes)  # type: ignore[arg-type]

    async def _send_later(self, method: str, url: str, options: RequestOptions) -> Reply:
        return await self.send(method, url, options)

    async def _finish(self, method: str, url: str, options: RequestOptions) -> Reply:
        if self._is_closed:
            raise RuntimeError("The step has ended, so its connection is closed")
        self._tasks[task := asyncio.create_task(self._exchange(method, url, options))] = None
        task.add_done_callback(self._tasks.pop)
        try:
            return await task
        finally:
            self.unfinished -= not self._is_closed

    async def _exchange(self, method: str, url: str, options: RequestOptions) -> Reply:
        try:
            operation, is_write = await self._build(method, url, options)
            async with await self._turn(operation):
                output = await self._counting(operation, is_write=is_write)
            return await self._reply_of(output)
        except StepError as error:
            raise RequestError(error, await self._reply_of(error.output) if error.status else None) from None

    async def _build(self, method: str, url: str, options: RequestOptions) -> tuple[HttpOperation, bool]:
        given: dict[str, Any] = {"url": str(url), **options}
        method, own = read_method(method, METHODS), self._context.step.actual_effect
        effect = given.pop("effect", "read" if method in READ_METHODS or own is Effect.READ else "write")
        if effect not in (("read",) if own is Effect.READ else ("read", "write")):
            raise ValueError(f"a request of a step whose effect is `{own}` cannot have the effect `{effect}`")
        if isinstance(given.get("body"), bytes):
            given["body"] = File(given["body"])
        keys: dict[str, Json] = {key: given.pop(key) for key in ("parse", "timeout") if key in given}
        keys |= {"method": method, "effect": own.value if effect == "write" else effect}
        data = await self._files.to_json({key: one for key, one in given.items() if one is not None or key == "json"})
        return operation_for(self._context, keys, data), effect == "write"

    async def _turn(self, operation: HttpOperation) -> contextlib.AbstractAsyncContextManager[object]:
        if self._first_turn and time.monotonic() - self._first_turn[1] < _FRESH_SECONDS:
            turn, self._first_turn = self._first_turn[0], None
            return turn
        await self._give_back_turn()
        return operation.slot()

    async def _give_back_turn(self) -> None:
        """With an error that has no status, from which the limiter learns nothing about the API."""
        if self._first_turn:
            turn, self._first_turn = self._first_turn[0], None
            await turn.__aexit__(StepError, StepError(*_UNUSED), None)

    async def _counting(self, operation: HttpOperation, *, is_write: bool) -> Json:
        self._in_doubt += is_write  # and so it stays if the request is cancelled
        try:
            output = await operation.send(min(time.time() + operation.timeout, self._deadline))
        except StepError as error:
            self._in_doubt -= is_write and not error.maybe_applied
            raise (error if is_write else replace(error, maybe_applied=False)) from None
        self._in_doubt -= is_write
        self._applied += is_write
        return output

    async def _reply_of(self, output: Json) -> Reply:
        if file := self._files.find(output["body"]):
            await self._files.copy_found()
        return Reply(output["statusCode"], output["headers"], file or output["body"])
