"""Real servers for tests and benchmarks."""

import asyncio
import contextlib
import subprocess

from temporalio.client import Client

from surefoot.settings import Settings
from surefoot.starter import supervisor
from surefoot.starter.binary import find_temporal_binary
from tests.support.waiting import until


class TemporalServer:
    def __init__(self, folder):
        self._file, self._port = folder / "temporal.db", supervisor.free_port()
        self.address = f"127.0.0.1:{self._port}"

    @classmethod
    @contextlib.asynccontextmanager
    async def serve(cls, folder):
        server = cls(folder)
        await server.start()
        try:
            server.client = await Client.connect(server.address)
            yield server
        finally:
            await server.kill()

    async def start(self):
        command = supervisor.server_command(str(await find_temporal_binary(Settings())), self._file, self._port)
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        await until(lambda: supervisor.is_listening(self._port))

    async def kill(self):
        self.process.kill()
        await asyncio.to_thread(self.process.wait)
