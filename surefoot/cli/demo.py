"""The `demo` command."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import output
from surefoot.cli.common import open_client
from surefoot.cli.runs import print_final_report
from surefoot.exceptions import RefusedError
from surefoot.flow.errors import format_count


async def demo(
    shop_port: Annotated[
        int | None,
        typer.Option("--shop", metavar="PORT", min=1, max=65_535, help="Only open the shop, on this port."),
    ] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Then open the console on its data, until stopped.")] = False,
) -> int:
    """Run an example against a flaky shop on this machine."""
    from surefoot import demo
    from surefoot.cli.progress import follow

    if shop_port:
        return await _keep_shop_open(shop_port)
    if serve:
        return await _serve()
    shop = demo.Shop()
    async with open_client(task_queue=demo.task_queue()) as client:
        output.note(demo.INTRODUCTION)
        async with shop.open() as port, client.worker(sweep=False):
            report = await follow(client, await client.start(demo.FLOW, {"port": port}))
        errors = await client.errors.list(flow=report.flow)
    status = print_final_report(report)
    output.note(demo.conclusion(report.run_id, shop, port, errors))
    return status


async def _serve() -> int:
    """Uses a temporary home, since a real flow deployed from this console would be tied to the demo's task queue."""
    import tempfile

    from surefoot import demo
    from surefoot.cli.progress import follow, signals
    from surefoot.server.app import bind, serving, url_of

    listener = bind("127.0.0.1", 0)
    url, task_queue = url_of("127.0.0.1", listener), demo.task_queue()
    with tempfile.TemporaryDirectory(prefix="surefoot-demo-", ignore_cleanup_errors=True) as home:
        async with open_client(home=Path(home), database_url=None, task_queue=task_queue, public_url=url) as client:
            output.note(demo.INTRODUCTION)
            async with demo.Shop().open() as port, client.worker(sweep=False), serving(client, listener):
                flow = await client.flows.deploy(demo.flow_for(port))
                await follow(client, await client.start(await client.flows.stored(flow.name)))
                with signals() as received:
                    output.note(demo.invitation(await client.users.first_link()))
                    await received.get()
    output.result({"stopped": True}, "The demo has ended, and its data is gone.")
    return 0


async def _keep_shop_open(port: int) -> int:
    import asyncio

    from surefoot import demo
    from surefoot.cli.progress import signals

    shop = demo.Shop()
    try:
        with signals() as received, contextlib.suppress(TimeoutError):
            async with shop.open(port):
                await asyncio.wait_for(received.get(), 60 * demo.SHOP_MINUTES)
    except OSError as error:
        raise RefusedError(f"The shop cannot listen on port {port}: {error.strerror}") from None
    shipped = format_count(len(shop.shipments), "order")
    output.result({"shipped": shop.shipments}, f"The shop has closed. It shipped {shipped}.")
    return 0
