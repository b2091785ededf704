"""Records the histories of scenarios that have none yet: `make histories`.

A recorded history stands for runs in flight, so it is never recorded again. New behaviour gets a new scenario.
"""

import asyncio
import json
import tempfile
from pathlib import Path

import surefoot
from tests.replay.scenarios import SCENARIOS
from tests.support.api import Api
from tests.support.servers import TemporalServer
from tests.support.waiting import until

HISTORIES = Path(__file__).with_name("histories")
OF_CALLERS = Path(__file__).with_name("callers")  # the histories of a team's own workflows


async def record(name, scenario, folder):
    async with TemporalServer.serve(folder) as server, Api.serve() as api:
        settings = surefoot.Settings(home=folder, database_url=None, task_queue="surefoot", shutdown_grace=0)
        async with surefoot.Client(server.client, settings=settings) as client, client.worker(sweep=False):
            await scenario(client, api)
            executions = await until(lambda: all_closed(server.client))
        await save(server.client, executions, HISTORIES / f"{name}.json")
        if callers := [one async for one in server.client.list_workflows("WorkflowType = 'Checkout'")]:
            await save(server.client, callers, OF_CALLERS / f"{name}.json")


async def save(temporal, executions, file):
    histories = []
    for execution in sorted(executions, key=lambda execution: execution.start_time):
        handle = temporal.get_workflow_handle(execution.id, run_id=execution.run_id)
        histories.append({"workflowId": execution.id, **anonymous((await handle.fetch_history()).to_json_dict())})
    file.write_text(json.dumps(histories, separators=(",", ":")) + "\n")
    print(f"{file}: {len(histories)} histories")


async def all_closed(temporal):
    """Temporal's list lags, but a child is on it before its parent shows as closed."""
    executions = [execution async for execution in temporal.list_workflows("WorkflowType STARTS_WITH 'surefoot.'")]
    return executions if all(execution.close_time for execution in executions) else []


def anonymous(value):
    """Without what names the recording machine."""
    if isinstance(value, list):
        return [anonymous(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    value = {key: "recorded" if key == "identity" else anonymous(inner) for key, inner in value.items()}
    if "normalName" in value:
        value["name"] = "sticky"
    return {key: inner for key, inner in value.items() if key != "stackTrace"}


async def main():
    for name, scenario in SCENARIOS.items():
        if not (HISTORIES / f"{name}.json").exists():
            with tempfile.TemporaryDirectory() as folder:
                await record(name, scenario, Path(folder))


if __name__ == "__main__":
    asyncio.run(main())
