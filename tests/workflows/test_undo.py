import asyncio

import pytest

from surefoot.exceptions import BadInputError, RefusedError
from surefoot.flow.errors import OVERDUE_RUN
from surefoot.store import endings, runs
from tests.support.api import DROP, Gate, reply
from tests.support.flows import flow_data
from tests.support.waiting import until

CHECKOUT = """
    steps:
      reserve: {type: http, method: POST, url: API/reserve, undo: {type: http, method: POST, url: API/release}}
      charge:
        type: http
        method: POST
        url: API/charge
        idempotency_key: true
        undo: {type: http, method: POST, url: "API/refund/{{ steps.charge.output.body.id }}"}
      ship: {type: http, method: POST, url: API/ship}
    """
EACH = """
    steps:
      each:
        type: loop
        items: [a, b, c]
        on_item_error: MODE
        auto_retry: false
        steps:
          hold:
            type: http
            method: POST
            url: "API/hold/{{ item }}"
            undo: {type: http, method: POST, url: "API/free/{{ item }}"}
          check: {type: http, method: POST, url: "API/check/{{ item }}"}
      ship: {type: http, method: POST, url: API/ship}
    """


@pytest.fixture(autouse=True)
def charges(api):
    api.script("/charge", {"id": "c1"}, {"id": "c2"})


def paths(api, start=""):
    return [one.path for one in api.log if one.path.startswith(start)]


def codes(report):
    return [warning.code for warning in report.warnings]


async def undo(client, report, **words):
    await client.undo(report.run_id, **words)
    return await client.wait(report.run_id)


async def resume(client, report, **words):
    return await client.wait(await client.resume(report.run_id, **words))


@pytest.mark.both_engines
async def test_a_failure_undoes_newest_first_and_a_resume_does_again_all_that_read_it(run, client, api):
    api.script("/ship", 400, 200)
    failed = await run("""
        steps:
          note: {type: http, method: POST, url: API/note}
          reserve: {type: set_value, key: held, value: true, undo: {type: set_value, key: held, value: false}}
          charge:
            type: http
            method: POST
            url: API/charge
            idempotency_key: {value: order-1}
            undo: {type: http, method: POST, url: "API/refund/{{ steps.charge.output.body.id }}"}
          id: {type: set, value: "{{ steps.charge.output.body.id }}"}
          book: {type: http, method: POST, url: "API/book/{{ steps.id.output }}"}
          ship: {type: http, method: POST, url: API/ship, undo: {type: http, method: POST, url: API/recall}}
        on_failure:
          tell: {type: http, method: POST, url: "API/tell/{{ steps.reserve.undo.status }}"}
        """)
    assert paths(api) == ["/note", "/charge", "/book/c1", "/ship", "/refund/c1", "/tell/succeeded"]
    assert failed.steps["charge"].undo.status == "succeeded"
    assert failed.steps["ship"].undo is None
    assert (await resume(client, failed)).status == "completed"
    assert paths(api)[6:] == ["/charge", "/book/c2", "/ship"]
    assert [one.headers["idempotency-key"] for one in api.received("/charge")] == ["order-1", "order-1-redo1"]


async def test_branches_are_undone_by_when_they_ended(run, api):
    async def once_later_is_read(_):
        await until(lambda: api.hits("/later"))
        return 200

    api.script("/slow", once_later_is_read)
    await run("""
        steps:
          slow: {type: http, method: POST, url: API/slow, undo: {type: http, method: POST, url: API/undo/slow}}
          quick: {type: http, method: POST, url: API/quick, needs: [], undo: {type: http, method: POST, url: API/undo/quick}}
          later: {type: http, url: API/later}
        output: "{{ steps.slow.output.nothing }}"
        """)
    assert paths(api, "/undo") == ["/undo/slow", "/undo/quick"]


