"""Gives a team's own activities the services of the Surefoot that shares their worker."""

import asyncio
from contextvars import ContextVar
from typing import NamedTuple

from temporalio.exceptions import ApplicationError

from surefoot.activities.runtime.services import Services
from surefoot.flow.errors import Code


class Host(NamedTuple):
    services: Services
    loop: asyncio.AbstractEventLoop  # the worker's, for an activity that runs on a thread


host_in_use: ContextVar[Host] = ContextVar("host_in_use")


def current_host() -> Host:
    if (host := host_in_use.get(None)) is None:
        message = "This needs a worker with plugins=[surefoot.WorkerPlugin()], and cannot run in a process pool"
        raise ApplicationError(message, type=Code.CONFIG_ERROR.value, non_retryable=True)
    return host
