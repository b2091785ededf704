"""A file or a folder on a server, as a step names it."""

import contextlib
import posixpath
import re
import tempfile
from collections.abc import Sequence
from typing import Any, BinaryIO

from surefoot.activities.net.address_guard import fill_secrets
from surefoot.activities.net.caller import ServerCaller
from surefoot.activities.net.file_servers.session import LOCAL, FileServer
from surefoot.activities.net.limiter import Limiter
from surefoot.activities.runtime.context import StepContext
from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import Piece
from surefoot.flow.folders import Entry, Pattern
from surefoot.flow.steps.connection import FILE_SERVER_TYPES, Connection, require_host, require_port
from surefoot.flow.values import as_text, digest, dump_text

_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


class _Remote:
    """A path on a connection's server or, without a connection, among the worker's files."""

    def __init__(self, context: StepContext[Any], connection_name: str | None, path: str) -> None:
        self._context, self._name, self.path = context, connection_name, path
        if connection_name:
            self.server = file_server_of(context, context.loaded.flow.connections[connection_name])
        else:
            folder = {"folder": str(context.services.settings.files_dir)}
            self.server = FileServer(LOCAL, "SUREFOOT_FILES_DIR", 0, folder, frozenset())

    def __str__(self) -> str:
        return self.url(self.path)

    def url(self, path: str) -> str:
        return f"{self.server.type}://{self.server}/{path.removeprefix('/')}"

    def limiter(self) -> Limiter | None:
        if self._name is None:
            return None
        origin = origin_of_server(self.server)
        return self._context.limiter(self._name, origin, self._context.loaded.flow.connections[self._name])


class Folder(_Remote):
    """The files that a pattern matches."""

    def __init__(
        self, context: StepContext[Any], connection: str | None, path: str, *, is_all_pattern: bool = False
    ) -> None:
        super().__init__(context, connection, checked_path(context, path, may_be_folder=True))
        self.pattern = Pattern.of([Piece(self.path, True, False)] if is_all_pattern else context.pieces(path))

    def identity(self) -> str:
        """The same for as long as the folder is, whatever becomes of passwords and keys."""
        login = (self.server.settings.get(key, "") for key in ("username", "endpoint_url"))
        return digest(self.url(posixpath.normpath(self.pattern.folder)), *login)

    async def files(self, deadline: float) -> list[Entry]:
        """An empty list must mean that there are no files, so a path that is a likely mistake fails."""
        pattern = self.pattern
        found = await self._context.services.file_servers.list(self.server, pattern, deadline)
        if files := [entry for entry in found if not entry.is_folder]:
            return files
        if any(entry.name == pattern.name for entry in found):
            raise StepError(Code.CONFIG_ERROR, f"{pattern} is a folder", "To mean its files, add `/*`.")
        if "[*]" in pattern.wildcards and "[*]" not in pattern.name:
            message = f"There is no file {pattern}. Its `*` came from data, and so is not a wildcard"
            raise StepError(Code.CONFIG_ERROR, message, "Write the `*` in the flow.")
        return []


class RemoteFile(_Remote):
    def __init__(self, context: StepContext[Any], connection_name: str | None, path: str) -> None:
        super().__init__(context, connection_name, checked_path(context, path))

    async def fetch(self, closing: contextlib.ExitStack, limit: int, deadline: float) -> BinaryIO:
        """Downloads the file to a temporary one, which lasts until `closing` is closed."""
        copy = closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        await self._context.services.file_servers.download(self.server, self.path, copy, limit, deadline)
        copy.seek(0)
        return copy


def origin_of_server(server: FileServer) -> str:
    return f"{server.type}://{digest(str(server))}"  # it is stored, and the host may be a secret


def file_server_of(context: ServerCaller, connection: Connection) -> FileServer:
    kind = FILE_SERVER_TYPES[connection.type]
    return server_of(context, connection, kind.keys, kind.port)


def server_of(context: ServerCaller, connection: Connection, keys: Sequence[str], usual_port: int) -> FileServer:
    settings = {key: context.evaluate_text(getattr(connection, key)) for key in keys}
    try:
        host = require_host(settings["host"]) if "host" in settings else settings[keys[0]]
        port = require_port(settings["port"]) if settings.get("port") else usual_port
    except ValueError as error:
        raise StepError(Code.CONFIG_ERROR, f"The connection cannot be used: {error}") from None
    if connection.endpoint_url and not settings["endpoint_url"]:  # or the keys and the data would go to Amazon
        raise StepError(Code.CONFIG_ERROR, "The connection cannot be used: `endpoint_url` is empty")
    for key in ("username", "password", "session_token"):
        if _CONTROL.search(settings.get(key, "")):
            hint = "Remove it from the value or the secret, for example with `| trim`."
            raise StepError(Code.CONFIG_ERROR, f"`{key}` holds a line break or a control character", hint)
    return FileServer(connection.type, host, port, settings, _trusted_hosts(context))


def _trusted_hosts(context: ServerCaller) -> set[str]:
    """Besides the hosts in URLs, the author may have written one alone: as a `host`, or as a secret."""
    secrets = context.names["secrets"]
    written = [fill_secrets(one.host, secrets) for one in context.connections if one.host]
    return context.trusted_hosts | {text.strip().strip("[]").lower() for text in (*written, *secrets.values())}


def checked_path(context: StepContext[Any], field: str, *, may_be_folder: bool = False) -> str:
    pieces = context.pieces(field)
    path = "".join(as_text(piece.value) for piece in pieces)
    written = "".join(piece.value if piece.literal else "_" for piece in pieces)
    if _CONTROL.search(path):
        problem = "holds a line break or a control character"
    elif _count_parent_steps(path) > _count_parent_steps(written):
        problem = "has a `..` that came from data"
    elif path.rpartition("/")[2].strip() in ("", ".", "..") and not (may_be_folder and written.endswith("/")):
        problem = "does not end in a file's name"
    elif any(piece.null or isinstance(piece.value, dict | list) for piece in pieces):
        problem = "has a part that is null, a list or a mapping"
    else:
        return path
    shown = dump_text(path.encode(errors="replace").decode())
    raise StepError(Code.CONFIG_ERROR, f"The path {shown} {problem}", "Check the path, and the data in it.")


def _count_parent_steps(path: str) -> int:
    return [part.strip() for part in re.split(r"[/\\]", path)].count("..")
