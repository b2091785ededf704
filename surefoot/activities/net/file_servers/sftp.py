"""An SFTP session."""

import asyncio
import contextlib
import posixpath
import socket
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from typing import cast

import asyncssh

from surefoot.activities.net.address_guard import AllowList
from surefoot.activities.net.file_servers.session import FileServer, RefusalError, RenamingSession
from surefoot.activities.net.file_servers.ssh_trust import HostChecker
from surefoot.activities.net.file_servers.tcp import connect
from surefoot.flow.errors import Code, StepError
from surefoot.flow.folders import Entry, Pattern

_BLOCK_BYTES = 1024 * 1024


@contextlib.asynccontextmanager
async def open_session(server: FileServer, allowed: AllowList) -> AsyncIterator[RenamingSession]:
    with _translating():
        connection = await _connect_to_trusted_key(server, allowed)
        with contextlib.closing(connection):
            yield _SftpSession(await connection.start_sftp_client())


async def _connect_to_trusted_key(server: FileServer, allowed: AllowList) -> asyncssh.SSHClientConnection:
    checker = HostChecker(server)
    while True:
        refused_before = checker.keys_refused
        try:
            with await connect(server, allowed) as connected:
                return await _log_in(server, connected, checker)
        except (asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed) as error:
            if checker.keys_refused == refused_before:
                raise checker.explain(error) from None


async def _log_in(server: FileServer, connected: socket.socket, checker: HostChecker) -> asyncssh.SSHClientConnection:
    settings = server.settings
    if not settings["username"]:
        raise StepError(Code.CONFIG_ERROR, "An SFTP connection needs a `username`")
    keys = [await asyncio.to_thread(_private_key, settings)] if settings["private_key"] else None
    try:
        return await asyncssh.connect(
            server.host,
            server.port,
            sock=connected.dup(),
            client_factory=lambda: checker,
            username=settings["username"],
            password=settings["password"] or None,
            client_keys=keys,
            # Nothing of the worker's own account is used: no ssh config, agent, keys or Kerberos ticket.
            config=None,
            agent_path=None,
            gss_host=None,
            x509_trusted_certs=None,
            **checker.options(),
        )
    except asyncssh.PermissionDenied:
        raise StepError(Code.CREDENTIAL_ERROR, f"{server} refused the login") from None


def _private_key(settings: Mapping[str, str]) -> asyncssh.SSHKey:
    try:
        return asyncssh.import_private_key(settings["private_key"].strip() + "\n", settings["passphrase"] or None)
    except ValueError as error:
        hint = "Give the whole key file, in OpenSSH or PEM form, and its `passphrase` if it has one."
        raise StepError(Code.CREDENTIAL_ERROR, f"`private_key` cannot be read: {error}", hint) from None


class _SftpSession:
    def __init__(self, client: asyncssh.SFTPClient) -> None:
        self._client = client

    async def size(self, path: str) -> int | None:
        with contextlib.suppress(RefusalError), _translating():
            found = await self._client.stat(path)
            return None if found.type == asyncssh.FILEXFER_TYPE_DIRECTORY else found.size
        return None

    async def stat(self, path: str) -> Entry | None:
        with _translating(), contextlib.suppress(asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath):
            return _entry(posixpath.basename(path), await self._client.stat(path))
        return None

    async def list(self, pattern: Pattern) -> AsyncIterator[Entry]:
        with _translating():
            # In bytes, so that one name in another encoding does not fail the listing.
            async for one in self._client.scandir((pattern.folder or ".").encode()):
                name = one.filename.decode(errors="replace")
                if one.attrs.type != asyncssh.FILEXFER_TYPE_SYMLINK:
                    yield _entry(name, one.attrs)
                elif pattern.matches(name) and (linked := await self.stat(pattern.folder + name)):
                    yield linked

    async def make_folder(self, path: str) -> None:
        with _translating():
            await self._client.mkdir(path)

    async def move(self, path: str, to: str) -> None:
        with _translating():
            await self._client.rename(path, to)

    async def read(self, path: str, take: Callable[[bytes], None]) -> None:
        with _translating():
            file = await self._client.open(path, "rb")
            while block := await file.read(_BLOCK_BYTES):
                take(cast(bytes, block))
            await file.close()

    async def write(self, path: str, blocks: Iterable[bytes]) -> None:
        with _translating():
            file = await self._client.open(path, "wb")
            for block in blocks:
                await file.write(block)
            await file.close()

    async def rename(self, path: str, to: str) -> None:
        with _translating():
            try:
                await self._client.posix_rename(path, to)  # replaces a file in one step, which plain SFTP cannot
            except asyncssh.SFTPOpUnsupported:
                await self._client.rename(path, to)

    async def remove(self, path: str) -> None:
        with _translating():
            await self._client.remove(path)


def _entry(name: str, found: asyncssh.SFTPAttrs) -> Entry:
    is_file = found.type in (asyncssh.FILEXFER_TYPE_REGULAR, asyncssh.FILEXFER_TYPE_UNKNOWN)
    return Entry(name, found.size or 0, found.mtime, is_folder=not is_file)


@contextlib.contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.SFTPBadMessage) as error:
        raise ConnectionError(error.reason) from None
    except (asyncssh.SFTPError, asyncssh.ChannelOpenError) as error:
        raise RefusalError(error.reason, is_temporary=isinstance(error, asyncssh.ChannelOpenError)) from None
    except asyncssh.Error as error:
        raise ConnectionError(error.reason) from None
