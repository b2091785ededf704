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


async def test_authorizing_leads_to_the_provider_and_back_and_the_list_then_says_so(page, client, web, api):
    api.script(
        "/token", {"access_token": "an-access-token", "refresh_token": "a-refresh-token", "token_type": "Bearer"}
    )
    consent = {"authorize_url": str(web.base_url.join("/healthz")), "token_url": f"{api.url}/token", "client_id": "c"}
    await client.connections.deploy({"mail": {"auth": {"oauth2": consent}}})
    await page.goto("/connections")
    for answer, heading in (("error=access_denied", "mail is not authorized"), ("code=c", "mail is authorized")):
        await expect(page.get_by_text("Not authorized", exact=True)).to_be_visible()
        await button(page, "Authorize").click()
        await page.wait_for_url("**/healthz?*code_challenge=*")
        await page.goto(f"/oauth2/callback?{answer}&{re.search('state=[^&]+', page.url)[0]}")
        await expect(page.get_by_role("heading")).to_have_text(heading)
        await link(page, "Go to the connections").click()
    await expect(page.get_by_text("Consent given")).to_be_visible()


async def test_a_taken_name_asks_first_and_offers_an_edit(page, client, api):
    await client.connections.deploy({"shop": {"base_url": f"{api.url}/old", "auth": {"bearer": "hunter2"}}})
    await page.goto("/connections")
    await button(page, "Add a connection").click()
    await in_dialog(page, "Save").click()
    await expect(page.get_by_role("heading", name="There is already a connection shop")).to_be_visible()
    await button(page, "Edit shop").click()
    await expect(text := page.get_by_label("The connection as YAML")).to_have_value(re.compile(r"bearer: .\*\*\*"))
    await text.fill((await text.input_value()).replace("/old", "/new"))
    await button(page.locator("#edit"), "Save").click()
    api.script("/new", 401)
    await button(page, "Test").click()
    await expect(page.get_by_role("dialog")).to_contain_text("shop does not work")
    assert api.log[0].headers["authorization"] == "Bearer hunter2"


async def test_a_secret_is_replaced_only_when_asked_and_shows_its_variable(page, client, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_KEY", "from-the-variable")
    await client.secrets.set("KEY", "the-first")
    await page.goto("/secrets")
    await expect(page.get_by_role("row").filter(has_text="Shadowed")).to_contain_text("This server has the variable")
    await button(page, "Add a secret").click()
    await page.get_by_label("Name").fill("KEY")
    await page.get_by_label("Value").fill("the-second")
    await in_dialog(page, "Save").click()
    await in_dialog(page, "Go back").click()
    await expect(page.get_by_role("alert")).to_contain_text("There is already a secret KEY")
    assert await client.audit.list(action="secret.change") == []
    await in_dialog(page, "Save").press("Enter")
    await in_dialog(page, "Replace").click()
    await expect(page.get_by_text("KEY is saved")).to_be_visible()


async def test_the_only_admin_stays_one_and_renews_and_copies_a_token(sign_in, client):
    page = await sign_in("admin", "Zoë O'Brien")
    await page.add_init_script("delete Navigator.prototype.clipboard")  # as over plain HTTP
    await page.goto("/users")
    await button(page, "Change role").click()
    await page.get_by_role("radio", name="Monitor").check()
    await in_dialog(page, "Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("Zoë O'Brien is the only admin")
    await in_dialog(page, "Cancel").click()
    await button(page, "Renew token").click()
    async with page.expect_response("**/session"):
        await in_dialog(page, "Renew").click()
    await button(page, "Copy the token").click()
    await page.goto("/audit")
    await expect(page.get_by_role("row").filter(has_text="Renewed a token")).to_contain_text("Zoë O'BrienConsole")
    await page.get_by_label("Who").press("Control+V")
    assert await client.users.with_token(await page.get_by_label("Who").input_value())
