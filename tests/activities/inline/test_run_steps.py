"""Steps that were quick the last time run inline, which must change nothing but the time."""

import time

import pytest
from temporalio import workflow

from surefoot.activities.bookkeeping.runs import begin_run
from surefoot.activities.inline import run_steps
from surefoot.activities.runtime.services import Services
from surefoot.flow import limits
from surefoot.flow.steps import BUILT_IN
from surefoot.protocol import Bookkeeping, RunRef
from surefoot.store import runs
from surefoot.workflows.calls import LocalActivities
from tests.support.api import DROP, Gate, reply
from tests.support.flows import statuses
from tests.support.waiting import GROWING_LIMITS, until

FLOW = """
    steps:
      a: {type: http, url: API/a}
      b: {type: http, url: "API/b?n={{ steps.a.output.statusCode }}", retry: {initial_interval: 300ms}, on_error: skip}
      c: {type: http, url: "API/c?n={{ steps.b.output.statusCode }}"}
      d: {type: http, url: API/d}
    """
ORDER = """
    inputs: {divisor: {default: 1}}
    steps:
      total: {type: set, value: 7}
      choose:
        type: path
        branches:
          small: {when: "{{ steps.total.output < 5 }}", steps: {never: {type: http, method: POST, url: API/never}}}
          large:
            steps:
              charge: {type: http, method: POST, url: API/charge, retry: FAST}
              share: {type: set, value: "{{ 1 / input.divisor }}"}
      review: {type: http, method: POST, url: API/review, when: "{{ steps.total.output > 100 }}"}
      file: {type: http, method: POST, url: API/file, json: "{{ steps.review.output.body }}"}
      ship: {type: http, method: POST, url: API/ship}
    """


@pytest.fixture(autouse=True)
def _time_to_stay_inline(monkeypatch):
    monkeypatch.setattr(run_steps, "_SECONDS", 60)  # even on a busy machine


@pytest.mark.both_engines
async def test_the_second_run_reads_inline_and_reports_the_same(run, api, client, activities):
    first, second = await run(FLOW), await run(FLOW)
    assert await activities(first.run_id) == ["http"] * 4
    assert len(await activities(second.run_id)) < 4
    assert [request.raw_url for request in api.log] == ["/a", "/b?n=200", "/c?n=200", "/d"] * 2
    assert [step.output["retries"] for step in second.steps.values()] == [
        step.output["retries"] for step in first.steps.values()
    ]
    assert [entry["step"] for entry in await client.logs(second.run_id)] == [*"abcd", None]


async def test_a_failed_inline_read_is_retried_after_its_wait_and_within_its_attempts(run, api):
    await run(FLOW)
    api.script("/b", 503, reply(429, headers={"Retry-After": "0.7"}), 503)
    report = await run(FLOW)
    times = [request.at for request in api.received("/b")[1:]]
    assert len(times) == 4
    assert times[1] - times[0] >= 0.29
    assert times[2] - times[1] >= 0.69
    assert statuses(report) == {"a": "succeeded", "b": "skipped", "c": "skipped", "d": "succeeded"}
    assert api.hits("/a") == 2
    assert api.hits("/c") == 1
    assert report.steps["b"].attempts == 4


async def test_an_inline_read_that_failed_for_good_is_not_repeated(run, api):
    await run(FLOW)
    api.script("/c", 400)
    report = await run(FLOW)
    assert report.error["step"] == "c"
    assert report.steps["d"].status == "not_run"
    assert api.hits("/c") == 2
    assert api.hits("/d") == 1


async def test_a_read_does_not_run_inline_if_its_source_was_skipped(run, api):
    flow = """
        steps:
          w: {type: http, method: POST, url: API/w, on_error: skip}
          a: {type: http, url: API/a}
          b: {type: http, url: API/b, needs: [w, a]}
        """
    await run(flow)
    api.script("/w", 400)
    assert statuses(await run(flow))["b"] == "skipped"
    assert api.hits("/a") == 2
    assert api.hits("/b") == 1


async def test_an_inline_read_that_hangs_ends_when_its_run_is_cancelled(run, start, client, api):
    await run(FLOW)
    api.script("/c", Gate())
    run_id = await start(FLOW)
    await until(lambda: api.hits("/c") == 2)
    await client.cancel(run_id)
    report = await client.wait(run_id)
    assert report.status == "cancelled"
    assert api.hits("/c") == 2
    assert statuses(report) == {"a": "succeeded", "b": "succeeded", "c": "cancelled", "d": "not_run"}


