"""The `replay` and `runs history` commands."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import output
from surefoot.cli.common import open_client
from surefoot.exceptions import BadInputError


async def history(
    run_id: Annotated[str, typer.Argument(metavar="ID")],
    folder: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FOLDER", help="Save a file for each workflow there.")
    ] = None,
) -> None:
    """Print Temporal's history of a run and its children, for `replay`."""
    from surefoot.flow.errors import format_count

    async with open_client() as client:
        found = await (client.histories.save(run_id, folder) if folder else client.histories.get(run_id))
    for workflow_id in found.missing:
        output.warn(f"Temporal no longer keeps the history of {workflow_id}")
    files = getattr(found, "files", None)
    output.result(found, f"Saved {format_count(len(files), 'file')} in {folder}." if files else None)


async def replay(
    folder: Annotated[Path | None, typer.Argument(metavar="FOLDER", help="Saved histories, or one file.")] = None,
    running: Annotated[bool, typer.Option("--running", help="Replay the workflows that are open now.")] = False,
) -> int:
    """Check that this version can continue saved or open workflows. Run it before an upgrade."""
    import logging

    from surefoot.client.client import Client
    from surefoot.flow.errors import format_count

    if running == (folder is not None):
        raise BadInputError("Give either a folder of histories or --running")
    logging.disable(logging.ERROR)  # the SDK logs each mismatch, with a traceback
    histories = Client().histories  # not opened, which would migrate the database under the older workers
    report = await (histories.replay(folder) if folder else histories.replay_running())
    for file in report.ignored:
        output.warn(f"{file} was not read, since its name does not end in .json")
    lines = [f"✗ {one.file}: {one.cause}" for one in report.unusable]
    for one in report.mismatches:
        lines.append(f"✗ {one.workflow_id} ({', '.join(filter(None, [one.workflow_type, one.file]))}): {one.cause}")
    summary = f"Replayed {format_count(report.replayed, 'workflow')}: {len(report.mismatches) or 'none'} mismatched."
    lines.append("None of Surefoot's workflows is open." if running and not report.replayed else summary)
    output.result(report, "\n".join(lines))
    return 1 if report.mismatches else 2 if report.unusable else 0
