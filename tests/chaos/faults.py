"""Breaks the cluster's processes while writes are in flight, and replaces them as an orchestrator would."""

import asyncio
import contextlib
import logging
import math
import random
import signal
import sqlite3
import statistics
import time
from dataclasses import dataclass

from surefoot.store import home
from tests.support.waiting import until

log = logging.getLogger(__name__)
KILL = "kill a worker"
FREEZE = "freeze a worker"
STOP = "stop a worker"
KILL_TEMPORAL = "kill Temporal"
CRASH_POSTGRESQL = "restart PostgreSQL"
KILL_SERVER = "kill the webhook server"
MIX = {KILL: 7, FREEZE: 4, STOP: 4, KILL_TEMPORAL: 2, CRASH_POSTGRESQL: 2, KILL_SERVER: 1}

RESUME_SECONDS = 10
_MEAN_GAP_SECONDS = 0.4
_FREEZE_SECONDS = (0.5, 2, 4, 10)  # the last two outlast a write's deadline, and the last one a takeover
_MOST_DOWN_SECONDS = 2
STALL_SECONDS = 120


@dataclass
class Fault:
    kind: str
    target: str
    at: float
    writes: int = 0  # in flight when it fell: its worker's, or else all
    is_alone: bool = False
    inline_writes: int = 0
    over_at: float = math.inf  # when what it broke was back


def _is_locked(path):
    """Whether SQLite's write lock stays taken for longer than a running worker would keep it."""
    with contextlib.closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
        give_up = time.monotonic() + 0.4
        while time.monotonic() < give_up:
            with contextlib.suppress(sqlite3.OperationalError):
                connection.execute("BEGIN IMMEDIATE")
                return False
            time.sleep(0.002)
    return True


def _log_and_status(process):
    return f"{process.stderr}exit status {process.popen.poll()}"


