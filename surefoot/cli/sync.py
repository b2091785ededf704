"""The `sync` commands."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from surefoot.cli import output
from surefoot.cli.common import Commands, Plugins, open_client
from surefoot.cli.output import table
from surefoot.flow.errors import format_count

if TYPE_CHECKING:
    from rich.console import RenderableType

    from surefoot.client.sync import SyncState

app = Commands("See and change what imports and exports remember between runs.")
Flow: TypeAlias = Annotated[str, typer.Argument(metavar="FLOW", help="The flow's name, or its file.")]
Step: TypeAlias = Annotated[str, typer.Argument(metavar="STEP")]
Key: TypeAlias = Annotated[str | None, typer.Argument(metavar="[KEY]", help="One trace key, or one cursor's `per`.")]


@app.command()
async def show(
    flow: Flow,
    step: Step,
    key: Key = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most records to list.")] = 100,
    plugins: Plugins = None,
) -> None:
    """Show an import's cursor, or an export's remote ids."""
    async with open_client(plugins) as client:
        state = await client.sync.show(_name_or_file(flow), step, key, limit=limit)
    output.result(state, lambda: _describe(state))


@app.command()
async def link(
    flow: Flow,
    step: Step,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A column of trace keys, and the column remote_id.")],
    key: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The trace keys, if there are more columns.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite remote ids that differ.")] = False,
    plugins: Plugins = None,
) -> None:
    """Load the ids of records that the target already has, so that they are updated and not created."""
    async with open_client(plugins) as client:
        counts = await client.sync.link(_name_or_file(flow), step, file, key=key, replace=replace)
    output.result(counts, f"{step}: {counts['linked']:,} linked, {counts['unchanged']:,} unchanged.")


@app.command()
async def reset(flow: Flow, step: Step, key: Key = None, plugins: Plugins = None) -> None:
    """Forget a cursor or what was sent, so that the next run reads or sends it again. Remote ids are kept."""
    async with open_client(plugins) as client:
        counts = await client.sync.reset(_name_or_file(flow), step, key)
    forgotten = [format_count(counts["cursors"], "cursor")] if counts["cursors"] else []
    forgotten += [f"what was sent for {format_count(counts['records'], 'record')}"] if counts["records"] else []
    output.result(counts, f"{step}: forgot {' and '.join(forgotten)}." if forgotten else f"{step}: nothing to forget.")


def _name_or_file(flow: str) -> str | Path:
    return Path(flow) if os.path.isfile(flow) else flow  # noqa: PTH113


def _describe(state: SyncState) -> RenderableType:
    from rich.console import Group

    from surefoot.flow.times import format_time

    if state.cursors:
        cursors = [(one.field, one.value, format_time(one.moved_at), one.per) for one in state.cursors]
        return table(("Field", "Cursor", "Moved", "Per"), cursors, "")
    rows = [
        (one.key, one.remote_id, one.action, one.status, one.sent_at and format_time(one.sent_at))
        for one in state.records
    ]
    grid = table(("Key", "Remote id", "Last request", "Outcome", "Sent"), rows, f"{state.step} remembers nothing yet.")
    if state.next is None:
        return grid
    return Group(grid, f"… {format_count(state.known, 'record')}, {state.linked:,} with a remote id.")
