"""The actions that Temporal Cloud would bill for a run, counted from its histories and its heartbeats"""

import asyncio

from temporalio.api.enums.v1 import EventType

import surefoot
from benchmarks.rig import fast_api, show
from tests.support.requests_to_temporal import HEARTBEAT, RequestCounter
from tests.support.servers import TemporalServer

_PRICES = {
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED: 1,
    EventType.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED: 1,  # its start is the second
    EventType.EVENT_TYPE_TIMER_STARTED: 1,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED: 1,
    EventType.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES: 1,
}


async def actions_in(temporal, workflow_id, run_id=None):
    """With those of its children, and of the workflows that it continues as."""
    count, tasks_with_markers = 0, set()
    async for event in temporal.get_workflow_handle(workflow_id, run_id=run_id).fetch_history_events():
        count += _PRICES.get(event.event_type, 0) + event.activity_task_started_event_attributes.attempt
        if event.event_type == EventType.EVENT_TYPE_MARKER_RECORDED:  # a task's local activities are one action
            tasks_with_markers.add(event.marker_recorded_event_attributes.workflow_task_completed_event_id)
        if (child := event.child_workflow_execution_started_event_attributes.workflow_execution).run_id:
            count += await actions_in(temporal, child.workflow_id, child.run_id)
        if successor := event.workflow_execution_continued_as_new_event_attributes.new_execution_run_id:
            count += await actions_in(temporal, workflow_id, successor)
    return count + len(tasks_with_markers)


async def measure(folder):
    counter = RequestCounter()
    async with fast_api() as api, TemporalServer.serve(folder) as server:
        temporal = await counter.connect(server.address)
        get, post = {"type": "http", "url": api}, {"type": "http", "method": "POST", "url": api}
        flows = {
            "a GET and two POSTs": {"a": get, "b": post, "c": post},
            "ten GETs": {f"get{n}": get for n in range(10)},
            "a loop of 100 POSTs": {"a": {"type": "loop", "range": [1, 100], "concurrency": 8, "steps": {"b": post}}},
            "an export of 1,000 records": {
                "a": {"type": "export", "items": "{{ range(1000) }}", "request": {"url": api}}
            },
        }
        slow = {"steps": {"a": post | {"url": f"{api}/?ms=14000"}}}
        for timeout in (60, 6):
            settings = surefoot.Settings(home=folder / "home", heartbeat_timeout=timeout)
            async with surefoot.Client(temporal, settings=settings) as client, client.worker(sweep=False):
                for label, steps in flows.items() if timeout == 60 else ():
                    for _ in range(2):  # a worker learns from the first run which steps are quick
                        counter.take()
                        report = await client.run({"name": "counted", "steps": steps})
                        await temporal.get_workflow_handle(report.run_id).result()
                    show(label, await actions_in(temporal, report.run_id) + counter.take()[HEARTBEAT])
                counter.take()
                await asyncio.gather(*(client.run({"name": "slow"} | slow) for _ in range(30)))
                show(f"heartbeats of 30 POSTs of 14 s, timeout of {timeout} s", counter.take()[HEARTBEAT])
