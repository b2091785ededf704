import asyncio
import time

import pytest

from surefoot.exceptions import NotFoundError, RefusedError
from surefoot.flow import limits
from surefoot.starter import answers
from surefoot.store import runs
from surefoot.store.waits import Verdict
from tests.support.api import DROP
from tests.support.flows import flow_data
from tests.support.waiting import GROWING_LIMITS, until

ASK = """
    steps:
      ask:
        type: approval
        message: "Pay <b>{{ 6 * 7 }}</b>?"
        timeout: TIMEOUT
        notify: {tell: {type: http, method: POST, url: API/tell, json: {link: "{{ steps.ask.url }}"}}}
      pay: {type: http, method: POST, url: API/pay}
    output: "{{ steps.ask.output }}"
    """
ORDER = """
    steps:
      order: {type: http, method: POST, url: API/order, json: {link: "{{ steps.done.url }}"}}
      check: {type: http, url: API/check}
      done: {type: callback}
    output: "{{ steps.done.output }}"
    """


def ask(timeout="1h"):
    return ASK.replace("TIMEOUT", timeout)


def link(api, path):
    """The path of the last address that was sent to `path`."""
    return api.received(path)[-1].json["link"].removeprefix("http://127.0.0.1:8080")


async def waiting(client, count=1):
    async def found():
        return waits if len(waits := await client.waits.list()) == count else None

    return await until(found)


async def stands_still(database, run_id):
    return (await database.read(runs.require, run_id)).deadline > time.time() + limits.DURATION_SECONDS


@pytest.mark.both_engines
async def test_the_first_decision_wins(client, start, api):
    run_id = await start(ask())
    await waiting(client)
    assert (await client.get(run_id)).steps["ask"].status == "waiting"
    tries = (client.approve(run_id, "ask", by=name, comment="fine") for name in "abcd")
    (winner,) = [one for one in await asyncio.gather(*tries, return_exceptions=True) if not isinstance(one, Exception)]
    assert (await client.wait(run_id)).output == winner.decision
    assert api.hits("/pay") == 1
    assert [entry["comment"] for entry in await client.logs(run_id) if entry["event"] == "answer"] == ["fine"]
    with pytest.raises(RefusedError, match=f"already approved by {winner.decision['by']}"):
        await client.reject(run_id, "ask")


async def test_a_resume_asks_again_after_a_rejection_and_keeps_an_approval(client, start, api):
    api.script("/pay", 400, 200)
    run_id = await start(ask())
    await until(lambda: api.hits("/tell"))
    await client.reject(run_id, "ask", by="a", comment="too much")
    error = (await client.wait(run_id)).error
    assert (error["errorCode"], error["message"]) == ("REJECTED", "Rejected by a: too much")
    run_id = await client.resume(run_id)
    await until(lambda: api.hits("/tell") == 2)
    await client.approve(run_id, "ask", by="b")
    await client.wait(run_id)
    assert (await client.wait(await client.resume(run_id))).output["by"] == "b"
    assert api.hits("/tell") == 2


async def test_no_decision_is_taken_after_the_timeout(client, run, api):
    report = await run(ask("50ms"))
    assert report.error["errorCode"] == "TIMEOUT"
    with pytest.raises(RefusedError, match="ran out"):
        await client.approve(report.run_id, "ask")
    with pytest.raises(NotFoundError, match="no approval `pay`"):
        await client.approve(report.run_id, "pay")
    assert api.hits("/pay") == 0


async def test_a_failed_notify_fails_the_wait(client, run, api):
    api.script("/tell", 400)
    assert (await run(ask())).error["step"] == "tell"
    assert await client.waits.list() == []


async def test_a_cancelled_wait_goes_on_in_a_resume_without_telling_again(client, start, api, database):
    run_id = await start(ask())
    await until(lambda: stands_still(database, run_id))
    await client.cancel(run_id)
    assert (await client.wait(run_id)).steps["ask"].status == "cancelled"
    with pytest.raises(RefusedError, match="ended, as cancelled"):
        await client.approve(run_id, "ask")
    run_id = await client.resume(run_id)
    await until(lambda: stands_still(database, run_id))
    assert api.hits("/tell") == 1


@pytest.mark.both_engines
async def test_the_sweeper_passes_on_a_decision_whose_signal_was_lost(client, start, database, sweep):
    run_id = await start(ask())
    await until(lambda: stands_still(database, run_id))
    await sweep()
    await database.write(answers.decide, run_id, "ask", Verdict.APPROVED, "a", "")
    await sweep()
    assert (await client.wait(run_id)).status == "completed"


