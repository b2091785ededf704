"""Whether a deployment can do its work, and the figures that alerts are built on."""

import asyncio
import time
from collections.abc import Awaitable, Mapping, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from surefoot.client.context import Service
from surefoot.client.secrets import Secrets
from surefoot.exceptions import NoWorkerError, RefusedError, SurefootError
from surefoot.logs import get_logger
from surefoot.store import migrations, overview, workers

log = get_logger(__name__)
CHECK_SECONDS = 3
Verdict: TypeAlias = Literal["ok", "failed", "unknown"]
# Anyone may ask, so these name no host and no path. The log has the cause.
_PROBLEMS = {
    "database": "The database does not answer, or has another version's schema",
    "key": "The encryption key does not open what is stored",
    "temporal": "Temporal does not answer, or lacks the namespace",
    "worker": "No worker polls the task queue",
}


class Readiness(Struct, frozen=True):
    checks: dict[str, Verdict]
    """Of `database`, `key`, `temporal` and `worker`. One is `unknown` if it needs another that has failed."""

    @property
    def problems(self) -> list[str]:
        return [_PROBLEMS[name] for name, verdict in self.checks.items() if verdict == "failed"]


class Monitoring(Service):
    async def readiness(self) -> Readiness:
        """Takes two rounds of checks, each of at most CHECK_SECONDS."""
        first = {"database": self._require_database(), "temporal": self._context.engine.check_health()}
        checks = await _judge_all(first)
        if checks["database"] == "ok":
            second = {"key": Secrets(self._context).check_key()}
            second |= {"worker": self._require_worker()} if checks["temporal"] == "ok" else {}
            checks |= await _judge_all(second)
        return Readiness({name: checks.get(name, "unknown") for name in _PROBLEMS})

    async def count_workers(self) -> int:
        return await self._database.read(workers.count_alive, self._settings.task_queue)

    async def count_recent_runs(self, seconds: float) -> Sequence[tuple[str, str, int]]:
        """Counts the runs that have started in that time, by flow and status."""
        return await self._database.read(overview.count_runs_since, time.time() - seconds)

    async def longest_queued(self) -> dict[str, float]:
        """For each flow with runs that no worker has begun, the seconds since the first of them was started."""
        return {flow: time.time() - at for flow, at in await self._database.read(overview.first_queued)}

    async def _require_database(self) -> None:
        if not await self._database.read(migrations.is_current):
            raise RefusedError("Another version of Surefoot has changed the database's schema")

    async def _require_worker(self) -> None:
        from surefoot.dispatch.pollers import has_pollers

        queue = self._settings.task_queue
        if not await self.count_workers():
            raise NoWorkerError(f"No worker of `{queue}` has been seen for {workers.SILENT_SECONDS} s")
        if not await has_pollers(await self._context.engine.temporal(), queue):
            raise NoWorkerError(f"The workers of `{queue}` do not poll this Temporal server and namespace")


async def _judge_all(checks: Mapping[str, Awaitable[None]]) -> dict[str, Verdict]:
    return dict(zip(checks, await asyncio.gather(*map(_judge, checks, checks.values())), strict=True))


async def _judge(name: str, check: Awaitable[None]) -> Verdict:
    try:
        await asyncio.wait_for(check, CHECK_SECONDS)
    except (SurefootError, OSError) as error:
        log.warning("a readiness check has failed", check=name, cause=str(error) or "it did not answer in time")
        return "failed"
    return "ok"