async def test_an_inline_read_that_hangs_ends_at_its_runs_limit(run, api):
    for limit in GROWING_LIMITS:
        flow = FLOW.replace("steps:", f"timeout: {limit}s\n    steps:", 1)
        api.log.clear()
        api.script("/c", 200, Gate())
        await run(flow)
        report = await run(flow)
        if api.hits("/c") >= 2:
            break
    assert report.status == "failed"
    assert api.hits("/c") == 2
    assert statuses(report) == {"a": "succeeded", "b": "succeeded", "c": "cancelled", "d": "not_run"}


@pytest.mark.both_engines
async def test_writes_and_control_steps_run_inline_and_report_the_same(run, api, activities):
    first, second = await run(ORDER), await run(ORDER)
    assert await activities(first.run_id) == ["http", "http"]
    assert len(await activities(second.run_id)) < 2
    assert [request.path for request in api.log] == ["/charge", "/ship"] * 2
    assert statuses(second) == statuses(first)
    assert (statuses(second)["review"], statuses(second)["file"]) == ("skipped", "skipped")
    assert [step.attempts for step in second.steps.values()] == [step.attempts for step in first.steps.values()]


async def test_an_inline_write_without_a_reply_is_not_sent_again(run, api):
    await run(ORDER)
    api.script("/charge", DROP)
    report = await run(ORDER)
    assert (report.error["errorCode"], report.error["step"]) == ("OUTCOME_UNKNOWN", "charge")
    assert api.hits("/charge") == 2
    assert api.hits("/ship") == 1


async def test_an_inline_write_with_a_key_is_repeated_under_it_by_its_own_activity(run, api):
    flow = ORDER.replace("retry: FAST", "retry: FAST, idempotency_key: true")
    await run(flow)
    api.script("/charge", DROP, 200)
    report = await run(flow)
    assert len({request.headers["idempotency-key"] for request in api.received("/charge")[1:]}) == 1
    assert report.status == "completed"
    assert report.steps["charge"].attempts == 2
    assert api.hits("/charge") == 3
    assert api.hits("/ship") == 2


@pytest.mark.both_engines
async def test_a_write_keeps_its_success_when_the_step_that_shares_its_transaction_fails(run, api):
    await run(ORDER)
    report = await run(ORDER, divisor=0)
    assert report.error["step"] == "share"
    assert report.steps["charge"].status == "succeeded"
    assert api.hits("/charge") == 2
    assert api.hits("/ship") == 1


async def test_a_cancellation_lets_an_inline_write_finish_and_starts_no_other(run, start, client, api):
    await run(ORDER)
    api.script("/charge", gate := Gate())
    run_id = await start(ORDER)
    await until(lambda: api.hits("/charge") == 2)
    await client.cancel(run_id)
    gate.open()
    report = await client.wait(run_id)
    assert report.status == "cancelled"
    assert report.steps["charge"].status == "succeeded"
    assert api.hits("/ship") == 1


@pytest.fixture
def first_task_is_lost(monkeypatch):
    """Temporal forgets a local activity whose workflow task was lost, and has it run again."""
    call = LocalActivities.call

    async def begin_twice(self, name, *arguments, **options):
        if name is Bookkeeping.BEGIN_RUN:
            await call(self, name, *arguments, **options)
        return await call(self, name, *arguments, **options)

    monkeypatch.setattr(LocalActivities, "call", begin_twice)


@pytest.mark.parametrize("last_step", ["", "      nap: {type: wait, duration: 1ms}\n"], ids=["ended", "handed back"])
async def test_a_workflow_task_that_is_made_twice_repeats_nothing(run, api, temporal, first_task_is_lost, last_step):
    flow = ORDER.rstrip(" ") + last_step
    await run(flow)
    report = await run(flow)
    assert report.status == "completed"
    assert report.steps["review"].status == "skipped"
    assert [request.path for request in api.log] == ["/charge", "/ship"] * 2
    assert await temporal.client.get_workflow_handle(report.run_id).result() is None


async def test_a_run_that_is_cancelled_before_its_lost_task_is_made_again_is_undone(
    run, start, client, api, first_task_is_lost
):
    flow = """
        steps:
          charge: {type: http, method: POST, url: API/charge, undo: {type: http, method: POST, url: API/refund}}
        """
    await run(flow)
    api.script("/charge", gate := Gate())
    run_id = await start(flow)
    await until(lambda: api.hits("/charge") == 2)
    await client.cancel(run_id)
    gate.open()
    assert (await client.wait(run_id)).status == "cancelled"
    assert api.hits("/refund") == 1


