import re

from playwright.async_api import expect

from surefoot.flow import values
from tests.support.pages import button, in_dialog

FLOW = """
name: test
trigger: {every: 1h}
inputs:
  id: {type: integer}
  dataset: {type: number}
  reset: {type: boolean, default: true}
  action: {choices: [a, 1.10]}
  elements: {type: list, choices: [x, y]}
  __proto__: {type: object}
  method: {default: kept}
  json: {}
steps: {a: {type: set, value: 1}}
output: "{{ input }}"
"""


async def test_any_input_name_works_and_a_lost_answer_starts_no_second_run(page, deploy, client):
    await deploy(FLOW)
    await page.goto("/flows")
    await button(page, "Run").dblclick()
    await page.get_by_label("id", exact=True).fill("12345678901234567891")
    await page.get_by_label("dataset").fill("19.90")
    await page.get_by_label("reset").uncheck()
    await page.get_by_label("action").select_option(label="1.10")
    await page.get_by_label("y", exact=True).check()
    await page.get_by_label("__proto__").fill('{"constructor": 0.10}')
    await page.get_by_label("json", exact=True).fill("text")
    await page.reload()
    await button(page, "Run").click()

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await page.route("**/api/flows/test/runs", lose_the_answer, times=1)
    await in_dialog(page, "Run").click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await in_dialog(page, "Run").dblclick()
    await expect(page).to_have_url(re.compile("/runs/"))
    (run,) = await client.list()
    assert {name: values.dump_text(value) for name, value in (await client.wait(run.run_id)).output.items()} == {
        "id": "12345678901234567891",
        "dataset": "19.90",
        "reset": "false",
        "action": "1.10",
        "elements": '["y"]',
        "__proto__": '{"constructor":0.10}',
        "method": '"kept"',
        "json": '"text"',
    }


async def test_a_double_click_acts_once_and_typed_text_outlasts_the_flow_and_the_session(page, deploy, client):
    await deploy(FLOW)
    await page.goto("/flows")
    changes = []
    page.on("request", lambda request: request.method == "POST" and changes.append(request.url.rpartition("/")[2]))
    await button(page, "Pause").click()
    await expect(button(page, "Enable")).to_be_enabled()
    await page.mouse.down(click_count=2)  # a second click that comes late, and finds the opposite button
    await page.mouse.up(click_count=2)
    await button(page, "Run").click()
    assert changes == ["pause"]

    refresh = "import('/static/page.js').then((page) => page.refreshIfPossible())"
    await page.get_by_label("method").fill("typed")
    await page.keyboard.press("Escape")
    await page.route("**/enable", lambda route: route.abort())
    await button(page, "Enable").click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await button(page, "Run").click()
    await client.flows.delete("test")
    await page.evaluate(refresh)
    await in_dialog(page, "Run").click()
    await expect(page.get_by_role("alert")).to_contain_text("no flow")
    await page.context.clear_cookies()
    await page.evaluate(refresh)
    await expect(page.locator("#offline")).to_contain_text("signed out")
    await expect(page.get_by_label("method")).to_have_value("typed")
