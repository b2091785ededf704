"""`worker`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from surefoot.cli.common import AsJson, Plugins, with_client
from surefoot.cli.output import Output

if TYPE_CHECKING:
    from surefoot.starter.client import Client


def worker(plugins: Plugins = None, as_json: AsJson = False) -> None:
    """Work on a Temporal server's runs until stopped. A stop lets sends finish."""
    from surefoot.cli.progress import signals
    from surefoot.logs import get_logger

    log = get_logger("surefoot.worker")

    async def work(client: Client) -> None:
        with signals() as heard:
            async with client.worker() as running:
                log.info("worker started", task_queue=client.settings.task_queue)
                await running.run_until(heard.get())
                log.info("worker stopping", grace_seconds=running.grace)

    with_client(work, plugins, is_service=True)
    Output(as_json).result({"stopped": True}, "The worker has stopped.")
