"""The methods of `client.errors.bulk`: retries and resolves any number of errors, as a job."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Unpack

from sqlalchemy import Connection

from surefoot.client.arguments import read_time
from surefoot.client.context import Service
from surefoot.client.error_queue import decisions, retried
from surefoot.client.error_queue.decisions import Resolution
from surefoot.client.error_queue.models import Filters, Verdict, strict_filter_of
from surefoot.client.error_queue.versions import Seen
from surefoot.client.jobs import Job, Jobs
from surefoot.exceptions import BadInputError
from surefoot.flow.errors import Outcome, format_count
from surefoot.store import errors, jobs, runs
from surefoot.store.exports import manifests
from surefoot.store.exports.manifests import Purpose
from surefoot.store.follow_ups import Request
from surefoot.store.jobs import Item, ItemResult, JobRow

JOB_KIND = "errors"
FOLLOW_UPS_AT_ONCE = 4
_WORDS = {"refused": "left open", "handled": "refused and handled"}


class BulkErrors(Service):
    async def start(
        self,
        action: str,
        ids: Iterable[str] | None = None,
        *,
        arrived: bool | None = None,
        hold: bool = False,
        versions: Mapping[str, str] | None = None,
        seen_at: str | datetime | None = None,
        by: str | None = None,
        **filters: Unpack[Filters],
    ) -> Job:
        """`action` is "retry" or "resolve". Without `ids`, it takes the open errors that matched at `seen_at`, or now.

        `arrived` is for those of unknown outcome. If they did, each is marked as sent, and in a loop its iteration
        goes on. An error that someone has acted on since it was seen is left open.
        """
        if action not in ("retry", "resolve") or (hold and action == "retry"):
            raise BadInputError("The action is `retry` or `resolve`, and `hold` goes with `resolve`")
        if ids is not None and any(filters.values()):
            raise BadInputError("Give either some ids, or filters")
        at, selection = read_time("seen_at", seen_at), None
        if ids is None:
            wanted = strict_filter_of(filters)
            wanted = replace(wanted, until=min(filter(None, (wanted.until, at, time.time()))))
            ids = await self._database.read(errors.ids_of, wanted)
            selection = {name: str(value) for name, value in filters.items() if value}
        chosen = list(dict.fromkeys(ids))
        decisions.require_versions_of(chosen, versions)
        title = f"{action.capitalize()} {format_count(len(chosen), 'error')}"
        options = {"action": action, "arrived": arrived, "hold": hold, "seenAt": at}
        start = partial(Jobs(self._context).start, options=options, by=by, selection=selection, versions=versions)
        return await start(JOB_KIND, title, chosen)

    async def carry_out(self, job: JobRow, items: list[Item]) -> dict[str, ItemResult]:
        """The follow-up runs go on if this is cancelled, and the next attempt finds them by the items' notes."""
        engine, results = self._context.engine, dict[str, ItemResult]()
        run_ids, flows = await self._database.write(self._begin, job, items)
        turns = asyncio.Semaphore(FOLLOW_UPS_AT_ONCE)

        async def follow(run_id: str) -> None:
            async with turns:
                await engine.join(run := await self._database.read(runs.require, run_id))
                await engine.follow(run, withdraw=False)
            results.update(_results(await self._database.show(retried.verdicts, run_id)))

        for failure in filter(None, await asyncio.gather(*map(follow, run_ids), return_exceptions=True)):
            raise failure
        for flow in flows:  # an item may have been waiting for one that is now resolved
            await engine.wake_retry_scheduler(flow)
        return results

    def _begin(self, connection: Connection, job: JobRow, items: list[Item]) -> tuple[set[str], set[str]]:
        """Resolves what is to be resolved, and opens the runs that retry the rest. Returns those, and the flows."""
        new, options = [one.id for one in items if one.note is None], job.options
        seen = Seen({one.id: one.version for one in items if one.version}, float(options["seenAt"] or job.created_at))
        found = decisions.lock(connection, new)
        unknown = {error.id: error.manifest for error in found if error.outcome == Outcome.UNKNOWN}
        loops = {one for one in set(unknown.values()) if (source := manifests.get(connection, one)) and source.is_loop}
        plain = Request(Purpose.RETRY, lambda _: job.task_queue, job.requested_by, waits_for_worker=True)

        def action_for(error_id: str) -> Request | Resolution:
            arrived = options["arrived"] if error_id in unknown else None
            if arrived and unknown[error_id] in loops:
                return replace(plain, assume_done=True)
            if arrived or options["action"] == "resolve":
                return Resolution(arrived, job.requested_by, hold=options["hold"] and not arrived)
            return replace(plain, resend=arrived is False)

        groups: dict[Request | Resolution, list[str]] = {}
        for error_id in new:
            groups.setdefault(action_for(error_id), []).append(error_id)
        notes, verdicts = {one.id: one.note for one in items if one.note}, dict[str, Verdict]()
        for action, ids in groups.items():
            if isinstance(action, Resolution):
                verdicts |= decisions.resolve(connection, ids, action, seen, self._settings)
                continue
            opened, refused = decisions.open_retries(connection, ids, action, seen, self._settings)
            verdicts |= refused
            notes |= {error.id: run.id for run in opened for error in errors.of_follow_up(connection, run.id)}
        jobs.note(connection, job.id, notes)
        jobs.finish(connection, job.id, _results(verdicts))
        return set(notes.values()), {error.flow for error in found}


def _results(verdicts: Mapping[str, Verdict]) -> dict[str, ItemResult]:
    return {
        error_id: ItemResult(_WORDS.get(outcome, outcome), reason.cause if reason else "")
        for error_id, (outcome, reason) in verdicts.items()
    }