async def test_a_failed_undo_stops_no_other_and_is_tried_again_once(run, client, api):
    api.script("/ship", 400)
    api.script("/refund/c1", 400, 200)
    failed = await run(CHECKOUT)
    assert codes(failed) == ["UNDO_FAILED"]
    assert failed.steps["charge"].undo.error["errorCode"] == "HTTP_ERROR"
    with pytest.raises(RefusedError, match=r"These undos have failed: charge\.undo"):
        await client.resume(failed.run_id, assume_done=True)
    await asyncio.gather(client.undo(failed.run_id), client.undo(failed.run_id))
    assert codes(await client.wait(failed.run_id)) == []
    await undo(client, failed)
    assert paths(api)[3:] == ["/refund/c1", "/release", "/refund/c1"]


@pytest.mark.parametrize(("word", "charged"), [("done", 2), ("not-applied", 1)])
async def test_an_undo_of_unknown_outcome_waits_for_a_persons_word(run, client, api, word, charged):
    api.script("/ship", 400, 200)
    api.script("/refund/c1", DROP)
    failed = await run(CHECKOUT)
    for command in (client.undo, client.resume):
        with pytest.raises(RefusedError, match=r"unknown: charge\.undo"):
            await command(failed.run_id)
    await resume(client, failed, settle={"charge.undo": word})
    assert api.hits("/charge") == charged
    assert api.hits("/refund/c1") == 1
    with pytest.raises(RefusedError, match="has been resumed"):
        await client.undo(failed.run_id)


@pytest.mark.both_engines
async def test_unknown_writes_hold_the_undo_back_until_each_is_settled(run, client, api):
    api.script("/hold/a", DROP)
    api.script("/hold/b", DROP)
    api.script("/ship", 400)
    api.script("/free/c", 400)  # which must not stop the next
    failed = await run(EACH.replace("MODE", "stop").replace("undo: {", "on_error: continue\n            undo: {"))
    assert "UNDO_PENDING" in codes(failed)
    for settle, refusal in [
        ({"each[0]/hold": "done"}, r"unknown: each\[1\]/hold"),
        ({"hold": "done"}, "several writes"),
        ({"ship": "done"}, "not a write of unknown outcome"),
        ({"each[0]/hold": "maybe"}, "`done` or `not-applied`"),
    ]:
        with pytest.raises((RefusedError, BadInputError), match=refusal):
            await client.undo(failed.run_id, settle=settle)
    assert paths(api, "/free") == []
    await undo(client, failed, settle={"each[0]/hold": "done"}, not_applied=True)
    assert paths(api, "/free") == ["/free/c", "/free/a"]


async def test_iterations_that_a_resume_reused_are_undone_and_then_done_again(run, client, api):
    api.script("/check/c", DROP, 400, 200)
    second = await resume(client, await run(EACH.replace("MODE", "stop")), resend=True)
    assert paths(api, "/free") == ["/free/c", "/free/b", "/free/a"]
    api.log.clear()
    await resume(client, second)
    assert paths(api) == ["/hold/a", "/hold/b", "/hold/c", "/check/c", "/ship"]


async def test_a_queued_iteration_is_not_undone(run, client, api):
    api.script("/check/b", 400, 200)
    api.script("/ship", 400, 200)
    failed = await run(EACH.replace("MODE", "queue"))
    assert paths(api, "/free") == ["/free/c", "/free/a"]
    await resume(client, failed)
    assert paths(api, "/hold")[3:] == ["/hold/a", "/hold/c"]


async def test_a_queued_record_that_reads_an_undone_step_is_not_sent(run, client, api):
    api.script("/ship", 400, 200)
    await run(
        CHECKOUT.replace(
            "ship: {type: http, method: POST, url: API/ship}",
            """paid: {type: set, value: "{{ steps.charge.output.body }}"}
      ship: {type: export, items: [1], request: {url: API/ship, json: "{{ steps.paid.output }}"}}
      end: {type: stop, fail: broken}""",
        )
    )
    assert (await client.errors.retry(queued := await client.errors.ids())).succeeded == 0
    assert await client.errors.ids() == queued
    assert api.hits("/ship") == 1