class FaultInjector:
    def __init__(self, cluster, vendor, seed, mix, tasks):
        self.faults = []
        self.outages = []  # of Temporal or the database: when each began and ended
        self.flows_hit = set()  # by a fault of their worker, during a write
        self.crashes = []  # the logs of processes that ended unasked, or badly
        self._cluster, self._vendor, self._tasks = cluster, vendor, tasks
        self._rng, self._target_rng = random.Random(seed), random.Random(f"{seed}/aim")
        self._kinds = self._shuffled_kinds(
            {kind: n for kind, n in mix.items() if cluster.postgres or kind != CRASH_POSTGRESQL}
        )
        self._broken = set()  # frozen workers' names, and the kinds of fault whose server is not back
        self._healing = set()

    def _shuffled_kinds(self, mix):
        """One of each first, so that a short run has them all."""
        yield from self._rng.sample(list(mix), len(mix))
        while True:
            yield from self._rng.sample(list(mix), sum(mix.values()), counts=mix.values())

    async def kill_alone(self):
        """With no other fault until the work should have resumed, so that the time to resume is this fault's own."""
        await until(lambda: all(worker.has_started for worker in self._cluster.workers))
        await self._inject(KILL, 0, is_alone=True)
        await asyncio.sleep(RESUME_SECONDS + 1)

    async def inject(self, aim=None):
        """Does not wait for the cluster to heal, so faults overlap."""
        kind = next(self._kinds)
        seconds = self._rng.choice(_FREEZE_SECONDS) if kind == FREEZE else self._rng.uniform(0, _MOST_DOWN_SECONDS)
        await asyncio.sleep(self._rng.uniform(0, 2 * _MEAN_GAP_SECONDS))
        await self._inject(kind, seconds, aim=aim)

    async def hit_one_of(self, flows):
        """Waits for such a write, since more faults would keep a flow that is behind from ever making one."""
        await self._inject(KILL, 0, aim=lambda caller: caller.flow in flows)

    async def heal(self):
        await asyncio.gather(*self._healing)

    async def _inject(self, kind, seconds, *, is_alone=False, aim=None):
        """`aim` says of a write's caller whether the fault may fall on it."""
        aimed = await until(lambda: kind not in self._broken and list(filter(aim, self._in_flight())), STALL_SECONDS)
        in_flight = self._in_flight()
        if kind in (KILL, FREEZE, STOP):
            name = self._busiest(aimed) if is_alone else self._any_worker(aimed)
            in_flight = [caller for caller in in_flight if caller.worker == name]
            self.flows_hit |= {caller.flow for caller in in_flight}
            (worker,) = (one for one in self._cluster.workers if one.name == name)
            worker.signal({KILL: signal.SIGKILL, FREEZE: signal.SIGSTOP, STOP: signal.SIGTERM}[kind])
            fault = Fault(kind, name, time.monotonic(), len(in_flight), is_alone)
            healing = self._thaw(fault, worker, seconds) if kind == FREEZE else self._await_exit(worker, kind)
            if kind != FREEZE:
                self._replace(worker)
        else:
            name, fault = kind, Fault(kind, kind, time.monotonic(), len(in_flight))
            healing = self._restart(fault, seconds)
        fault.inline_writes = sum(caller.is_inline for caller in in_flight)
        self.faults.append(fault)
        log.info("%s (%s, %.1f s), with %d applied", kind, name, seconds, len(self._vendor.applied))
        self._broken.add(name)
        self._healing.add(task := self._tasks.create_task(healing))
        task.add_done_callback(lambda _: self._broken.discard(name))

    def _any_worker(self, in_flight):
        """Each flow is as likely as another, however many writes it has. One that has been spared comes first."""
        workers = {caller.flow: caller.worker for caller in in_flight}
        return workers[self._target_rng.choice(sorted(workers.keys() - self.flows_hit or workers))]

    def _busiest(self, in_flight):
        return statistics.mode(caller.worker for caller in set(in_flight))

    def _in_flight(self):
        well = {worker.name for worker in self._cluster.workers} - self._broken
        return [caller for caller in self._vendor.in_flight if caller.worker in well]

    async def _thaw(self, fault, worker, seconds):
        path = self._cluster.settings.home / home.DATABASE
        has_lock = not self._cluster.postgres and await asyncio.to_thread(_is_locked, path)
        await asyncio.sleep(fault.at + seconds - time.monotonic())
        has_lock = has_lock and await asyncio.to_thread(_is_locked, path)
        worker.signal(signal.SIGCONT)
        fault.over_at = time.monotonic()
        if has_lock:
            self.outages.append((fault.at, fault.over_at))

    async def _await_exit(self, worker, kind):
        await until(lambda: worker.has_ended, STALL_SECONDS)
        if kind == STOP and worker.popen.poll():
            self.crashes.append(_log_and_status(worker))

    async def _restart(self, fault, seconds):
        cluster, kind = self._cluster, fault.kind
        if kind == KILL_SERVER:
            cluster.server, dead = None, cluster.server
            await dead.kill()
            cluster.server = cluster.start_server()
            await until(lambda: cluster.server.has_started, STALL_SECONDS)
            return
        await (cluster.temporal.kill() if kind == KILL_TEMPORAL else cluster.postgres.stop())
        await asyncio.sleep(seconds)
        await (cluster.temporal if kind == KILL_TEMPORAL else cluster.postgres).start()
        fault.over_at = time.monotonic()
        self.outages.append((fault.at, fault.over_at))

    def _replace(self, worker):
        self._cluster.workers.remove(worker)
        self._cluster.workers.append(self._cluster.start_worker(worker.program))

    async def supervise(self):
        """A process may refuse to start while Temporal or the database is down. One that has started must stay."""
        cluster = self._cluster
        while True:
            for process in [one for one in (cluster.server, *cluster.workers) if one and one.has_ended]:
                if process.has_started:
                    self.crashes.append(_log_and_status(process))
                if process is cluster.server:
                    cluster.server = cluster.start_server()
                else:
                    self._replace(process)
            await asyncio.sleep(0.5)