async def test_each_iteration_has_its_own_decision_and_waiting_takes_none_of_the_runs_time(client, start, database):
    flow = """
        timeout: %d
        steps:
          each:
            type: loop
            items: [a, b]
            concurrency: 2
            on_item_error: queue
            steps: {ask: {type: approval, message: "{{ item }}"}}
        """
    for limit in GROWING_LIMITS:
        run_id = await start(flow % limit)

        async def is_past_its_limit(run_id=run_id, limit=limit):
            return time.time() > (await database.read(runs.require, run_id)).started_at + limit + 0.2

        await until(is_past_its_limit)
        if await stands_still(database, run_id):
            break
        await client.wait(run_id)
    with pytest.raises(RefusedError, match="waits in 2 iterations"):
        await client.approve(run_id, "ask")
    assert (await client.reject(run_id, "each[0]/ask")).message == "a"
    assert (await client.approve(run_id, "ask")).step == "each[1]/ask"
    assert (await client.wait(run_id)).steps["each"].output["indexes"] == [1]


async def test_a_wait_in_a_called_flow_is_seen_and_decided_through_its_caller(client, start, deploy):
    await deploy("name: child\nsteps: {ask: {type: approval}}")
    run_id = await start("steps: {call: {type: flow, flow: child}}")
    (wait,) = await waiting(client)
    assert [one.id for one in (await client.get(run_id)).waiting] == [wait.id]
    await client.approve(run_id, "call/ask")
    assert (await client.wait(run_id)).status == "completed"


async def test_the_clock_runs_while_a_step_beside_the_wait_works(run):
    report = await run("timeout: 1s\nsteps: {ask: {type: approval}, nap: {type: wait, duration: 1h, needs: []}}")
    assert report.error["errorCode"] == "RUN_TIMEOUT"


async def test_a_cancellation_ends_a_wait_in_on_failure(client, start):
    run_id = await start("steps: {a: {type: stop, fail: broken}}\non_failure: {ask: {type: approval}}")
    await waiting(client)
    await client.cancel(run_id)
    assert (await client.wait(run_id)).steps["ask"].status == "cancelled"


@pytest.mark.both_engines
async def test_a_call_between_a_failure_and_its_resume_is_kept(client, run, api, web):
    api.script("/check", 400, 200)
    run_id = (await run(ORDER)).run_id
    address = link(api, "/order")
    assert (await web.post(address, content="{")).status_code == 400
    assert (await web.post(address + "x")).status_code == 404
    headers = {"authorization": "Bearer other", "x-job": "7"}
    assert (await web.post(address + "?a=b", json={"n": 1}, headers=headers)).json() == {"first": True}
    assert (await web.post(address, json={"n": 2})).json() == {"first": False}
    output = (await client.wait(await client.resume(run_id))).output
    assert (output["body"], output["query"]) == ({"n": 1}, {"a": "b"})
    assert output["headers"].keys() & headers.keys() == {"x-job"}
    assert api.hits("/order") == 1


SEND = "type: http, method: POST, url: API/order, undo: {type: http, method: POST, url: API/un}, json: {link: LINK}"
OWN, KEPT = (SEND.replace("LINK", f'"{{{{ steps.{path} }}}}"') for path in ("done.url", "keep.output.link"))
KEEP = 'keep: {type: set, value: {link: "{{ steps.done.url }}", cents: 5}}'
STORE = 'store: {type: http, method: POST, url: API/store, json: "{{ steps.done.output.body }}"}'
CHECK = "check: {type: http, url: API/check}"


@pytest.fixture
def calls_back(api, web):
    """The system calls before it replies, with the number of the request."""

    async def answer(_):
        await web.post(link(api, "/order"), json=api.hits("/order"))
        return 200

    api.script("/order", answer)
    api.script("/check", 400, 200)


@pytest.mark.parametrize(
    ("steps", "stored"),
    [
        (f"order: {{{OWN}}}, {CHECK}, done: {{type: callback}}, {STORE}", [2]),
        (f"{KEEP}, order: {{{KEPT}}}, done: {{type: callback}}, {STORE}, {CHECK}", [1, 2]),
        (
            f"each: {{type: loop, items: [1], steps: {{done: {{type: callback, notify: {{order: {{{OWN}}}}}}}, {STORE}}}}}, {CHECK}",
            [1, 2],
        ),
    ],
    ids=["before the wait", "through a set", "in notify"],
)
async def test_a_call_about_an_undone_request_is_not_taken_for_the_new_one(client, run, api, calls_back, steps, stored):
    await client.wait(await client.resume((await run(f"steps: {{{steps}}}")).run_id))
    assert [request.json for request in api.received("/store")] == stored


async def test_a_resume_keeps_the_call_whose_address_a_called_flow_has_sent(client, run, deploy, api, calls_back):
    await deploy('name: child\nsteps: {order: {type: http, method: POST, url: API/order, json: "{{ input }}"}}')
    failed = await run("""
        steps:
          call: {type: flow, flow: child, input: {link: "{{ steps.done.url }}"}}
          done: {type: callback, timeout: 5s}
          check: {type: http, url: API/check}
        """)
    assert (await client.wait(await client.resume(failed.run_id))).status == "completed"


