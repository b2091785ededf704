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
from surefoot.settings import Settings
from surefoot.store.database import Database


class OnceInterceptor(Interceptor):
    """Goes last, so that other interceptors see a stored result as they see a new one."""

    def __init__(self, settings: Settings, database: Database, temporal: Client) -> None:
        self.settings, self.database, self.identities = settings, database, Identities(temporal)

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Inbound(next, self)


class _Inbound(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, owner: OnceInterceptor) -> None:
        super().__init__(next)
        self._owner = owner

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        target = input.fn if inspect.isroutine(input.fn) else input.fn.__call__  # type: ignore[operator]
        if (options := options_of(target)) is None:
            return await self.next.execute_activity(input)
        info = activity.info()
        if input.executor and not isinstance(input.executor, ThreadPoolExecutor):
            raise misuse(f"{info.activity_type} has @surefoot.once, so it must be async or run in a ThreadPoolExecutor")
        began, function = time.time(), Function(target, options, input.args)
        call_id = await self._owner.identities.of(info, key := await function.key())
        attempt = Attempt(self._owner.settings, self._owner.database, function, key, call_id, began)
        return await attempt.make(partial(self.next.execute_activity, input))
