"""`runs resume --all`."""

from __future__ import annotations

from surefoot.cli import output
from surefoot.cli.common import open_client

_SEE_WHY = "`surefoot runs resume` with its id says why"


async def resume_all(*, flow: str | None, since: str | None, error_code: str | None) -> int:
    import msgspec

    async with open_client() as client:
        await client.jobs.require_worker()
        job = await client.resume_all(flow=flow, since=since, error_code=error_code)
        output.note(f"{job.title}. The workers go on with this if the command is stopped.")
        job = await client.jobs.wait(job.id)
        # The job names only the first few, and a run that was refused is still resumable.
        left = await client.list(flow=flow, since=since, error_code=error_code, resumable=True, limit=1_000_000)
    reasons = {run.run_id: _SEE_WHY for run in reversed(left) if run.ended_at and run.ended_at <= job.created_at}
    reasons |= {run_id: why for run_id, _, why in (one.partition(": ") for one in job.reasons) if why}
    refused = [{"runId": run_id, "reason": why} for run_id, why in reasons.items()] if job.reasons else []
    lines = [f"{job.summary}.", *(f"Refused {one['runId']}: {one['reason']}" for one in refused)]
    resumed = job.counts.get("resumed", 0)
    output.result(msgspec.to_builtins(job) | {"resumed": resumed, "refused": refused}, "\n".join(lines))
    return int(bool(refused))
