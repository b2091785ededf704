"""Real servers for tests and benchmarks.

By default they are set up as in production. A `disposable` one saves CPU time by not waiting for the disk, which only
matters when the machine itself fails.
"""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pymysql
from ruamel.yaml import YAML
from temporalio.client import Client

from surefoot.settings import Settings
from surefoot.starter.devserver import supervisor
from surefoot.starter.devserver.binary import find_temporal_binary
from tests.support.ports import reserved_port
from tests.support.waiting import until

# Each test has a task queue of its own, and the server would load four partitions of each.
_ONE_PARTITION = [
    word
    for kind in ("Read", "Write")
    for word in ("--dynamic-config-value", f"matching.numTaskqueue{kind}Partitions=1")
]
# The development server raises or enables these. They are a production server's defaults.
_PRODUCTION_DEFAULTS = {
    "frontend.persistenceMaxQPS": 2000,
    "history.persistenceMaxQPS": 9000,
    "frontend.namespaceRPS.visibility": 10,
    "system.forceSearchAttributesCacheRefreshOnRead": False,
    "activity.enableStandalone": False,
}


def _with_production_settings(command):
    """The compose file's dynamic config takes the place of the local server's."""
    deployed = YAML(typ="safe").load(Path(__file__).parents[2] / "deploy" / "temporal.yaml")
    settings = _PRODUCTION_DEFAULTS | {name: one["value"] for name, (one,) in deployed.items()}
    given = [f"--dynamic-config-value={name}={json.dumps(value)}" for name, value in settings.items()]
    return command[: command.index("--dynamic-config-value")] + given


