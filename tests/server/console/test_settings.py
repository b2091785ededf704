import re
import signal

import pytest
from playwright.async_api import expect

from tests.support.api import reply
from tests.support.exports import export, orders
from tests.support.pages import button, in_dialog, link
from tests.support.waiting import until


async def test_the_first_admin_adds_a_user_whose_link_works_once(visitor, client, settings):
    page, first = visitor, (await client.users.first_link()).removeprefix(settings.public_url)
    await page.goto(first)
    await link(page, "Users").click()
    await page.wait_for_url("**/users")  # and for its script, without which the button does nothing
    await button(page, "Add a user").click()
    await page.get_by_label("Name").fill("support")
    await in_dialog(page, "Add").click()
    await expect(page.get_by_text("Copy this now")).to_be_visible()
    theirs = (await page.get_by_label("Sign-in link").input_value()).removeprefix(settings.public_url)
    await in_dialog(page, "Done").click()
    await button(page, "Sign out").click()
    await page.wait_for_url("**/sign-in")
    await page.goto(first)
    await expect(page.get_by_role("alert")).to_contain_text("A link works once")
    await page.goto(f"/sign-in?next=//127.0.0.2/#{theirs.partition('#')[2]}")
    await expect(page.get_by_label("Main")).to_contain_text("supportMonitor")


async def test_a_secret_is_set_and_never_shown(page, run, api):
    await page.goto("/secrets")
    await button(page, "Add a secret").click()
    await page.get_by_label("Name").fill("KEY")
    await page.get_by_label("Value").fill("hunter2-hunter2")
    await in_dialog(page, "Save").click()
    await button(page, "Replace").click()
    await expect(page.get_by_label("Value")).to_have_value("")
    api.script("/a", lambda request: reply(400, request.query))
    report = await run("steps: {a: {type: http, url: 'API/a?key={{ secrets.KEY }}'}}")
    await page.goto(f"/runs/{report.run_id}")
    assert api.log[0].query == {"key": "hunter2-hunter2"}
    assert "hunter2" not in await page.content()


async def test_a_throttled_connection_is_shown_and_auto_recover_is_switched(page, deploy, client, load, api):
    await load(orders("a"))
    api.script("/orders", reply(429, headers={"Retry-After": "3000"}))
    await client.connections.deploy({"crm": {"base_url": api.url}})
    await deploy(export())
    await client.run("test")
    await page.goto("/dashboard")
    await expect(page.get_by_text("vendor is throttled")).to_be_visible()
    await page.goto("/connections")
    await expect(page.get_by_role("row").filter(has_text="Throttled to 1")).to_contain_text("vendor")
    for name in ("crm", "vendor"):
        await (switch := page.get_by_label(f"Auto-recover for {name}")).click()
        await expect(switch).not_to_be_checked()
    assert (await client.flows.stored("test")).data["connections"]["vendor"]["auto_recover"] is False


async def test_records_are_searched(page, load):
    await load([{"id": str(number), "total": number} for number in range(60)])
    await page.goto("/records")
    await link(page, "Next").click()
    await expect(page.locator("tbody tr")).to_have_count(10)
    await page.get_by_role("searchbox").fill("total:>57")
    await button(page, "Search").click()
    await expect(page.locator("tbody a")).to_have_text(["58", "59"])
    await page.get_by_role("searchbox").fill("(total")
    await button(page, "Search").click()
    await expect(page.get_by_text("That is not a search")).to_be_visible()


@pytest.mark.slow
async def test_the_demo_opens_the_console_on_its_errors(browser, shell):
    demo = shell.start("demo", "--serve")
    address = await until(lambda: re.search(r"http\S+/sign-in#\S+", demo.stderr), 120)
    async with await browser.new_context() as context:
        page = await context.new_page()
        await page.goto(address[0])
        await link(page, "Review").click()
        await link(page, "A-19").click()
        await page.get_by_label("zip").fill("02134")
        await button(page, "Retry").click()
        await expect(page.get_by_text("It went through")).to_be_visible()
        await link(page, "Its run").click()
        assert (await page.request.get(await link(page, "Temporal").get_attribute("href"))).ok
    demo.signal(signal.SIGINT)
    await demo.ended()
    assert not shell.home.exists()


async def test_the_authorize_button_leads_to_the_providers_page(page, client, web):
    consent = {"authorize_url": str(web.base_url.join("/healthz")), "token_url": "http://127.0.0.1:1", "client_id": "c"}
    await client.connections.deploy({"mail": {"auth": {"oauth2": consent}}})
    await page.goto("/connections")
    await button(page, "Authorize").click()
    await page.wait_for_url("**/healthz?*code_challenge=*")
