"""An FTP or FTPS session."""

import asyncio
import contextlib
import posixpath
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import TypeAlias

import aioftp
from aioftp.common import SSLSessionBoundContext

from surefoot.activities.net.address_guard import AllowList
from surefoot.activities.net.file_servers.session import FileServer, RefusalError, RenamingSession
from surefoot.activities.net.file_servers.tcp import connect
from surefoot.activities.net.tls import with_own_rules
from surefoot.flow.errors import Code, StepError
from surefoot.flow.folders import Entry, Pattern

_IMPLICIT_TLS_PORT = 990
_UNKNOWN_COMMAND = ("500", "502", "504")
_BLOCK_BYTES = 256 * 1024
_TRUST_HINT = "If the server is the right one, put its certificate, or its issuer's, in the connection's `certificate`."
_Streams: TypeAlias = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@contextlib.asynccontextmanager
async def open_session(server: FileServer, allowed: AllowList) -> AsyncIterator[RenamingSession]:
    with await connect(server, allowed) as connected:
        tls = await asyncio.to_thread(_tls_context, server.settings["certificate"]) if server.type == "ftps" else None
        client = _Client(connected, tls if server.port == _IMPLICIT_TLS_PORT else None)
        try:
            with _translating():
                await _log_in(client, server, tls)
            yield _FtpSession(client, server, connected)
            with contextlib.suppress(OSError):
                await client.command("QUIT")
        except ssl.SSLCertVerificationError as error:
            message = f"The certificate of {server} is not trusted: {error.verify_message}"
            raise StepError(Code.CREDENTIAL_ERROR, message, _TRUST_HINT) from None
        finally:
            client.close()


async def _log_in(client: aioftp.Client, server: FileServer, tls: ssl.SSLContext | None) -> None:
    is_implicit = tls and server.port == _IMPLICIT_TLS_PORT
    await client.connect(server.host, server.port)
    if tls and not is_implicit:
        hint = "Nothing was sent in clear. Check the connection's `type` and `port`."
        with _if_refused(Code.CONFIG_ERROR, f"{server} does not offer TLS", hint):
            await client.upgrade_to_tls(tls)
    with _if_refused(Code.CREDENTIAL_ERROR, f"{server} refused the login"):
        username, password = server.settings["username"], server.settings["password"]
        await (client.login(username, password) if username else client.login())
    if is_implicit:
        await client.command("PBSZ 0", "200")
        await client.command("PROT P", "200")
    await client.command("TYPE I", "200")


def _tls_context(certificate: str) -> ssl.SSLContext:
    try:
        return with_own_rules(ssl.create_default_context(cadata=certificate or None))
    except (ssl.SSLError, TypeError):
        raise StepError(Code.CONFIG_ERROR, "`certificate` is not a certificate in PEM form") from None


@contextlib.contextmanager
def _if_refused(code: Code, message: str, hint: str = "") -> Iterator[None]:
    try:
        yield
    except aioftp.StatusCodeError as error:
        if (refusal := _refusal(error)).is_temporary:
            raise
        raise StepError(code, f"{message}: {refusal.reason}", hint) from None


class _Client(aioftp.Client):
    """Talks over a socket that has passed the address guard."""

    def __init__(self, connected: socket.socket, tls: ssl.SSLContext | None) -> None:
        super().__init__()
        self._socket, self._tls = connected, tls

    async def _open_connection(self, host: str, port: int) -> _Streams:
        return await _streams(self._socket, self._tls, host)

    async def parse_line(self) -> tuple[aioftp.Code, str]:
        """Greetings and errors come in the server's own encoding, which the library would fail on."""
        if not (line := (await self.stream.readline()).decode(errors="replace")):
            raise ConnectionResetError("the server closed the connection")
        if line.startswith("SSH-"):
            raise StepError(Code.CONFIG_ERROR, "The server speaks SSH, not FTP", "Give the connection `type: sftp`.")
        return aioftp.Code(line.rstrip()[:3]), line.rstrip()[3:]


async def _streams(connected: socket.socket, tls: ssl.SSLContext | None, host: str) -> _Streams:
    return await asyncio.open_connection(sock=connected.dup(), ssl=tls, server_hostname=host if tls else None)


