"""Starts and restarts a home's local Temporal server, and stops it soon after its last user has gone.

It runs detached, as a script with the standard library alone. Liveness is told by file locks, which the system
releases however a process ends:

    users.lock       shared by every command that uses the server
    supervisor.lock  held by this process, which is started with it
    server.lock      inherited by the server, because two servers would open one file without complaint
"""

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Any

HOST = "127.0.0.1"
LINGER_SECONDS = 3
# These only affect speed: they cut a step from about 100 ms to about 17.
DYNAMIC_CONFIG = (
    "system.enableActivityEagerExecution=true",
    "history.transferProcessorMaxPollRPS=1000",
    "history.timerProcessorMaxPollRPS=1000",
    'history.timerProcessorMaxTimeShift="20ms"',
)
SEARCH_ATTRIBUTES = ("SurefootFlow", "SurefootStep")


def try_lock(file: IO[Any], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def server_command(binary: str, database: Path, port: int, ui_port: int | None = None) -> list[str]:
    return [
        *(binary, "server", "start-dev", "--ip", HOST, "--port", str(port)),
        *(("--ui-port", str(ui_port)) if ui_port else ("--headless",)),
        *("--db-filename", str(database), "--log-level", "error"),
        *("--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL"),
        *(word for setting in DYNAMIC_CONFIG for word in ("--dynamic-config-value", setting)),
        *(word for name in SEARCH_ATTRIBUTES for word in ("--search-attribute", f"{name}=Keyword")),
    ]


def _supervise(folder: Path, binary: str) -> None:
    with (folder / "users.lock").open("a") as users, (folder / "server.lock").open("a+") as lock:
        port = _take_over(lock)
        server, last_used = None, time.monotonic()
        try:
            while True:
                if server is None or server.poll() is not None:
                    server, port = _start(folder, binary, lock, port)
                if not try_lock(users):
                    last_used = time.monotonic()
                elif time.monotonic() - last_used > LINGER_SECONDS:
                    return  # the lock stays held, so that a new user waits until the server has gone
                else:
                    fcntl.flock(users, fcntl.LOCK_UN)
                time.sleep(0.1)
        finally:
            (folder / "address").unlink(missing_ok=True)
            if server:
                _stop(server)


def _take_over(lock: IO[str]) -> int | None:
    """Ends a server whose supervisor was killed. Returns the last port, on which users may still be waiting."""
    lock.seek(0)
    pid, port = map(int, lock.read().split() or (0, 0))
    if not try_lock(lock):
        if pid:  # the lock is held, so the id still belongs to that server
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        fcntl.flock(lock, fcntl.LOCK_EX)
    return port or None


def _start(folder: Path, binary: str, lock: IO[str], last_port: int | None) -> tuple[subprocess.Popen[bytes], int]:
    for port in (last_port or free_port(), free_port(), free_port()):
        if is_listening(port):
            continue
        command = server_command(binary, folder / "temporal.db", port, ui_port := free_port())
        server = subprocess.Popen(command, pass_fds=[lock.fileno()])
        (folder / "ui").write_text(f"http://{HOST}:{ui_port}")
        lock.truncate(0)
        print(server.pid, port, file=lock, flush=True)
        give_up = time.monotonic() + 30
        while server.poll() is None and time.monotonic() < give_up:
            if is_listening(port):
                (folder / "address.new").write_text(f"{HOST}:{port}")
                (folder / "address.new").replace(folder / "address")
                return server, port
            time.sleep(0.02)
        _stop(server)
    sys.exit(f"{binary} did not start a server")


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    try:
        server.wait(2)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()


if __name__ == "__main__" and os.fork() == 0:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    _supervise(Path(sys.argv[1]), sys.argv[2])
