"""Getting a person's consent for a connection that has an `authorize_url`."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Mapping
from datetime import datetime
from secrets import token_urlsafe
from typing import TYPE_CHECKING

from msgspec import Struct, structs
from sqlalchemy import Connection

from surefoot.client.connection_lookup import NO_RUN_HINT, find_connection, names_for, written_values
from surefoot.client.context import Service
from surefoot.client.reports import to_datetime
from surefoot.exceptions import BadInputError, NotFoundError, RefusedError, SurefootError
from surefoot.flow import limits
from surefoot.flow.errors import StepError
from surefoot.flow.loading import FlowSource, LoadedFlow
from surefoot.flow.masking import Mask
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.flow.times import format_duration, format_time
from surefoot.flow.values import digest
from surefoot.store import audit, authorizations, sealing, tokens
from surefoot.store.authorizations import Request, Status
from surefoot.store.run_files import RunFiles
from surefoot.store.tokens import Access

if TYPE_CHECKING:
    from surefoot.activities.net.auth.authorization_code import AuthorizationCode

CALLBACK_PATH = "/oauth2/callback"
LOOPBACK_URI = "http://127.0.0.1/callback"
WAIT_SECONDS = 600.0
_EXCHANGE_SECONDS = 60
_POLL_SECONDS = 0.1
_NO_REFRESH_TOKEN = (
    "The provider gave no refresh token, so the connection must be authorized again when its access token ends{}. "
    "Most providers give one for the scope `offline_access`. For Google, add "
    "`?access_type=offline&prompt=consent` to `authorize_url`."
)


class Authorization(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str
    name: str
    flow: str | None
    """The flow that the connection is written in, unless it is shared."""
    status: Status
    expires_at: datetime | None
    """Until when it waits. Null once it has ended."""
    error: str | None = None
    warning: str | None = None
    url: str | None = None
    """The address for the person to open. It is given only when the authorization begins."""

    def require_no_error(self) -> None:
        if self.status is Status.FAILED:
            raise RefusedError(f"The authorization of {self.name} failed. {self.error}")


def _request_for(
    settings: ConnectionSettings, loaded: LoadedFlow | None, redirect_uri: str = "", verifier: str = ""
) -> Request:
    written = settings.model_dump(by_alias=True, exclude_unset=True, include={"auth", "tls", "proxy"})
    defaults, constants = written_values(loaded)
    return Request(written, defaults, redirect_uri, verifier, constants)


class Authorizations(Service):
    async def begin(
        self,
        name: str,
        *,
        flow: FlowSource | None = None,
        redirect_uri: str | None = None,
        timeout: float = WAIT_SECONDS,
    ) -> Authorization:
        """Returns the `url` for the person. The provider redirects to `serve`, unless `redirect_uri` is set."""
        if not 0 < timeout <= limits.AUTHORIZATION_SECONDS:
            longest = format_duration(limits.AUTHORIZATION_SECONDS)
            raise BadInputError(f"The timeout must be above 0 and at most {longest}")
        settings, loaded = await find_connection(self._context, name, flow)
        if not (settings.auth and settings.auth.oauth2 and settings.auth.needs_consent):
            raise RefusedError(f"The connection {name} has no `oauth2` with an `authorize_url`, so it needs no consent")
        state, verifier = token_urlsafe(32), token_urlsafe(64)
        redirect_uri = redirect_uri or self._settings.public_url.rstrip("/") + CALLBACK_PATH
        request = _request_for(settings, loaded, redirect_uri, verifier)
        async with self._grant(request) as grant:
            url = grant.address(redirect_uri, state, verifier)
        account, expires_at = settings.auth.oauth2.authorized_as, time.time() + timeout
        add = audit.noting(authorizations.add, "connection.authorize", name, flow=loaded.flow.name if loaded else None)
        await self._database.write(add, digest(state), account, request, expires_at)
        return structs.replace(await self.get(digest(state)), url=url)

    async def is_given(self, name: str, *, flow: FlowSource | None = None) -> bool | None:
        """Whether a person's consent is stored. The provider may have revoked it. None if this process cannot tell."""
        with contextlib.suppress(SurefootError):
            async with self._grant(_request_for(*await find_connection(self._context, name, flow))) as grant:
                stored = await self._database.read(tokens.get, grant.scheme.grant.key)
                return bool(stored and stored.generation)
        return None

    async def finish(self, query: Mapping[str, str]) -> Authorization:
        """Takes the query of the provider's redirect. Raises BadInputError if nothing is waiting for its `state`."""
        id, limit = digest(query.get("state", "")), time.time() + _EXCHANGE_SECONDS
        if (request := await self._database.write(authorizations.claim, id, limit)) is None:
            raise BadInputError(
                "No authorization is waiting for this `state`. It is wrong, has been used, or has timed out"
            )
        try:
            await self._exchange(id, request, query)
        except (BadInputError, RefusedError) as error:
            await self._database.write(authorizations.end, id, Status.FAILED, str(error)[: limits.MESSAGE_CHARACTERS])
        return await self.get(id)

    async def get(self, id: str) -> Authorization:
        if (row := await self._database.read(authorizations.get, id)) is None:
            raise NotFoundError(f"There is no authorization {id}")
        flow, _, name = row.account.rpartition("/")
        status, message = Status(row.status), row.message
        if status in (Status.WAITING, Status.EXCHANGING) and time.time() >= row.expires_at:
            status, message = Status.FAILED, "It timed out before the provider's answer came"
        return Authorization(
            id=id,
            name=name,
            flow=flow or None,
            status=status,
            expires_at=to_datetime(row.expires_at) if status is Status.WAITING else None,
            error=message if status is Status.FAILED else None,
            warning=message if status is Status.AUTHORIZED else None,
        )

    async def wait(self, id: str) -> Authorization:
        """Raises RefusedError if consent is denied, the code is refused, or the time runs out."""
        while (found := await self.get(id)).status is not Status.AUTHORIZED:
            found.require_no_error()
            await asyncio.sleep(_POLL_SECONDS)
        return found

    async def run(
        self,
        name: str,
        show: Callable[[str], object],
        flow: FlowSource | None,
        redirect_uri: str | None,
        timeout: float,
    ) -> Authorization:
        """Carries out `connections.authorize`."""
        from surefoot.client.loopback import listening  # imports aiohttp, which is slow

        async def answer(query: Mapping[str, str]) -> str:
            ended = await self.finish(query)
            ended.require_no_error()
            return f"{ended.name} is authorized. You can close this page."

        async with contextlib.nullcontext() if redirect_uri is None else listening(redirect_uri, answer) as address:
            begun = await self.begin(name, flow=flow, redirect_uri=address, timeout=timeout)
            show(begun.url or "")
            return await self.wait(begun.id)

    async def _exchange(self, id: str, request: Request, query: Mapping[str, str]) -> None:
        if "error" in query or not query.get("code"):
            reasons = [query[key] for key in ("error", "error_description") if query.get(key)]
            raise RefusedError(": ".join(["The provider gave no code", *reasons]))
        async with self._grant(request) as grant:
            access, refresh = await grant.exchange(query["code"], request.redirect_uri, request.verifier)
            if isinstance(access, StepError):
                raise access
            await self._database.write(self._store, id, grant.scheme.grant.key, access, refresh)

    def _store(self, connection: Connection, id: str, key: str, access: Access, refresh: str | None) -> None:
        tokens.reauthorize(connection, key, access, refresh)
        when = f", at about {format_time(int(access.renew_at))}" if access.renew_at else ", if it ever does"
        authorizations.end(connection, id, Status.AUTHORIZED, None if refresh else _NO_REFRESH_TOKEN.format(when))

    @contextlib.asynccontextmanager
    async def _grant(self, request: Request) -> AsyncIterator[AuthorizationCode]:
        """Turns a StepError into an error for the user, with the secrets masked."""
        from surefoot.activities.net.auth.authorization_code import AuthorizationCode  # imports Temporal's SDK
        from surefoot.activities.net.token_cache import TokenCache
        from surefoot.activities.net.transport import Network

        names = await names_for(self._context, request.connection, request.input, request.vars)
        settings, network = ConnectionSettings.model_validate(request.connection), Network(self._settings.allow_hosts)
        tokens, no_files = TokenCache(self._database), RunFiles(self._database, lineage="")
        try:
            yield AuthorizationCode(settings, names, network, tokens, no_files)
        except StepError as error:
            message = sealing.conceal_message(error.message, Mask(names["secrets"]), self._database.keyring)
            hint = NO_RUN_HINT if error.is_missing_value else error.hint
            raise RefusedError(f"{message}. {hint}".strip()) from None
        finally:
            await network.close()
