"""Fake services for a drill's worker. Nothing here opens a socket or calls a plugin."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import httpx
from sqlalchemy import Connection

from surefoot.activities.net.file_servers.moves import Move
from surefoot.activities.net.file_servers.session import FileServer, RefusalError
from surefoot.activities.net.file_servers.transfers import FileServers, Transfer, Upload
from surefoot.activities.net.http.rate_limits import is_rate_limit
from surefoot.activities.net.http.reply import Reply as HttpReply
from surefoot.activities.net.http.statuses import status_error
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.net.send_failures import SendProgress, describe_failure
from surefoot.activities.net.token_cache import Fetch, Grant, TokenCache
from surefoot.activities.net.transport import Network, RawRequest, origin_of
from surefoot.activities.runtime.services import Services
from surefoot.drill import listings
from surefoot.drill.answers import Answers
from surefoot.drill.calls import Call, CallerInterceptor, NothingInline
from surefoot.drill.fake_databases import FakeDatabases
from surefoot.drill.fake_mailer import FakeMailer
from surefoot.drill.fixtures import Reply, parse_or_none, placeholder
from surefoot.drill.limiter import DrillLimiter
from surefoot.drill.plugin_files import with_files
from surefoot.drill.responder import Responder
from surefoot.drill.whole_flow import in_whole
from surefoot.flow import limits, values
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.folders import Entry, Pattern
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.steps import Catalog, EffectStep
from surefoot.flow.steps.connection import Connection as ConnectionSettings
from surefoot.flow.values import Json
from surefoot.formats.kinds import type_by_name
from surefoot.protocol import StepCall
from surefoot.settings import Settings
from surefoot.store.database import Database
from surefoot.store.places import Place
from surefoot.store.tokens import Access, Tokens

_FAULTS: dict[str | None, Callable[[], OSError]] = {
    "timeout": TimeoutError,
    "drop": ConnectionResetError,
    "refused": lambda: ConnectionRefusedError("the drill refused it"),
}


@dataclass(frozen=True)
class Fakes:
    """What one drilled run shares with its worker."""

    loaded: LoadedFlow
    secrets: dict[str, str]
    responder: Responder
    answers: Answers
    limiters: dict[tuple[str, str], DrillLimiter] = field(default_factory=dict)


class DrillServices(Services):
    is_traced = False

    def __init__(self, settings: Settings, database: Database, catalog: Catalog, *, fakes: Fakes) -> None:
        super().__init__(settings, database, catalog)
        self._fakes, responder = fakes, fakes.responder
        self.network, self.file_servers = _Network(responder, fakes.secrets), _FileServers(responder)
        self.clock, self.quick_steps = responder.clock, NothingInline()
        self.queues.patience = math.inf  # its waits are only counted
        self.databases = FakeDatabases(settings, responder, _content)
        self.mailer = FakeMailer(responder)
        self.tokens = _Tokens(self.database)
        self.interceptors = [CallerInterceptor(responder.clock.around_activity)]

    def secrets(self, connection: Connection, names: Collection[str]) -> dict[str, str]:
        return {name: self._fakes.secrets[name] for name in names}

    def before_wait(self, connection: Connection, call: StepCall, place: Place) -> None:
        self._fakes.answers.give(connection, in_whole(call).step, place)

    def limiter(self, name: str, origin: str, settings: ConnectionSettings) -> Limiter:
        if (name, origin) not in self._fakes.limiters:
            limiter = DrillLimiter(self.database, name, origin, settings, self._fakes.responder.clock)
            self._limiters[name, origin] = self._fakes.limiters[name, origin] = limiter
        return self._fakes.limiters[name, origin]

    async def call_plugin(
        self, step: EffectStep, arguments: dict[str, Json], call: Callable[[], Awaitable[Any]]
    ) -> Any:
        reply = self._fakes.responder.answer(Call.of_plugin(self._fakes.loaded, step, arguments))
        if step.connection_name() and (error := _request_error(step, reply)):
            raise error
        if reply.fault == "timeout":  # only the run's timeout limits a plugin
            await self.clock.sleep(math.inf)
        if reply.fault or reply.status >= 300:
            is_transient = not reply.fault and _is_transient(reply.status)
            message = values.as_text(reply.body or f"The drill made the plugin fail ({reply.fault or reply.status})")
            raise StepError(Code.CODE_ERROR, message, "", Recourse.TRANSIENT if is_transient else None, True)
        return with_files(parse_or_none(_content(reply)) if reply.file else reply.body)


def _request_error(step: EffectStep, reply: Reply) -> StepError | None:
    """A plugin with a connection fails as if it had made one request."""
    if reply.fault:
        progress = SendProgress(math.inf, has_left=reply.fault != "refused")
        return describe_failure(_FAULTS[reply.fault](), progress, str(step.connection_name()))
    response = httpx.Response(reply.status, headers=reply.headers)
    output = {"statusCode": reply.status, "headers": dict(response.headers.items()), "body": reply.body}
    answer = HttpReply(response, b"", httpx.URL())
    return status_error(answer, output, step.retry, step.actual_effect, is_limited=is_rate_limit(response))


def _is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


def _content(reply: Reply) -> bytes:
    if reply.file:
        return Path(reply.file).read_bytes()
    return b"" if reply.body is None else values.as_text(reply.body).encode()


def _time_allowed(deadline: float) -> float:
    """Recovers the step's `timeout` from its deadline, by rounding up the moment that has already passed."""
    left = deadline - time.time()
    return math.ceil(left) if left > 1 else left


