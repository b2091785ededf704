"""The methods of `client.jobs`: bulk actions that the workers carry out, whatever becomes of who asked."""

import asyncio
import builtins
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import datetime
from typing import TypeAlias

from msgspec import Struct
from sqlalchemy import Connection

from surefoot.client.context import Context, Service
from surefoot.client.reports import to_datetime
from surefoot.exceptions import NoWorkerError
from surefoot.flow import values
from surefoot.flow.values import Json
from surefoot.store import actors, audit, jobs, workers
from surefoot.store.jobs import Item, ItemResult, JobRow

Handler: TypeAlias = Callable[[JobRow, list[Item]], Awaitable[Mapping[str, ItemResult]]]
_POLL_SECONDS = 0.2
_WORKER_SECONDS = 5
_RECENT_SECONDS = 3600
_SETBACKS = ("failed", "left", "not", "refused")  # a summary has the outcomes that begin so last


class Job(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str
    kind: str
    title: str
    status: str
    """`running`, `stopping`, `stopped` or `done`."""
    total: int
    done: int
    counts: dict[str, int]
    """How many items had each outcome."""
    reasons: dict[str, int]
    """How many items each reason or remark was given for."""
    summary: str
    by: str | None
    created_at: datetime
    ended_at: datetime | None

    @property
    def is_going(self) -> bool:
        return self.ended_at is None


class Jobs(Service):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # By kind. A handler gives a result for each item, and after a crash it gets the same items again.
        self.handlers: dict[str, Handler] = {}

    async def start(
        self,
        kind: str,
        title: str,
        ids: Iterable[str],
        *,
        options: Json = None,
        by: str | None = None,
        selection: Json = None,
        versions: Mapping[str, str] | None = None,
    ) -> Job:
        """Joins the job that is under way with the same kind, options and `selection`, which defaults to the ids."""
        items = [Item(one, (versions or {}).get(one)) for one in dict.fromkeys(ids)]
        asked = [kind, options, sorted(items) if selection is None else selection]
        engine, actor = self._context.engine, actors.current()
        await engine.temporal()  # so that a job is recorded only if it can start
        job = await self._database.write(
            jobs.create,
            items,
            id=uuid.uuid4().hex,
            request=values.digest(values.dump(asked, sort_keys=True)),
            kind=kind,
            title=title,
            options=(options or {}) | {"actor": by or actor.name or actors.system_user(), "via": actor.via},
            requested_by=by,
            task_queue=self._settings.task_queue,
        )
        await engine.start_job(job)
        return await self.get(job.id)

    async def require_worker(self) -> None:
        """For a caller that will wait for a job. A worker that is just starting gets a moment."""
        queue, give_up = self._settings.task_queue, time.monotonic() + _WORKER_SECONDS
        while not await self._database.read(workers.count_alive, queue):
            if time.monotonic() > give_up:
                raise NoWorkerError(f"No worker of `{queue}` is running. Start `surefoot serve` or `surefoot worker`")
            await asyncio.sleep(_POLL_SECONDS)

    async def get(self, job_id: str) -> Job:
        return _present(await self._database.show(jobs.require, job_id))

    async def list(self, kind: str | None = None, *, limit: int = 100, since: float = 0) -> builtins.list[Job]:
        """The jobs that are under way, and then the last `limit` that have ended."""
        return await self._database.show(_listed, kind, since, limit)

    async def recent(self, kind: str) -> builtins.list[Job]:
        """Those under way, and the last one that has ended within an hour."""
        return await self.list(kind, limit=1, since=time.time() - _RECENT_SECONDS)

    async def stop(self, job_id: str) -> Job:
        """The slice that is under way is finished, and the other items are left as they are."""
        await self._database.write(audit.noting(jobs.stop, "job.stop", job_id), job_id)
        return await self.get(job_id)

    async def wait(self, job_id: str) -> Job:
        """Waits until the job has ended, for which it needs a worker."""
        while (job := await self.get(job_id)).is_going:
            await asyncio.sleep(_POLL_SECONDS)
        return job

    async def carry_out(self, job: JobRow, items: builtins.list[Item]) -> Mapping[str, ItemResult]:
        """Acts as whoever started the job, all of whose slices make one entry of the audit list."""
        with actors.acting_as(actors.Actor(job.options["actor"], actors.Via(job.options["via"]), batch=job.id)):
            return await self.handlers[job.kind](job, items)


def _listed(connection: Connection, kind: str | None, since: float, limit: int) -> list[Job]:
    going = (job for job in jobs.unfinished(connection) if kind in (None, job.kind))
    return [_present(job) for job in (*going, *jobs.last_ended(connection, kind, since, limit))]


def _present(job: JobRow) -> Job:
    done, is_going = sum(job.counts.values()), job.ended_at is None
    outcomes = sorted(job.counts, key=lambda outcome: (outcome.startswith(_SETBACKS), outcome))
    figures = [f"{job.counts[outcome]:,} {outcome}" for outcome in outcomes]
    if done < job.total:
        figures.append(f"{job.total - done:,} {'to go' if is_going else 'not begun'}")
    going, ended = "stopping" if job.is_stopped else "running", "stopped" if done < job.total else "done"
    return Job(
        id=job.id,
        kind=job.kind,
        title=job.title,
        status=going if is_going else ended,
        total=job.total,
        done=done,
        counts=job.counts,
        reasons=job.reasons,
        summary=", ".join(figures) or "There was nothing to do",
        by=job.requested_by,
        created_at=to_datetime(job.created_at),
        ended_at=to_datetime(job.ended_at),
    )
