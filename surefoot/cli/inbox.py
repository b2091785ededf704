"""The `inbox` command."""

from typing import Annotated

import typer

from surefoot.cli import output
from surefoot.cli.common import with_client
from surefoot.exceptions import BadInputError
from surefoot.flow.errors import format_count


def inbox(
    dismiss: Annotated[str | None, typer.Option(metavar="FLOW", help="Take this flow's warnings out of it.")] = None,
    failures: Annotated[bool, typer.Option("--failures", help="With --dismiss: its failed runs instead.")] = False,
    dismiss_run: Annotated[str | None, typer.Option(metavar="ID", help="Take this run out of it, unsettled.")] = None,
) -> None:
    """List everything that needs a person."""
    if dismiss_run is not None:
        if dismiss is not None or failures:
            raise BadInputError("Choose either --dismiss or --dismiss-run")
        with_client(lambda client: client.inbox.dismiss_run(dismiss_run))
        return output.result({"dismissed": 1}, f"Dismissed the run {dismiss_run}.")
    if dismiss is not None:
        count = with_client(lambda client: client.inbox.dismiss(dismiss, "failures" if failures else "warnings"))
        return output.result({"dismissed": count}, f"Dismissed {format_count(count, 'run')}.")
    if failures:
        raise BadInputError("--failures goes with --dismiss")
    found = with_client(lambda client: client.inbox.get())
    rows = [(item.title, item.detail, item.run_id) for item in found.items]
    output.result(found, lambda: output.table(("What", "Detail", "Run"), rows, "Nothing needs you."))
    if found.has_more:
        output.note("More are waiting, and are listed as these are settled")
    return None