async def test_a_run_that_is_cancelled_just_after_its_turn_has_come_is_undone(start, run, client, api, monkeypatch):
    flow = """
        concurrency: {key: all, limit: 1}
        steps:
          charge: {type: http, method: POST, url: API/charge, undo: {type: http, method: POST, url: API/refund}}
          nap: {type: wait, duration: 1ms}
          ship: {type: http, method: POST, url: API/ship}
        """
    call, waited = LocalActivities.call, set()

    async def hear_of_cancellation_first(self, name, message, *arguments, **options):
        result = await call(self, name, message, *arguments, **options)
        if name is Bookkeeping.BEGIN_RUN and result.awaits_turn:
            waited.add(message.run.id)
        elif name is Bookkeeping.BEGIN_RUN and message.run.id in waited:
            await workflow.wait_condition(lambda: workflow.cancellation_reason() is not None)
        return result

    monkeypatch.setattr(LocalActivities, "call", hear_of_cancellation_first)
    api.script("/ship", gate := Gate())
    await start(flow)
    await until(lambda: api.hits("/ship"))
    second = await start(flow)
    await until(lambda: waited)
    gate.open()
    await until(lambda: api.hits("/charge") == 2)
    await client.cancel(second)
    assert (await client.wait(second)).status == "cancelled"
    assert api.hits("/refund") == 1


async def test_a_step_sends_the_stored_value_and_not_one_that_was_rolled_back(run, api):
    flow = """
        inputs: {divisor: {default: 1}}
        steps:
          pick: {type: set, value: {at: "{{ now }}", padding: PADDING}}
          share: {type: set, value: "{{ (steps.pick.output.at | length) / input.divisor }}", on_error: continue}
          send: {type: http, method: POST, url: API/send, json: "{{ steps.pick.output.at }}"}
        """
    report = await run(flow.replace("PADDING", "x" * 5_000), divisor=0)
    assert [request.json for request in api.log] == [report.steps["pick"].output["at"]]


@pytest.mark.parametrize(("beside", "own_activities"), [("", []), ("needs: [],", ["http"])], ids=["alone", "beside"])
async def test_a_child_goes_inline_only_if_no_step_beside_its_own_could_fail(
    deploy, run, client, activities, beside, own_activities
):
    await deploy("""
        name: pay
        steps:
          charge: {type: http, method: POST, url: API/charge}
        """)
    flow = f"""
        steps:
          look: {{type: http, url: API/look}}
          pay: {{{beside} type: flow, flow: pay}}
        """
    await run(flow)
    await run(flow)
    (child,) = await client.list(flow="pay", limit=1)
    assert await activities(child.run_id) == own_activities


async def test_a_worker_that_begins_a_run_late_leaves_the_deadline_of_its_wait(start, database, settings, client):
    run_id = await start("""
        concurrency: {key: all, limit: 1}
        steps:
          ask: {type: approval, message: May it go on}
        """)

    async def waiting():
        run = await database.read(runs.require, run_id)
        return run if run.deadline > time.time() + limits.DURATION_SECONDS else None

    before = await until(waiting)
    await database.write(begin_run, Services(settings, database, BUILT_IN), RunRef(run_id, before.key))
    assert (await database.read(runs.require, run_id)).deadline == before.deadline
    await client.cancel(run_id)


@pytest.mark.parametrize("before", ["", "nap: {type: wait, duration: 1ms}"], ids=["first", "later"])
async def test_on_failure_reads_an_inline_write_that_was_answered_after_the_limit(run, api, database, before):
    flow = """
        timeout: LIMITs
        steps:
          BEFORE
          charge: {type: http, method: POST, url: API/charge, when: "{{ run.id != '' }}"}
          ship: {type: http, method: POST, url: API/ship}
        on_failure:
          refund: {type: http, method: POST, url: API/refund, json: "{{ steps.charge.output.statusCode }}"}
        """.replace("BEFORE", before)

    async def answer_after_limit(_):
        (own,) = await database.read(runs.running)
        await until(lambda: time.time() > own.deadline + 0.5)
        return 200

    for limit in GROWING_LIMITS:
        api.log.clear()
        api.script("/charge", 200, answer_after_limit)
        if (await run(flow.replace("LIMIT", str(limit)))).status == "completed":
            report = await run(flow.replace("LIMIT", str(limit)))
            if api.hits("/charge") == 2:
                break
    assert report.error["errorCode"] == "RUN_TIMEOUT"
    assert [request.json for request in api.received("/refund")] == [200]
