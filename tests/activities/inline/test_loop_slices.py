"""A loop whose steps were quick the last time takes its items in slices, which must change nothing but the time."""

import pytest

from surefoot.activities.inline import loop_slices
from surefoot.activities.runtime import quick_steps
from surefoot.activities.runtime.failures import stop_error
from surefoot.protocol import StopReason
from tests.support.api import DROP, Gate, reply
from tests.support.waiting import until

FLOW = """
    inputs: {last: {default: 1}, stop_at: {default: -1}}
    steps:
      each:
        type: loop
        range: [0, "{{ input.last }}"]
        OPTIONS
        steps:
          leave: {type: stop, when: "{{ item == input.stop_at }}"}
          get: {type: http, url: "API/get/{{ item }}", retry: FAST}
          post: {type: http, method: POST, url: "API/post/{{ item }}", retry: FAST}
    """


@pytest.fixture
def warm(run, api):
    async def warm(options):
        await run(flow := FLOW.replace("OPTIONS", options))
        api.log.clear()
        return flow

    return warm


def lose(*_):
    raise stop_error(StopReason.INTERRUPTED, "The worker was stopped")


def posted(api):
    return [int(request.path.rpartition("/")[2]) for request in api.log if request.method == "POST"]


@pytest.mark.both_engines
async def test_a_slice_sends_each_item_once_and_keeps_the_results_in_order(run, warm, api, activities):
    report = await run(await warm("concurrency: 4\n        result: '{{ item * 2 }}'"), last=19)
    assert report.steps["each"].output["results"] == list(range(0, 40, 2))
    assert sorted(posted(api)) == list(range(20))
    assert report.steps["post"].status == "succeeded"
    assert "surefoot.loop_slice" in await activities(f"{report.run_id}/each")


async def test_an_item_that_fails_in_a_slice_stops_the_loop_and_a_resume_goes_on_from_it(run, warm, client, api):
    flow = await warm("")
    api.script("/post/5", 400, 200)
    report = await run(flow, last=9)
    assert report.error["step"] == "post"
    assert posted(api) == [0, 1, 2, 3, 4, 5]
    assert (await client.wait(await client.resume(report.run_id))).steps["each"].output["count"] == 10
    assert posted(api) == [0, 1, 2, 3, 4, 5, 5, 6, 7, 8, 9]


async def test_an_item_that_is_retried_leaves_the_slice_and_the_rest_go_on(run, warm, api):
    flow = await warm("concurrency: 2")
    api.script("/get/8", reply(503), 200)
    report = await run(flow, last=19)
    assert report.steps["each"].output["count"] == 20
    assert api.hits("/get/8") == 2
    assert sorted(posted(api)) == list(range(20))


async def test_a_stop_in_a_slice_starts_no_further_item(run, warm, api):
    report = await run(await warm(""), last=9, stop_at=6)
    assert report.status == "completed"
    assert posted(api) == [0, 1, 2, 3, 4, 5]


@pytest.mark.both_engines
async def test_a_slice_of_a_loop_that_queues_sends_an_unknown_write_once(run, warm, client, api):
    flow = await warm("on_item_error: queue\n        concurrency: 2")
    api.script("/post/7", DROP)
    report = await run(flow, last=14)
    assert report.steps["each"].output["failed"] == 1
    assert sorted(posted(api)) == list(range(15))
    assert len(await client.errors.ids(step="each")) == 1


async def test_a_cancellation_stops_a_slice_before_its_next_step(start, warm, client, api):
    flow = await warm("")
    api.script("/post/3", gate := Gate())
    run_id = await start(flow, last=9)
    await until(lambda: api.hits("/post/3"))
    await client.cancel(run_id)
    gate.open()
    assert (await client.wait(run_id)).status == "cancelled"
    assert posted(api) == [0, 1, 2, 3]
    assert api.hits("/get/4") == 0


@pytest.mark.both_engines
async def test_what_a_lost_slice_has_sent_counts_although_an_earlier_item_leaves_the_loop(run, api, monkeypatch):
    flow = """
        steps:
          each:
            type: loop
            range: [0, 19]
            concurrency: 2
            steps:
              get: {type: http, url: "API/get/{{ item }}"}
              leave: {type: stop, when: "{{ steps.get.output.statusCode == 202 }}"}
              post: {type: http, method: POST, url: "API/post/{{ item }}"}
        """

    async def leave_late(_):
        await until(lambda: api.hits("/post/15"))
        return 202

    await run(flow)
    api.log.clear()
    api.script("/get/1", leave_late)
    monkeypatch.setattr(loop_slices._Slice, "_end", lose)
    monkeypatch.setattr(loop_slices, "_SECONDS", 60)  # even on a busy machine
    report = await run(flow)
    assert report.status == "completed"
    assert report.steps["each"].output["indexes"] == sorted(posted(api))


async def test_a_lost_slice_of_a_resumed_run_does_not_pass_off_half_an_iteration(run, client, api, monkeypatch):
    monkeypatch.setattr(quick_steps, "QUICK_SECONDS", 0)
    api.script("/notify", 400, 200)
    failed = await run("""
        steps:
          each:
            type: loop
            items: [a]
            steps:
              name: {type: set, value: "{{ item }}"}
              get: {type: http, url: API/get}
          notify: {type: http, method: POST, url: API/notify, json: "{{ steps.get.output.statusCode }}"}
        """)
    monkeypatch.setattr(loop_slices._Slice, "_end", lose)
    await client.wait(await client.resume(failed.run_id))
    assert [request.json for request in api.received("/notify")] == [200, 200]


async def test_a_loop_that_is_stopped_in_a_slice_shows_the_item_that_was_cut_short(start, warm, client, api):
    flow = await warm("")
    api.script("/get/3", gate := Gate())
    run_id = await start(flow, last=9)
    await until(lambda: api.hits("/get/3"))
    await client.cancel(run_id)
    report = await client.wait(run_id)
    gate.open()
    assert posted(api) == [0, 1, 2]
    assert report.steps["post"].status != "succeeded"


async def test_a_loop_shows_the_last_item_that_ran_and_not_one_that_was_queued_unsent(run, api):
    flow = """
        steps:
          each:
            type: loop
            items: [{ref: a}, {ref: b}, {}]
            on_item_error: queue
            trace_key: "{{ item.ref }}"
            steps:
              post: {type: http, method: POST, url: "API/post/{{ item.ref }}"}
        output: "{{ steps.post.output.statusCode }}"
        """
    assert [(await run(flow)).output for _ in range(2)] == [200, 200]