async def test_an_exports_unknown_record_holds_the_undo_back(run, client, api):
    api.script("/ship", DROP)
    export = "ship: {type: export, items: [1], request: {url: API/ship}}\n      end: {type: stop, fail: broken}"
    failed = await run(CHECKOUT.replace("ship: {type: http, method: POST, url: API/ship}", export))
    with pytest.raises(RefusedError, match="error queue"):
        await client.undo(failed.run_id)
    assert api.hits("/release") == 0


async def test_a_second_cancel_does_not_stop_the_undo(start, client, api):
    api.script("/ship", Gate())
    api.script("/refund/c1", refund := Gate())
    run_id = await start(CHECKOUT.replace("method: POST, url: API/ship", "url: API/ship"))
    for path in ("/ship", "/refund/c1"):
        await until(lambda path=path: api.hits(path))
        await client.cancel(run_id)
    refund.open()
    assert (await client.wait(run_id)).status == "cancelled"
    assert api.hits("/release") == 1


async def test_undoing_has_a_limit_and_goes_on_with_the_fixed_flow(run, client, api):
    api.script("/ship", 400)
    api.script("/stuck", Gate())
    stuck = CHECKOUT.replace('method: POST, url: "API/refund/', 'url: "API/stuck?id=')
    failed = await run(stuck + "undo_timeout: 500ms")
    assert codes(failed) == ["UNDO_PENDING"]
    fixed = CHECKOUT.replace("  charge:", "  pay:\n        renamed_from: charge").replace("steps.charge", "steps.pay")
    await client.flows.deploy(flow_data(fixed, api.url))
    assert (await undo(client, failed)).steps["charge"].undo.status == "succeeded"
    assert paths(api, "/re")[1:] == ["/refund/c1", "/release"]


async def test_a_lost_run_warns_that_it_was_not_undone(start, client, api, database, temporal):
    api.script("/ship", Gate())
    run_id = await start(CHECKOUT.replace("method: POST, url: API/ship", "url: API/ship"))
    await until(lambda: api.hits("/ship"))
    await temporal.client.get_workflow_handle(run_id).terminate()
    await database.write(endings.end_lost, await database.read(runs.require, run_id), OVERDUE_RUN)
    assert codes(await client.get(run_id)) == ["UNDO_PENDING"]


async def test_verify_does_not_take_the_undone_write_for_the_new_one(run, client, api):
    api.script("/charge", {"id": "c1"}, DROP)
    api.script("/ship", 400, 200)
    verify = 'verify: {url: API/charges, found: "{{ true }}", after: 1ms}'
    second = await resume(client, await run(CHECKOUT.replace("idempotency_key: true", verify)))
    assert second.error["outcome"] == "unknown"
    assert api.hits("/ship") == 1


async def test_the_undo_of_a_write_settled_as_done_does_not_read_its_error_reply(run, client, api):
    api.script("/charge", reply(500, {"id": "trace-7"}))
    undone = await undo(client, await run(CHECKOUT.replace("idempotency_key: true", "")), assume_done=True)
    assert undone.steps["charge"].undo.error["errorCode"] == "EXPRESSION_ERROR"


async def test_a_completed_run_cannot_be_undone(run, client):
    with pytest.raises(RefusedError, match="completed"):
        await client.undo((await run(CHECKOUT)).run_id)


PARENT = """
    steps:
      first: {type: http, method: POST, url: API/first, undo: {type: http, method: POST, url: API/unfirst}}
      call: {type: flow, flow: pay}
      book: {type: http, method: POST, url: "API/book/{{ steps.call.output }}"}
      last: {type: http, method: POST, url: API/last}
    """
CHILD = "\n    name: pay" + CHECKOUT + 'output: "{{ steps.charge.output.body.id }}"'


