import re

import pytest
from playwright.async_api import expect

from tests.support.api import DROP, Gate, reply
from tests.support.exports import by_id, export, orders
from tests.support.pages import button, in_dialog, link
from tests.support.waiting import until


async def test_a_failed_step_is_found_and_its_hint_read(page, run, api):
    api.script("/order", 503, reply(401, {"error": "the key was revoked"}))
    await run("name: fine\nsteps: {a: {type: stop}}")
    report = await run(
        """
        steps:
          reviews: {type: http, url: API/reviews, fail_when: "{{ true }}", on_error: skip}
          stars: {type: set, value: "{{ steps.reviews.output }}"}
          order: {type: http, url: API/order, retry: FAST}
        """
    )
    await page.goto("/runs")
    await page.get_by_label("Status").select_option("failed")
    await expect(page.locator("tbody tr")).to_have_text([re.compile("Failed")])
    await link(page, "test").click()
    panel = page.get_by_role("complementary")
    for text in (report.error["hint"], f"GET {api.url}/order", "the key was revoked", "(503)", "waited", "Attempt 2"):
        await expect(panel).to_contain_text(text)
    await link(page, "stars, skipped").press("Enter")
    await link(panel, "reviews").click()
    await expect(panel).to_contain_text("RESPONSE_ERROR")
    await page.keyboard.press("Escape")
    await expect(panel).to_be_hidden()
    await expect(link(page, "reviews, skipped")).to_be_focused()
    await link(page, "Timeline").click()
    await expect(page.locator("tbody tr")).to_have_count(3)


async def test_run_url_leads_through_the_sign_in_to_the_run(visitor, run, client, settings):
    report = await run("steps: {a: {type: set, value: 1}}\noutput: '{{ run.url }}'")
    await visitor.goto(report.output.removeprefix(settings.public_url))
    await visitor.get_by_label("Your token").fill((await client.users.add("ops", "monitor")).token)
    await button(visitor, "Sign in").click()
    await expect(link(visitor, "a, succeeded")).to_be_visible()


async def test_the_graph_follows_a_run_until_it_is_cancelled(page, start, api):
    api.script("/a", gate := Gate())
    await page.goto(f"/runs/{await start('steps: {a: {type: http, url: API/a}, b: {type: wait, duration: 5m}}')}")
    await expect(link(page, "a, running")).to_be_visible()
    gate.open()
    await expect(link(page, "b, running")).to_be_visible()
    await button(page, "Cancel the run").click()
    await in_dialog(page, "Cancel the run").click()
    await expect(page.get_by_role("heading", level=1)).to_contain_text("Cancelled")


async def test_a_resume_asks_whether_an_unknown_write_arrived(page, run, api):
    api.script("/pay", DROP)
    await run("steps: {pay: {type: http, method: POST, url: API/pay}, after: {type: set, value: 1}}")
    await page.goto("/")
    await link(page, "Open the run").click()
    await button(page, "Resume").click()
    await page.get_by_label("Yes. Go on").check()
    await in_dialog(page, "Resume").click()
    await expect(link(page, "after, succeeded")).to_be_visible()
    await page.goto("/")
    await expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert api.hits("/pay") == 1


async def test_the_log_shows_status_body_rule_and_totals(page, run, load, api):
    await load(orders("a", "b"))
    api.script("/orders", by_id(b=reply(409, {"error": "sold out"})))
    report = await run(export("failure_updates: [{status: 409, update: {status: later}}],"))
    await page.goto(f"/runs/{report.run_id}?view=logs")
    for text in ("409", "sold out", "Rule 1 matched", "2 total", "1 handled"):
        await expect(page.get_by_role("table")).to_contain_text(text)


PAY = """
name: pay
inputs: {order: {}}
steps:
  charge: {type: http, method: POST, url: "API/pay/{{ input.order }}",
           undo: {type: http, method: POST, url: "API/refund/{{ input.order }}"}}
"""
PAY_EACH = """
steps:
  each: {type: loop, items: [a, b], concurrency: 2, steps: {call: {type: flow, flow: pay, input: {order: "{{ item }}"}}}}
"""


