"""Real FTP, FTPS and SFTP servers on loopback, over a folder, with faults on request.

async with serve_files("sftp", folder) as server:
    flow = f"connections: {{files: {server.connection()}}}"
"""

import asyncio
import contextlib
import datetime
import functools
import ipaddress
import json
import logging
import os
import tempfile
import threading
from collections import Counter
from pathlib import Path

import asyncssh
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.filesystems import AbstractedFS
from pyftpdlib.handlers import FTPHandler, TLS_FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from tests.support.buckets import Bucket

KINDS = ("ftp", "ftps", "sftp")
USERNAME, PASSWORD = "warehouse", "correct-horse-7"
CUT_AFTER = 100_000  # bytes


class FileServer:
    """`faults` says how many more times each of these happens:

    - `cut`: the connection is dropped once a transfer has passed CUT_AFTER bytes
    - `short`: a download ends there, as if that were all
    - `stall`: the server stops answering there
    - `mute_rename`: a rename is made, and the connection is dropped in place of the reply
    - `stall_rename`: a rename is made, and never answered
    - `lose_rename`: the connection is dropped before a rename is made
    - `defer_rename`: FTP answers a rename with a 450
    - `no_mlsd`: FTP does not know MLSD, like vsftpd
    - `collect`: a reader takes a file away as soon as it has its name
    """

    def __init__(self, kind, folder, host):
        self.kind, self.folder, self.host, self.port = kind, Path(folder), host, 0
        self.faults = Counter()
        self.connections = self.logins = 0  # the second counts tries
        self.written, self.renamed = [], []  # the names of files opened for writing, and of those renamed to
        self.replaces = True  # a rename may land on a file
        self.trust = {}  # the keys by which a connection knows this server

    def connection(self, **keys):
        """A flow's connection to it, as JSON. A key that is None is left out."""
        own = {"type": self.kind, "host": self.host, "port": self.port, "username": USERNAME, "password": PASSWORD}
        return json.dumps({key: value for key, value in (own | self.trust | keys).items() if value is not None})

    def put(self, path, content):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(content)

    def files(self):
        return {
            str(file.relative_to(self.folder)): file.read_bytes() for file in self.folder.rglob("*") if file.is_file()
        }

    def strikes(self, fault):
        is_due = self.faults[fault] > 0
        self.faults[fault] -= is_due
        return is_due

    def rename(self, source, target):
        if not self.replaces and Path(target).exists():
            raise FileExistsError(17, "File exists")
        Path(source).rename(target)
        self.renamed.append(Path(target).name)
        if self.strikes("collect"):
            Path(target).unlink()


@contextlib.asynccontextmanager
async def serve_files(kind, folder, host="127.0.0.1", port=0, **ssh_options):
    if kind == "s3":
        yield Bucket()
        return
    server = FileServer(kind, folder, host)
    server.folder.mkdir(exist_ok=True)
    async with (_serve_sftp if kind == "sftp" else _serve_ftp)(server, port, **ssh_options):
        yield server


@functools.cache
def ssh_key(name, algorithm="ssh-ed25519"):
    """The server's is `host`, and it lets `client` in."""
    return asyncssh.generate_private_key(algorithm)


def public_key(name):
    return ssh_key(name).export_public_key().decode().strip()


