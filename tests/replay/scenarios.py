"""Runs whose histories are kept, so that a change to workflow code that would break a run in flight is caught."""

import asyncio
import contextlib

from temporalio.client import WorkflowFailureError
from temporalio.worker import Worker

import surefoot
from surefoot.dispatch.schedules import schedule_sweeper
from tests.support.api import DROP, Gate
from tests.support.exports import orders
from tests.support.flows import flow_data
from tests.support.team import Checkout, Order
from tests.support.waiting import until

SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


async def run(client, api, text, status):
    assert (await client.run(flow_data(text, api.url))).status == status


@scenario
async def retries(client, api):
    api.script("/read", 503, 200)
    api.script("/pages", [1], 503, [2], [])
    api.script("/write", DROP)
    flow = """
        steps:
          read: {type: http, url: API/read, retry: FAST}
          pages: {type: http, url: API/pages, retry: FAST, paginate: {page_param: page}}
          write: {type: http, method: POST, url: API/write}
        """
    await run(client, api, flow, "failed")


@scenario
async def skip(client, api):
    api.script("/bad", 400)
    flow = """
        steps:
          feed: {type: http, url: API/bad, on_error: skip}
          dependant: {type: set, value: "{{ steps.feed.output }}"}
          beside: {type: http, url: API/bad, on_error: continue, needs: []}
          off: {type: set, value: 1, disabled: true}
          route: {type: path, branches: {only: {steps: {nap: {type: wait, duration: 10ms}, end: {type: stop}}}}}
        """
    await run(client, api, flow, "completed")


@scenario
async def turns(client, api):
    api.script("/a", gate := Gate(), 200)
    flow = """
        concurrency: {limit: 1}
        steps:
          a: {type: http, url: API/a, when: true}
          never: {type: set, value: 1, when: false}
          refuse: {type: stop, reject: Sold out}
        """
    ids = [await client.start(flow_data(flow, api.url)) for _ in range(3)]

    async def are_waiting():
        return sum(one.held for one in await client.list()) == 2

    await until(are_waiting)
    await client.cancel(ids[1])
    gate.open()
    assert (await client.wait(ids[2])).status == "failed"


@scenario
async def loop(client, api):
    api.script("/a", 200, 200, 200, 400)
    flow = """
        steps:
          long: {type: loop, range: [1, 6], steps: {route: {type: path, branches: {never: {when: false}}}}}
          each: {type: loop, range: [1, 5], concurrency: 2, steps: {a: {type: http, url: API/a}}, result: 1}
        """
    data = flow_data(flow, api.url)
    # So many inner steps that the loop continues as new after five items.
    never = data["steps"]["long"]["steps"]["route"]["branches"]["never"]
    never["steps"] = {f"s{number}": {"type": "stop"} for number in range(399)}
    assert (await client.run(data)).status == "failed"


@scenario
async def child(client, api):
    api.script("/bad", 400)
    flow = """
        steps:
          each: {type: loop, items: [1], steps: {first: {type: flow, flow: quick.yaml}}}
          halted: {type: flow, flow: slow.yaml}
          pause: {type: wait, duration: 500ms, needs: [each]}
          bad: {type: http, url: API/bad}
        flow_files:
          quick.yaml: {name: quick, steps: {a: {type: set, value: 1}}}
          slow.yaml: {name: slow, steps: {nap: {type: wait, duration: 5m}}}
        """
    await run(client, api, flow, "failed")


@scenario
async def timeout(client, api):
    api.script("/slow", Gate())
    flow = """
        timeout: 1s
        steps:
          nap: {type: wait, duration: 5m}
          write: {type: http, method: POST, url: API/slow, needs: []}
        on_failure: {tell: {type: http, method: POST, url: API/tell}}
        """
    await run(client, api, flow, "failed")


@scenario
async def pause(client, api):
    api.script("/bad", 400)
    flow = """
        trigger: {every: 1s}
        pause_after: 1
        steps: {a: {type: http, url: API/bad}}
        on_pause: {tell: {type: http, method: POST, url: API/tell}}
        """
    await client.flows.deploy(flow_data(flow, api.url))
    await until(lambda: api.hits("/tell"))
    await client.wait(f"{(await client.list())[0].run_id}~on_pause")
    await client.flows.delete("test")


@scenario
async def sweep(client, api):
    await schedule_sweeper(await client._context.engine.temporal(), "surefoot", 3600)
    await run(client, api, "steps: {nap: {type: wait, duration: 2s}}", "completed")


@scenario
async def cancel(client, api):
    api.script("/slow", Gate())
    flow = """
        steps:
          read: {type: http, url: API/slow}
          each: {type: loop, needs: [], items: [1, 2], steps: {inner: {type: http, url: API/slow}}}
        """
    run_id = await client.start(flow_data(flow, api.url))
    await until(lambda: api.hits("/slow") == 2)
    await client.cancel(run_id)
    assert (await client.wait(run_id)).status == "cancelled"


