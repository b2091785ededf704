import csv
import re

import pytest
from playwright.async_api import expect

from surefoot.flow.values import ExactFloat
from tests.support.api import DROP, Gate, reply
from tests.support.exports import by_id, export, orders, sent, stored
from tests.support.pages import button, in_dialog, link

MARKUP = '"></textarea><script>window.ran = 1</script><img src=x onerror="window.ran = 1">'


@pytest.fixture
def fail(load, run, api):
    async def fail(records, answer):
        await load(records)
        api.script("/orders", answer)
        return await run(export())

    return fail


async def expect_counts(page, open, resolved, retried):
    await expect(page.locator(".tabs .count")).to_have_text([str(open), str(resolved), str(retried)])


async def test_a_record_is_edited_and_retried_and_the_counts_move(page, fail, api, client):
    records = orders("a", "b", zip="2134", cents=12345678901234567890, rate=ExactFloat("1.10"), note="x\r\ny", units=1)
    await fail(records, lambda request: 200 if len(request.json["zip"]) == 5 else 422)
    await page.goto("/errors")
    await expect_counts(page, 2, 0, 0)
    await link(page, "a").click()
    await page.get_by_label("units").fill("two")
    await button(page, "Save").click()
    await expect(page.get_by_text("units is not text")).to_be_visible()
    await page.get_by_label("units").fill("2")
    await page.get_by_label("zip").fill("02134")
    await link(page, "b").click()
    await expect(page.get_by_label("zip")).to_have_value("2134")
    await link(page, "a (not saved)").click()
    await expect(page.get_by_label("zip")).to_have_value("02134")
    await expect(page.get_by_text("also sends what you have typed")).to_be_visible()
    await button(page, "Save").click()
    dot = page.get_by_role("img", name="Edited, and not yet retried")
    await expect(dot).to_have_count(1)
    await expect(page.get_by_text("also sends what you have typed")).to_be_hidden()
    await button(page, "Retry").click()
    await expect_counts(page, 1, 1, 1)
    await expect(dot).to_have_count(0)
    await expect(page.get_by_role("complementary")).to_contain_text(re.compile("Edited by ops.*Retried by ops", re.S))
    assert api.log[-1].json == records[0] | {"zip": "02134", "units": 2}
    assert b"1.10" in api.log[-1].body
    assert sent(api) == {"a": 2, "b": 1}
    assert await stored(client) == {"a": "sent", "b": "new"}


async def test_a_selection_and_then_a_whole_group_are_resolved(page, fail, api, client):
    await fail(orders("a", "b", "c", *map(str, range(210))), lambda request: 409 if request.json["id"] < "a" else 400)
    await page.goto("/errors?classification=value")
    for key in "ab":
        await page.get_by_label(f"Select {key}", exact=True).check()
    await button(page, "Resolve selected").click()
    await in_dialog(page, "Resolve").click()
    await expect_counts(page, 1, 2, 0)
    await page.goto("/errors")
    await page.get_by_label("Groups of like errors").get_by_text("Conflict (409)").click()
    await button(page, "Resolve all 210").click()
    await in_dialog(page, "Resolve").click()
    await expect(page.get_by_role("dialog")).to_contain_text("210 resolved")
    await expect(page.get_by_role("progressbar")).to_have_js_property("position", 1)
    assert [error.trace_key for error in await client.errors.list()] == ["c"]
    assert api.hits("/orders") == 213


async def test_an_unknown_outcome_is_sent_again_only_when_someone_says_that_it_did_not_arrive(page, fail, api, client):
    await fail(orders(*"abcde"), by_id(a=DROP, b=DROP, c=DROP, d=400, e=400))
    api.script("/orders", by_id(e=400))
    await page.goto("/errors")
    await button(page, "Retry all 5").click()
    await in_dialog(page, "Retry").click()
    await expect(page.get_by_role("dialog")).to_contain_text("1 succeeded, 1 failed, 3 left open")
    await in_dialog(page, "Close").click()
    for key, answer in (("a", "Yes, it arrived. Mark it as sent"), ("b", "No. Send it again")):
        await link(page, key).click()
        await expect(page.get_by_role("heading", name=key, exact=True)).to_be_visible()
        await button(page, answer).click()
        await expect(link(page, key)).to_be_hidden()
    await button(page, "Resolve all 2").click()
    await page.get_by_label("Yes", exact=True).check()
    await in_dialog(page, "Resolve").click()
    await expect(page.get_by_text("No open errors")).to_be_visible()
    assert sent(api) == {"a": 1, "b": 2, "c": 1, "d": 2, "e": 2}
    assert await stored(client) == dict.fromkeys("abcd", "sent") | {"e": "new"}


async def test_an_iteration_whose_write_arrived_goes_on(page, run, api):
    api.script("/pay", DROP)
    await run(
        """
        steps:
          each:
            type: loop
            items: [{id: a}, {id: b}]
            on_item_error: queue
            steps: {pay: {type: http, method: POST, url: API/pay}, tell: {type: http, method: POST, url: API/tell}}
        """
    )
    await page.goto("/errors")
    await link(page, "a").click()
    await expect(page.locator("#preview")).to_contain_text(re.compile("from pay on.*/pay.*may follow.*/tell", re.S))
    await button(page, "Yes, it arrived. Go on from there").click()
    await button(page, "Resolve all 1").click()
    await page.get_by_label("Yes", exact=True).check()
    await in_dialog(page, "Resolve").click()
    await expect(page.get_by_text("No open errors")).to_be_visible()
    assert api.hits("/pay") == 2
    assert api.hits("/tell") == 2


