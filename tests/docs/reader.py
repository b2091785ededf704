"""Follows a page as its reader would: saves its files, types its commands, and compares what they print.

Only `console` blocks are typed. In them, `$ ` begins a command, `^C` stops the server that was started last, and a line
of `…` stands for output that the page leaves out. Ports and ids are replaced with the test's own.
"""

import asyncio
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from surefoot.starter.devserver.supervisor import is_listening
from tests.docs.pages import blocks
from tests.support.waiting import until

SHOP_PORT, SERVER_PORT = "8123", "8080"
_ID = re.compile(r"\b(?:\d{8}-\d{6}-[0-9a-f]{12}|[0-9a-f]{16,})\b")
_TIME_OR_SPEED = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b[\d.,]+(?:ms|s|/s)(?=,|  run |$)", re.MULTILINE)


class Reader:
    def __init__(self, shell, shop_port, **others):
        self._shell, self._servers = shell, []
        self._own = {SHOP_PORT: str(shop_port)}  # what the page says, and what this test has in its place
        self._own |= others
        shell.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    async def follow(self, page):
        for block in blocks(page):
            if block.file:
                self._shell.write(block.file, self._adapt(block.text))
            elif block.language == "console":
                for command, shown in re.findall(r"(?m)^(\$ .*|\^C)\n((?:(?!\$ ).*\n)*)", block.text):
                    await self._expect(command.removeprefix("$ "), shown)

    async def _expect(self, command, shown):
        printed = await self._type(self._adapt(command))
        for page_id, own_id in zip(_ID.findall(shown), _ID.findall(printed), strict=False):
            self._own.setdefault(page_id, own_id)
        pattern = re.escape(_comparable(self._adapt(shown))).replace("…", ".*")
        assert re.fullmatch(pattern, _comparable(printed)), f"`{command}` printed:\n{printed}\nThe page shows:\n{shown}"

    def _adapt(self, text):
        return re.sub(rf"\b({'|'.join(self._own)})\b", lambda found: self._own[found[0]], text)

    async def _type(self, command):
        match shlex.split(command):
            case ["^C"]:
                server = self._servers.pop()
                server.signal(signal.SIGINT)
                return (await server.ended()).stdout
            case ["surefoot", "demo", "--shop", port]:
                self._servers.append(self._shell.start("demo", "--shop", port))
                await until(lambda: is_listening(int(port)))
                return ""
            case ["surefoot", "serve"]:
                self._servers.append(server := self._shell.start("serve", "--port", 0))
                started = await until(lambda: re.search(r'"url": "http://127.0.0.1:(\d+)"', server.stderr))
                self._own[SERVER_PORT] = started[1]
                return ""
            case ["surefoot", "runs", "show", run_id]:
                await until(lambda: self._has_ended(run_id))  # a person types slowly enough for that
                return await self._surefoot("runs", "show", run_id)
            case ["surefoot", "runs", "waiting"]:
                await until(lambda: self._shell.json("runs", "waiting"))
                return await self._surefoot("runs", "waiting")
            case ["surefoot", *words]:
                return await self._surefoot(*words)
            case _:
                return await asyncio.to_thread(self._bash, command)

    async def _has_ended(self, run_id):
        return (await self._shell.json("runs", "show", run_id))["status"] != "running"

    async def _surefoot(self, *words):
        process = self._shell.start(*words)
        await until(lambda: process.has_ended)
        shows_progress = (
            words[0] == "run" or "resume" in words or "undo" in words
        )  # which a terminal erases when the run ends
        return process.stdout if shows_progress and process.stdout else process.stderr + process.stdout

    def _bash(self, command):
        shell = self._shell
        done = subprocess.run(["bash", "-c", command], cwd=shell.folder, env=shell.environment, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return done.stdout.decode()


def _comparable(output):
    return " ".join(_TIME_OR_SPEED.sub("TIME", output).split())
