"""The `records` commands."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from surefoot.cli import output
from surefoot.cli.common import Commands, Name, Reveal, with_client
from surefoot.cli.output import printable, table
from surefoot.exceptions import BadInputError
from surefoot.flow.errors import format_count

if TYPE_CHECKING:
    from rich.console import RenderableType

    from surefoot.client.client import Client
    from surefoot.client.record_history import Findings

app = Commands("Import records into collections, and search them.")
_SHOWN_ROWS, _SHOWN_COLUMNS = 200, 10


@app.command("import")
def import_records(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, xlsx, JSON or JSON Lines.")],
    key: Annotated[str, typer.Option(metavar="FIELD", help="The field that tells records apart.")] = "id",
    quote: Annotated[
        str | None,
        typer.Option(metavar="none|double", help="In CSV and TSV, quotes are data (none), or enclose cells (double)."),
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1252. The default is UTF-8.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet to read.")] = None,
    delimiter: Annotated[str | None, typer.Option(metavar="CHAR", help="Between cells, such as '|' or tab.")] = None,
    skip_footer: Annotated[int | None, typer.Option(metavar="N", help="Rows at the end to leave out.")] = None,
    decimal: Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark of number columns.")] = None,
    types: Annotated[
        list[str] | None,
        typer.Option(
            "--types",
            "--type",
            metavar="COLUMN=TYPE",
            help="number, boolean, text, or a format such as %d.%m.%Y. Repeat it, or join several with commas.",
        ),
    ] = None,
) -> None:
    """Merge a file into a collection, all or nothing."""
    column_types = _column_types(types or [])
    counts = with_client(
        lambda client: client.records.load(
            name,
            file,
            key=key,
            quote=quote,
            encoding=encoding,
            sheet=sheet,
            delimiter=delimiter,
            skip_footer=skip_footer,
            decimal=decimal,
            types=column_types,
        )
    )
    output.result(counts, f"{name}: {counts['created']:,} created, {counts['updated']:,} updated.")


def _column_types(flags: list[str]) -> dict[str, str]:
    """A date's format may hold a comma, so only the last comma before a `=` begins another pair."""
    types: dict[str, str] = {}
    for flag in flags:
        if not re.fullmatch(r"[^=]+=([^=]+,[^=,]+=)*[^=]+", flag):
            raise BadInputError(f"--types: `{flag}` is not COLUMN=TYPE, such as total=number")
        for column, kind in re.findall(r"\s*([^=]+)=([^=]+)(?:,|$)", flag):
            if types.setdefault(column, kind) != kind:
                raise BadInputError(f"--types: `{column}` is given two types")
    return types


@app.command("list")
def list_records(
    name: Name,
    search: Annotated[str, typer.Option(metavar="Q", help="Such as 'status:=new total:>100'.")] = "",
    kind: Annotated[str | None, typer.Option("--format", help="csv, tsv, xlsx, json or jsonl.")] = None,
    reveal: Reveal = False,
) -> None:
    """Print a collection's records, in key order."""
    from surefoot.formats import Format, FormatError, write_records

    if kind is not None and (kind.lower() not in tuple(Format) or (output.as_json and kind.lower() != "json")):
        raise BadInputError(f"--format: choose from {', '.join(Format)}, and leave out --json")

    async def read_all(client: Client) -> list[Any]:
        return [record async for record in client.records.each(name, search, masked=not reveal)]

    found = with_client(read_all)
    if not reveal:
        output.note_masking(found)
    if kind is None:
        output.result(found, lambda: _table(name, found))
        return
    try:
        sys.stdout.buffer.writelines(write_records(found, Format(kind.lower())))
    except FormatError as error:
        raise BadInputError(str(error)) from None


@app.command("find")
def find_record(
    key: Annotated[str, typer.Argument(metavar="KEY", help="A record's key, or a trace key.")],
    collection: Annotated[str | None, typer.Option(metavar="NAME", help="Look only in this one.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="The most events of each record.")] = 100,
) -> None:
    """Show what has happened to a record: its remote ids, and its sends, errors and edits."""
    found = with_client(lambda client: client.records.find(key, collection=collection, limit=limit))
    output.result(found, lambda: _histories(found))


def _histories(found: Findings) -> RenderableType:
    from rich.console import Group

    from surefoot.flow.times import format_time
    from surefoot.flow.values import as_text

    parts: list[RenderableType] = [] if found.records else ["Nothing has that key."]
    for one in found.records:
        parts.append(printable(f"{one.key} in {one.collection}" if one.collection else f"Items traced as {one.key}"))
        parts += (printable(f"Remote id at {r.flow}/{r.step}: {as_text(r.remote_id)}") for r in one.remote_ids)
        rows = [(format_time(e.at), f"{e.flow}/{e.step}", e.title, e.by, e.detail) for e in one.events]
        parts.append(table(("Time", "Step", "Event", "By", "Detail"), rows, "No send or error is on record."))
        parts += ["These are the latest. For more, raise --limit."] if one.earlier else []
    return Group(*parts, f"Sends from before {format_time(found.kept_since)} may have been deleted with their runs.")


def _table(name: str, found: list[Any]) -> RenderableType:
    from rich.console import Group

    from surefoot.flow.values import as_text, excerpt

    fields = list(dict.fromkeys(field for record in found[:_SHOWN_ROWS] for field in record))
    shown = fields[:_SHOWN_COLUMNS]
    rows = [[excerpt(as_text(record.get(field, "")), 60) for field in shown] for record in found[:_SHOWN_ROWS]]
    grid = table([printable(field) for field in shown], rows, f"No record of {printable(name)} matches.")
    if len(found) == len(rows) and len(fields) == len(shown):
        return grid
    return Group(grid, f"… {format_count(len(found), 'record')}. --format csv or --json prints all of them, whole.")
