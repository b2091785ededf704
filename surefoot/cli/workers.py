"""The `worker` and `serve` commands."""

import contextlib
import functools
import socket
from dataclasses import dataclass
from typing import Annotated

import typer

from surefoot.cli import output
from surefoot.cli.common import Plugins, open_client
from surefoot.exceptions import UnavailableError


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
    processes: Annotated[int, typer.Option(min=1, max=64, help="How many processes to serve and work in.")] = 1,
) -> None:
    """Serve webhooks, the REST API and the console, with a worker, until stopped."""
    from surefoot.server.app import bind, url_of

    listener = bind(host, port)
    await _Server(listener, url_of(host, listener), plugins, not no_worker, processes).serve(1)
    output.result({"stopped": True}, "The server has stopped.")


@dataclass(frozen=True)
class _Server:
    listener: socket.socket  # all its processes take connections from this one
    url: str
    plugins: Plugins
    has_worker: bool
    processes: int

    async def serve(self, number: int) -> None:
        from surefoot.cli.processes import other_processes, stopping_with_parent
        from surefoot.cli.progress import signals
        from surefoot.logs import get_logger
        from surefoot.server.app import serving
        from surefoot.settings import Settings

        log, settings = get_logger("surefoot.server"), Settings.from_environment()
        public_url = settings.public_url if "public_url" in settings.model_fields_set else self.url
        others = [functools.partial(self._serve_as_other, n) for n in range(2, self.processes + 1) if number == 1]
        async with open_client(self.plugins, is_service=True, public_url=public_url) as client:
            await client.secrets.check_key()
            with signals() as received, stopping_with_parent(received):
                await client.check_health()
                async with (
                    other_processes(others, received) as stop_others,
                    client.worker() if self.has_worker else contextlib.nullcontext() as running,
                    serving(client, self.listener, number if self.processes > 1 else None),
                ):
                    if number == 1 and (link := await client.users.first_link()):
                        output.note(f"Open this link to sign in to the console as its first admin: {link}")
                    log.info("server started", url=self.url, has_worker=self.has_worker, process_number=number)
                    if number == 1 and not running:  # a server that died may have left deliveries unstarted
                        with contextlib.suppress(UnavailableError):
                            await client.sweep_now()
                    await (running.run_until(received.get()) if running else received.get())
                    log.info("server stopping")
                    stop_others()

    def _serve_as_other(self, number: int) -> None:
        import uvloop

        uvloop.run(self.serve(number))