class _FtpSession:
    def __init__(self, client: aioftp.Client, server: FileServer, control: socket.socket) -> None:
        self._client, self._host = client, server.host
        self._family, self._peer = control.family, control.getpeername()

    async def size(self, path: str) -> int | None:
        try:
            reply = (await self._command(f"SIZE {path}", "213")).strip()
        except RefusalError:
            return None
        return int(reply) if reply.isdecimal() else None

    async def stat(self, path: str) -> Entry | None:
        try:
            size = (await self._command(f"SIZE {path}", "213")).strip()
        except RefusalError as refusal:
            if refusal.reason.startswith("550"):
                return None
            raise
        modified = None
        with _unless_unknown():
            modified = _parse_time(await self._command(f"MDTM {path}", "213"))
        with _translating():
            return Entry(posixpath.basename(path), int(size), modified)

    async def list(self, pattern: Pattern) -> AsyncIterator[Entry]:
        """Enters the folder, since some servers list a missing one as empty, or read its name as a pattern."""
        if pattern.folder:
            await self._command(f"CWD {pattern.folder.rstrip('/') or '/'}", "2xx")
        for name, facts in await self._matching_names(pattern):
            if facts.get("type") == "file" and facts.get("size", "").isdecimal():
                yield Entry(name, int(facts["size"]), _parse_time(facts.get("modify", "")))
            elif facts.get("type") not in ("cdir", "pdir"):
                yield await self.stat(name) or Entry(name, is_folder=True)

    async def _matching_names(self, pattern: Pattern) -> Iterable[tuple[str, dict[str, str]]]:
        with _unless_unknown():  # vsftpd has no MLSD
            lines = [line.partition(" ") async for line in self._lines("MLSD")]
            return [(name, _parse_facts(facts)) for facts, _, name in lines if pattern.matches(name)]
        try:
            return [(name, {}) async for name in self._lines("NLST") if pattern.matches(name)]
        except RefusalError as refusal:
            if "no files found" in refusal.reason.lower():  # how some servers list an empty folder
                return []
            raise

    async def _lines(self, command: str) -> AsyncIterator[str]:
        async with self._transfer(command) as (reader, _):
            with _translating():
                async for line in reader:
                    # A line break in a name would end the command that the name is put in.
                    yield line.decode(errors="replace").rstrip("\r\n").replace("\r", "\ufffd")

    async def make_folder(self, path: str) -> None:
        await self._command(f"MKD {path}", "2xx")

    async def move(self, path: str, to: str) -> None:
        await self.rename(path, to)

    async def read(self, path: str, take: Callable[[bytes], None]) -> None:
        async with self._transfer(f"RETR {path}") as (reader, _):
            while block := await reader.read(_BLOCK_BYTES):
                take(block)

    async def write(self, path: str, blocks: Iterable[bytes]) -> None:
        async with self._transfer(f"STOR {path}") as (_, writer):
            for block in blocks:
                writer.write(block)
                await writer.drain()

    async def rename(self, path: str, to: str) -> None:
        await self._command(f"RNFR {path}", "350")
        await self._command(f"RNTO {to}", "2xx")

    async def remove(self, path: str) -> None:
        await self._command(f"DELE {path}", "2xx")

    async def _command(self, command: str | None, expected: str, after: tuple[str, ...] = ()) -> str:
        with _translating():
            return (await self._client.command(command, expected, after))[1][-1]

    @contextlib.asynccontextmanager
    async def _transfer(self, command: str) -> AsyncIterator[_Streams]:
        """Starts TLS after the command, as most servers expect. aioftp's own transfers start it before."""
        control = self._client.stream.writer.get_extra_info("ssl_object")
        # Servers ask for the control connection's TLS session, as proof that this is the same client.
        tls = control and SSLSessionBoundContext(ssl.PROTOCOL_TLS_CLIENT, control.context, control.session)
        with socket.socket(self._family) as data:
            data.setblocking(False)
            # The address that the server names is ignored, since it has not passed the address guard.
            target = (self._peer[0], await self._passive_port(), *self._peer[2:])
            await asyncio.get_running_loop().sock_connect(data, target)
            await self._command(command, "1xx")
            reader, writer = await _streams(data, tls, self._host)
        try:
            yield reader, writer
        except ConnectionError:
            await self._command(None, "2xx", after=("1xx",))  # the reply says why, such as a full disk
            raise
        else:
            writer.close()
            await self._command(None, "2xx", after=("1xx",))
        finally:
            writer.transport.abort()

    async def _passive_port(self) -> int:
        with contextlib.suppress(RefusalError), _translating():
            return self._client.parse_epsv_response(await self._command("EPSV", "229"))[1] & 0xFFFF
        with _translating():
            return self._client.parse_pasv_response(await self._command("PASV", "227"))[1] & 0xFFFF


def _parse_facts(text: str) -> dict[str, str]:
    return {name: value for name, _, value in (fact.partition("=") for fact in text.lower().split(";"))}


def _parse_time(text: str) -> float | None:
    try:
        return datetime.strptime(text.strip()[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None


@contextlib.contextmanager
def _unless_unknown() -> Iterator[None]:
    """For a command that not every server has."""
    try:
        yield
    except RefusalError as refusal:
        if not refusal.reason.startswith(_UNKNOWN_COMMAND):
            raise


@contextlib.contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except aioftp.StatusCodeError as error:
        raise _refusal(error) from None
    except OSError:
        raise
    except (ValueError, IndexError):
        raise ConnectionError("the server's reply is not FTP") from None


def _refusal(error: aioftp.StatusCodeError) -> RefusalError:
    code = error.received_codes[-1]
    return RefusalError(" ".join([code, *(line.strip("- ") for line in error.info)]), not code.startswith("5"))