@scenario
async def queue(client, api):
    """An export, a loop that queues, a person's retry, and the retry scheduler's automatic one."""
    await client.records.load("orders", orders("a", "b"))
    api.script("/orders", 200, 408, 200)
    api.script("/item", 200, 400, 200)
    flow = """
        steps:
          push: {type: export, collection: orders, auto_retry: [500ms], request: {url: API/orders, json: "{{ record }}"}}
          each: {type: loop, items: [1, 2], on_item_error: queue, steps: {post: {type: http, method: POST, url: API/item}}}
        """
    await run(client, api, flow, "completed")
    assert (await client.errors.retry(await client.errors.ids(step="each"))).succeeded == 1
    await until(lambda: api.hits("/orders") == 3)


@scenario
async def shortcut(client, api):
    api.script("/b", 200, 200, 503, 200)
    for _ in range(3):
        await run(
            client, api, "steps: {a: {type: http, url: API/a}, b: {type: http, url: API/b, retry: FAST}}", "completed"
        )


@scenario
async def inline(client, api):
    """The later runs go inline and take a slice, and the last hands a step and an iteration back."""
    flow = """
        steps:
          choose: {type: path, branches: {one: {steps: {a: {type: http, url: API/a, retry: FAST}}}}}
          never: {type: http, method: POST, url: API/never, when: "{{ 1 > 2 }}"}
          pay: {type: http, method: POST, url: API/pay}
          each: {type: loop, range: [0, 11], steps: {b: {type: http, url: "API/b/{{ item }}", retry: FAST}}}
        """
    for path in ("/a", "/b/8"):
        api.script(path, 200, 200, 503, 200)
    for _ in range(3):
        await run(client, api, flow, "completed")


@scenario
async def connection_queue(client, api):
    """The second run waits in the queue for longer than its limit. The third is kept there by its own first request."""
    flow = """
        timeout: 3s
        connections: {slow: {base_url: API, rate: 12/m}}
        steps:
          a: {type: http, method: POST, connection: slow, url: /a}
        """
    for _ in range(2):
        await run(client, api, flow, "completed")
    await run(client, api, flow + "  b: {type: http, method: POST, connection: slow, url: /b}", "failed")


@scenario
async def alerts(client, api):
    """The scheduler starts an alert at once, and a second one on its timer."""
    alert = """
        name: alert
        trigger: {events: [run_failed], at_most_every: 2s}
        steps: {tell: {type: http, method: POST, url: API/tell}}
        """
    await client.flows.deploy(flow_data(alert, api.url))
    for _ in range(2):
        await run(client, api, "steps: {end: {type: stop, fail: broken}}", "failed")
    await until(lambda: api.hits("/tell") == 2)


@scenario
async def undo(client, api):
    """A loop's steps and a child are undone, an undo fails, and `runs undo` tries it again."""
    api.script("/free", 400, 200)
    hold = "{type: http, method: POST, url: API/hold, undo: {type: http, method: POST, url: API/free}}"
    await client.flows.deploy(flow_data(f"name: child\nsteps: {{hold: {hold}}}", api.url))
    flow = f"""
        steps:
          call: {{type: flow, flow: child}}
          each: {{type: loop, items: [1, 2], steps: {{hold: {hold}}}}}
          end: {{type: stop, fail: broken}}
        """
    failed = await client.run(flow_data(flow, api.url))
    await client.undo(failed.run_id)
    assert (await client.wait(failed.run_id)).warnings == []


@scenario
async def waits(client, api):
    """An approval with `notify`, approvals in a loop, and a callback that runs out of time."""
    flow = """
        steps:
          ask: {type: approval, notify: {tell: {type: http, method: POST, url: API/tell}}}
          each: {type: loop, items: [1, 2], steps: {inner: {type: approval}}}
          done: {type: callback, timeout: 500ms}
        """
    run_id = await client.start(flow_data(flow, api.url))
    for _ in range(3):
        (wait,) = await until(client.waits.list)
        await asyncio.sleep(0.5)  # so that the clock has stopped
        await client.approve(run_id, wait.step)
    assert (await client.wait(run_id)).error["errorCode"] == "TIMEOUT"


@scenario
async def run_flow(client, api):
    """A team's workflow calls a flow that is approved, rejected, joined, cancelled and unknown."""
    await client.flows.deploy(flow_data("steps: {ask: {type: approval}}"))
    temporal, plugin = (
        await client._context.engine.temporal(),
        surefoot.WorkerPlugin(settings=client.settings, sweep=False),
    )
    async with Worker(temporal, task_queue="shop", workflows=[Checkout], plugins=[plugin]):
        for way in ("approve", "reject", "join", "cancel", "unknown"):
            order = Order("nothing" if way == "unknown" else "test", run_id="7" if way in ("reject", "join") else None)
            handle = await temporal.start_workflow(Checkout.run, order, id=way, task_queue="shop")
            if way in ("approve", "reject", "cancel"):
                (wait,) = await until(client.waits.list)
                await (handle.cancel() if way == "cancel" else getattr(client, way)(wait.run_id, "ask"))
            with contextlib.suppress(WorkflowFailureError):
                await handle.result()
