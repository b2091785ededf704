"""The `audit` commands."""

from typing import Annotated, TypeAlias

import typer

from surefoot.cli import output
from surefoot.cli.common import Commands, with_client
from surefoot.flow.times import format_time

app = Commands("See who did what.")
_Name: TypeAlias = Annotated[str | None, typer.Option(metavar="NAME")]
_Time: TypeAlias = Annotated[str | None, typer.Option(metavar="TIME", help="A time, or an age such as 2h.")]


@app.command("list")
def list_entries(
    by: _Name = None,
    action: Annotated[str | None, typer.Option("--action", metavar="ACTION", help="Such as flow.deploy.")] = None,
    target: Annotated[str | None, typer.Option(metavar="NAME", help="The name or id of what was acted on.")] = None,
    flow: _Name = None,
    since: _Time = None,
    until: _Time = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000)] = 100,
) -> None:
    """List the changes and decisions that people and programs have made, newest first."""
    found = with_client(
        lambda client: client.audit.list(
            by=by, action=action, target=target, flow=flow, since=since, until=until, limit=limit
        )
    )
    rows = [
        (
            format_time(one.at),
            one.by,
            one.via,
            one.action,
            one.target + (f" and {one.count - 1:,} more" if one.count > 1 else ""),
            one.flow,
            one.remark,
        )
        for one in found
    ]
    headings = ("Time", "By", "Via", "Action", "Target", "Flow", "Detail")
    output.result(found, lambda: output.table(headings, rows, "No entry matches."))
    if len(found) == limit:
        output.note(f"These are the newest {limit}. For more, raise --limit")
