"""A deployment as plain processes: Temporal, a database, `serve --no-worker` and some of `worker.py`."""

import contextlib
import itertools
import os
from pathlib import Path

import httpx

import surefoot
from tests.support.commands import Shell
from tests.support.forking import Fork
from tests.support.ports import reserved_port
from tests.support.servers import PostgresServer, TemporalServer
from tests.support.waiting import until

WORKER = (str(Path(__file__).parents[2] / "worker.py"),)


def ignore_own_settings():
    """A developer's own database, server and profile must not be used."""
    for name in [name for name in os.environ if name.startswith(("SUREFOOT_", "TEMPORAL_", "OTEL_"))]:
        if name != "SUREFOOT_TEMPORAL_BIN":
            del os.environ[name]
    os.environ["TEMPORAL_CONFIG_FILE"] = os.devnull


def _environment(temporal, settings):
    return {
        "TEMPORAL_ADDRESS": temporal.address,
        "SUREFOOT_DATABASE_URL": settings.database_url.get_secret_value() if settings.database_url else "",
        "SUREFOOT_TASK_QUEUE": settings.task_queue,
        "SUREFOOT_SWEEP_EVERY": "5s",
    }


class Cluster:
    def __init__(self, worker):
        self._worker, self._numbers, self.workers = worker, itertools.count(1), []

    @classmethod
    @contextlib.asynccontextmanager
    async def serve(cls, folder, engine="postgresql", *, workers=2, worker=WORKER, before=None):
        """With a Temporal server, a database and a webhook server of its own, which a test may stop.

        `before` is awaited with the processes' variables while the database is still empty.
        """
        async with contextlib.AsyncExitStack() as stack:
            enter = stack.enter_async_context
            temporal = await enter(TemporalServer.serve(folder))
            postgres = await enter(PostgresServer.serve()) if engine == "postgresql" else None
            settings = surefoot.Settings(home=folder / "home", database_url=postgres and postgres.new_database())
            if before:
                await before(_environment(temporal, settings))
            self = await enter(cls.join(temporal, settings, worker))
            self.postgres, self._port = postgres, stack.enter_context(reserved_port())
            self.server = self.start_server()
            await self.add_workers(workers)
            await until(lambda: self.server.has_started)
            self.web = await enter(
                httpx.AsyncClient(base_url=f"http://127.0.0.1:{self._port}", timeout=60, trust_env=False)
            )
            yield self

    @classmethod
    @contextlib.asynccontextmanager
    async def join(cls, temporal, settings, worker=WORKER):
        """On a Temporal server and a database that are running, and as yet without workers."""
        self = cls(worker)
        self.temporal, self.settings, self.shell = temporal, settings, Shell(settings.home.parent, popen=Fork)
        self.shell.environment |= _environment(temporal, settings)
        async with surefoot.Client(temporal.client, settings=settings) as self.client:
            try:
                yield self
            finally:
                await self.shell.close()

    async def add_workers(self, count):
        self.workers += [self.start_worker() for _ in range(count)]
        await until(lambda: all(worker.has_started for worker in self.workers))

    def start_server(self):
        return self.shell.start("serve", "--no-worker", "--port", self._port)

    def start_worker(self, program=None):
        """A flow can tell which worker runs it by `secrets.WORKER`."""
        name = self.shell.environment["SUREFOOT_SECRET_WORKER"] = f"worker-number-{next(self._numbers)}"
        worker = self.shell.start(program=program or self._worker)
        worker.name, worker.program = name, program
        return worker

    async def is_idle(self):
        with contextlib.suppress(surefoot.UnavailableError):
            return not await self.client.list(status="running")
