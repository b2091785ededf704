"""Lets one attempt at a time import from a folder, so that its files go in order whatever else is running."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator

from sqlalchemy import Connection

from surefoot.activities.runtime.context import StepContext
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.steps import ImportStep
from surefoot.store import imported_files
from surefoot.store.imported_files import FolderId

_SECONDS, _RENEW_SECONDS, _POLL_SECONDS = 15.0, 3.0, 0.25


class FolderLease:
    def __init__(self, context: StepContext[ImportStep], folder: FolderId) -> None:
        self._context, self._folder, self._holder = context, folder, uuid.uuid4().hex

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        database = self._context.database
        while not await database.write(self._take):
            await asyncio.sleep(_POLL_SECONDS)
        renewing = asyncio.create_task(self._keep())
        try:
            yield
        finally:
            renewing.cancel()
            await database.write(imported_files.release_lease, self._folder, self._holder)

    def require(self, connection: Connection) -> None:
        """Comes first in each transaction that relies on the lease, since a frozen worker can wake without it."""
        self._context.require_still_running(connection)
        if not imported_files.renew_lease(connection, self._folder, self._holder, _SECONDS):
            message = "The worker stood still, and another attempt has taken over the folder"
            raise StepError(Code.TIMEOUT, message, "Check the worker's load.", Recourse.NOT_APPLIED)

    def _take(self, connection: Connection) -> bool:
        self._context.require_still_running(connection)
        return imported_files.take_lease(connection, self._folder, self._context.key, self._holder, _SECONDS)

    async def _keep(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            await self._context.database.write(imported_files.renew_lease, self._folder, self._holder, _SECONDS)
