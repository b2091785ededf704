"""`runs waiting`, `runs approve` and `runs reject`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from surefoot.cli import output
from surefoot.cli.common import with_client

if TYPE_CHECKING:
    from surefoot.client.reports import Wait

RunId: TypeAlias = Annotated[str, typer.Argument(metavar="ID")]
StepName: TypeAlias = Annotated[str, typer.Argument(metavar="STEP", help="An approval, or `each[3]/step` in a loop.")]
Comment: TypeAlias = Annotated[str, typer.Option(metavar="TEXT", help="Goes into the step's output.")]


def waiting(
    flow: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000)] = 100,
) -> None:
    """List the approvals and callbacks that wait, oldest first."""
    from surefoot.flow.times import format_time

    found = with_client(lambda client: client.waits.list(flow=flow, limit=limit))
    rows = [
        (one.run_id, one.flow, one.step, one.type, format_time(one.expires_at), one.message or one.url) for one in found
    ]
    headings = ("Run", "Flow", "Step", "Type", "Until", "Message or address")
    output.result(found, lambda: output.table(headings, rows, "Nothing is waiting."))
    if len(found) == limit:
        output.note(f"These are the oldest {limit}. For more, raise --limit")


def approve(run_id: RunId, step: StepName, comment: Comment = "") -> None:
    """Approve a step that waits."""
    _show(with_client(lambda client: client.waits.approve(run_id, step, comment=comment)), "Approved")


def reject(run_id: RunId, step: StepName, comment: Comment = "") -> None:
    """Reject a step that waits, which fails it."""
    _show(with_client(lambda client: client.waits.reject(run_id, step, comment=comment)), "Rejected")


def _show(wait: Wait, done: str) -> None:
    output.result(wait, f"{done} {wait.step} of the run {wait.run_id}.")
    if wait.is_local:
        output.note(f"If its `surefoot run` has ended, go on with `surefoot run FLOW --run-id {wait.run_id}`")