async def test_the_panel_tells_what_is_sent_what_handled_it_and_what_the_next_run_does(page, load, run, api, deploy):
    flow = export("failure_updates: [{status: 409}],")
    await load(orders("a", "b"))
    api.script("/orders", 400)
    api.script("/orders/v2", 409)
    await run(flow)
    await load([{"id": "a", "status": "cancelled"}])
    await page.goto("/errors")
    await link(page, "a").click()
    await expect(page.locator("#preview")).to_contain_text(re.compile("no longer matches.*POST.*body.status", re.S))
    await deploy(flow.replace("/orders", "/orders/v2"))
    await button(page, "Retry").click()
    await expect(page.locator("#toasts")).to_contain_text("its flow, or a connection that it uses, has changed")
    await expect(page.locator("#preview")).to_contain_text("/orders/v2")
    await button(page, "Retry").click()
    await expect(page.locator("#toasts")).to_contain_text("refused with 409, and handled by failure rule 1")
    await link(page, "b").click()
    await button(page, "Resolve").click()
    await expect(page.get_by_role("dialog")).to_contain_text("The next run will send this record again.")
    await page.get_by_label("Hold it until it changes").check()
    await in_dialog(page, "Resolve").click()
    await button(page, "Lift the hold").click()
    await expect(page.get_by_role("complementary")).to_contain_text(
        re.compile("and held by ops.*Released by ops", re.S)
    )


async def test_a_typed_fix_outlasts_a_reload_a_stale_save_and_the_errors_end(page, fail, client, api):
    await fail(orders("a", zip="1", city="?"), 400)
    (error,) = await client.errors.list()
    page.on("dialog", lambda leaving: leaving.accept())
    await page.goto(f"/errors?error={error.id}")
    await page.get_by_label("zip").fill("2")
    await client.errors.set_fields(error.id, {"city": "Oslo"}, by="lead")
    await page.reload()
    await button(page, "Save").click()
    await expect(page.get_by_role("alert").filter(has_text="it was edited by lead")).to_be_in_viewport()
    await button(page, "Save").click()
    await expect(page.locator("#toasts")).to_contain_text("Saved")
    assert (await client.errors.get(error.id)).data == orders("a", zip="2", city="Oslo")[0]
    await page.get_by_label("zip").fill("3")
    await client.errors.resolve([error.id], by="lead")
    await button(page, "Retry").click()
    await expect(page.locator("#toasts")).to_contain_text("it was resolved by lead")
    await expect(page.locator("#unsaved")).to_contain_text('"zip": 3')
    assert len(api.log) == 1


async def test_a_bulk_retry_outlives_its_page_whatever_was_double_clicked(page, fail, api, monkeypatch):
    monkeypatch.setattr("surefoot.store.jobs.SLICE", 2)
    await fail(orders(*"abc"), 400)
    api.script("/orders", gate := Gate())
    await page.goto("/errors")
    await button(page, "Retry all 3").dblclick()
    await in_dialog(page, "Retry").dblclick()
    await expect(page.get_by_role("dialog")).to_contain_text("3 to go")
    await page.reload()
    await expect(page.get_by_role("progressbar")).to_be_visible()
    gate.open()
    await expect(page.get_by_role("region", name="Retry 3 errors")).to_contain_text("3 succeeded")
    assert sent(api) == dict.fromkeys("abc", 2)


async def test_what_matches_is_downloaded_with_formulas_as_text(page, fail, monkeypatch):
    monkeypatch.setattr("surefoot.server.rest.errors._ROWS_AT_ONCE", 2)
    await fail(orders("=1+1", "é", "c", "d"), lambda request: 409 if request.json["id"] == "d" else 400)
    await page.goto("/errors?classification=value")
    async with page.expect_download() as download:
        await link(page, "Download CSV").click()
    with (await (await download.value).path()).open(encoding="utf-8-sig") as file:
        assert sorted(row["traceKey"] for row in csv.DictReader(file)) == ["'=1+1", "c", "é"]


async def test_markup_in_a_record_or_a_reply_stays_text(page, fail, client):
    report = await fail([{"id": MARKUP, "status": "new", MARKUP: MARKUP}], reply(400, {"message": MARKUP}))
    (error,) = await client.errors.list()
    for path in (f"/errors?error={error.id}", f"/runs/{report.run_id}?view=logs", "/records"):
        await page.goto(path)
        if path == "/records":
            await page.locator("tbody a").click()
        await expect(page.get_by_role("main")).to_contain_text(MARKUP)
        await expect(page.locator("main script, main img")).to_have_count(0)


async def test_a_monitor_is_refused(sign_in, fail, client):
    await fail(orders("a"), 400)
    (error,) = await client.errors.list()
    for has_grant in (False, True):
        page = await sign_in("monitor", can_edit_retry_data=has_grant)
        await page.goto(f"/errors?error={error.id}")
        await expect(page.get_by_role("main").get_by_role("button")).to_have_text(["Save"] * has_grant)
    refusal = await page.evaluate(
        """async (id) => (await import("/static/page.js")).call("POST", "/api/errors/resolve", {ids: [id]}).catch(String)""",
        error.id,
    )
    assert "has the role monitor" in refusal
    assert (await page.goto("/secrets")).status == 403
    await expect(page.get_by_text("Not for your role")).to_be_visible()
    assert await client.errors.ids() == [error.id]
