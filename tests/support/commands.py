"""Runs the real `surefoot` command, in a folder and a home of its own."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from tests.support.flows import flow_text


class Process:
    def __init__(self, command, folder, environment, stdin, popen):
        self._files = [Path(tempfile.mkstemp(dir=folder, prefix=f".{name}")[1]) for name in ("in", "out", "err")]
        self._files[0].write_bytes(stdin)
        with self._files[0].open() as given, self._files[1].open("w") as out, self._files[2].open("w") as err:
            self.popen = popen(command, cwd=folder, env=environment, stdin=given, stdout=out, stderr=err)

    @property
    def stdout(self):
        return self._files[1].read_text()

    @property
    def stderr(self):
        return self._files[2].read_text()

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def has_started(self):
        """For a worker or a server."""
        return " started" in self.stderr

    @property
    def has_ended(self):
        return self.popen.poll() is not None

    def signal(self, number):
        self.popen.send_signal(number)

    async def kill(self):
        self.popen.kill()
        await asyncio.to_thread(self.popen.wait)

    async def ended(self, status=0):
        assert await asyncio.to_thread(self.popen.wait, 120) == status, self.stdout + self.stderr
        assert "Traceback (most" not in self.stderr
        return self


class Shell:
    def __init__(self, folder, api_url="", popen=subprocess.Popen):
        self._popen = popen
        self.folder, self.home, self._api_url, self._started = folder, folder / "home", api_url, []
        self.environment = {**os.environ, "SUREFOOT_HOME": str(self.home)}

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
        return name

    def flow(self, text, name="flow.yaml"):
        return self.write(name, flow_text(text, self._api_url))

    def start(self, *words, stdin=b"", program=("-m", "surefoot")):
        self._started.append(
            Process([sys.executable, *program, *map(str, words)], self.folder, self.environment, stdin, self._popen)
        )
        return self._started[-1]

    async def run(self, *words, status=0, stdin=b""):
        return await self.start(*words, stdin=stdin).ended(status)

    async def json(self, *words, status=0):
        return (await self.run(*words, "--json", status=status)).json

    async def close(self):
        for process in self._started:
            await process.kill()
