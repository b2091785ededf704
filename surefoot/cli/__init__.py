"""The `surefoot` command, which only calls the client. Commands import lazily, so that it starts fast."""

import gc
import json
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from surefoot.cli import (
    audit,
    backups,
    demo,
    deployments,
    drill,
    errors,
    flows,
    histories,
    inbox,
    output,
    records,
    runs,
    stored,
    sync,
    users,
    workers,
)
from surefoot.cli.common import Commands
from surefoot.exceptions import BadInputError, SurefootError

app = Commands(
    "API-integration flows on Temporal that never send a write twice and never lose a record.",
    pretty_exceptions_enable=False,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(runs.run)
app.command()(flows.check)
app.command()(drill.drill)
app.command()(flows.convert)
app.command()(demo.demo)
app.command()(workers.serve)
app.command()(workers.worker)
app.command()(flows.schema)
app.command()(inbox.inbox)
app.command()(backups.backup)
app.command()(backups.restore)
app.command()(histories.replay)
app.add_typer(runs.app, name="runs")
app.add_typer(errors.app, name="errors")
app.add_typer(records.app, name="records")
app.add_typer(sync.app, name="sync")
app.add_typer(deployments.flows_app, name="flows")
app.add_typer(deployments.connections_app, name="connections")
app.add_typer(users.app, name="users")
app.add_typer(audit.app, name="audit")
app.add_typer(stored.secrets_app, name="secrets")
app.add_typer(stored.values_app, name="values")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"surefoot {version('surefoot')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    gc.set_threshold(50_000, 10, 10)  # by default, garbage collection takes a fifth of the import time
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:1] == ["--json"]:
        words.append(words.pop(0))
    output.as_json = "--json" in words  # for an error that comes before the options are read
    try:
        _require_utf8(words)
        words = words or ["--help"]
        status = app.narrowed_to(words[0])(words, "surefoot", standalone_mode=False)
    except SurefootError as error:
        status = _fail(str(error), 2 if isinstance(error, BadInputError) else 1)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        status = _fail(f"{error.format_message()}\nSee `{context.command_path if context else 'surefoot'} --help`.", 2)
    gc.freeze()  # skips the garbage collection at exit
    sys.exit(status or 0)


def _fail(message: str, status: int) -> int:
    output.note(message)
    if output.as_json:
        print(json.dumps({"error": message}))
    return status


def _require_utf8(words: list[str]) -> None:
    for word in words:
        try:
            word.encode()
        except UnicodeEncodeError:
            raise BadInputError(f"The argument {word!a} is not UTF-8 text") from None