@pytest.mark.parametrize(("verb", "hits"), [("Resume", [1, 2, 0, 0]), ("Undo", [1, 1, 1, 0])])
async def test_each_unknown_write_gets_its_own_answer(page, deploy, run, client, api, verb, hits):
    async def drop_when_both_have_come(_):
        await until(lambda: api.hits("/pay/a") and api.hits("/pay/b"))
        return DROP

    for order in "ab":
        api.script(f"/pay/{order}", drop_when_both_have_come, 200)
    await deploy(PAY)
    await page.goto(f"/runs/{(await run(PAY_EACH)).run_id}?ask=1")
    await button(page, verb).click()
    first, second = (page.get_by_role("group", name=f"each[{n}]/call/charge") for n in (0, 1))
    await expect(in_dialog(page, verb)).to_be_hidden()
    answers = {first: "Yes.", second: "No."}
    shown, later = (first, second) if await first.count() else (second, first)
    await shown.get_by_label(answers[shown]).check()
    await link(page, "Show more").click()
    await expect(second).to_contain_text("For the item b")
    await later.get_by_label(answers[later]).check()
    await in_dialog(page, verb).click()
    await expect(page.get_by_text("Undone:") if verb == "Undo" else link(page, "each, succeeded")).to_be_visible()
    assert [api.hits(path) for path in ("/pay/a", "/pay/b", "/refund/a", "/refund/b")] == hits


async def test_a_skipped_failure_in_a_loop_and_a_cancelled_attempt_are_shown(page, start, client, api):
    api.script("/items/1", reply(404, {"error": "no such item"}))
    api.script("/slow", Gate())
    run_id = await start(
        """
        steps:
          each: {type: loop, items: [1, 2], steps: {get: {type: http, url: "API/items/{{ item }}", on_error: skip}}}
          slow: {type: http, url: API/slow, needs: [each]}
        """
    )
    await until(lambda: api.hits("/slow"))
    await client.cancel(run_id)
    assert (await client.wait(run_id)).steps["get"].failed_iterations == 1
    (attempt,) = (entry for entry in await client.logs(run_id) if entry["step"] == "slow")
    assert attempt["error"]["errorCode"] == "CANCELLED"
    await page.goto(f"/runs/{run_id}?step=slow")
    panel = page.get_by_role("complementary")
    await expect(panel).to_contain_text("Attempt 1 · Cancelled")
    await link(page, "get, succeeded, failed for 1 item").click()
    await link(panel, "each[0]/get").click()
    await expect(panel).to_contain_text("no such item")


async def test_failed_runs_are_resumed_in_bulk(page, run, api):
    api.script("/pay", 400, DROP, 200)
    _, in_doubt = [await run("steps: {pay: {type: http, method: POST, url: API/pay}}") for _ in range(2)]
    await page.goto("/runs")
    await link(page, "Failed runs to resume").click()
    await button(page, "Resume all 2").dblclick()
    await in_dialog(page, "Resume").click()
    job = page.get_by_role("region", name="Resume 2 runs")
    await expect(job).to_contain_text("1 resumed")
    await expect(job).to_contain_text(in_doubt.run_id)


async def test_a_dry_run_shows_what_it_would_send_and_a_reset_has_it_sent_again(page, deploy, load, client, api):
    await load(orders("a"))
    await deploy("steps: {push: {type: export, collection: orders, only_changed: true, request: {url: API/orders}}}")
    await client.run("test")
    await page.goto("/flows/test/sync")
    await expect(page.get_by_role("region", name="push")).to_contain_text("1 record known")
    await button(page, "Reset push").click()
    await in_dialog(page, "Reset").click()
    await expect(page.get_by_text("push is reset")).to_be_visible()
    await page.goto("/flows")
    await button(page, "Run").click()
    await page.get_by_label("Dry run").check()
    await in_dialog(page, "Run").click()
    await expect(page.get_by_text("push would send 1 request")).to_be_visible()
    assert api.hits("/orders") == 1