async def test_what_notify_did_is_undone_for_each_time_that_it_asked(client, run, api):
    api.script("/ticket", {"id": 1}, {"id": 2})
    api.script("/ship", DROP, 400)
    failed = await run("""
        steps:
          each:
            type: loop
            items: [a]
            steps:
              ask:
                type: approval
                on_error: continue
                timeout: 50ms
                notify:
                  open:
                    type: http
                    method: POST
                    url: API/ticket
                    undo: {type: http, method: POST, url: API/close, json: "{{ steps.open.output.body.id }}"}
          ship: {type: http, method: POST, url: API/ship}
        """)
    await client.wait(await client.resume(failed.run_id, resend=True))
    assert [request.json for request in api.received("/close")] == [2, 1]


async def test_a_called_flow_can_read_the_file_of_its_call(client, start, deploy, api, web):
    await deploy("""
        name: child
        steps:
          order: {type: http, method: POST, url: API/order, json: {link: "{{ steps.done.url }}"}}
          done: {type: callback}
          store: {type: http, method: POST, url: API/store, body: "{{ steps.done.output.body.scan }}"}
        """)
    run_id = await start("steps: {call: {type: flow, flow: child}}")
    await until(lambda: api.hits("/order"))
    await web.post(link(api, "/order"), files={"scan": ("a.pdf", b"%PDF")})
    await client.wait(run_id)
    assert [request.body for request in api.received("/store")] == [b"%PDF"]


async def test_a_rejected_approval_is_asked_again_whatever_its_condition_says_now(client, start, monkeypatch):
    run_id = await start('vars: {asks: true}\nsteps: {ask: {type: approval, when: "{{ vars.asks }}"}}')
    await waiting(client)
    await client.reject(run_id, "ask")
    await client.wait(run_id)
    monkeypatch.setenv("SUREFOOT_VAR_ASKS", "false")
    run_id = await client.resume(run_id)

    async def status():
        return (found := (await client.get(run_id)).steps["ask"].status) != "not_run" and found

    assert await until(status) != "skipped"
    await client.cancel(run_id)


@pytest.mark.parametrize(("asks", "code"), [("item == 1", None), ("true", "TOO_LARGE")])
async def test_only_waits_count_toward_the_limit_of_a_loops_waits(run, monkeypatch, asks, code):
    monkeypatch.setattr(limits, "LOOP_WAITS", 2)
    flow = """
        steps:
          each:
            type: loop
            items: [1, 2, 3, 4, 5, 6, 7, 8]
            concurrency: 2
            on_item_error: queue
            steps:
              read: {type: http, url: API/read}
              ask: {type: approval, timeout: SECONDSs, when: "{{ ASKS }}"}
        """.replace("ASKS", asks)
    for seconds in (0.5, *GROWING_LIMITS[:2]) if code else [0.5]:  # a wait counts only if both lanes are in one
        if error := (await run(flow.replace("SECONDS", str(seconds)))).error:
            break
    assert (error or {}).get("errorCode") == code


async def test_only_an_operator_sees_a_callbacks_address(client, start, api, web, as_role):
    api.script("/order", lambda request: request.json)
    run_id = await start(ORDER)
    (wait,) = await waiting(client)
    token = link(api, "/order").rpartition("/")[2]
    assert wait.url.endswith(token)
    monitor = await as_role("monitor")
    for path in ("/api/runs/waiting", f"/api/runs/{run_id}", f"/api/runs/{run_id}/logs", f"/runs/{run_id}?step=order"):
        assert token not in (await web.get(path, headers=monitor)).raise_for_status().text
    await web.post(link(api, "/order"), json={"n": 1})
    assert (await client.wait(run_id)).output["body"] == {"n": 1}


async def test_the_page_needs_an_operator_and_decides_nothing(client, start, api, web, as_role):
    run_id = await start(ask())
    await until(lambda: api.hits("/tell"))
    page, operator = link(api, "/tell"), await as_role("manage")
    assert (await web.get(page)).headers["location"].replace("%2F", "/") == f"/sign-in?next={page}"
    assert (await web.get(page, headers=await as_role("monitor"))).status_code == 403
    assert "Pay &lt;b&gt;42&lt;/b&gt;?" in (await web.get(page, headers=operator)).text
    decided = await web.post(f"/api/runs/{run_id}/approve", json={"step": "ask"}, headers=operator)
    assert f"Approved by {decided.json()['decision']['by']}" in (await web.get(page, headers=operator)).text
    assert (await web.post(f"/api/runs/{run_id}/reject", json={"step": "ask"}, headers=operator)).status_code == 409


async def test_a_dry_run_shows_notify_and_waits_for_nobody(client, api):
    report = await client.run(flow_data(ask(), api.url), dry_run=True)
    assert [request.step for request in report.would_send] == ["tell", "pay"]
    assert [one.step for one in report.not_tried] == ["ask"]