@contextlib.asynccontextmanager
async def _listening(command, port, user=None):
    process = subprocess.Popen(command, user=user, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        await until(lambda: supervisor.is_listening(port))
        yield
    finally:
        process.kill()
        await asyncio.to_thread(process.wait)


class TemporalServer:
    def __init__(self, command, port):
        self._command, self._port = command, port
        self.address = f"127.0.0.1:{port}"

    @classmethod
    @contextlib.asynccontextmanager
    async def serve(cls, folder, *, disposable=False, like_production=False):
        with reserved_port() as port:
            command = supervisor.server_command(
                str(await find_temporal_binary(Settings())), folder / "temporal.db", port
            )
            if disposable:
                command = [word.replace("synchronous=FULL", "synchronous=OFF") for word in command] + _ONE_PARTITION
            server = cls(_with_production_settings(command) if like_production else command, port)
            try:
                await server.start()
                yield server
            finally:
                await server.kill()

    @classmethod
    async def at(cls, address):
        """A server that someone else runs."""
        server = cls(None, None)
        server.address = address
        server.client = await until(server.connect)
        return server

    async def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        await until(lambda: supervisor.is_listening(self._port))
        self.client = await until(self.connect)

    async def connect(self):
        with contextlib.suppress(RuntimeError):
            return await Client.connect(self.address)

    async def kill(self):
        self.process.kill()
        await asyncio.to_thread(self.process.wait)


class PostgresServer:
    """A cluster of its own, so that a test can stop it."""

    def __init__(self, folder, port, disposable):
        self.port, self._folder, self._address = port, folder, f"postgresql://surefoot@127.0.0.1:{port}"
        self._options = f"-p {port} -h 127.0.0.1 -k {folder} -N 200"
        if disposable:
            self._options += " -c fsync=off -c full_page_writes=off -c autovacuum=off"
        found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        assert found, "The tests need PostgreSQL's pg_ctl. `make test` installs it"
        self._program = str(Path(found).resolve())
        self._user = "nobody" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root

    @classmethod
    @contextlib.asynccontextmanager
    async def serve(cls, *, disposable=False):
        with tempfile.TemporaryDirectory() as folder, reserved_port() as port:
            server = cls(folder, port, disposable)
            if server._user:
                shutil.chown(folder, server._user)
            await server._control("init", "-o", "--username=surefoot --auth=trust --encoding=UTF8 --no-sync")
            await server.start()
            try:
                yield server
            finally:
                await server.stop()

    async def _control(self, *words, check=True):
        command = [self._program, "--silent", "--pgdata", f"{self._folder}/data", *words]
        await asyncio.to_thread(subprocess.run, command, user=self._user, cwd=self._folder, check=check)

    async def start(self):
        await self._control("start", "--log", f"{self._folder}/log", "-o", self._options)

    async def stop(self):
        """As a crash would."""
        await self._control("stop", "--mode", "immediate", check=False)

    def new_database(self, copy_of=None):
        """Returns the URL of an empty database, or of a copy of the one at the given URL."""
        name = f"d{uuid.uuid4().hex}"
        with self._connect() as connection:
            template = f"TEMPLATE {_name_in(copy_of)}" if copy_of else ""
            faster = "STRATEGY FILE_COPY" if copy_of and connection.info.server_version >= 150_000 else ""
            connection.execute(f"CREATE DATABASE {name} {template} {faster}")
        return f"{self._address}/{name}"

    def drop_database(self, url):
        with self._connect() as connection:
            connection.execute(f"DROP DATABASE {_name_in(url)} WITH (FORCE)")

    def _connect(self):
        return psycopg.connect(f"{self._address}/postgres", autocommit=True)


class PgBouncer:
    """In transaction mode, before a server of the tests. It hands out its sessions in turn, so none is met twice running."""

    def __init__(self, port):
        self._port = port

    @classmethod
    @contextlib.asynccontextmanager
    async def serve(cls, server_port):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "The tests need PgBouncer. `make test` installs it"
        with tempfile.TemporaryDirectory() as folder, reserved_port() as port:
            Path(folder).chmod(0o755)
            Path(folder, "users").write_text('"surefoot" ""')
            Path(folder, "config").write_text(
                f"[databases]\n* = host=127.0.0.1 port={server_port}\n"
                f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
                f"auth_type = trust\nauth_file = {folder}/users\npool_mode = transaction\nserver_round_robin = 1\n"
            )
            user = "nobody" if os.getuid() == 0 else None  # it refuses to run as root
            async with _listening([program, f"{folder}/config"], port, user=user):
                yield cls(port)

    def url_for(self, url):
        return f"postgresql://surefoot@127.0.0.1:{self._port}/{_name_in(url)}"


class MariaDbServer:
    """Is MySQL on a machine that has only that. It has the user `root`, without a password."""

    def __init__(self, port):
        self._port = port

    @classmethod
    @contextlib.asynccontextmanager
    async def serve(cls):
        mariadb = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        program = mariadb or shutil.which("mysqld")
        assert program, "The tests need MariaDB's mariadbd, or MySQL's mysqld. `make test` installs one"
        with tempfile.TemporaryDirectory() as folder, reserved_port() as port:
            command = [str(Path(program).resolve()), "--no-defaults", f"--datadir={folder}", "--user=root"]
            if mariadb:  # without accounts it needs no installation step, which would take seconds
                command += ["--skip-grant-tables", "--innodb-log-file-size=8M"]
            else:
                await asyncio.to_thread(subprocess.run, [*command, "--initialize-insecure"], check=True)
                command += ["--mysqlx=off", "--skip-log-bin"]
            command += [f"--socket={folder}/socket", f"--port={port}", "--bind-address=127.0.0.1"]
            command += ["--innodb-flush-log-at-trx-commit=0"]
            async with _listening(command, port):
                yield cls(port)

    def new_database(self):
        name = f"d{uuid.uuid4().hex}"
        with pymysql.connect(host="127.0.0.1", port=self._port, user="root", ssl_disabled=True) as connection:
            connection.query(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        return f"mariadb://root@127.0.0.1:{self._port}/{name}"


def _name_in(url):
    return url.rpartition("/")[2]
