"""Approvals and callbacks: what waits, and the answers to it."""

from __future__ import annotations

import asyncio
import builtins
import contextlib
from collections.abc import Mapping

from msgspec import structs
from sqlalchemy import Connection

from surefoot.client.context import Service
from surefoot.client.reports import Wait, describe_wait
from surefoot.exceptions import BadInputError, NotFoundError
from surefoot.flow import limits
from surefoot.flow.webhooks import CREDENTIAL_HEADERS
from surefoot.starter import answers
from surefoot.starter.attachments import Attachments
from surefoot.starter.delivery_bodies import read_request
from surefoot.store import actors, runs, waits
from surefoot.store.encryption import EncryptionKeyError
from surefoot.store.waits import Verdict, WaitRow

_SIGNAL_SECONDS = 2  # after which the sweeper passes a call on


class Waits(Service):
    async def list(
        self,
        *,
        flow: str | None = None,
        run_id: str | None = None,
        limit: int = 100,
        after: str | None = None,
        callback_urls: bool = True,
    ) -> builtins.list[Wait]:
        """Lists what waits for an answer, oldest first. For the next page, pass the last one's `id` as `after`."""

        def find(connection: Connection) -> builtins.list[Wait]:
            parts = None if run_id is None else waits.runs_within(connection, runs.require(connection, run_id).id)
            last = None if after is None else _require(connection, after)
            found = waits.still_open(connection, limit, run_ids=parts, flow=flow, after=last)
            return [self._describe(connection, wait, callback_urls=callback_urls) for wait in found]

        return await self._database.show(find)

    async def get(self, wait_id: str) -> Wait:
        """One that has begun, whether it still waits or not. A callback comes without its address."""
        return await self._database.show(lambda connection: self._describe(connection, _require(connection, wait_id)))

    async def approve(self, run_id: str, step: str, *, comment: str = "", by: str | None = None) -> Wait:
        """Raises RefusedError unless this is the first decision, and in time. `by` defaults to the system's user."""
        return await self._decide(run_id, step, Verdict.APPROVED, comment, by)

    async def reject(self, run_id: str, step: str, *, comment: str = "", by: str | None = None) -> Wait:
        """Like `approve`, but fails the step with REJECTED."""
        return await self._decide(run_id, step, Verdict.REJECTED, comment, by)

    async def require_callback(self, token: str) -> None:
        """Raises NotFoundError, so that a stranger's body need not be read."""
        await self._database.read(answers.find_callback, token)

    async def call(self, token: str, body: bytes, headers: Mapping[str, str], query: str) -> bool:
        """Takes a POST to a callback's address, which ends in `token`. Returns False if it was not the first."""
        wait, is_first = await self._database.read(answers.find_callback, token), False
        if not wait.verdict:
            attachments = Attachments()
            call = await asyncio.to_thread(read_request, body, headers, query, CREDENTIAL_HEADERS, attachments.add)
            async with attachments.stored(self._database) as files:
                is_first = await self._database.write(answers.take_call, token, call, [file.id for file in files])
        with contextlib.suppress(TimeoutError):  # the call is stored, so its sender need not wait out an outage
            await asyncio.wait_for(self._context.engine.signal_answer(wait.id), _SIGNAL_SECONDS)
        return is_first

    async def _decide(self, run_id: str, step: str, verdict: Verdict, comment: str, by: str | None) -> Wait:
        if len(comment) > limits.MESSAGE_CHARACTERS:
            raise BadInputError(f"The comment is longer than the limit of {limits.MESSAGE_CHARACTERS:,} characters")
        if comment.encode(errors="replace").decode() != comment:
            raise BadInputError("The comment is not valid text")
        await self._context.end_overdue_runs()
        by = by or actors.current().name or actors.system_user()
        wait_id = await self._database.write(answers.decide, run_id, step, verdict, by, comment)
        await self._context.engine.signal_answer(wait_id)
        return await self.get(wait_id)

    def _describe(self, connection: Connection, wait: WaitRow, *, callback_urls: bool = False) -> Wait:
        url = self._settings.approval_url(wait.id) if wait.type == "approval" else None
        if wait.token and callback_urls:
            try:
                url = self._settings.callback_url(waits.token_of(connection, wait))
            except EncryptionKeyError:  # the rest of the list is still of use
                url = None
        return structs.replace(describe_wait(connection, wait), url=url, closed=answers.why_closed(connection, wait))


def _require(connection: Connection, wait_id: str) -> WaitRow:
    if (wait := waits.get(connection, wait_id)) is None or wait.began_at is None:
        raise NotFoundError("There is no such wait. Its step has not begun, or its run has been deleted")
    return wait
