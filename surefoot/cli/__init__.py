"""The `surefoot` command: a shell over `surefoot.starter`. Commands import what they need, so that it starts fast."""

import contextlib
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from surefoot.cli import flows, runs, stored, worker
from surefoot.cli.output import Output
from surefoot.exceptions import BadInputError, SurefootError

app = typer.Typer(
    help="API-integration flows on Temporal that never send a write twice and never lose a record.",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(runs.run)
app.command()(flows.check)
app.command()(runs.demo)
app.command()(worker.worker)
app.command()(flows.schema)
app.add_typer(runs.app, name="runs")
app.add_typer(stored.secrets_app, name="secrets")
app.add_typer(stored.values_app, name="values")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"surefoot {version('surefoot')}", file=sys.__stdout__)
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    words = list(sys.argv[1:] if arguments is None else arguments)
    output = Output(as_json="--json" in words)
    try:
        status = app(words or ["--help"], "surefoot", standalone_mode=False, obj=output)
    except SurefootError as error:
        status = output.fail(error, 2 if isinstance(error, BadInputError) else 1)
    sys.exit(status or 0)