class _Tokens(TokenCache):
    async def obtain(self, grant: Grant, fetch: Fetch, refused: Access | None) -> Tokens:
        """Takes every connection as authorized, so that its token comes from a fixture."""
        consented = replace(grant, refresh_token="stand-in-refresh-token") if grant.needs_consent else grant
        return await super().obtain(consented, fetch, refused)


class _Network(Network):
    def __init__(self, responder: Responder, secrets: dict[str, str]) -> None:
        super().__init__(allow_hosts=())
        self._responder, self._clock, self._secrets = responder, responder.clock, secrets

    async def send(self, request: RawRequest, deadline: float, *, is_trusted: bool) -> tuple[httpx.Response, bytes]:
        reply = self._responder.answer(Call.of_request(request))
        if reply.fault == "timeout":
            await self._clock.time_out(_time_allowed(deadline), request.role)
        await self._clock.sleep(0)  # as on a network, other requests leave before this one is answered
        if reply.fault:
            _, host, port = origin_of(request.url)
            progress = SendProgress(deadline, has_left=reply.fault != "refused")
            raise describe_failure(_FAULTS[reply.fault](), progress, f"{host}:{port}")
        headers = {name.lower(): value for name, value in reply.headers.items()}
        if reply.file:
            headers.setdefault("content-type", type_by_name(reply.file))
        elif reply.body is not None:
            headers.setdefault("content-type", "text/plain" if isinstance(reply.body, str) else "application/json")
        raw = [(name.encode(), self._fill_secrets(value.encode())) for name, value in headers.items()]
        return httpx.Response(reply.status, headers=raw), self._fill_secrets(_content(reply))

    def _fill_secrets(self, content: bytes) -> bytes:
        for name, value in self._secrets.items():
            content = content.replace(placeholder(name).encode(), value.encode())
        return content


class _FileServers(FileServers):
    def __init__(self, responder: Responder) -> None:
        self._responder, self._clock = responder, responder.clock
        self._listed: dict[str, Entry] = {}

    async def download(self, server: FileServer, path: str, into: BinaryIO, limit: int, deadline: float) -> None:
        reply = self._responder.answer(Call.of_transfer("DOWNLOAD", server, path))
        await self._simulate(reply, Transfer(server, f"download of {path}", deadline), deadline)
        into.write(await asyncio.to_thread(_content, reply))

    async def upload(self, server: FileServer, upload: Upload, deadline: float) -> str:
        upload.content.seek(0)
        content = upload.content.read().decode(upload.encoding or "utf-8", "replace")
        reply = self._responder.answer(Call.of_transfer("UPLOAD", server, upload.path, content))
        transfer = Transfer(server, f"upload of {upload.path}", deadline)
        transfer.is_renaming = reply.fault in ("timeout", "drop")  # during the rename, the outcome is unknown
        await self._simulate(reply, transfer, deadline)
        return await upload.choose_path()

    async def list(self, server: FileServer, pattern: Pattern, deadline: float) -> Sequence[Entry]:
        reply = self._responder.answer(Call.of_transfer("LIST", server, str(pattern)))
        await self._simulate(reply, Transfer(server, f"listing of {pattern}", deadline), deadline)
        found = sorted(entry for entry in listings.parse(_content(reply)) if pattern.matches(entry.name))
        self._listed |= {pattern.folder + entry.name: entry for entry in found}
        return found

    async def stat(self, server: FileServer, path: str, deadline: float) -> Entry | None:
        return self._listed.get(path, Entry(path))

    async def move(self, server: FileServer, move: Move, deadline: float) -> str | None:
        if not await move.approve(await self.stat(server, move.path, deadline)):
            return None
        reply = self._responder.answer(Call.of_transfer("MOVE", server, move.path, move.targets[0]))
        transfer = Transfer(server, f"move of {move.path} to {move.targets[0]}", deadline)
        transfer.is_renaming = reply.fault in ("timeout", "drop")
        await self._simulate(reply, transfer, deadline)
        return move.targets[0]

    async def was_moved(self, server: FileServer, path: str, to: str, size: int, stamp: str, deadline: float) -> bool:
        """In a drill, only the reply to a move is ever lost."""
        return True

    async def _simulate(self, reply: Reply, transfer: Transfer, deadline: float) -> None:
        transfer.has_logged_in = reply.fault != "refused"
        if reply.fault == "timeout":
            await self._clock.time_out(min(_time_allowed(deadline), limits.TRANSFER_STALL_SECONDS))
        if reply.fault:
            raise transfer.explain(_FAULTS[reply.fault]())
        if reply.status == 401:
            raise StepError(Code.CREDENTIAL_ERROR, f"{transfer.server} refused the login")
        if reply.status >= 300:
            reason = values.as_text(reply.body or f"the drill's {reply.status}")
            raise transfer.explain(RefusalError(reason, _is_transient(reply.status)))
