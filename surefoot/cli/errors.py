"""The `errors` commands."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, TypeAlias, cast

import typer

from surefoot.cli import output
from surefoot.cli.common import Commands, Plugins, Resend, open_client, parse_json, parse_pairs, with_client
from surefoot.cli.output import table
from surefoot.exceptions import BadInputError

if TYPE_CHECKING:
    from surefoot.client.client import Client
    from surefoot.client.error_queue.models import Filters, ResolveCounts, RetryCounts

app = Commands("Fix failed records, and send them again.")
ErrorId: TypeAlias = Annotated[str, typer.Argument(metavar="ID")]
Ids: TypeAlias = Annotated[list[str] | None, typer.Argument(metavar="[ID]...")]
AllFlag: TypeAlias = Annotated[bool, typer.Option("--all", help="Every open error that matches the filters.")]
NameFilter: TypeAlias = Annotated[str | None, typer.Option(metavar="NAME")]
TimeFilter: TypeAlias = Annotated[str | None, typer.Option(metavar="TIME", help="ISO 8601, or an age such as 2h.")]
Version: TypeAlias = Annotated[
    str | None, typer.Option("--if-version", metavar="V", help="Refuse if the error no longer has this `version`.")
]
_FILTER_OPTIONS = ("flow", "step", "classification", "source", "since", "until")
_SHOWN_ERRORS, _SHOWN_REASONS = 100, 20


@app.command("list")
def list_errors(
    context: typer.Context,
    flow: NameFilter = None,
    step: NameFilter = None,
    classification: NameFilter = None,
    source: NameFilter = None,
    since: TimeFilter = None,
    until: TimeFilter = None,
    status: Annotated[str, typer.Option(help="open, resolved, held or all.")] = "open",
    limit: Annotated[int | None, typer.Option(min=1, max=10**9, help="100 unless told, and all with --json.")] = None,
) -> None:
    """List errors, newest first."""
    most = limit or (None if output.as_json else _SHOWN_ERRORS)
    found = with_client(lambda client: client.errors.list(status=status, limit=most, **_filters(context)))
    rows = []
    for one in found:
        message = one.message[:100] + " (edited)" * one.edited
        rows.append((one.id, f"{one.flow}/{one.step}", one.trace_key, one.classification, one.outcome, message))
    headings = ("Error", "Step", "Record", "Kind", "Outcome", "Message")
    output.result(found, lambda: table(headings, rows, "There are no such errors."))
    if len(found) == most:
        output.note(f"These are the newest {most}. For more, raise --limit")


@app.command()
def show(error_id: ErrorId) -> None:
    """Show an error, with its reply and its retry data."""
    output.result(with_client(lambda client: client.errors.get(error_id)))


@app.command()
async def preview(error_id: ErrorId, plugins: Plugins = None) -> None:
    """Show what a retry would send now, and how that differs from what failed."""
    async with open_client(plugins) as client:
        found = await client.errors.preview(error_id)
    output.result(found)


@app.command()
def edit(
    error_id: ErrorId,
    pairs: Annotated[list[str] | None, typer.Option("--set", metavar="K=V", help="A field, as text.")] = None,
    data: Annotated[str | None, typer.Option(metavar="JSON", help="The whole retry data.")] = None,
    version: Version = None,
) -> None:
    """Change an error's retry data."""
    if bool(pairs) == (data is not None):
        raise BadInputError("Give either --set K=V or --data JSON")
    if data is None:
        fields = parse_pairs(pairs, "--set")
        edited = with_client(lambda client: client.errors.set_fields(error_id, fields, version=version))
    else:
        whole = parse_json(data, "--data")
        edited = with_client(lambda client: client.errors.edit(error_id, whole, version=version))
    output.result(edited, f"Edited. Send it with `surefoot errors retry {error_id}`.")


