"""Joins the local Temporal server of a home folder, or has one started."""

import asyncio
import contextlib
import fcntl
import os
import subprocess
import sys
import time

from surefoot.exceptions import RefusedError, UnavailableError
from surefoot.settings import Settings
from surefoot.starter.devserver import supervisor
from surefoot.starter.devserver.binary import find_temporal_binary

_OWN_VARIABLES = ("SUREFOOT_", "TEMPORAL_", "OTEL_")


async def wait_until_stopped(settings: Settings) -> None:
    """The server outlives its last user by a few seconds. Raises RefusedError if it goes on for longer."""
    give_up = time.monotonic() + supervisor.LINGER_SECONDS + 10
    for file in (settings.home / "temporal" / name for name in ("supervisor.lock", "server.lock")):
        with contextlib.suppress(FileNotFoundError), file.open() as lock:
            while not supervisor.try_lock(lock):
                if time.monotonic() > give_up:
                    process = file.with_name("server.lock").read_text().partition(" ")[0]
                    raise RefusedError(f"The local Temporal server of {settings.home} is running, as process {process}")
                await asyncio.sleep(0.05)


class LocalServer:
    """The server stays up for as long as some process has one of these open."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.folder("temporal")
        self._users = (self._folder / "users.lock").open("a")
        self._starts = 0

    def close(self) -> None:
        self._users.close()

    async def ensure_started(self) -> None:
        """Returns before the server is ready, so that the caller can do other work meanwhile."""
        while not supervisor.try_lock(self._users, fcntl.LOCK_SH):
            await asyncio.sleep(0.02)
        with (self._folder / "supervisor.lock").open("a") as lock:
            if supervisor.try_lock(lock):
                await self._start_supervisor(lock.fileno())

    async def address(self) -> str:
        while True:
            await self.ensure_started()
            with contextlib.suppress(FileNotFoundError):
                address = (self._folder / "address").read_text()
                if supervisor.is_listening(int(address.rpartition(":")[2])):
                    self._starts = 0
                    return address
            await asyncio.sleep(0.02)

    def ui(self) -> str | None:
        with contextlib.suppress(FileNotFoundError):
            return (self._folder / "ui").read_text()
        return None

    async def _start_supervisor(self, lock: int) -> None:
        log = self._folder / "server.log"
        if self._starts:
            said = "\n".join(log.read_text(errors="replace").splitlines()[-5:])
            raise UnavailableError(f"The local Temporal server did not start. {log} ends with:\n{said}")
        binary = await find_temporal_binary(self._settings)
        self._starts += 1
        (self._folder / "address").unlink(missing_ok=True)
        with log.open("w") as output:
            subprocess.run(
                [sys.executable, "-I", "-S", supervisor.__file__, self._folder, binary],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self._folder,
                env={name: value for name, value in os.environ.items() if not name.startswith(_OWN_VARIABLES)},
                pass_fds=[lock],
                start_new_session=True,
                check=False,
            )
