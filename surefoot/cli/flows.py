"""The `check`, `convert` and `schema` commands."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from surefoot.cli import output
from surefoot.cli.common import Plugins, open_client
from surefoot.cli.output import line, stdout_to_stderr, table
from surefoot.exceptions import FlowError
from surefoot.flow.times import format_duration

if TYPE_CHECKING:
    from rich.console import RenderableType


_SHOWN_WAITS = 8


async def check(
    files: Annotated[list[Path], typer.Argument(metavar="FLOW...")],
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if there is a warning.")] = False,
    connections: Annotated[
        bool, typer.Option("--connections", help="Try each connection and secret from here, with no write.")
    ] = False,
    plugins: Plugins = None,
) -> int:
    """Validate flows, and show how each step handles failure."""
    from msgspec import to_builtins

    reviews: list[dict[str, Any]] = []
    async with open_client(plugins) as client:
        for file in files:
            review = await client.check(file, strict=strict, connections=connections, beside=files)
            reviews.append({"file": str(file)} | to_builtins(review))
            for error in review.errors:
                output.note(error)
    output.result(reviews, lambda: _reviews_view([review for review in reviews if review["valid"]]))
    return max(0 if review["passed"] else 1 if review["valid"] else 2 for review in reviews)


def _reviews_view(reviews: list[dict[str, Any]]) -> RenderableType:
    from rich.console import Group

    parts: list[RenderableType] = []
    for review in reviews:
        rows = [_step_row(name, step) for name, step in review["steps"].items()]
        verdict, colour = ("is valid", "green") if review["passed"] else ("is valid, but has not passed", "red")
        parts.append(line(f"{review['file']}: {review['flow']} {verdict}", colour))
        parts.append(table(("Step", "Type", "Effect", "Retry waits", "On error", "Dependants"), rows, ""))
        parts += (line(f"warning: {warning}", "yellow") for warning in review["warnings"])
        parts += (_test_line(f"secret {one['name']}", one) for one in review.get("secrets", ()))
        for one in review.get("connections", ()):
            owner = "" if one["flow"] == review["flow"] else f" of {one['flow']}"
            parts.append(_test_line(f"connection {one['name']}{owner}", one))
    return Group(*parts)


def _test_line(subject: str, test: dict[str, Any]) -> RenderableType:
    colour = {"ok": "green", "warning": "yellow", "failed": "red"}[test["status"]]
    return line(f"{test['status']}: {subject}: {test['message']}. {test['hint']}".strip(), colour)


def _step_row(name: str, step: dict[str, Any]) -> tuple[str, ...]:
    indented, dependants = "  " * step["depth"] + name, ", ".join(step["dependants"])
    return indented, step["type"], step["effect"], _format_retries(step), step["onError"], dependants


def _format_retries(step: dict[str, Any]) -> str:
    waits = step["retryWaits"]
    text = ", ".join(map(format_duration, waits[:_SHOWN_WAITS])) + (", …" if len(waits) > _SHOWN_WAITS else "")
    return f"{text} (if provably not applied)" if waits and step["effect"] == "write" else text


def convert(file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Print the flow that a JSON automation means."""
    from surefoot.flow.automation import is_automation
    from surefoot.flow.checks import find_risks
    from surefoot.flow.document import read_document
    from surefoot.flow.loading import check_flow

    document = read_document(file)
    if not is_automation(document.data):
        raise FlowError([document.problem((), "this is not an automation, which is an object with `file_configs`")])
    loaded = check_flow(document)
    for risk in find_risks(loaded):
        output.warn(risk)
    if loaded.document.starts_paused:
        output.warn(document.problem((), "the automation is not active, but the flow will not be deployed paused"))
    output.result(loaded.document.data, (loaded.document.text or "").removesuffix("\n"))


def schema(plugins: Plugins = None) -> None:
    """Print the JSON Schema of a flow file."""
    from surefoot.flow.authoring.schema import flow_schema
    from surefoot.plugins import load_catalog
    from surefoot.settings import Settings

    with stdout_to_stderr():
        catalog = load_catalog([*Settings.from_environment().plugins, *(plugins or ())])
    output.result(flow_schema(catalog))