@app.command()
async def retry(
    context: typer.Context,
    ids: Ids = None,
    every: AllFlag = False,
    resend: Resend = False,
    assume_done: Annotated[bool, typer.Option("--assume-done", help="In a loop: they arrived, so go on.")] = False,
    version: Version = None,
    flow: NameFilter = None,
    step: NameFilter = None,
    classification: NameFilter = None,
    source: NameFilter = None,
    since: TimeFilter = None,
    until: TimeFilter = None,
    plugins: Plugins = None,
) -> int:
    """Send errors' retry data again, and wait."""
    async with open_client(plugins) as client:
        selected = await _select_ids(client, ids, every, _filters(context))
        counts = await client.errors.retry(
            selected, resend=resend, assume_done=assume_done, versions=_versions(ids, version)
        )
    handled = f"{counts.handled:,} handled by a failure rule, " if counts.handled else ""
    passed = f"{counts.succeeded - counts.handled:,} succeeded, {handled}"
    _print_counts(counts, f"{passed}{counts.failed:,} failed, {counts.refused:,} refused.")
    return int(counts.failed + counts.refused > 0)


@app.command()
async def resolve(
    context: typer.Context,
    ids: Ids = None,
    every: AllFlag = False,
    delivered: Annotated[bool, typer.Option("--delivered", help="Writes of unknown outcome arrived.")] = False,
    not_delivered: Annotated[bool, typer.Option("--not-delivered", help="They did not.")] = False,
    remote_id: Annotated[str | None, typer.Option(metavar="ID", help="The id that a delivered create got.")] = None,
    result: Annotated[str | None, typer.Option(metavar="JSON", help="What a delivered `once` activity gave.")] = None,
    hold: Annotated[bool, typer.Option("--hold", help="Runs do not send the record until it changes.")] = False,
    version: Version = None,
    flow: NameFilter = None,
    step: NameFilter = None,
    classification: NameFilter = None,
    source: NameFilter = None,
    since: TimeFilter = None,
    until: TimeFilter = None,
) -> int:
    """Close errors without sending."""
    if delivered and not_delivered:
        raise BadInputError("Choose either --delivered or --not-delivered")
    given = {} if result is None else {"result": parse_json(result, "--result")}
    async with open_client() as client:
        selected = await _select_ids(client, ids, every, _filters(context))
        arrived = delivered if delivered or not_delivered else None
        counts = await client.errors.resolve(
            selected, delivered=arrived, remote_id=remote_id, hold=hold, versions=_versions(ids, version), **given
        )
    _print_counts(counts, f"{counts.resolved:,} resolved, {counts.refused:,} refused.")
    return int(counts.refused > 0)


@app.command()
def release(ids: Annotated[list[str], typer.Argument(metavar="ID...")]) -> int:
    """Lift holds, so that the next run sends their records."""
    released = with_client(lambda client: client.errors.release(ids))
    output.result({"released": released}, f"{released:,} released, {len(set(ids)) - released:,} had no hold.")
    return int(released < len(set(ids)))


@app.command()
def stats() -> None:
    """Count the errors of each step."""
    found = with_client(lambda client: client.errors.stats())
    rows = [(one.flow, one.step, one.open, one.user_resolved, one.auto_resolved) for one in found]
    headings = ("Flow", "Step", "Open", "Resolved by users", "Resolved automatically")
    output.result(found, lambda: table(headings, rows, "There have been no errors."))


def _filters(context: typer.Context) -> Filters:
    return cast("Filters", {name: context.params[name] for name in _FILTER_OPTIONS})


async def _select_ids(client: Client, ids: list[str] | None, every: bool, filters: Filters) -> list[str]:
    if bool(ids) == every or (ids and any(filters.values())):
        raise BadInputError("Give either some ids, or --all with any filters")
    return ids or await client.errors.ids(**filters)


def _versions(ids: list[str] | None, version: str | None) -> dict[str, str]:
    if version is not None and len(ids or ()) != 1:
        raise BadInputError("--if-version goes with exactly one error")
    return {} if version is None else dict.fromkeys(ids or (), version)


def _print_counts(counts: RetryCounts | ResolveCounts, summary: str) -> None:
    for error_id, reason in list((counts.remarks | counts.reasons).items())[:_SHOWN_REASONS]:
        output.note(f"{error_id}: {reason}")
    output.result(counts, summary)
