"""A deployment as plain processes: Temporal, a database, `serve --no-worker` and two of `worker.py`."""

import contextlib
from pathlib import Path

import httpx

import surefoot
from surefoot.starter.supervisor import free_port
from tests.support.commands import Shell
from tests.support.servers import PostgresServer, TemporalServer
from tests.support.waiting import until

WORKER = (str(Path(__file__).parents[2] / "worker.py"),)


class Cluster:
    @classmethod
    @contextlib.asynccontextmanager
    async def serve(cls, folder, engine="postgresql"):
        self, port = cls(), free_port()
        async with contextlib.AsyncExitStack() as stack:
            enter = stack.enter_async_context
            self.temporal = await enter(TemporalServer.serve(folder))
            self.postgres = await enter(PostgresServer.serve()) if engine == "postgresql" else None
            database_url = self.postgres and self.postgres.new_database()
            self.shell = Shell(folder)
            stack.push_async_callback(self.shell.close)
            self.shell.environment |= {
                "TEMPORAL_ADDRESS": self.temporal.address,
                "SUREFOOT_DATABASE_URL": database_url or "",
                "SUREFOOT_SWEEP_EVERY": "5s",
            }
            self.server = self.shell.start("serve", "--no-worker", "--port", port)
            self.workers = [self.start_worker(), self.start_worker()]
            await until(lambda: all(" started" in process.stderr for process in (self.server, *self.workers)))
            self.settings = surefoot.Settings(home=self.shell.home, database_url=database_url)
            self.client = await enter(surefoot.Client(self.temporal.client, settings=self.settings))
            self.web = await enter(httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False))
            yield self

    def start_worker(self):
        return self.shell.start(program=WORKER)

    async def is_idle(self):
        with contextlib.suppress(surefoot.UnavailableError):
            return not await self.client.list(status="running")
