"""Shares access tokens, so that one fetch serves every worker and a rotated refresh token is never lost."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from cachetools import LRUCache
from sqlalchemy import Connection

from surefoot.exceptions import BadInputError, UnavailableError
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.store import tokens
from surefoot.store.database import Database
from surefoot.store.tokens import Access, Tokens

FETCH_SECONDS = 30
_LEASE_SECONDS = FETCH_SECONDS + 5  # no other worker may spend the refresh token while a reply can still come
_POLL_SECONDS = 0.1


@dataclass(frozen=True, repr=False)
class Grant:
    """Identifies the tokens of one login."""

    label: str  # for messages, such as "OAuth2"
    key: str  # of the stored row. Grants with the same key share a refresh token
    purpose: str  # they share an access token only if this is the same too
    refresh_token: str = ""  # as configured
    needs_consent: bool = False  # a person gets its first tokens

    @property
    def is_irreplaceable(self) -> bool:
        """Whether the stored tokens are the only way to get new ones."""
        return bool(self.refresh_token) or self.needs_consent


class FetchResult(NamedTuple):
    """A token endpoint's answer. Even a failure may have rotated the refresh token."""

    access: Access | StepError
    refresh: str | None = None


Fetch: TypeAlias = Callable[[str, float], Awaitable[FetchResult]]
"""Takes the refresh token to spend, if any, and a deadline."""


class TokenCache:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cached: LRUCache[Grant, Tokens] = LRUCache(1_024)
        self._renewals: dict[Grant, asyncio.Task[Tokens | StepError]] = {}
        self._generations: dict[str, int] = {}  # the newest that was seen for each key, from any thread
        self._is_closing = False

    async def obtain(self, grant: Grant, fetch: Fetch, refused: Access | None) -> Tokens:
        """Returns tokens that include an access token for the grant other than `refused`, or raises StepError."""
        least = self._generations.get(grant.key, 0)
        if (cached := self._cached.get(grant)) and cached.generation >= least and _is_usable(cached, grant, refused):
            return cached
        while True:
            if is_ours := grant not in self._renewals:
                self._renewals[grant] = asyncio.create_task(self._renew(grant, fetch, refused))
            # The renewal outlives a caller that is cancelled or runs out of time.
            renewed = await asyncio.shield(self._renewals[grant])
            if isinstance(renewed, StepError):
                raise replace(renewed)
            if renewed.access[grant.purpose] != refused and (is_ours or renewed.generation >= least):
                return renewed

    def observe(self, connection: Connection, grant: Grant) -> list[str]:
        """Returns the stored tokens. If a person has authorized the grant anew, the cached ones are used no more."""
        stored = tokens.get(connection, grant.key) or Tokens()
        if stored.generation > self._generations.get(grant.key, 0):
            self._generations[grant.key] = stored.generation
        return stored.texts

    async def close(self) -> None:
        """Waits for a reply that may hold the only copy of a refresh token."""
        self._is_closing = True
        for grant, renewal in self._renewals.items():
            if not grant.is_irreplaceable:
                renewal.cancel()
        await asyncio.gather(*self._renewals.values(), return_exceptions=True)

    async def _renew(self, grant: Grant, fetch: Fetch, refused: Access | None) -> Tokens | StepError:
        holder = uuid.uuid4().hex
        try:
            while not self._is_closing:
                deadline = time.time() + FETCH_SECONDS
                stored, is_our_turn = await self._database.write(self._take_turn, grant, refused, holder)
                if stored is None:
                    await asyncio.sleep(_POLL_SECONDS)
                    continue
                if is_our_turn:
                    stored = await self._fetch(grant, fetch, stored, holder, deadline)
                self._cached[grant] = stored
                return stored
            return _unavailable(grant, "The worker is stopping")
        except StepError as error:
            return error
        except BadInputError as error:
            return StepError(Code.CREDENTIAL_ERROR, str(error), "Give every worker the same SUREFOOT_ENCRYPTION_KEY.")
        except UnavailableError as error:
            return _unavailable(grant, str(error))
        finally:
            del self._renewals[grant]

    def _take_turn(
        self, connection: Connection, grant: Grant, refused: Access | None, holder: str
    ) -> tuple[Tokens | None, bool]:
        """Returns the tokens (None while another worker is fetching), and whether this worker is to fetch."""
        is_free = tokens.lock(connection, grant.key) in (None, holder)
        stored = self._read(connection, grant)
        if _is_usable(stored, grant, refused):
            return stored, False
        if not is_free:
            return None, False
        # Saving now makes a bad encryption key fail before the refresh token is spent.
        tokens.save(connection, grant.key, stored)
        tokens.lease(connection, grant.key, holder, time.time() + _LEASE_SECONDS)
        return stored, True

    def _read(self, connection: Connection, grant: Grant) -> Tokens:
        stored = tokens.get(connection, grant.key)
        if stored is None and grant.is_irreplaceable:
            raise BadInputError(f"The connection's {grant.label} tokens were stored with another encryption key")
        return stored or Tokens()

    async def _fetch(self, grant: Grant, fetch: Fetch, before: Tokens, holder: str, deadline: float) -> Tokens:
        result = FetchResult(_unavailable(grant, "The worker is stopping"))
        try:
            result = await fetch(before.refresh or grant.refresh_token, deadline)
        finally:
            stored = await self._persist(grant, before, result, holder)
        if isinstance(result.access, StepError) and stored.generation == before.generation:
            raise result.access
        return stored

    async def _persist(self, grant: Grant, before: Tokens, result: FetchResult, holder: str) -> Tokens:
        """A rotated refresh token exists nowhere else, so this waits for the database while the worker lives."""
        while result.refresh and not self._is_closing:
            with contextlib.suppress(UnavailableError):
                return await self._database.write(self._store, grant, before, result, holder)
            await asyncio.sleep(_POLL_SECONDS)
        return await self._database.write(self._store, grant, before, result, holder)

    def _store(self, connection: Connection, grant: Grant, before: Tokens, result: FetchResult, holder: str) -> Tokens:
        is_holder = tokens.lock(connection, grant.key) == holder
        stored = self._read(connection, grant)
        if stored.generation == before.generation:  # or else the result belongs to a consent that has been replaced
            # A worker that was frozen past its lease must not put an older refresh token over a newer one.
            refresh = result.refresh if is_holder or stored.refresh == before.refresh else None
            access = None if isinstance(result.access, StepError) else result.access
            tokens.save(connection, grant.key, stored := stored.renewed(grant.purpose, access, refresh))
        if is_holder:
            tokens.lease(connection, grant.key, None, 0)
        return stored


def _is_usable(stored: Tokens, grant: Grant, refused: Access | None) -> bool:
    access = stored.access.get(grant.purpose)
    return access is not None and access != refused and (access.renew_at is None or time.time() < access.renew_at)


def _unavailable(grant: Grant, cause: str) -> StepError:
    return StepError(Code.INTERNAL_ERROR, f"No {grant.label} token: {cause}", recourse=Recourse.NOT_APPLIED)
