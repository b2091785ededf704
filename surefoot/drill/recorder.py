"""Real services for a worker that also record each call and its reply."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import httpx
from sqlalchemy import Connection

from surefoot.activities.net.databases.pools import Databases
from surefoot.activities.net.databases.query import Query
from surefoot.activities.net.file_servers.moves import Move
from surefoot.activities.net.file_servers.session import FileServer
from surefoot.activities.net.file_servers.transfers import FileServers, Upload
from surefoot.activities.net.mail.message import Email
from surefoot.activities.net.mail.smtp import Mailer, Receipt
from surefoot.activities.net.transport import LARGE_BODY, Network, RawRequest
from surefoot.activities.runtime.services import Services
from surefoot.drill import listings
from surefoot.drill.calls import Call, CallerInterceptor, NothingInline
from surefoot.drill.plugin_files import file_as_fixture
from surefoot.drill.whole_flow import in_whole
from surefoot.flow import values
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.folders import Entry, Pattern
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.steps import Catalog, EffectStep
from surefoot.flow.values import Json
from surefoot.plugin_api import replace_files
from surefoot.protocol import StepCall
from surefoot.settings import Settings
from surefoot.store import waits
from surefoot.store.database import Database
from surefoot.store.keyring import Keyring
from surefoot.store.places import Place

_STATUSES = {Code.CREDENTIAL_ERROR: 401, Code.SQL_DUPLICATE: 409, Code.SQL_NO_ROW: 404, Code.SQL_BUSY: 429}


@dataclass
class RecordedCall:
    call: Call
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    content: bytes = b""
    fault: str | None = "timeout"  # cleared if a reply arrives before the run ends


@dataclass
class CallLog:
    calls: list[RecordedCall] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict)
    answers: dict[Place, Json] = field(default_factory=dict)  # as fixtures
    keyring: Keyring | None = None  # also knows the secrets of other flows

    @contextlib.contextmanager
    def recording(self, call: Call) -> Iterator[RecordedCall]:
        self.calls.append(recorded := RecordedCall(call))
        try:
            yield recorded
        except StepError as error:
            if error.code is Code.NETWORK_ERROR:
                recorded.fault = "refused" if error.recourse is Recourse.NOT_APPLIED else "drop"
            elif error.code is not Code.TIMEOUT:
                recorded.status = _STATUSES.get(error.code, 503 if error.recourse else 400)
                recorded.fault, recorded.content = None, error.message.encode()
            raise
        recorded.fault = None


class RecordingServices(Services):
    def __init__(
        self, settings: Settings, database: Database, catalog: Catalog, *, loaded: LoadedFlow, log: CallLog
    ) -> None:
        super().__init__(settings, database, catalog)
        self._loaded, self._log, log.keyring = loaded, log, database.keyring
        self.network, self.file_servers = _Network(settings, log), _FileServers(settings, log)
        self.databases, self.mailer = _Databases(settings, log), _Mailer(settings, log)
        self.quick_steps, self.interceptors = NothingInline(), [CallerInterceptor()]

    def secrets(self, connection: Connection, names: Collection[str]) -> dict[str, str]:
        self._log.secrets |= (revealed := super().secrets(connection, names))
        return revealed

    def before_wait(self, connection: Connection, call: StepCall, place: Place) -> None:
        answer = {"outcome": "timeout"}  # unless a later look finds one
        if (wait := waits.lock_at(connection, place)) and wait.verdict:
            answer = values.load(waits.answer_of(connection, wait.id))
            if wait.type == "approval":
                answer = {"outcome": wait.verdict, "by": answer["by"], "comment": answer["comment"]}
        self._log.answers[place._replace(step=in_whole(call).step)] = answer

    async def call_plugin(
        self, step: EffectStep, arguments: dict[str, Json], call: Callable[[], Awaitable[Any]]
    ) -> Any:
        try:
            with self._log.recording(Call.of_plugin(self._loaded, step, arguments)) as recorded:
                result = await call()
        except StepError as error:
            if step.connection_name() and not recorded.fault:  # a drill tells by the status what was applied
                status = error.status or recorded.status
                recorded.status = 500 if error.maybe_applied and step.is_write and status < 500 else status
            raise
        as_fixture = functools.partial(
            file_as_fixture, secrets={*self._log.secrets.values(), *self.database.keyring.secrets}
        )
        with contextlib.suppress(ValueError, TypeError, RecursionError, OSError):  # the step reports such a result
            recorded.content = values.dump(values.from_python(replace_files(result, as_fixture)))
        return result


class _Network(Network):
    def __init__(self, settings: Settings, log: CallLog) -> None:
        super().__init__(settings.allow_hosts)
        self._log = log

    async def send(self, request: RawRequest, deadline: float, *, is_trusted: bool) -> tuple[httpx.Response, bytes]:
        with self._log.recording(Call.of_request(request)) as recorded:
            response, content = await super().send(request, deadline, is_trusted=is_trusted)
            if large := response.extensions.get(LARGE_BODY):
                large.seek(0)
            recorded.content = await asyncio.to_thread(large.read) if large else content
            recorded.status, recorded.headers = response.status_code, dict(response.headers.items())
            return response, content


class _Databases(Databases):
    def __init__(self, settings: Settings, log: CallLog) -> None:
        super().__init__(settings)
        self._log = log

    async def run(self, query: Query, deadline: float) -> Json:
        with self._log.recording(Call.of_query(query)) as recorded:
            recorded.content = values.dump(output := await super().run(query, deadline))
            return output

    async def stream(self, query: Query, deadline: float) -> AsyncGenerator[list[Json], None]:
        with self._log.recording(Call.of_query(query)) as recorded:
            every: list[Json] = []
            async with contextlib.aclosing(super().stream(query, deadline)) as slices:
                async for rows in slices:
                    every += rows
                    yield rows
            recorded.content = values.dump({"rows": every})


class _Mailer(Mailer):
    def __init__(self, settings: Settings, log: CallLog) -> None:
        super().__init__(settings.allow_hosts)
        self._log = log

    async def send(self, server: FileServer, email: Email, contents: Sequence[bytes], deadline: float) -> Receipt:
        with self._log.recording(Call.of_email(server, email)) as recorded:
            receipt = await super().send(server, email, contents, deadline)
            recorded.content = values.dump({"reply": receipt.reply, "refused": receipt.refused})
            return receipt


class _FileServers(FileServers):
    def __init__(self, settings: Settings, log: CallLog) -> None:
        super().__init__(settings.allow_hosts)
        self._log = log

    async def download(self, server: FileServer, path: str, into: BinaryIO, limit: int, deadline: float) -> None:
        with self._log.recording(Call.of_transfer("DOWNLOAD", server, path)) as recorded:
            await super().download(server, path, into, limit, deadline)
            into.seek(0)
            recorded.content = into.read()

    async def upload(self, server: FileServer, upload: Upload, deadline: float) -> str:
        with self._log.recording(Call.of_transfer("UPLOAD", server, upload.path)):
            return await super().upload(server, upload, deadline)

    async def list(self, server: FileServer, pattern: Pattern, deadline: float) -> Sequence[Entry]:
        with self._log.recording(Call.of_transfer("LIST", server, str(pattern))) as recorded:
            found = await super().list(server, pattern, deadline)
            recorded.content, recorded.headers = listings.dump(found), {"content-type": "application/json"}
            return found

    async def move(self, server: FileServer, move: Move, deadline: float) -> str | None:
        with self._log.recording(Call.of_transfer("MOVE", server, move.path)):
            return await super().move(server, move, deadline)
