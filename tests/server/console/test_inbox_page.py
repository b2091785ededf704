from playwright.async_api import expect

from tests.support.exports import by_id, export, orders
from tests.support.pages import button, link
from tests.support.waiting import until


async def press_by_keyboard(page, control):
    await control.wait_for()
    await page.wait_for_load_state()
    for _ in range(30):
        await page.keyboard.press("Tab")
        if await control.evaluate("(element) => element === document.activeElement"):
            return await page.keyboard.press("Enter")
    raise AssertionError("Tab does not reach it")


async def test_the_inbox_is_emptied_by_keyboard_on_a_phone(page, client, start, run, api):
    api.script("/bad", 400)
    await run("name: noisy\nsteps: {a: {type: http, url: API/bad, on_error: continue}}")
    run_id = await start(f"steps: {{ask: {{type: approval, message: Refund {'9' * 80}}}}}")
    await until(client.waits.list)
    await page.set_viewport_size({"width": 360, "height": 700})
    await page.goto("/")
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    await expect(link(page, "Decide")).to_be_in_viewport(ratio=1)
    for control in (link(page, "Decide"), button(page, "Approve"), link(page, "Back to the inbox")):
        await press_by_keyboard(page, control)
    await press_by_keyboard(page, button(page, "Dismiss"))
    await expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert (await client.wait(run_id)).status == "completed"


async def test_a_list_has_every_column_and_leads_to_a_records_error(page, run, load, api):
    await load(orders("a", "b", **{f"field{n}": n for n in range(20)}))
    api.script("/orders", by_id(b=400))
    await run(export())
    await page.goto("/records")
    await expect(page.get_by_role("columnheader").last).to_have_text("field19")
    await expect(page.locator("tbody td:nth-child(2)")).to_have_text(["None", "Open error"])
    await link(page, "b").click()
    await link(page, "Open error").click()
    await page.wait_for_url("**/errors?error=*")
    await page.get_by_label("id", exact=True).fill("c")
    await button(page, "Save").click()
    await expect(page.get_by_text("would make it a second record")).to_be_in_viewport()
