"""The `worker` and `serve` commands."""

import contextlib
from typing import Annotated

import typer

from surefoot.cli import output
from surefoot.cli.common import Plugins, open_client


async def worker(plugins: Plugins = None) -> None:
    """Work on a Temporal server's runs until stopped. A stop lets sends finish."""
    from surefoot.cli.progress import signals
    from surefoot.logs import get_logger

    log = get_logger("surefoot.worker")
    async with open_client(plugins, is_service=True) as client:
        await client.secrets.check_key()
        with signals() as received:
            async with client.worker() as running:
                log.info("worker started", task_queue=client.settings.task_queue)
                await running.run_until(received.get())
                log.info("worker stopping", grace_seconds=running.parts.grace)
    output.result({"stopped": True}, "The worker has stopped.")


async def serve(
    port: Annotated[int, typer.Option(min=0, max=65_535)] = 8080,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    plugins: Plugins = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave the runs to other workers.")] = False,
) -> None:
    """Serve webhooks, the REST API and the console, with a worker, until stopped."""
    from surefoot.cli.progress import signals
    from surefoot.logs import get_logger
    from surefoot.server.app import bind, serving, url_of
    from surefoot.settings import Settings

    log, listener = get_logger("surefoot.server"), bind(host, port)
    url = url_of(host, listener)
    settings = Settings.from_environment()
    public_url = settings.public_url if "public_url" in settings.model_fields_set else url
    async with open_client(plugins, is_service=True, public_url=public_url) as client:
        await client.secrets.check_key()
        with signals() as received:
            await client.check_health()
            async with contextlib.nullcontext() if no_worker else client.worker() as running, serving(client, listener):
                if link := await client.users.first_link():
                    output.note(f"Open this link to sign in to the console as its first admin: {link}")
                log.info("server started", url=url, has_worker=not no_worker)
                await (running.run_until(received.get()) if running else received.get())
                log.info("server stopping")
    output.result({"stopped": True}, "The server has stopped.")