@pytest.mark.both_engines
async def test_a_child_that_succeeded_is_undone_in_its_turn_and_resumed(run, deploy, client, api):
    await deploy(CHILD)
    api.script("/last", 400, 200)
    api.script("/release", 400, 200)
    failed = await run(PARENT)
    assert paths(api)[6:] == ["/refund/c1", "/release", "/unfirst"]
    assert failed.steps["call"].undo.status == "failed"
    with pytest.raises(RefusedError, match=r"call/reserve\.undo"):
        await client.resume(failed.run_id)
    assert codes(await undo(client, failed)) == []
    await resume(client, failed)
    assert paths(api)[9:] == ["/release", "/first", "/reserve", "/charge", "/book/c2", "/last"]


async def test_a_childs_unknown_write_holds_back_its_parents_undo(run, deploy, client, api):
    await deploy(CHILD)
    api.script("/ship", DROP)
    failed = await run(PARENT)
    assert paths(api)[-1] == "/ship"
    assert codes(await undo(client, failed, settle={"call/ship": "not-applied"})) == []
    assert paths(api)[4:] == ["/refund/c1", "/release", "/unfirst"]


async def test_a_child_that_fails_is_undone_once(run, deploy, client, api):
    await deploy(CHILD)
    api.script("/ship", 400, 200)
    await resume(client, await run(PARENT))
    assert paths(api)[4:10] == ["/refund/c1", "/release", "/unfirst", "/first", "/reserve", "/charge"]


async def test_a_child_that_starts_afresh_never_has_an_earlier_ones_key(run, deploy, client, api):
    await deploy(CHILD.replace("idempotency_key: true", "idempotency_key: {value: order-1}"))
    api.script("/last", 400, 400, 200)
    failed = await run(PARENT.replace("flow: pay", 'flow: pay, input: {a: "{{ steps.first.output.body }}"}'))
    await resume(client, await resume(client, failed))
    keys = [one.headers["idempotency-key"] for one in api.received("/charge")]
    assert keys == ["order-1", "order-1-redo1", "order-1-redo2"]


async def test_a_child_that_fails_in_a_queued_iteration_is_resumed_and_not_undone(run, deploy, client, api):
    await deploy(CHILD)
    await deploy("name: middle\nsteps: {inner: {type: flow, flow: pay}}")
    api.script("/ship", 400, 200)
    each = "type: loop, items: [1], on_item_error: queue, steps: {call: {type: flow, flow: middle}}"
    assert "UNDO_PENDING" not in codes(await run(f"steps: {{each: {{{each}}}}}"))
    await client.errors.retry(await client.errors.ids())
    assert paths(api) == ["/reserve", "/charge", "/ship", "/ship"]


async def test_a_childs_queued_record_is_not_sent_once_its_input_is_undone(run, deploy, client, api):
    await deploy("name: pay\nsteps: {ship: {type: export, items: [1], request: {url: API/ship, json: '{{ input }}'}}}")
    api.script("/ship", 400, 200)
    api.script("/last", 400)
    await run(PARENT.replace("flow: pay", 'flow: pay, input: {a: "{{ steps.first.output.body }}"}'))
    await client.errors.retry(await client.errors.ids())
    assert api.hits("/ship") == 1


async def test_an_undo_that_a_child_has_gained_is_made_once(run, deploy, client, api):
    await deploy("name: pay\nsteps: {charge: {type: http, method: POST, url: API/charge}}")
    api.script("/last", 400)
    failed = await run(PARENT)
    await deploy(CHILD)
    await undo(client, failed)
    assert (await undo(client, failed)).steps["call"].undo.status == "succeeded"
    assert paths(api, "/re") == ["/refund/c1"]


async def test_a_second_cancel_does_not_stop_the_undo_of_a_child(start, deploy, client, api):
    await deploy(CHILD)
    api.script("/last", Gate())
    api.script("/refund/c1", refund := Gate())
    run_id = await start(PARENT.replace("method: POST, url: API/last", "url: API/last"))
    for path in ("/last", "/refund/c1"):
        await until(lambda path=path: api.hits(path))
        await client.cancel(run_id)
    refund.open()
    await client.wait(run_id)
    assert api.hits("/release") == 1
