"""Finds the `once` activities among those of a worker."""

import inspect
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from surefoot.activities.once.attempt import Attempt
from surefoot.activities.once.function import Function
from surefoot.activities.once.identity import Identities
from surefoot.once_decorator import misuse, options_of
from surefoot.store.database import Database


class OnceInterceptor(Interceptor):
    """Goes last, so that other interceptors see a stored result as they see a new one."""

    def __init__(self, database: Database, temporal: Client) -> None:
        self._database, self._identities = database, Identities(temporal)

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Inbound(next, self._database, self._identities)


class _Inbound(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, database: Database, identities: Identities) -> None:
        super().__init__(next)
        self._database, self._identities = database, identities

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        target = input.fn if inspect.isroutine(input.fn) else input.fn.__call__  # type: ignore[operator]
        if (options := options_of(target)) is None:
            return await self.next.execute_activity(input)
        info = activity.info()
        if input.executor and not isinstance(input.executor, ThreadPoolExecutor):
            raise misuse(f"{info.activity_type} has @surefoot.once, so it must be async or run in a ThreadPoolExecutor")
        began, function = time.time(), Function(target, options, input.args)
        call_id = await self._identities.of(info, key := await function.key())
        attempt = Attempt(self._database, function, key, call_id, began)
        return await attempt.make(partial(self.next.execute_activity, input))
