"""The `flows` and `connections` commands."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from surefoot.cli import output
from surefoot.cli.authorize import authorize
from surefoot.cli.common import Commands, Name, Plugins, open_client, with_client
from surefoot.cli.output import table
from surefoot.flow.times import format_time

if TYPE_CHECKING:
    from rich.console import RenderableType

    from surefoot.client.connection_states import ConnectionSummary
    from surefoot.client.flows import FlowSummary

flows_app = Commands("Deploy flows, pause them and enable them.")
connections_app = Commands("Manage the connections that flows share.")
CancelHeld: TypeAlias = Annotated[bool, typer.Option("--cancel-held", help="Cancel the runs of its held deliveries.")]


@flows_app.command()
async def deploy(files: Annotated[list[Path], typer.Argument(metavar="FILE...")], plugins: Plugins = None) -> None:
    """Store a new version of each flow, and make its trigger live."""
    from surefoot.flow.checks import find_risks

    async with open_client(plugins) as client:
        checked = [await client.flows.check(file, beside=files) for file in files]  # check all before deploying any
        for risk in (risk for loaded in checked for risk in find_risks(loaded)):
            output.warn(risk)
        deployed = [await client.flows.deploy(loaded) for loaded in checked]
        for loaded in checked:
            for risk in await client.flows.unknown_sources(loaded):
                output.warn(risk)
    output.result(deployed, lambda: _flows_table(deployed))
    if any(flow.trigger for flow in deployed):
        output.note("A trigger fires while `surefoot serve` is running.")


@flows_app.command("list")
def list_flows() -> None:
    """List the flows, with their triggers and state."""
    flows = with_client(lambda client: client.flows.list())
    output.result(flows, lambda: _flows_table(flows))


@flows_app.command()
def pause(name: Name) -> None:
    """Stop a flow's trigger from firing."""
    flow = with_client(lambda client: client.flows.pause(name))
    output.result(flow, lambda: _flows_table([flow]))


@flows_app.command()
def enable(
    name: Name,
    resend: Annotated[bool, typer.Option("--resend", help="After a restore: send the deferred records.")] = False,
    assume_done: Annotated[bool, typer.Option("--assume-done", help="After a restore: those have arrived.")] = False,
) -> None:
    """Lift a pause, clear the streak, and run the held deliveries."""
    flow = with_client(lambda client: client.flows.enable(name, resend=resend, assume_done=assume_done))
    output.result(flow, lambda: _flows_table([flow]))
    if flow.held_deliveries:
        output.note("The held deliveries run in order while `surefoot serve` or `surefoot worker` is running.")


@flows_app.command("delete")
def delete_flow(name: Name, cancel_held: CancelHeld = False) -> None:
    """Delete a flow and its trigger. Its runs and kept values stay."""
    with_client(lambda client: client.flows.delete(name, cancel_held=cancel_held))
    output.result({"name": name}, f"Deleted {name}.")


def _flows_table(flows: list[FlowSummary]) -> RenderableType:
    from surefoot.flow.triggers import format_trigger

    rows = [
        (
            flow.name,
            flow.version or "not deployed",
            format_trigger(flow.trigger),
            flow.next_run_at and format_time(flow.next_run_at),
            flow.failure_streak,
            flow.open_errors,
            flow.held_deliveries,
            flow.pause_reason,
        )
        for flow in flows
    ]
    headings = ("Flow", "Version", "Trigger", "Next run", "Streak", "Open errors", "Held", "Paused")
    return table(headings, rows, "There are no flows. Add one with `surefoot flows deploy FILE`.")


@connections_app.command("deploy")
def deploy_connections(file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Add or replace the connections in a file."""
    _print_connections(with_client(lambda client: client.connections.deploy(file)))


@connections_app.command("list")
def list_connections() -> None:
    """List the shared connections, and any other that is rate limited or down."""
    _print_connections(with_client(lambda client: client.connections.list()))


connections_app.command()(authorize)


@connections_app.command("test")
async def try_connection(
    name: Name,
    flow: Annotated[
        str | None, typer.Option("--flow", metavar="FLOW", help="The file or name of the flow that it is written in.")
    ] = None,
    plugins: Plugins = None,
) -> int:
    """Try a connection from this machine, with no write. The status is 1 if it fails."""
    async with open_client(plugins) as client:
        test = await client.connections.test(name, flow=flow)
    output.result(test, f"{name}: {test.code or test.status}. {test.message}. {test.hint}".strip())
    return int(test.status == "failed")


@connections_app.command("reset")
def reset_connection(name: Name) -> None:
    """End the wait of a connection that is rate limited or down."""
    with_client(lambda client: client.connections.reset(name))
    output.result({"name": name}, f"{name} no longer waits.")


@connections_app.command("delete")
def delete_connection(name: Name) -> None:
    """Delete a shared connection that no deployed flow uses."""
    with_client(lambda client: client.connections.delete(name))
    output.result({"name": name}, f"Deleted {name}.")


def _state(connection: ConnectionSummary) -> str:
    until = f" until {format_time(connection.wait_until)}" if connection.wait_until else ""
    return connection.state.replace("_", " ") + until


def _print_connections(connections: list[ConnectionSummary]) -> None:
    rows = [(one.name, one.base_url, one.concurrency, _state(one), ", ".join(one.used_by)) for one in connections]
    headings = ("Connection", "Address", "Concurrency", "State", "Used by")
    output.result(connections, lambda: table(headings, rows, "There are no shared connections."))