@functools.cache
def certificate(address="127.0.0.1"):
    """A self-signed one, and its key, in PEM form."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string(f"CN={address}"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]), False)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return (
        builder.sign(key, hashes.SHA256()).public_bytes(pem).decode(),
        key.private_bytes(pem, form, serialization.NoEncryption()).decode(),
    )


@contextlib.asynccontextmanager
async def _serve_ftp(server, port):
    logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())  # or it sets up a log of its own
    handler, stop = _ftp_handler(server), threading.Event()
    handler.authorizer.add_user(USERNAME, PASSWORD, str(server.folder), perm="elradfmw")
    with tempfile.NamedTemporaryFile("w") as pem:
        if server.kind == "ftps":
            print(*certificate(server.host), sep="", file=pem, flush=True)
            handler.certfile, server.trust = pem.name, {"certificate": certificate(server.host)[0]}
        listener = FTPServer((server.host, port), handler, ioloop=IOLoop())
    server.port = listener.address[1]

    def serve():
        while not stop.is_set():
            listener.ioloop.loop(0.02, blocking=False)
        listener.close_all()

    (thread := threading.Thread(target=serve, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        await asyncio.to_thread(thread.join)


def _ftp_handler(server):
    base = TLS_FTPHandler if server.kind == "ftps" else FTPHandler

    class Files(AbstractedFS):
        def rename(self, source, target):
            server.rename(source, target)

    class Data(base.dtp_handler):
        def _goes_on(self):
            if self.get_transmitted_bytes() < CUT_AFTER or self._closed:
                return not self._closed
            if server.strikes("cut"):
                self.cmd_channel.close()
            elif server.strikes("stall"):
                self.del_channel()
            elif not self.receive and server.strikes("short"):
                self.discard_buffers()
                self.close()
                self.cmd_channel.respond("226 Transfer complete.")
            else:
                return True
            return False

        def handle_read_event(self):
            if self._goes_on():
                super().handle_read_event()

        def handle_write_event(self):
            if self._goes_on():
                super().handle_write_event()

    class Handler(base):
        authorizer, abstracted_fs, dtp_handler = DummyAuthorizer(), Files, Data
        auth_failed_timeout, use_sendfile, ssl_context = 0.001, False, None
        tls_control_required = tls_data_required = True

        def on_connect(self):
            server.connections += 1

        def ftp_PASS(self, line):
            server.logins += 1
            super().ftp_PASS(line)

        def ftp_MLSD(self, path):
            if server.strikes("no_mlsd"):
                return self.respond("500 Unknown command.")
            return super().ftp_MLSD(path)

        def ftp_STOR(self, file, mode="w"):
            server.written.append(Path(file).name)
            return super().ftp_STOR(file, mode)

        def ftp_RNTO(self, path):
            if server.strikes("lose_rename"):
                self.close()
            elif server.strikes("defer_rename"):
                self.respond("450 Try later.")
            else:
                super().ftp_RNTO(path)

        def respond(self, reply, *rest, **keys):
            if reply.startswith("250 Renaming") and server.strikes("mute_rename"):
                self.close()
            elif not (reply.startswith("250 Renaming") and server.strikes("stall_rename")):
                super().respond(reply, *rest, **keys)

    return Handler


@contextlib.asynccontextmanager
async def _serve_sftp(server, port, **options):
    connections, ended = [], asyncio.Event()

    class Login(asyncssh.SSHServer):
        def connection_made(self, connection):
            server.connections += 1
            connections.append(connection)

        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            server.logins += 1
            return (username, password) == (USERNAME, PASSWORD)

        def public_key_auth_supported(self):
            return True

        def validate_public_key(self, username, key):
            server.logins += 1
            return (username, key.public_data) == (USERNAME, ssh_key("client").public_data)

    class Files(asyncssh.SFTPServer):
        is_short = False

        def __init__(self, channel):
            super().__init__(channel, chroot=os.fsencode(server.folder))

        async def _interfere(self, drop, stall):
            if server.strikes(drop):
                self.channel.get_connection().abort()
            elif server.strikes(stall):
                await ended.wait()

        def open(self, path, flags, attributes):
            if flags & asyncssh.FXF_WRITE:
                server.written.append(Path(os.fsdecode(path)).name)
            return super().open(path, flags, attributes)

        async def read(self, file, offset, size):
            if offset >= CUT_AFTER:
                await self._interfere("cut", "stall")
                self.is_short = self.is_short or server.strikes("short")
            return b"" if self.is_short else super().read(file, offset, size)

        async def write(self, file, offset, data):
            if offset + len(data) > CUT_AFTER:
                await self._interfere("cut", "stall")
            return super().write(file, offset, data)

        async def rename(self, source, target):
            if server.strikes("lose_rename"):
                self.channel.get_connection().abort()
                return
            server.rename(*(os.fsdecode(self.map_path(path)) for path in (source, target)))
            await self._interfere("mute_rename", "stall_rename")

        async def posix_rename(self, source, target):
            if not server.replaces:
                raise asyncssh.SFTPOpUnsupported("not here")
            await self.rename(source, target)

    options.setdefault("server_host_keys", [ssh_key("host", "ecdsa-sha2-nistp256"), ssh_key("host")])
    listener = await asyncssh.listen(
        server.host, port, server_factory=Login, sftp_factory=Files, config=None, gss_host=None, **options
    )
    server.port, server.trust = listener.get_port(), {"host_key": public_key("host")}
    try:
        yield
    finally:
        ended.set()
        listener.close()
        for connection in connections:
            connection.abort()
