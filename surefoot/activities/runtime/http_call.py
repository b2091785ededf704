"""The base of the operations that make one HTTP request. It applies the connection's limiter and authentication."""

import contextlib
from collections.abc import AsyncIterator

from surefoot.activities.net.http.reply import Reply
from surefoot.activities.net.http.request import Outgoing
from surefoot.activities.net.http.statuses import reply_error
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.runtime.context import StepContext
from surefoot.activities.runtime.limiting import probe_of
from surefoot.activities.runtime.operation import Operation, Preview
from surefoot.flow import values
from surefoot.flow.errors import StepError
from surefoot.flow.plan import Effect
from surefoot.flow.steps import EffectStep
from surefoot.flow.steps.connection import Connection
from surefoot.flow.values import Json


class HttpCall(Operation):
    _outgoing: Outgoing

    def __init__(self, context: StepContext[EffectStep]) -> None:
        super().__init__(context)
        self._connection_name = context.step.connection_name() or ""
        self._connection = context.loaded.flow.connections.get(self._connection_name)
        self.probe = probe_of(context, self._connection)

    def contents(self) -> str:
        return self._outgoing.contents()

    def preview(self) -> Preview:
        outgoing = self._outgoing
        body: Json = outgoing.content.decode(errors="replace") if outgoing.content else None
        if outgoing.content and (kind := outgoing.headers.get("content-type")) and "json" in kind.value:
            with contextlib.suppress(ValueError):
                body = values.load(outgoing.content)
        return Preview(outgoing.method, str(outgoing.url.copy_with(userinfo=b"")), body)

    def _error_in(self, reply: Reply, output: dict[str, Json], effect: Effect | None = None) -> StepError | None:
        step = self._context.step
        return reply_error(self._context, self._connection, reply, output, step.retry, effect or step.actual_effect)

    def limiter(self, default: Connection | None = None) -> Limiter | None:
        if (settings := self._connection or default) is None:
            return None
        return self._context.limiter(self._connection_name, self._outgoing.limiter_key, settings)

    @contextlib.asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with super().slot():  # so that the token endpoint's failures count, and it is spared during a wait
            if authenticator := self._outgoing.active_authenticator:
                await authenticator.prepare(self.timeout)
            yield
