"""`serve --processes` is one service."""

import os
import re
import signal
from pathlib import Path

import httpx
import pytest

from tests.support.waiting import until

pytestmark = pytest.mark.fresh_interpreter


async def serve_in_two(shell):
    server = shell.start("serve", "--port", 0, "--processes", 2)
    await until(lambda: server.stderr.count("server started") == 2)
    children = Path(f"/proc/{server.popen.pid}/task/{server.popen.pid}/children").read_text().split()
    (other,) = (int(pid) for pid in children if "spawn_main" in Path(f"/proc/{pid}/cmdline").read_text())
    return server, other


async def test_the_second_process_serves_and_works_and_its_death_stops_the_first(shared_shell, api):
    server, other = await serve_in_two(shared_shell)
    flow = "trigger: {webhook: {public: true}}\nsteps: {a: {type: http, method: POST, url: API/a}}"
    await shared_shell.run("flows", "deploy", shared_shell.flow(flow))
    url = re.search(r"http://127\.0\.0\.1:\d+", server.stderr)[0]

    async def is_answered_by_the_second():
        async with httpx.AsyncClient(base_url=url, timeout=60) as web:
            if 'process="2"' in (await web.get("/metrics")).text:
                return (await web.post("/hooks/test?wait=true")).json()
        return None

    assert (await until(is_answered_by_the_second))["status"] == "completed"
    assert api.hits("/a") == 1
    os.kill(other, signal.SIGKILL)
    await server.ended(status=1)
    assert "One of the server's processes has ended" in server.stderr


async def test_the_second_process_stops_when_the_first_is_killed(shared_shell):
    server, _ = await serve_in_two(shared_shell)
    await server.kill()
    await until(lambda: "server stopping" in server.stderr)
