"""The `run` command and the `runs` commands."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from surefoot.cli import bulk_resume, histories, output, waits
from surefoot.cli.common import Commands, InputJson, InputPairs, Plugins, Resend, open_client, parse_input, with_client
from surefoot.exceptions import BadInputError, FlowError, NoWorkerError

if TYPE_CHECKING:
    from surefoot.client.reports import RunReport

app = Commands("Look at runs, cancel, resume, undo and approve them.")
RunId: TypeAlias = Annotated[str, typer.Argument(metavar="ID")]
Strict: TypeAlias = Annotated[bool, typer.Option("--strict", help="Exit with 1 if the run has a warning.")]
AssumeDone: TypeAlias = Annotated[bool, typer.Option("--assume-done", help="Writes of unknown outcome arrived.")]
Settle: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(metavar="STEP=WORD", help="Settle one write of unknown outcome, as `done` or `not-applied`."),
]
_RECORDING_CAUTION = "Secrets are masked, but the APIs' data is not: read it before sharing."


async def run(
    flow: Annotated[str, typer.Argument(metavar="FLOW", help="A flow file, or the name of a stored flow.")],
    pairs: InputPairs = None,
    input_json: InputJson = None,
    run_id: Annotated[
        str | None, typer.Option(metavar="ID", help="An id that exists is joined, not run again.")
    ] = None,
    record: Annotated[Path | None, typer.Option(metavar="FILE", help="Write fixtures for `drill`.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Make the reads, and only show the writes.")] = False,
    strict: Strict = False,
    plugins: Plugins = None,
) -> int:
    """Run a flow, with live progress. Ctrl-C cancels."""
    from surefoot.cli.progress import follow

    given = parse_input(input_json, pairs)
    if record and run_id:
        raise BadInputError("Choose either --record or --run-id, since a run that is joined cannot be recorded")
    if record and dry_run:
        raise BadInputError("Choose either --record or --dry-run, since a dry run has no replies to its writes")
    async with open_client(plugins) as client:
        if record:
            from surefoot.drill.recording import Recording

            recording = await Recording.begin(client, flow, given, record)
        started = await client.start(flow, given, run_id=run_id, dry_run=dry_run, on_risk=output.warn)
        report = await follow(client, started)
        if record:
            try:
                recording.write(report.run_id)
                output.note(f"Recorded in {record}. {_RECORDING_CAUTION}")
            except FlowError as error:  # the run is over, so only warn
                output.warn(f"the recording cannot be drilled as it is: {error}")
    return print_final_report(report, strict=strict)


@app.command("list")
def list_runs(
    flow: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    status: Annotated[str | None, typer.Option(help="running, completed, failed or cancelled.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="A time, or an age such as 2h.")] = None,
    error_code: Annotated[str | None, typer.Option(metavar="CODE", help="Only runs that failed with it.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000)] = 100,
    before: Annotated[str | None, typer.Option(metavar="ID", help="Only runs older than this one.")] = None,
) -> None:
    """List runs, newest first."""
    from surefoot.cli.views import runs_table

    found = with_client(
        lambda client: client.list(
            flow=flow, status=status, since=since, error_code=error_code, limit=limit, before=before
        )
    )
    output.result(found, lambda: runs_table(found))
    if len(found) == limit:
        output.note(f"These are the newest {limit}. For more, raise --limit or add --before {found[-1].run_id}")


@app.command()
def show(run_id: RunId) -> None:
    """Show a run and its steps."""
    _show(with_client(lambda client: client.get(run_id, decode=output.decode_output)))


@app.command()
def logs(run_id: RunId) -> None:
    """Show every attempt of a run."""
    from surefoot.cli.views import log_table

    entries = with_client(lambda client: client.logs(run_id))
    output.result(entries, lambda: log_table(entries))


@app.command("file")
async def save_file(
    run_id: RunId,
    step: Annotated[str, typer.Argument(metavar="STEP", help="A step, `each[3]/step` in a loop, or `trigger`.")],
    path: Annotated[Path, typer.Option("-o", "--output", metavar="PATH", help="A file to write, or a folder.")],
    at: Annotated[str | None, typer.Option(metavar="FIELD", help="Which of several files, such as body.scan.")] = None,
) -> None:
    """Save a file that a step or a webhook got."""
    import msgspec

    async with open_client() as client:
        file = await client.files.get(run_id, step, at=at)
        saved = await client.files.save(file, path)
    output.result(msgspec.to_builtins(file) | {"path": str(saved)}, f"Saved {file.size:,} bytes as {saved}.")


@app.command()
async def cancel(run_id: RunId) -> None:
    """Cancel a run, and wait until it has stopped."""
    async with open_client() as client:
        await client.cancel(run_id)
        try:
            report = await client.wait(run_id, decode=output.decode_output)
        except NoWorkerError as error:
            output.note(error)
            report = await client.get(run_id, decode=output.decode_output)
    _show(report)


@app.command()
async def resume(
    run_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    every: Annotated[bool, typer.Option("--all", help="Resume each failed run that has not been resumed.")] = False,
    flow: Annotated[str | None, typer.Option(metavar="NAME", help="With --all, only this flow's.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="With --all: a time, or an age such as 2h.")] = None,
    error_code: Annotated[str | None, typer.Option(metavar="CODE", help="With --all, only those with it.")] = None,
    resend: Resend = False,
    assume_done: AssumeDone = False,
    settle: Settle = None,
    strict: Strict = False,
    plugins: Plugins = None,
) -> int:
    """Go on from where a run failed, reusing what succeeded."""
    from surefoot.cli.progress import follow

    if every == (run_id is not None):
        raise BadInputError("Give either a run's id or --all")
    if run_id is None:
        if resend or assume_done or settle or strict or plugins:
            raise BadInputError("--all takes only --flow, --since and --error-code. Settle writes one run at a time")
        return await bulk_resume.resume_all(flow=flow, since=since, error_code=error_code)
    if (flow, since, error_code) != (None, None, None):
        raise BadInputError("--flow, --since and --error-code go with --all")
    async with open_client(plugins) as client:
        resumed = await client.resume(run_id, resend=resend, assume_done=assume_done, settle=_read_settle(settle))
        report = await follow(client, resumed)
    return print_final_report(report, strict=strict)


@app.command()
async def undo(
    run_id: RunId,
    assume_done: AssumeDone = False,
    not_applied: Annotated[bool, typer.Option("--not-applied", help="Writes of unknown outcome did not.")] = False,
    settle: Settle = None,
    plugins: Plugins = None,
) -> int:
    """Undo what is left of a run that failed or was cancelled."""
    from surefoot.cli.progress import follow

    async with open_client(plugins) as client:
        await client.undo(run_id, assume_done=assume_done, not_applied=not_applied, settle=_read_settle(settle))
        report = await follow(client, run_id)
    _show(report)
    return int(any(warning.code.startswith("UNDO_") for warning in report.warnings))


def _read_settle(pairs: list[str] | None) -> dict[str, str]:
    words: dict[str, str] = {}
    for name, equals, word in (pair.partition("=") for pair in pairs or ()):
        if not (name and equals):
            raise BadInputError(f"--settle takes STEP=done or STEP=not-applied, not `{name}{equals}{word}`")
        if words.setdefault(name, word) != word:
            raise BadInputError(f"--settle says two things of {name}")
    return words


for _command in (histories.history, waits.waiting, waits.approve, waits.reject):
    app.command()(_command)


def _show(report: RunReport) -> None:
    from surefoot.cli.views import run_tree

    output.result(report, lambda: run_tree(report))


def print_final_report(report: RunReport, *, strict: bool = False) -> int:
    _show(report)
    return int(report.status != "completed" or (strict and bool(report.warnings)))
