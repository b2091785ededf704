"""The `backup` and `restore` commands."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import output
from surefoot.exceptions import BadInputError

if TYPE_CHECKING:
    from surefoot.client.backups import Restore


async def backup(
    file: Annotated[Path, typer.Argument(metavar="[FILE]", help="The archive, or a folder to put it in.")] = Path(),
    without_key: Annotated[bool, typer.Option("--without-key", help="Leave the encryption key out.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace an earlier backup of that name.")] = False,
) -> None:
    """Save the home folder's data in one file. The server may go on running."""
    from surefoot.client.backups import back_up
    from surefoot.settings import Settings

    done = await back_up(Settings.from_environment(), file, with_key=not without_key, replace=replace)
    if done.has_key:
        key = "It holds the encryption key, so whoever has it can read your secrets."
    else:
        key = "It does not hold the encryption key. Keep that too, since a restore needs it."
    output.result(done, f"Saved {done.file}.\n{key}")


async def restore(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Move the data that the home has aside.")] = False,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="The backup's encryption key.")] = None,
    without_key: Annotated[bool, typer.Option("--without-key", help="Go on although the key is lost.")] = False,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="The database has been restored by other means, such as pg_restore.")
    ] = False,
) -> None:
    """Restore a backup, with every trigger paused and nothing under way."""
    from surefoot.client import backups
    from surefoot.settings import Settings
    from surefoot.store.actors import Actor, Via, acting_as

    if in_place == bool(file) or (in_place and (replace or key or without_key)):
        raise BadInputError("Give either the backup's FILE, or --in-place alone")
    settings = Settings.from_environment()
    with acting_as(Actor(via=Via.CLI)):
        if file:
            done = await backups.restore(settings, file, replace=replace, key_file=key, needs_key=not without_key)
        else:
            done = await backups.restore_in_place(settings)
    output.result(done, _describe(done))


def _describe(done: Restore) -> str:
    from surefoot.flow.times import format_time

    stopped, when = done.stopped, done.backed_up_at and format_time(done.backed_up_at.timestamp())
    facts = {
        "What the home had is now in": done.replaced,
        "Paused until `surefoot flows enable`": ", ".join(stopped.paused_flows),
        "Runs that were under way or held, and have failed with RESTORED": stopped.ended_runs,
        "Errors that are no longer retried automatically": stopped.stopped_retries,
        "Deferred records that wait for your decision": stopped.parked_records,
        "Bulk actions stopped": stopped.stopped_jobs,
        "Pending alerts dropped": stopped.dropped_events,
    }
    first = f"Restored the backup of {when}." if when else "Nothing in the database will now send by itself."
    return "\n".join([first, *(f"{label}: {value}" for label, value in facts.items() if value), done.warning])
